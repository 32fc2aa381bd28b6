//! Finds where rows end in a stream, so that it can be cut into chunks without splitting cells.

use std::{mem, ops::RangeInclusive};

use memchr::{memchr2, memchr3, memrchr2};

use super::{Dialect, stray_quotes::reads_as_rows};

/// How much of an overlong cell shows whether it is rows.
const BYTES_COMPARED: usize = 64 << 10;
const LONGEST_UNFINISHED: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// Nothing but spaces since the last separator or row end, so a quote would open.
    CellStart,
    Bare,
    AfterBareEscape,
    Quoted,
    AfterQuotedEscape,
    /// Just past a quote inside quotes: the next byte tells whether it closed or was doubled.
    AfterQuote,
    /// Past a closing quote, where only white space may come before the cell's end.
    Closed,
}

/// Follows quoting across the blocks of a stream that begins at the start of a row.
/// It sees the same row ends as [`RowSplitter`](super::Rows), those of blank rows included.
#[derive(Clone, Debug)]
pub struct RowEnds {
    dialect: Dialect,
    widths: RangeInclusive<usize>,
    most_bytes: usize,
    place: Place,
    /// Whether text followed the quote that has just closed.
    closed_badly: bool,
    /// How much of the pending text has been followed, and where its last quoted cell starts.
    seen: usize,
    opened: usize,
    is_ended: bool,
}

impl RowEnds {
    pub fn new(dialect: Dialect) -> Self {
        let (place, most_bytes) = (Place::CellStart, usize::MAX);
        Self { dialect, widths: 0..=0, most_bytes, place, closed_badly: false, seen: 0, opened: 0, is_ended: false }
    }

    /// A quote that is still open after `most_bytes` never closes, if the lines after it have one of these widths.
    pub(super) fn within(self, widths: RangeInclusive<usize>, most_bytes: usize) -> Self {
        Self { widths, most_bytes, ..self }
    }

    /// The offset just past the last row end in `pending`. The next call's text must start there, and go further.
    pub fn last_end(&mut self, pending: &[u8]) -> Option<usize> {
        let (quote, line_end) = (self.dialect.quote_byte(), self.dialect.line_end);
        let (mut at, mut last) = (self.seen, 0);
        loop {
            let left = self.leave_quotes(pending, at);
            let is_unclosed = match left {
                Some(_) => mem::take(&mut self.closed_badly),
                None => pending.len() - last > self.most_bytes && self.has_swallowed_rows(pending),
            };
            if is_unclosed
                && let Some(length) = memchr2(b'\n', line_end, &pending[self.opened..left.unwrap_or(pending.len())])
            {
                last = self.opened + length + 1;
                (at, self.place) = (last, Place::CellStart);
                continue;
            }
            let Some(start) = left else { break };
            let symbol = memchr2(quote, self.dialect.escape.unwrap_or(quote), &pending[start..]);
            let plain = &pending[start..symbol.map_or(pending.len(), |symbol| start + symbol)];
            if let Some(end) = memrchr2(b'\n', line_end, plain) {
                last = start + end + 1;
            }
            self.pass(plain);
            let Some(symbol) = symbol else { break };
            at = start + symbol + 1;
            self.pass_symbol(pending[at - 1]);
            self.opened = at;
        }
        (self.seen, self.opened) = (pending.len() - last, self.opened.saturating_sub(last));
        (last > 0).then_some(last)
    }

    /// As [`Self::last_end`], once, at the end of the text. A short open cell stays whole, as its writer may finish it.
    pub fn final_end(&mut self, pending: &[u8]) -> Option<usize> {
        if mem::replace(&mut self.is_ended, true) {
            return None;
        }
        self.most_bytes = self.most_bytes.min(LONGEST_UNFINISHED);
        self.last_end(pending)
    }

    /// Consumes a block that follows the text so far, up to its first row end, and returns the offset just past that.
    /// The text so far is gone, so this cannot step back to the line on which a quote opened.
    pub fn first_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let (dialect, mut at) = (self.dialect, 0);
        (self.seen, self.opened) = (0, 0);
        loop {
            let start = self.leave_quotes(bytes, at)?;
            self.closed_badly = false;
            let rest = &bytes[start..];
            let found = match dialect.escape {
                None => memchr3(b'\n', dialect.line_end, dialect.quote_byte(), rest),
                Some(escape) => rest
                    .iter()
                    .position(|&byte| [b'\n', dialect.line_end, dialect.quote_byte(), escape].contains(&byte)),
            };
            self.pass(&rest[..found.unwrap_or(rest.len())]);
            at = start + found? + 1;
            if dialect.ends_row(bytes[at - 1]) {
                self.place = Place::CellStart;
                return Some(at);
            }
            self.pass_symbol(bytes[at - 1]);
        }
    }

    fn has_swallowed_rows(&self, pending: &[u8]) -> bool {
        let cell = &pending[self.opened..pending.len().min(self.opened + BYTES_COMPARED)];
        let (first, last) = (memchr2(b'\n', self.dialect.line_end, cell), memrchr2(b'\n', self.dialect.line_end, cell));
        self.place != Place::AfterBareEscape
            && first
                .zip(last)
                .is_some_and(|(first, last)| reads_as_rows(&cell[first..last], self.dialect, &self.widths))
    }

    /// The first offset from `at` on that is outside quotes and not escaped, if the block has one.
    #[inline]
    fn leave_quotes(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        let quote = self.dialect.quote_byte();
        loop {
            (at, self.place) = match self.place {
                Place::CellStart | Place::Bare => return Some(at),
                Place::Quoted => {
                    let found = at + memchr2(quote, self.dialect.escape_in_quotes(), &bytes[at..])?;
                    (found + 1, if bytes[found] == quote { Place::AfterQuote } else { Place::AfterQuotedEscape })
                }
                Place::AfterBareEscape => bytes.get(at).map(|_| (at + 1, Place::Bare))?,
                Place::AfterQuotedEscape => bytes.get(at).map(|_| (at + 1, Place::Quoted))?,
                Place::AfterQuote | Place::Closed => match *bytes.get(at)? {
                    byte if self.dialect.ends_cell(byte) => (at, Place::Bare),
                    byte if byte == quote && self.place == Place::AfterQuote => (at + 1, Place::Quoted),
                    byte if byte.is_ascii_whitespace() => (at + 1, Place::Closed),
                    _ => {
                        self.closed_badly = true;
                        (at, Place::Bare)
                    }
                },
            };
        }
    }

    /// Passes bytes that contain no quote or escape. Only the last one that is not a space matters.
    #[inline]
    fn pass(&mut self, plain: &[u8]) {
        if let Some(&byte) = plain.iter().rfind(|&&byte| !self.dialect.is_space(byte)) {
            self.place = if self.dialect.ends_cell(byte) { Place::CellStart } else { Place::Bare };
        }
    }

    /// Passes a quote or an escape.
    #[inline]
    fn pass_symbol(&mut self, byte: u8) {
        if byte != self.dialect.quote_byte() {
            self.place = Place::AfterBareEscape;
        } else if self.place == Place::CellStart {
            self.place = Place::Quoted;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::super::RowSplitter;
    use super::super::testing::{random_text, table};
    use super::*;

    fn rows_of(text: &str, dialect: Dialect) -> Vec<(&str, Option<lakegate_rules::QuoteProblem>)> {
        let mut rows = RowSplitter::new(text, dialect);
        let rows = std::iter::from_fn(|| rows.next_row(&mut Vec::new()));
        rows.map(|row| (&text[row.start..row.end], row.fault)).collect()
    }

    /// The chunks that a reader cuts, which takes as many bytes at a time as `step` says.
    fn chunks(text: &str, mut ends: RowEnds, mut step: impl FnMut() -> usize) -> Vec<&str> {
        let (mut start, mut read, mut chunks) = (0, 0, Vec::new());
        while read < text.len() {
            read = text.len().min(read + step());
            if let Some(end) = ends.last_end(&text.as_bytes()[start..read]) {
                chunks.push(&text[start..start + end]);
                start += end;
            }
        }
        chunks.push(&text[start..]);
        chunks
    }

    #[test]
    fn chunks_hold_the_rows_of_the_whole_text_whatever_the_cuts() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..20_000 {
            let text = random_text(&mut rng, &["\"", "\"", ",", ";", " ", "\t", "\n", "\r", "a", "é", "\\"], 30);
            let escapes = rng.random_range(0..3);
            let dialect = Dialect {
                delimiter: *b",; \t".choose(&mut rng).unwrap(),
                line_end: *b"\n\r".choose(&mut rng).unwrap(),
                padded: rng.random(),
                quote: rng.random_bool(0.9).then_some(b'"'),
                escape: (escapes == 1).then_some(b'\\'),
                backslash_quotes: escapes == 2,
            };
            let chunks = chunks(&text, RowEnds::new(dialect), || rng.random_range(1..12));
            let rows: Vec<_> = chunks.iter().flat_map(|chunk| rows_of(chunk, dialect)).collect();
            assert_eq!(rows, rows_of(&text, dialect), "{chunks:?} {dialect:?}");
            // Nothing but an open quote keeps a row end from being found.
            let rest = rows_of(chunks[chunks.len() - 1], dialect);
            assert!(rest.len() <= 1 || rest[0].1.is_some(), "{chunks:?} {dialect:?}");
            if rows.iter().all(|(_, fault)| fault.is_none())
                && let Some(end) = RowEnds::new(dialect).first_end(text.as_bytes())
            {
                let halves = [table(&text[..end], dialect), table(&text[end..], dialect)];
                assert!(halves[0].len() <= 1 && halves.concat() == table(&text, dialect), "{text:?} {dialect:?}");
            }
        }
    }

    #[test]
    fn a_quote_that_has_swallowed_rows_is_given_up_at_the_size_limit() {
        let longest = |line: &str| {
            let text = format!("1,\"open\n{}", line.repeat(1000));
            let ends = RowEnds::new(Dialect::default()).within(2..=2, 100);
            chunks(&text, ends, || 10).into_iter().map(str::len).max()
        };
        assert_eq!((longest("2,a\n"), longest("prose\n")), (Some(108), Some(6008)));
    }
}
