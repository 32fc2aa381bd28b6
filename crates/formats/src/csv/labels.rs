//! The words with which a spreadsheet labels a row of totals.

use super::Cell;

/// In lower case. Nothing but a total is called by one of these.
const HEADINGS: [&str; 20] = [
    "合计",
    "总计",
    "小计",
    "共计",
    "总合计",
    "合計",
    "總計",
    "総計",
    "小計",
    "합계",
    "총계",
    "grand total",
    "subtotal",
    "sub total",
    "sub-total",
    "totals",
    "gesamtsumme",
    "gesamtergebnis",
    "zwischensumme",
    "total général",
];
/// A firm, a river or a category may be called by one of these too.
const NAMES: [&str; 13] = [
    "total",
    "totale",
    "totaal",
    "sum",
    "summe",
    "suma",
    "somme",
    "gesamt",
    "insgesamt",
    "汇总",
    "总和",
    "总额",
    "总数",
];
const AVERAGES: [&str; 6] = ["average", "mean", "durchschnitt", "mittelwert", "平均", "平均值"];
/// Far more often a category than a total. pandas labels its margins with the first.
const WHOLES: [&str; 5] = ["all", "overall", "全部", "全国", "累计"];
/// A label may follow one cell, such as a region or a row's number.
const CELLS_LOOKED_AT: usize = 2;

/// How surely a label says that its row is a total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Heading,
    Name,
    /// The word is beside others, as in `East Total` and `Total Recall`.
    Phrase,
    /// Such a row often stands beside the totals, and is no part of their sums.
    Average,
    /// Only a last row that adds up is in doubt.
    Whole,
}

impl Label {
    /// The row's label and its column.
    #[inline]
    pub(super) fn of_row(cells: &[Cell], text: &str) -> Option<(Self, usize)> {
        let filled =
            cells.iter().enumerate().filter(|(_, cell)| !is_placeholder(cell.bytes(text))).take(CELLS_LOOKED_AT);
        filled.enumerate().find_map(|(place, (column, cell))| {
            let label =
                may_be_label(cell.bytes(text).trim_ascii()).then(|| Self::of(&text[cell.start..cell.end]))??;
            Some((
                if place == 0 || matches!(label, Self::Average | Self::Whole) { label } else { Self::Phrase },
                column,
            ))
        })
    }

    #[inline(never)]
    fn of(cell: &str) -> Option<Self> {
        let mut cell = cell.trim().to_lowercase();
        // Chinese labels are spaced out to fill their cell.
        if !cell.contains(|letter: char| letter.is_ascii_alphabetic()) {
            cell.retain(|letter| !letter.is_whitespace());
        }
        let word = cell.trim_end_matches([':', '：']).trim_end();
        if HEADINGS.contains(&word) || NAMES.contains(&word) {
            return Some(if HEADINGS.contains(&word) || word != cell { Self::Heading } else { Self::Name });
        }
        if AVERAGES.contains(&word) {
            return Some(Self::Average);
        }
        if WHOLES.contains(&word) {
            return Some(Self::Whole);
        }
        let is_letter = |letter: char| letter.is_ascii_alphabetic();
        let is_part = |label: &&str| {
            word.strip_prefix(label).is_some_and(|after| !after.starts_with(is_letter))
                || word.strip_suffix(label).is_some_and(|before| !before.ends_with(is_letter))
        };
        HEADINGS.iter().chain(&NAMES).any(is_part).then_some(Self::Phrase)
    }
}

/// Whether a cell is one that a row of totals leaves open, in a spreadsheet or after SQL's `ROLLUP`.
#[inline]
pub(super) fn is_placeholder(cell: &[u8]) -> bool {
    matches!(cell, b"" | b"-" | b"--" | b"\\N" | b"NULL")
}

/// Every row is asked, so this compares only the first and last three bytes.
#[inline]
fn may_be_label(cell: &[u8]) -> bool {
    const KEYS: [[u32; HEADINGS.len() + NAMES.len() + AVERAGES.len() + WHOLES.len()]; 2] = {
        let lists: [&[&str]; 4] = [&HEADINGS, &NAMES, &AVERAGES, &WHOLES];
        let (mut keys, mut filled, mut list, mut at) = ([[0; _]; 2], 0, 0, 0);
        while list < lists.len() {
            let word = lists[list][at].as_bytes();
            (keys[0][filled], keys[1][filled]) = (key(word, 0), key(word, word.len() - 3));
            filled += 1;
            (list, at) = if at + 1 < lists[list].len() { (list, at + 1) } else { (list + 1, 0) };
        }
        keys
    };
    let [starts, ends] = &KEYS;
    // With no early exit, it compiles to vector instructions.
    let has = |keys: &[u32; _], key: u32| keys.iter().fold(false, |found, other| found | (*other == key));
    cell.len() >= 3
        && !(cell[0].is_ascii_digit() && cell[cell.len() - 1].is_ascii_digit())
        && (has(starts, key(cell, 0)) || has(ends, key(cell, cell.len() - 3)))
}

/// Three bytes, in which case makes no difference.
#[inline]
const fn key(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], 0]) | 0x20_2020
}

#[cfg(test)]
mod tests {
    use super::super::{Dialect, RowSplitter};
    use super::{Label::*, *};

    #[test]
    fn a_label_is_as_sure_as_its_word() {
        for (row, expected) in [
            (",合　计：,3", Some((Heading, 1))),
            ("\"GRAND TOTAL\",3", Some((Heading, 0))),
            ("Total :,3", Some((Heading, 0))),
            (" Total,3", Some((Name, 0))),
            ("East Total,3", Some((Phrase, 0))),
            ("华东小计,3", Some((Phrase, 0))),
            ("4,合计,3", Some((Phrase, 1))),
            ("Summer,Hospital,Total", None),
            ("会计,总部", None),
        ] {
            let mut cells = Vec::new();
            RowSplitter::new(row, Dialect::default()).next_row(&mut cells);
            assert_eq!(Label::of_row(&cells, row), expected, "{row}");
        }
    }
}
