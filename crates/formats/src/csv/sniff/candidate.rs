//! The first rows under one delimiter, and how much they look like a table.

use std::cmp::Reverse;

use crate::csv::{
    Cell, Dialect,
    header::{Choice, Line, is_value},
};

pub struct Candidate<'a> {
    pub dialect: Dialect,
    pub lines: Vec<Line<'a>>,
    pub choice: Choice,
}

/// How much a candidate looks like a table. Each field outranks all later ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Score {
    known_names: usize,
    most_rows_align: bool,
    header_is_certain: bool,
    header_is_split: bool,
    first_row_aligns: bool,
    titles: Reverse<usize>,
    unsplit_rows: Reverse<usize>,
    misaligned: Reverse<usize>,
    width: usize,
}

impl<'a> Candidate<'a> {
    pub fn table(&self) -> &[Line<'a>] {
        &self.lines[self.choice.index..]
    }

    pub fn header(&self) -> &Line<'a> {
        &self.table()[0]
    }

    pub fn body(&self) -> &[Line<'a>] {
        &self.table()[1..]
    }

    pub fn is_aligned(&self, line: &Line) -> bool {
        line.lines_up_with(self.header())
    }

    pub fn is_padded(&self) -> bool {
        // Such a writer may still leave the space out before a quote.
        let counts = |line: &&Line| !(self.header().is_spaced() && line.cells.iter().any(Cell::is_quoted));
        let mut spacing = self.table().iter().filter(counts).flat_map(Line::spacing).peekable();
        let quotes_all = self.table().iter().all(|line| !counts(&line));
        self.dialect.delimiter != b' ' && (quotes_all || spacing.peek().is_some()) && spacing.all(|spaced| spaced)
    }

    pub fn score(&self, is_column: &dyn Fn(&str) -> bool) -> Score {
        let misaligned = self.table().iter().filter(|line| !self.is_aligned(line)).count();
        Score {
            known_names: self.header().known_names(is_column),
            most_rows_align: misaligned * 2 <= self.body().len(),
            header_is_certain: !self.choice.in_doubt,
            header_is_split: !holds_a_separator(self.header()),
            first_row_aligns: self.body().first().is_none_or(|line| self.is_aligned(line)),
            titles: Reverse(self.choice.index),
            unsplit_rows: Reverse(self.body().iter().filter(|line| holds_a_separator(line)).count()),
            misaligned: Reverse(misaligned),
            width: self.header().width(),
        }
    }
}

/// Whether an unquoted cell still contains what looks like a separator: not a number's comma, nor one in a sentence.
fn holds_a_separator(line: &Line) -> bool {
    (0..line.width()).filter(|&column| !line.cells[column].is_quoted()).any(|column| {
        let content = line.content(column);
        let has_tight_comma = content.split(',').skip(1).any(|after| !after.starts_with(' '));
        content.contains([';', '\t', '|']) || (has_tight_comma && !is_value(content))
    })
}
