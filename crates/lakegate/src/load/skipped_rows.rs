//! What a report says about the lines of a CSV file that were not taken for records.

use lakegate_formats::input::SkippedRows;

use crate::{
    OptionName, Text, text,
    words::{counted, listed},
};

pub(crate) fn skipped_row_notes(rows: &SkippedRows) -> Vec<Text> {
    let title = (rows.title_lines > 0).then(|| {
        let lines = counted(rows.title_lines as u64, "line");
        text!("took {lines} above the header for a title; {skip} says otherwise", skip = OptionName::SkipRows.any())
    });
    let units = rows.units_line.map(|line| {
        text!("left out line {line}, a row of units; {keep} keeps it", keep = OptionName::SkipAfterHeader.is(0))
    });
    let keep = OptionName::Totals.is("keep");
    let totals = match &rows.totals_lines[..] {
        [] => None,
        [line] => Some(text!("left out line {line}, a row of totals; {keep} keeps it", keep)),
        lines => Some(text!("left out the totals on lines {lines}; {keep} keeps them", lines = listed(lines), keep)),
    };
    title.into_iter().chain(units).chain(totals).collect()
}
