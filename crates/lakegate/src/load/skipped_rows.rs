//! What a report says about the lines of a CSV file that were not taken for records.

use lakegate_formats::input::SkippedRows;

use crate::words::{counted, listed};

pub(crate) fn skipped_row_notes(rows: &SkippedRows) -> Vec<String> {
    let title = (rows.title_lines > 0).then(|| {
        let lines = counted(rows.title_lines as u64, "line");
        format!("took {lines} above the header for a title; --skip-rows says otherwise")
    });
    let units =
        rows.units_line.map(|line| format!("left out line {line}, a row of units; --skip-after-header 0 keeps it"));
    let totals = match &rows.totals_lines[..] {
        [] => None,
        [line] => Some(format!("left out line {line}, a row of totals; --totals keep keeps it")),
        lines => Some(format!("left out the totals on lines {}; --totals keep keeps them", listed(lines))),
    };
    title.into_iter().chain(units).chain(totals).collect()
}
