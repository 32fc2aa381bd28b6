//! Tells rows of totals from records, by their labels and by whether they add up.
//!
//! Leaving a record out loses it, and loading a total doubles each sum, so whatever is not certain is a doubt.

use super::labels::Label;

/// Two small numbers add up to a third too easily by chance.
const ROWS_THAT_PROVE: u64 = 3;
/// How far off a total may be for rounding, and a last one of many rows for those among them that cannot be read.
const ROUNDING: f64 = 0.005;
const UNREAD_SHARE: f64 = 0.2;
const MANY_ROWS: u64 = 5;

/// One cell, as far as sums go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Entry {
    Empty,
    Number(f64),
    Word,
}

/// A row that may be one of totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Doubt {
    pub line: u64,
    /// Whether no row with a number follows it, and whether no row comes before it.
    pub is_last: bool,
    pub is_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    None,
    Near,
    SomeColumns,
    AllColumns,
}

#[derive(Clone, Debug, Default)]
struct Sums {
    rows: u64,
    columns: Vec<f64>,
}

impl Sums {
    fn add(&mut self, row: &[Entry]) {
        self.rows += 1;
        self.columns.resize(row.len().max(self.columns.len()), 0.0);
        numbers(row).for_each(|(column, number)| self.columns[column] += number);
    }

    /// None unless there are `least` rows. A column that sums to zero proves nothing.
    fn agreement(&self, row: &[Entry], least: u64, tolerance: f64) -> Agreement {
        let errors = || {
            let pairs = numbers(row).map(|(column, total)| (total, self.columns.get(column).copied().unwrap_or(0.0)));
            pairs.filter(|pair| *pair != (0.0, 0.0)).map(|(total, sum)| ((total - sum) / total).abs())
        };
        let is_exact = |error: f64| error < 1e-9;
        match (errors().any(is_exact), errors().all(is_exact)) {
            _ if self.rows < least => Agreement::None,
            (true, true) => Agreement::AllColumns,
            (true, false) => Agreement::SomeColumns,
            _ if errors().any(|error| error <= tolerance) => Agreement::Near,
            _ => Agreement::None,
        }
    }
}

fn numbers(row: &[Entry]) -> impl Iterator<Item = (usize, f64)> {
    row.iter().enumerate().filter_map(|(column, entry)| match entry {
        Entry::Number(number) => Some((column, *number)),
        _ => None,
    })
}

/// A labelled row, until the rows under it have been seen.
#[derive(Debug)]
struct Candidate {
    line: u64,
    label: Label,
    row: Vec<Entry>,
    /// How it agrees with the rows since the last labelled one, or with all the records above it.
    above: Agreement,
    /// How many rows that agreement rests on.
    rows: u64,
    is_roughly_the_sum: bool,
    /// It lacks a cell that every record has, or has its label among numbers.
    is_odd: bool,
    is_first: bool,
}

/// Sees every row of a file, in order.
#[derive(Debug, Default)]
pub(super) struct Totals {
    /// The user has said that the labelled rows are totals.
    skips: bool,
    all: Sums,
    section: Sums,
    /// By column, whether some record has an empty cell, and whether one has a word.
    has_gaps: Vec<bool>,
    has_words: Vec<bool>,
    candidate: Option<Candidate>,
    has_numbers_below: bool,
    /// The last row with numbers, if it adds up and has no label, or one such as `All`.
    unlabelled: Option<u64>,
    left_out: Vec<u64>,
    doubt: Option<Doubt>,
    /// Of the rows that may be records by their label, those that add up less those that do not.
    votes: i64,
    first_vote: Option<Doubt>,
}

impl Totals {
    pub fn new(width: usize, skips: bool) -> Self {
        Self { skips, has_gaps: vec![false; width], has_words: vec![false; width], ..Self::default() }
    }

    /// `row` is empty if its cells do not line up with the header.
    pub fn observe(&mut self, line: u64, label: Option<(Label, usize)>, row: &[Entry]) {
        let has_numbers = numbers(row).next().is_some();
        let is_alone = row.len() > 1 && row.iter().filter(|entry| **entry != Entry::Empty).count() == 1;
        match label.filter(|(label, _)| has_numbers || (*label == Label::Heading && is_alone)) {
            Some((Label::Average, _)) => self.average(line, row),
            Some((Label::Whole, _)) => {
                let adds_up = self.all.agreement(row, 2, ROUNDING) >= Agreement::SomeColumns;
                self.record(line, row, true);
                self.unlabelled = adds_up.then_some(line);
            }
            Some((label, column)) => self.labelled(line, label, column, row),
            None => self.record(line, row, has_numbers),
        }
    }

    fn record(&mut self, line: u64, row: &[Entry], has_numbers: bool) {
        if has_numbers {
            let is_bare = row[0] == Entry::Empty && !self.has_gaps[0] && !row.contains(&Entry::Word);
            let adds_up = is_bare && self.all.agreement(row, 2, ROUNDING) >= Agreement::SomeColumns;
            (self.unlabelled, self.has_numbers_below) = (adds_up.then_some(line), true);
        }
        self.all.add(row);
        self.section.add(row);
        for (column, entry) in row.iter().enumerate() {
            self.has_gaps[column] |= *entry == Entry::Empty;
            self.has_words[column] |= *entry == Entry::Word;
        }
    }

    fn average(&mut self, line: u64, row: &[Entry]) {
        let means = self.all.columns.iter().map(|sum| sum / self.all.rows as f64).collect();
        if (Sums { columns: means, ..self.all }).agreement(row, 2, ROUNDING) == Agreement::None {
            self.record(line, row, true);
        } else if self.skips {
            self.left_out.push(line);
        } else {
            self.doubt.get_or_insert(Doubt { line, is_last: false, is_first: false });
        }
    }

    fn labelled(&mut self, line: u64, label: Label, column: usize, row: &[Entry]) {
        let is_first = self.candidate.is_none() && self.all.rows == 0;
        self.resolve(false);
        let agreements = [&self.section, &self.all].map(|sums| (sums.agreement(row, 1, ROUNDING), sums.rows));
        let (above, rows) = agreements[0].max(agreements[1]);
        let lacks_a_cell = row.iter().zip(&self.has_gaps).any(|(entry, has_gaps)| *entry == Entry::Empty && !has_gaps);
        let is_odd = self.all.rows >= 2 && (lacks_a_cell || !self.has_words[column]);
        let is_roughly_the_sum = self.all.agreement(row, MANY_ROWS, UNREAD_SHARE) != Agreement::None;
        let row = row.to_vec();
        self.candidate = Some(Candidate { line, label, row, above, rows, is_roughly_the_sum, is_odd, is_first });
        (self.section, self.has_numbers_below, self.unlabelled) = (Sums::default(), false, None);
    }

    fn resolve(&mut self, is_last: bool) {
        let Some(Candidate { line, label, row, above, rows, is_roughly_the_sum, is_odd, is_first }) =
            self.candidate.take()
        else {
            return;
        };
        let adds_up =
            (above != Agreement::None && rows >= 2) || self.section.agreement(&row, 2, ROUNDING) != Agreement::None;
        let has_notes_below = is_last && self.section.rows > 0;
        let is_certain = match label {
            Label::Heading => self.skips || above >= Agreement::SomeColumns,
            Label::Name if self.skips => true,
            Label::Name => is_last && above == Agreement::AllColumns && (rows >= ROWS_THAT_PROVE || is_odd),
            Label::Phrase | Label::Average | Label::Whole => self.skips && adds_up,
        };
        let is_doubtful = match label {
            Label::Heading => true,
            // Where many records have this name, the last of them is no different.
            _ if !is_last || (self.votes < 0 && rows < self.all.rows) => false,
            Label::Name => above != Agreement::None || is_odd || is_roughly_the_sum,
            Label::Phrase | Label::Average | Label::Whole => adds_up || (is_odd && above != Agreement::None),
        };
        let doubt = Doubt { line, is_last, is_first };
        if is_certain && (self.skips || !has_notes_below) {
            self.left_out.push(line);
        } else if is_certain || is_doubtful {
            self.doubt.get_or_insert(doubt);
        } else {
            self.votes += if adds_up { 1 } else { -1 };
            self.first_vote = self.first_vote.or(adds_up.then_some(doubt));
            if !adds_up {
                self.all.add(&row);
            }
        }
    }

    /// The lines to leave out, or the first row that is in doubt.
    pub fn finish(mut self) -> Result<Vec<u64>, Doubt> {
        self.resolve(!self.has_numbers_below);
        let unlabelled = self.unlabelled.map(|line| Doubt { line, is_last: true, is_first: false });
        if self.skips {
            self.left_out.extend(self.unlabelled);
            self.left_out.sort_unstable();
            return Ok(self.left_out);
        }
        let doubts = [self.doubt, self.first_vote.filter(|_| self.votes > 0), unlabelled];
        doubts.into_iter().flatten().min().map_or(Ok(self.left_out), Err)
    }
}
