//! Splits text into rows and cells without copying it.

use lakegate_rules::QuoteProblem;
use memchr::{memchr2, memchr3};
use wide::u8x32;

use super::Dialect;

/// Where a cell's content lies in the text, without its quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub start: usize,
    pub end: usize,
    quoting: Quoting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quoting {
    Bare,
    Quoted,
    Escaped(Escapes),
}

/// What stands for another character in one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Escapes {
    /// The quote around the cell, which is doubled inside it.
    quote: Option<u8>,
    escape: u8,
    reach: Reach,
}

/// What an escape can stand before. Before anything else it is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    QuoteAndItself,
    Symbols,
    /// `n`, `t` and their like too, for control characters. Spark leaves `C:\temp` as it is between commas.
    SymbolsAndLetters,
}

impl Escapes {
    fn of(dialect: Dialect, is_quoted: bool) -> Self {
        let reach = match dialect.escape {
            None => Reach::QuoteAndItself,
            Some(_) if dialect.quote.is_none() || dialect.delimiter == b'\t' => Reach::SymbolsAndLetters,
            Some(_) => Reach::Symbols,
        };
        Self { quote: dialect.quote.filter(|_| is_quoted), escape: dialect.escape_in_quotes(), reach }
    }

    /// The character that the escape and `next` stand for.
    fn meaning(self, next: u8) -> Option<u8> {
        match (self.reach, next) {
            _ if next == self.escape || Some(next) == self.quote => Some(next),
            (Reach::QuoteAndItself, _) => None,
            (Reach::SymbolsAndLetters, b'n') => Some(b'\n'),
            (Reach::SymbolsAndLetters, b'r') => Some(b'\r'),
            (Reach::SymbolsAndLetters, b't') => Some(b'\t'),
            (Reach::SymbolsAndLetters, b'b') => Some(0x08),
            (Reach::SymbolsAndLetters, b'v') => Some(0x0B),
            (Reach::SymbolsAndLetters, b'f') => Some(0x0C),
            _ => Some(next).filter(|next| next.is_ascii() && !next.is_ascii_alphanumeric()),
        }
    }

    #[inline(never)]
    fn undo<'x>(self, mut content: &str, scratch: &'x mut String) -> &'x str {
        scratch.clear();
        while let Some(at) = memchr2(self.quote.unwrap_or(self.escape), self.escape, content.as_bytes()) {
            let meaning = content.as_bytes().get(at + 1).and_then(|&next| self.meaning(next));
            scratch.push_str(&content[..at]);
            scratch.push(meaning.unwrap_or(content.as_bytes()[at]).into());
            content = &content[at + 1 + usize::from(meaning.is_some())..];
        }
        scratch.push_str(content);
        scratch
    }
}

impl Cell {
    #[inline]
    fn bare(start: usize, end: usize) -> Self {
        Self { start, end, quoting: Quoting::Bare }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn is_quoted(&self) -> bool {
        !matches!(self.quoting, Quoting::Bare | Quoting::Escaped(Escapes { quote: None, .. }))
    }

    /// The content as it is written, escapes and all.
    #[inline]
    pub(super) fn bytes<'x>(&self, text: &'x str) -> &'x [u8] {
        &text.as_bytes()[self.start..self.end]
    }

    /// Bytes that start with the cell's value, and the value's length.
    #[inline(always)]
    pub(super) fn value_and_rest<'x>(&self, text: &'x str, scratch: &'x mut String) -> (&'x [u8], usize) {
        let Quoting::Escaped(_) = self.quoting else { return (&text.as_bytes()[self.start..], self.end - self.start) };
        let value = self.text(text, scratch);
        (value.as_bytes(), value.len())
    }

    /// The cell's value within the `text` it was read from. Only escapes need `scratch`.
    #[inline]
    pub fn text<'x>(&self, text: &'x str, scratch: &'x mut String) -> &'x str {
        let content = &text[self.start..self.end];
        if let Quoting::Escaped(escapes) = self.quoting { escapes.undo(content, scratch) } else { content }
    }
}

/// A row's byte range, without its line end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub start: usize,
    pub end: usize,
    /// Why the row is malformed. Its cells are then only a best effort.
    pub fault: Option<QuoteProblem>,
    /// Whether a quoted cell contains a line end.
    pub spans_lines: bool,
}

impl Row {
    /// Whether it is a blank row from a writer that quotes every cell.
    #[inline]
    pub(crate) fn is_blank(&self, cells: &[Cell]) -> bool {
        cells[0].is_empty() && cells.len() > 1 && cells.iter().all(Cell::is_empty) && self.fault.is_none()
    }
}

/// The rows of a text that begins at the start of a row. A quote that does not close ends its row with its line.
#[derive(Clone, Debug)]
pub struct RowSplitter<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    offset: usize,
}

impl<'a> RowSplitter<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { bytes: text.as_bytes(), dialect, offset: 0 }
    }

    /// Where the next row starts, blank or not.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Goes back to the start of a row.
    pub(super) fn rewind(&mut self, offset: usize) {
        self.offset = offset;
    }

    /// Replaces `cells` with those of the next row that contains more than white space and separators.
    pub fn next_row(&mut self, cells: &mut Vec<Cell>) -> Option<Row> {
        cells.clear();
        self.append_row(cells)
    }

    /// The same, keeping the cells that are there.
    #[inline(always)]
    pub(super) fn append_row(&mut self, cells: &mut Vec<Cell>) -> Option<Row> {
        let kept = cells.len();
        while self.offset < self.bytes.len() {
            let start = self.offset;
            let (last_start, stop) = self.split_bare(start, cells);
            if self.bytes.get(stop).is_some_and(|&byte| !self.dialect.ends_row(byte)) {
                let row = self.row_with_quotes(last_start, cells);
                self.drop_padding(&mut cells[kept..]);
                return Some(row);
            }
            let end = self.finish_row(last_start, stop);
            if !self.bytes[start..end].iter().all(|&byte| self.dialect.is_filler(byte)) {
                cells.push(Cell::bare(last_start, end));
                self.drop_padding(&mut cells[kept..]);
                return Some(Row { start, end, fault: None, spans_lines: false });
            }
            cells.truncate(kept);
        }
        None
    }

    /// Moves past the line end at `stop`, and returns where the content after `start` ends.
    #[inline]
    fn finish_row(&mut self, start: usize, stop: usize) -> usize {
        self.offset = self.bytes.len().min(stop + 1);
        let mut end = stop;
        // A CRLF written in text mode on Windows has two carriage returns.
        while end > start && self.bytes[end - 1] == b'\r' {
            end -= 1;
        }
        end
    }

    /// Adds the cells before the first line end, quote or escape. Returns where the cell with that starts, and where it is.
    #[inline(always)]
    fn split_bare(&self, start: usize, cells: &mut Vec<Cell>) -> (usize, usize) {
        let Dialect { delimiter, line_end, escape, .. } = self.dialect;
        let (mut cell_start, mut at) = (start, start);
        loop {
            let rest = &self.bytes[at..];
            let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(b'\n'));
            let block = u8x32::from_array(rest.first_chunk().copied().unwrap_or_else(padded));
            let equal = |byte: u8| block.simd_eq(u8x32::splat(byte));
            let stops =
                equal(b'\n') | equal(line_end) | equal(self.dialect.quote_byte()) | equal(escape.unwrap_or(b'\n'));
            let stops = stops.to_bitmask();
            let mut separators = equal(delimiter).to_bitmask() & !stops & stops.wrapping_sub(1);
            while separators != 0 {
                let separator = at + separators.trailing_zeros() as usize;
                cells.push(Cell::bare(cell_start, separator));
                cell_start = separator + 1;
                separators &= separators - 1;
            }
            if stops != 0 {
                return (cell_start, at + stops.trailing_zeros() as usize);
            }
            at += size_of::<u8x32>();
        }
    }

    /// Goes on from the cell that starts at `at`.
    #[inline(never)]
    fn row_with_quotes(&mut self, mut at: usize, cells: &mut Vec<Cell>) -> Row {
        let (bytes, dialect, start) = (self.bytes, self.dialect, self.offset);
        let (mut fault, mut spans_lines) = (None, false);
        loop {
            let first = self.seek(at, |byte| !dialect.is_space(byte));
            let (mut cell, mut stop);
            if bytes.get(first) == Some(&dialect.quote_byte()) {
                let has_line_end;
                (cell, has_line_end) = self.quoted_cell(first + 1);
                let after = bytes.len().min(cell.end + 1);
                stop = self.bare_cell(after).end;
                if cell.end < bytes.len() && bytes[after..stop].iter().all(u8::is_ascii_whitespace) {
                    spans_lines |= has_line_end;
                } else if let Some(length) = memchr2(b'\n', dialect.line_end, &bytes[cell.start..cell.end]) {
                    (stop, fault) = (cell.start + length, Some(QuoteProblem::UnclosedQuote));
                } else {
                    fault = Some(if cell.end == bytes.len() {
                        QuoteProblem::UnclosedQuote
                    } else {
                        QuoteProblem::TextAfterQuote
                    });
                }
            } else {
                cell = self.bare_cell(at);
                stop = cell.end;
            }
            if bytes.get(stop) != Some(&dialect.delimiter) {
                let end = self.finish_row(at, stop);
                cell.end = cell.end.min(end);
                cells.push(cell);
                return Row { start, end, fault, spans_lines };
            }
            cells.push(cell);
            at = stop + 1;
        }
    }

    /// The content from `start` up to the closing quote or the end of the text, and whether it has a line end.
    #[inline]
    fn quoted_cell(&self, start: usize) -> (Cell, bool) {
        let (mut at, mut quoting, mut has_line_end) = (start, Quoting::Quoted, false);
        let (quote, escape, line_end) =
            (self.dialect.quote_byte(), self.dialect.escape_in_quotes(), self.dialect.line_end);
        while let Some(found) = self.bytes.get(at..).and_then(|rest| memchr3(quote, escape, line_end, rest)) {
            at += found + 1;
            match self.bytes[at - 1] {
                byte if byte == line_end => has_line_end = true,
                byte if byte == quote && self.bytes.get(at) != Some(&quote) => {
                    return (Cell { start, end: at - 1, quoting }, has_line_end);
                }
                _ => (at, quoting) = (at + 1, Quoting::Escaped(Escapes::of(self.dialect, true))),
            }
        }
        (Cell { start, end: self.bytes.len(), quoting }, has_line_end)
    }

    /// The content from `start` up to a separator or line end that is not escaped.
    #[inline]
    fn bare_cell(&self, start: usize) -> Cell {
        let dialect = self.dialect;
        let Some(escape) = dialect.escape else {
            return Cell::bare(start, self.seek(start, |byte| dialect.ends_cell(byte)));
        };
        let mut cell = Cell::bare(start, start);
        loop {
            cell.end = self.seek(cell.end, |byte| byte == escape || dialect.ends_cell(byte));
            if self.bytes.get(cell.end) != Some(&escape) {
                return cell;
            }
            cell.end = self.bytes.len().min(cell.end + 2);
            cell.quoting = Quoting::Escaped(Escapes::of(dialect, false));
        }
    }

    #[inline]
    fn seek(&self, from: usize, wanted: impl Fn(u8) -> bool) -> usize {
        self.bytes[from..].iter().position(|&byte| wanted(byte)).map_or(self.bytes.len(), |found| from + found)
    }

    #[inline]
    fn drop_padding(&self, cells: &mut [Cell]) {
        if self.dialect.padded {
            for cell in &mut cells[1..] {
                cell.start += usize::from(!cell.is_quoted() && !cell.is_empty() && self.bytes[cell.start] == b' ');
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::table;
    use super::*;

    #[test]
    fn rows_split_into_cells() {
        let cases: &[(&str, &[&[&str]])] = &[
            ("a,b\r\n1,2\n3,\r\r\n,4", &[&["a", "b"], &["1", "2"], &["3", ""], &["", "4"]]),
            ("\n , \t\n,,\r\nx\n\n", &[&["x"]]),
            ("\"a,b\",\"x\r\ny\"\r\n", &[&["a,b", "x\r\ny"]]),
            ("\"say \"\"hi\"\"\",\"\"\"\"", &[&["say \"hi\"", "\""]]),
            ("5\" pipe, 2\r\nb,c", &[&["5\" pipe", " 2"], &["b", "c"]]),
            ("a,  \"b,c\" ,d", &[&["a", "b,c", "d"]]),
            ("\"\"\n", &[&[""]]),
            ("北京,Zürich,-,a-long-cell,,,x\ry", &[&["北京", "Zürich", "-", "a-long-cell", "", "", "x\ry"]]),
        ];
        for (text, expected) in cases {
            assert_eq!(table(text, Dialect::default()), *expected, "{text:?}");
        }
    }

    #[test]
    fn padding_is_one_space_after_a_separator() {
        let dialect = Dialect { padded: true, ..Dialect::default() };
        assert_eq!(table(" a,  b, , \" c\"", dialect), [[" a", " b", "", " c"]]);
    }

    #[test]
    fn a_broken_quote_is_a_fault_of_its_line_alone() {
        let text = "\"a\"b,c\r\nok\n\"open\r\nx\n\"y,z\"\n\"two\nlines\",\"open\nlast";
        let mut rows = RowSplitter::new(text, Dialect::default());
        let found = std::iter::from_fn(|| rows.next_row(&mut Vec::new()));
        let found: Vec<_> = found.map(|row| (&text[row.start..row.end], row.fault)).collect();
        let expected = [
            ("\"a\"b,c", Some(QuoteProblem::TextAfterQuote)),
            ("ok", None),
            ("\"open", Some(QuoteProblem::UnclosedQuote)),
            ("x", None),
            ("\"y,z\"", None),
            ("\"two\nlines\",\"open", Some(QuoteProblem::UnclosedQuote)),
            ("last", None),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn quotes_and_escapes_are_the_dialects_own() {
        let (single, escape) = (Some(b'\''), Some(b'\\'));
        for (quote, escape, text, expected) in [
            (None, None, "\"a,b\"", ["\"a", "b\""]),
            (single, None, "'it''s, \"x\"',\"b", ["it's, \"x\"", "\"b"]),
            (single, escape, "a\\,b\\\nc\\\\,'C:\\temp\\''", ["a,b\nc\\", "C:\\temp'"]),
            (None, escape, "a\\tb\\n,\\北\\", ["a\tb\n", "\\北\\"]),
        ] {
            assert_eq!(table(text, Dialect { quote, escape, ..Dialect::default() }), [expected], "{text:?}");
        }
    }
}
