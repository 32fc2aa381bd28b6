//! Splits text into rows and cells without copying it.

use memchr::{memchr2, memchr3};

use super::Dialect;

const UNCLOSED_QUOTE: &str = "a quote never closes";
const TEXT_AFTER_QUOTE: &str = "text follows a closing quote";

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
    /// It holds this byte, which is a quote or a backslash, as an escape.
    Escaped(u8),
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
        self.quoting != Quoting::Bare
    }

    /// The cell's value within the `text` it was read from. Only escapes need `scratch`.
    #[inline]
    pub fn text<'x>(&self, text: &'x str, scratch: &'x mut String) -> &'x str {
        let content = &text[self.start..self.end];
        if let Quoting::Escaped(escape) = self.quoting { unescape(content, escape, scratch) } else { content }
    }
}

fn unescape<'x>(mut content: &str, escape: u8, scratch: &'x mut String) -> &'x str {
    scratch.clear();
    while let Some(at) = memchr2(b'"', escape, content.as_bytes()) {
        let is_pair = content.as_bytes().get(at + 1).is_some_and(|&next| next == b'"' || next == escape);
        let kept = at + usize::from(is_pair);
        scratch.extend([&content[..at], &content[kept..=kept]]);
        content = &content[kept + 1..];
    }
    scratch.push_str(content);
    scratch
}

/// A row's byte range, without its line end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub start: usize,
    pub end: usize,
    /// Why the row is malformed. Its cells are then only a best effort.
    pub fault: Option<&'static str>,
}

/// The rows of a text that begins at the start of a row.
#[derive(Clone, Debug)]
pub struct Rows<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    offset: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { bytes: text.as_bytes(), dialect, offset: 0 }
    }

    /// Where the next row starts, blank or not.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Replaces `cells` with those of the next row that holds more than white space and separators.
    pub fn next_row(&mut self, cells: &mut Vec<Cell>) -> Option<Row> {
        cells.clear();
        while self.offset < self.bytes.len() {
            let start = self.offset;
            let rest = &self.bytes[start..];
            let stop = start + memchr3(b'\n', self.dialect.line_end, b'"', rest).unwrap_or(rest.len());
            if self.bytes.get(stop) == Some(&b'"') {
                return Some(self.row_with_quotes(cells));
            }
            let end = self.finish_row(start, stop);
            let is_filler = |byte: &u8| *byte == self.dialect.delimiter || byte.is_ascii_whitespace();
            if !self.bytes[start..end].iter().all(is_filler) {
                self.split_bare(start, end, cells);
                self.drop_padding(cells);
                return Some(Row { start, end, fault: None });
            }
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

    /// Cells are too short for `memchr` to pay off, so this compares eight bytes at a time.
    #[inline]
    fn split_bare(&self, start: usize, end: usize, cells: &mut Vec<Cell>) {
        let delimiter = self.dialect.delimiter;
        let (words, tail) = self.bytes[start..end].as_chunks::<8>();
        let (mut cell_start, mut at) = (start, start);
        for word in words {
            let mut hits = equal_bytes(u64::from_le_bytes(*word), delimiter);
            while hits != 0 {
                let separator = at + hits.trailing_zeros() as usize / 8;
                cells.push(Cell::bare(cell_start, separator));
                cell_start = separator + 1;
                hits &= hits - 1;
            }
            at += 8;
        }
        for (position, &byte) in (at..).zip(tail) {
            if byte == delimiter {
                cells.push(Cell::bare(cell_start, position));
                cell_start = position + 1;
            }
        }
        cells.push(Cell::bare(cell_start, end));
    }

    fn row_with_quotes(&mut self, cells: &mut Vec<Cell>) -> Row {
        let (bytes, dialect, start) = (self.bytes, self.dialect, self.offset);
        let (mut at, mut fault) = (start, None);
        loop {
            let first = self.seek(at, |byte| !dialect.is_space(byte));
            let (mut cell, stop);
            if bytes.get(first) == Some(&b'"') {
                cell = self.quoted_cell(first + 1);
                let after = bytes.len().min(cell.end + 1);
                stop = self.seek(after, |byte| dialect.ends_cell(byte));
                if cell.end == bytes.len() {
                    fault = Some(UNCLOSED_QUOTE);
                } else if !bytes[after..stop].iter().all(u8::is_ascii_whitespace) {
                    fault = Some(TEXT_AFTER_QUOTE);
                }
            } else {
                stop = self.seek(first, |byte| dialect.ends_cell(byte));
                cell = Cell::bare(at, stop);
            }
            if bytes.get(stop) != Some(&dialect.delimiter) {
                let end = self.finish_row(at, stop);
                cell.end = cell.end.min(end);
                cells.push(cell);
                self.drop_padding(cells);
                return Row { start, end, fault };
            }
            cells.push(cell);
            at = stop + 1;
        }
    }

    /// The content from `start` up to the closing quote, or to the end of the text if there is none.
    #[inline]
    fn quoted_cell(&self, start: usize) -> Cell {
        let (mut at, mut quoting) = (start, Quoting::Quoted);
        let escape = self.dialect.escape();
        while let Some(found) = self.bytes.get(at..).and_then(|rest| memchr2(b'"', escape, rest)) {
            if self.bytes[at + found] == b'"' && self.bytes.get(at + found + 1) != Some(&b'"') {
                return Cell { start, end: at + found, quoting };
            }
            quoting = Quoting::Escaped(escape);
            at += found + 2;
        }
        Cell { start, end: self.bytes.len(), quoting }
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

/// Sets the top bit of exactly those bytes of `word` that equal `byte`.
#[inline]
fn equal_bytes(word: u64, byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7F; 8]);
    let difference = word ^ u64::from_ne_bytes([byte; 8]);
    !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS)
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
    fn a_broken_quote_is_a_fault_of_its_row() {
        let mut rows = Rows::new("\"a\"b,c\r\nok\n\"open\nx", Dialect::default());
        let found: Vec<_> = std::iter::from_fn(|| rows.next_row(&mut Vec::new())).collect();
        let expected = [(0, 6, Some(TEXT_AFTER_QUOTE)), (8, 10, None), (11, 18, Some(UNCLOSED_QUOTE))];
        assert_eq!(found, expected.map(|(start, end, fault)| Row { start, end, fault }));
    }
}
