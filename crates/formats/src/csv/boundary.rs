//! Finds where rows end in a stream, so that it can be cut into chunks without splitting cells.

use memchr::{memchr, memchr2, memchr3, memrchr2};

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    /// Nothing but spaces since the last separator or row end, so a quote would open.
    CellStart,
    Bare,
    Quoted,
    /// Just past a quote inside quotes: the next byte tells whether it closed or was doubled.
    AfterQuote,
    AfterBackslash,
}

/// Follows quoting across the blocks of a stream that begins at the start of a row.
/// It sees the same row ends as [`Rows`](super::Rows), those of blank rows included.
#[derive(Clone, Debug)]
pub struct RowEnds {
    dialect: Dialect,
    place: Place,
}

impl RowEnds {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, place: Place::CellStart }
    }

    /// Consumes the whole block, and returns the offset just past the last row end in it.
    pub fn last_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let (mut at, mut last) = (0, None);
        while let Some(start) = self.leave_quotes(bytes, at) {
            let quote = memchr(b'"', &bytes[start..]);
            let unquoted = &bytes[start..quote.map_or(bytes.len(), |quote| start + quote)];
            if let Some(end) = memrchr2(b'\n', self.dialect.line_end, unquoted) {
                last = Some(start + end + 1);
            }
            self.pass(unquoted);
            let Some(quote) = quote else { break };
            self.pass_quote();
            at = start + quote + 1;
        }
        last
    }

    /// Consumes the block up to its first row end and returns the offset just past that, or else consumes all of it.
    pub fn first_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            let start = self.leave_quotes(bytes, at)?;
            let Some(found) = memchr3(b'\n', self.dialect.line_end, b'"', &bytes[start..]) else {
                self.pass(&bytes[start..]);
                return None;
            };
            at = start + found + 1;
            if bytes[at - 1] != b'"' {
                self.place = Place::CellStart;
                return Some(at);
            }
            self.pass(&bytes[start..at - 1]);
            self.pass_quote();
        }
    }

    /// The first offset from `at` on that is outside quotes, if the block has one.
    #[inline]
    fn leave_quotes(&mut self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            match self.place {
                Place::CellStart | Place::Bare => return Some(at),
                Place::Quoted => {
                    at += memchr2(b'"', self.dialect.escape(), &bytes[at..])? + 1;
                    self.place = if bytes[at - 1] == b'"' { Place::AfterQuote } else { Place::AfterBackslash };
                }
                Place::AfterQuote if *bytes.get(at)? != b'"' => self.place = Place::Bare,
                Place::AfterQuote | Place::AfterBackslash => {
                    bytes.get(at)?;
                    at += 1;
                    self.place = Place::Quoted;
                }
            }
        }
    }

    /// Passes bytes that hold no quote. Only the last one that is not a space matters.
    #[inline]
    fn pass(&mut self, unquoted: &[u8]) {
        if let Some(&byte) = unquoted.iter().rfind(|&&byte| !self.dialect.is_space(byte)) {
            self.place = if self.dialect.ends_cell(byte) { Place::CellStart } else { Place::Bare };
        }
    }

    #[inline]
    fn pass_quote(&mut self) {
        if self.place == Place::CellStart {
            self.place = Place::Quoted;
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::super::Rows;
    use super::super::testing::{random_text, table};
    use super::*;

    /// An offset is a row end if a row put there is read as a row of its own.
    fn ends_by_rows(text: &str, dialect: Dialect) -> Vec<usize> {
        let starts_a_row = |end: &usize| {
            let probe = format!("{}x", &text[..*end]);
            let mut rows = Rows::new(&probe, dialect);
            std::iter::from_fn(|| rows.next_row(&mut Vec::new())).any(|row| row.start == *end)
        };
        (1..=text.len()).filter(|&end| text.is_char_boundary(end)).filter(starts_a_row).collect()
    }

    #[test]
    fn row_ends_agree_with_rows_whatever_the_cuts() {
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..3000 {
            let text = random_text(&mut rng, &["\"", "\"", ",", ";", " ", "\n", "\r", "a", "é", "\\"], 30);
            let dialect = Dialect {
                delimiter: *b",; ".choose(&mut rng).unwrap(),
                line_end: *b"\n\r".choose(&mut rng).unwrap(),
                padded: rng.random(),
                backslash_quotes: rng.random(),
            };
            let ends = ends_by_rows(&text, dialect);
            let (mut scanner, mut at) = (RowEnds::new(dialect), 0);
            while at < text.len() {
                let cut = rng.random_range(at..=text.len());
                let block = &text.as_bytes()[at..cut];
                let mut inside = ends.iter().filter(|&&end| at < end && end <= cut).map(|end| end - at);
                if rng.random() {
                    assert_eq!(scanner.last_end(block), inside.next_back(), "{text:?} {at}..{cut}");
                    at = cut;
                } else {
                    let first = scanner.first_end(block);
                    assert_eq!(first, inside.next(), "{text:?} {at}..{cut}");
                    at += first.unwrap_or(block.len());
                }
            }
            if let Some(&end) = ends.choose(&mut rng) {
                let halves = [table(&text[..end], dialect), table(&text[end..], dialect)];
                assert_eq!(halves.concat(), table(&text, dialect), "{text:?}");
            }
        }
    }
}
