//! Rows that a spreadsheet adds for its readers. They may be data all the same, so they load and the report asks.

use super::header::{Line, is_value};

const TOTAL_WORDS: [&str; 10] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計", "總計"];

/// Whether the first of these rows has words, and no value, above columns that otherwise hold only values.
pub(super) fn starts_with_units(body: &[Line]) -> bool {
    let [first, below @ ..] = body else { return false };
    let holds_values = |column: &usize| {
        let cells = || below.iter().map(|line| line.content(*column)).filter(|cell| !cell.is_empty());
        cells().count() >= 2 && cells().all(is_value)
    };
    let mut filled = (0..first.width()).filter(|&column| !first.content(column).is_empty());
    let is_word = |cell: &str| !is_value(cell) && !cell.starts_with(|first: char| first.is_ascii_digit());
    filled.clone().any(|column| holds_values(&column)) && filled.all(|column| is_word(first.content(column)))
}

/// Whether this line's first filled cell is a word for a total.
pub fn is_totals_row(line: &[u8], delimiter: u8) -> bool {
    let cells = line.split(|&byte| byte == delimiter).filter_map(|cell| str::from_utf8(cell).ok());
    let label = cells.map(|cell| cell.trim().trim_matches(['"', ':', '：'])).find(|cell| !cell.is_empty());
    label.is_some_and(|label| TOTAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(label)))
}
