//! Trying each delimiter on the first rows, to find a file's dialect.

use std::cmp::Reverse;

use lakegate_error::{OptionName, Text, text};
use memchr::memchr;

use super::{candidate::Candidate, preamble::is_blank};
use crate::csv::{
    Cell, CsvOptions, DecimalMark, Dialect, Row, RowEnds, RowSplitter, Symbol,
    dialect::{DELIMITERS, HIVE_DELIMITER},
    header::{self, Choice, Line, is_value},
};

/// Bounds the work for a file of any size, and so also the number of title rows that can be found.
const ROWS_SAMPLED: usize = 100;

pub struct Sniffer<'a> {
    pub text: &'a str,
    pub whole: bool,
    pub options: &'a CsvOptions,
    pub is_column: &'a dyn Fn(&str) -> bool,
}

impl<'a> Sniffer<'a> {
    pub fn best_candidate(&self) -> Result<Option<Candidate<'a>>, Text> {
        let Some(by_comma) = self.candidate(b',') else {
            // A quote that seems open under commas may well close under another separator.
            return Ok(if self.whole {
                None
            } else {
                self.other_candidates().find(|other| other.header().width() > 1)
            });
        };
        let mut tables: Vec<_> = self.other_candidates().filter(|candidate| candidate.header().width() > 1).collect();
        if tables.is_empty() {
            if self.whole && is_blank(self.text) {
                return Ok(None);
            }
            return Ok(Some(self.column_of_numbers(&by_comma).unwrap_or(by_comma)));
        }
        if by_comma.header().width() > 1 {
            tables.push(by_comma);
        }
        if tables.len() == 1 {
            return Ok(tables.pop());
        }
        let mut ranked: Vec<_> =
            tables.into_iter().map(|candidate| (candidate.score(self.is_column), candidate)).collect();
        ranked.sort_by_key(|(score, _)| Reverse(*score));
        if ranked[0].0 == ranked[1].0 {
            let [one, other] = [0, 1].map(|rank| ranked[rank].1.dialect.delimiter.escape_ascii());
            return Err(text!(
                "the cells could be separated by `{one}` or by `{other}`; choose with {option}",
                option = OptionName::Delimiter.any()
            ));
        }
        Ok(Some(ranked.swap_remove(0).1))
    }

    fn other_candidates(&self) -> impl Iterator<Item = Candidate<'a>> {
        let may_separate = |&&delimiter: &&u8| self.contains(delimiter) && !self.options.reserves(delimiter);
        DELIMITERS[1..].iter().filter(may_separate).filter_map(|&other| self.candidate(other))
    }

    fn contains(&self, byte: u8) -> bool {
        memchr(byte, self.text.as_bytes()).is_some()
    }

    /// A single column needs no separator, so a spreadsheet leaves the commas of its numbers unquoted.
    fn column_of_numbers(&self, by_comma: &Candidate) -> Option<Candidate<'a>> {
        let has_header = !self.options.no_header;
        let is_table =
            by_comma.header().width() > 1 && by_comma.body().first().is_none_or(|line| by_comma.is_aligned(line));
        if (has_header && is_table) || (!has_header && self.options.decimal != Some(DecimalMark::Comma)) {
            return None;
        }
        let unused = DELIMITERS[1..].iter().find(|&&delimiter| !self.contains(delimiter))?;
        let candidate = self.candidate(*unused)?;
        let has_bare_comma = |line: &&Line| !line.cells[0].is_quoted() && line.content(0).contains(',');
        let table = candidate.table();
        let is_column = table.iter().all(|line| line.row.fault.is_none())
            && table.iter().any(|line| has_bare_comma(&line))
            && table.iter().filter(has_bare_comma).all(|line| is_value(line.content(0)))
            && !(has_header && has_bare_comma(&candidate.header()));
        is_column.then_some(candidate)
    }

    /// Reads the first rows with this delimiter. `None` if there is none.
    pub fn candidate(&self, delimiter: u8) -> Option<Candidate<'a>> {
        let dialect = self.dialect(delimiter);
        let (mut rows, mut cells, mut lines) =
            (RowSplitter::new(self.whole_rows(dialect), dialect), Vec::new(), Vec::new());
        while lines.len() < ROWS_SAMPLED {
            let expected_start = lines.last().map_or(0, |line: &Line| line.next);
            let Some(row) = rows.next_row(&mut cells) else { break };
            let follows_blank = row.start > expected_start;
            let line = Line::new(self.text, row, rows.offset(), cells.clone(), follows_blank);
            // A lone `""` at the top is a column with no name, or a null.
            let is_cell = line.width() == 1 && lines.is_empty();
            lines.extend(Some(line).filter(|line| !line.is_blank() || is_cell));
        }
        lines.first()?;
        let is_given = self.options.no_header || self.options.skip_rows.is_some();
        let choice = if is_given { Choice::default() } else { header::choose(&lines, self.is_column) };
        Some(Candidate { dialect, lines, choice })
    }

    /// The sample may stop anywhere in its last row.
    fn whole_rows(&self, dialect: Dialect) -> &'a str {
        if self.whole {
            self.text
        } else {
            &self.text[..RowEnds::new(dialect).last_end(self.text.as_bytes()).unwrap_or(0)]
        }
    }

    fn dialect(&self, delimiter: u8) -> Dialect {
        let CsvOptions { quote, escape, backslash_quotes, .. } = *self.options;
        let quote_byte = quote.map_or((delimiter != HIVE_DELIMITER).then_some(b'"'), Symbol::byte);
        // To Spark, a quote that is its own escape is a doubled one.
        let escape_byte = escape.and_then(Symbol::byte).filter(|&byte| Some(byte) != quote_byte);
        let mut dialect =
            Dialect { delimiter, quote: quote_byte, escape: escape_byte, backslash_quotes, ..Dialect::default() };
        dialect.line_end = self.line_end(dialect);
        dialect.backslash_quotes |= escape.is_none() && self.needs_backslashes(dialect);
        if quote.is_none() && dialect.may_lack_quoting() && self.has_only_stray_quotes(dialect) {
            dialect.quote = None;
            dialect.line_end = self.line_end(dialect);
        }
        dialect
    }

    /// Whether some row of the sample passes the test.
    fn has_row(&self, dialect: Dialect, test: impl Fn(&Row, &[Cell]) -> bool) -> bool {
        let (mut rows, mut cells) = (RowSplitter::new(self.whole_rows(dialect), dialect), Vec::new());
        std::iter::from_fn(|| rows.next_row(&mut cells).map(|row| test(&row, &cells))).any(|passes| passes)
    }

    /// Whether the sample has broken quotes, and none if a backslash escapes them.
    fn needs_backslashes(&self, dialect: Dialect) -> bool {
        let is_broken =
            |backslash_quotes| self.has_row(Dialect { backslash_quotes, ..dialect }, |row, _| row.fault.is_some());
        let is_escaped = |quote| memchr::memmem::find(self.text.as_bytes(), &[b'\\', quote]).is_some();
        dialect.quote.is_some_and(is_escaped) && is_broken(false) && !is_broken(true)
    }

    /// Whether the sample has broken quotes, and no cell that is quoted as it should be.
    fn has_only_stray_quotes(&self, dialect: Dialect) -> bool {
        self.contains(dialect.quote_byte())
            && !self.has_row(dialect, |row, cells| row.fault.is_none() && cells.iter().any(Cell::is_quoted))
            && self.has_row(dialect, |row, _| row.fault.is_some())
    }

    /// A carriage return ends rows only if the first row ends with one alone.
    fn line_end(&self, dialect: Dialect) -> u8 {
        let bytes = self.text.as_bytes();
        let first = RowEnds::new(Dialect { line_end: b'\r', ..dialect }).first_end(bytes);
        let after_returns = first.and_then(|end| bytes[end - 1..].iter().find(|&&byte| byte != b'\r'));
        if after_returns.is_some_and(|&byte| byte != b'\n') { b'\r' } else { b'\n' }
    }
}
