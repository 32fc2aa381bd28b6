//! Notes under a table, which a spreadsheet pads with separators until they are as wide as a record.

use super::{Cell, header::is_value};

/// In lower case. What stands before a note's colon starts or ends with one of these.
const LEADS: &str = "source sources note notes footnote generated exported printed prepared quelle hinweis stand \
    注 注释 说明 来源 制表 填表 填报 审核 复核 打印 导出 生成 查询 提示 声明 单位";
const MARKS: [&str; 4] = ["# ", "* ", "©", "※"];

/// How much a row looks like a note.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Footnote {
    /// It starts as `Source:` does.
    Labelled,
    /// It is some words in the first cell alone, which may be a record with nothing but its name.
    Words,
}

impl Footnote {
    pub(super) fn of(cells: &[Cell], text: &str) -> Option<Self> {
        let contents = || cells.iter().map(|cell| text[cell.start..cell.end].trim());
        let mut filled = contents().filter(|cell| !cell.is_empty());
        let first = filled.next()?;
        let is_alone = filled.next().is_none();
        let is_padded = cells.len() > 1 && contents().all(|cell| cell.is_empty() || is_alone || has_colon(cell));
        if is_row_count(first) || (is_padded && is_labelled(first)) {
            return Some(Self::Labelled);
        }
        let is_words = (first.contains(' ') || !first.is_ascii()) && !is_value(first);
        (is_alone && !cells[0].is_empty() && (is_words || first.starts_with("--"))).then_some(Self::Words)
    }
}

fn has_colon(cell: &str) -> bool {
    cell.contains([':', '：']) && !is_value(cell)
}

fn is_labelled(cell: &str) -> bool {
    let is_lead = |(label, _): (&str, &str)| {
        let label = label.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == ' ').to_lowercase();
        LEADS.split(' ').any(|lead| match lead.is_ascii() {
            true => [label.split(' ').next(), label.rsplit(' ').next()].contains(&Some(lead)),
            false => label.starts_with(lead) || label.ends_with(lead),
        })
    };
    MARKS.iter().any(|mark| cell.starts_with(mark)) || cell.split_once([':', '：']).is_some_and(is_lead)
}

/// As psql and sqlcmd end their output.
fn is_row_count(cell: &str) -> bool {
    let count = cell.strip_prefix('(').and_then(|rest| rest.split_once(' '));
    count.is_some_and(|(count, rest)| {
        count.parse::<u64>().is_ok() && ["row)", "rows)", "rows affected)", "行记录)"].contains(&rest)
    })
}

/// Sees every row of a file, and finds the notes that it ends with.
#[derive(Debug, Default)]
pub(super) struct Footnotes {
    /// The first of the notes since the last record.
    from: Option<u64>,
    /// The first of them that would load as a record.
    aligned: Option<u64>,
    records: u64,
    /// Whether words in the first cell are nothing new, or are a violation anyway.
    takes_words: bool,
}

impl Footnotes {
    pub fn new(takes_words: bool) -> Self {
        Self { takes_words, ..Self::default() }
    }

    pub fn observe(&mut self, line: u64, cells: &[Cell], text: &str, is_aligned: bool) {
        let note = Footnote::of(cells, text);
        let stands_out = self.from.is_some() || (!self.takes_words && self.records >= 2 && cells.len() > 1);
        if note == Some(Footnote::Labelled) || (note.is_some() && stands_out) {
            self.from.get_or_insert(line);
            self.aligned = self.aligned.or(is_aligned.then_some(line));
        } else if is_aligned {
            let first = text[cells[0].start..cells[0].end].trim();
            self.takes_words = self.takes_words || !(first.is_empty() || is_value(first));
            (self.from, self.aligned, self.records) = (None, None, self.records + 1);
        }
    }

    /// The line on which the notes start, if one of them would load though the footer starts at `footer_from`.
    pub fn start(&self, footer_from: Option<u64>) -> Option<u64> {
        let would_load = self.aligned.is_some_and(|line| footer_from.is_none_or(|footer| line < footer));
        self.from.filter(|_| would_load && self.records > 0)
    }
}
