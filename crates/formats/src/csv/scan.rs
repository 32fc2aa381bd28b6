//! What only a whole file shows: how each column spells its values, and which rows are not records.

use std::collections::VecDeque;

use lakegate_error::{OptionName, Text, text};

use super::{
    Cell, CellValue, ColumnFormat, CsvSyntax, Row, RowSplitter, TotalsRows,
    collisions::{CollisionSearch, Scales},
    footnotes::Footnotes,
    format_inference::FormatInference,
    labels::{Label, is_placeholder},
    read_number,
    totals::{Doubt, Entry, Totals},
};
use crate::input_error::InputError;

/// Takes one chunk's text and its first line.
pub type Visit<'a> = &'a mut dyn FnMut(&str, u64) -> Result<(), InputError>;
/// Reads the file from the start of its rows.
pub type Read<'a> = &'a dyn Fn(Visit<'_>) -> Result<(), InputError>;

/// What a file's numbers say of the decimal mark.
#[derive(Debug, Default)]
pub struct Marks {
    pub has_commas: bool,
    /// The first column in which `1.200` is 1.2 only because no decimal comma is in sight.
    pub assumes_points: Option<usize>,
}

/// Fills in the syntax's column formats and the rows that it leaves out.
/// `are_numbers` says of each column whether it is a number in the table, if the table has it.
pub fn scan(csv: &mut CsvSyntax, read: Read<'_>, are_numbers: &[Option<bool>]) -> Result<Marks, InputError> {
    let (width, footer_lines) = (csv.header.len(), csv.options.skip_footer.unwrap_or(0));
    let (mut column_formats, mut scratch) = (FormatInference::new(width, &csv.options), String::new());
    let (mut last_lines, mut has_labels, mut empty_starts) = (VecDeque::new(), false, 0_u64);
    let (mut scales, mut notes) =
        (vec![Scales::default(); width], Footnotes::new(are_numbers.first() == Some(&Some(true))));
    let (mut joined_text, mut has_sound_quotes) = (None, false);
    each_row(csv, read, |Scanned { line, text, row, cells, is_aligned }| {
        if csv.may_hide_rows(row, text) {
            return Err(hides_rows(line));
        }
        if csv.may_hide_text_rows(row, text) {
            joined_text.get_or_insert(line);
        } else {
            has_sound_quotes |= is_aligned && cells.iter().any(Cell::is_quoted);
        }
        notes.observe(line, cells, text, is_aligned);
        if last_lines.len() > footer_lines {
            last_lines.pop_front();
        }
        last_lines.push_back(line);
        has_labels |= Label::of_row(cells, text).is_some();
        empty_starts += u64::from(is_aligned && is_placeholder(cells[0].bytes(text)));
        for (column, cell) in cells.iter().enumerate().filter(|_| is_aligned) {
            let cell = cell.text(text, &mut scratch);
            column_formats.observe(column, cell);
            if are_numbers[column].is_none() {
                scales[column].observe(cell.trim());
            }
        }
        Ok(())
    })?;
    if let Some(line) = joined_text.filter(|_| !has_sound_quotes) {
        return Err(hides_rows(line));
    }

    let has_commas = (0..width).any(|at| column_formats.has_decimal_commas(at) && are_numbers[at] != Some(false));
    let assumes_points = (0..width).filter(|_| !has_commas && csv.dialect.delimiter != b';').find(|&at| {
        column_formats.has_unproven_points(at) && are_numbers[at].unwrap_or(column_formats.of(at).has_only_points())
    });
    let may_have_commas = (0..width).any(|at| column_formats.has_unproven_commas(at) && are_numbers[at] != Some(false));
    csv.column_formats =
        Some((0..width).map(|at| column_formats.of(at).beside_commas_if(has_commas || may_have_commas)).collect());

    let last_line = last_lines.back().copied().unwrap_or(0);
    last_lines.retain(|line| last_line - line < footer_lines as u64);
    // Rows share a line's number only in a file that mixes line ends. The footer would then take a record.
    if last_lines.len() > footer_lines {
        return Err(InputError::Unreadable(text!(
            "its line ends are mixed, so {option} cannot count its lines",
            option = OptionName::SkipFooter
        )));
    }
    csv.left_out.footer_from = last_lines.front().copied();
    if (has_labels || (1..=footer_lines as u64 + 1).contains(&empty_starts)) && !csv.options.keeps_totals() {
        csv.left_out.totals =
            totals(csv, read)?.map_err(|doubt| InputError::Unreadable(totals_advice(doubt, last_line, csv)))?;
    }
    if let Some(line) = notes.start(csv.left_out.footer_from).filter(|_| csv.options.skip_footer != Some(0)) {
        return Err(InputError::Unreadable(text!(
            "line {line} looks like a note under the table; \
             use {skip} to leave it out, or {keep} if it is a record",
            skip = OptionName::SkipFooter.is(last_line - line + 1),
            keep = OptionName::SkipFooter.is(0)
        )));
    }
    let collisions = columns_with_collisions(csv, read, &scales)?;
    for (column, column_format) in csv.column_formats.iter_mut().flatten().enumerate() {
        column_format.has_collisions = collisions.binary_search(&column).is_ok();
    }
    Ok(Marks { has_commas, assumes_points })
}

fn hides_rows(line: u64) -> InputError {
    InputError::Unreadable(text!(
        "a quote on line {line} takes in the next lines, which look like rows; \
         use {plain} if quotes are text in this file, or {quoted} if they are one cell",
        plain = OptionName::Quote.is("none"),
        quoted = OptionName::Quote.is("double")
    ))
}

fn columns_with_collisions(csv: &CsvSyntax, read: Read<'_>, scales: &[Scales]) -> Result<Vec<usize>, InputError> {
    let columns = (0..scales.len()).filter(|&column| scales[column].allow_collisions());
    let mut searches: Vec<_> = columns.map(|column| (column, CollisionSearch::default())).collect();
    if !searches.is_empty() {
        each_row(csv, read, |Scanned { line, text, cells, is_aligned, .. }| {
            let is_record =
                is_aligned && !csv.left_out.is_footer(line) && csv.left_out.totals.binary_search(&line).is_err();
            for (column, collisions) in searches.iter_mut().filter(|_| is_record) {
                collisions.observe(text[cells[*column].start..cells[*column].end].trim());
            }
            Ok(())
        })?;
    }
    Ok(searches.into_iter().filter(|(_, collisions)| collisions.are_found).map(|(column, _)| column).collect())
}

fn totals(csv: &CsvSyntax, read: Read<'_>) -> Result<Result<Vec<u64>, Doubt>, InputError> {
    let mut totals = Totals::new(csv.header.len(), csv.options.totals == Some(TotalsRows::Skip));
    let column_formats: Vec<_> = (0..csv.header.len()).map(|column| csv.column_format(column)).collect();
    let (mut entries, mut scratch) = (Vec::new(), String::new());
    each_row(csv, read, |Scanned { line, text, cells, is_aligned, .. }| {
        entries.clear();
        for (cell, column_format) in cells.iter().zip(&column_formats).filter(|_| is_aligned) {
            entries.push(entry(text[cell.start..cell.end].trim(), *column_format, csv, &mut scratch));
        }
        if !csv.left_out.is_footer(line) {
            totals.observe(line, Label::of_row(cells, text), &entries);
        }
        Ok(())
    })?;
    Ok(totals.finish())
}

fn entry(cell: &str, column_format: ColumnFormat, csv: &CsvSyntax, scratch: &mut String) -> Entry {
    let number = match read_number(cell, column_format, &csv.options, scratch) {
        CellValue::Number(digits) | CellValue::SignedNumber(digits) | CellValue::Amount(digits) => digits.parse().ok(),
        // Its one mark stands before three digits, and most often groups them.
        CellValue::Ambiguous(_) => {
            cell.replace(|letter: char| letter != '-' && !letter.is_ascii_digit(), "").parse().ok()
        }
        CellValue::NullWord => return Entry::Empty,
        _ if cell.is_empty() || cell.bytes().all(|byte| byte == b'-') => return Entry::Empty,
        _ => None,
    };
    number.map_or(Entry::Word, Entry::Number)
}

fn totals_advice(Doubt { line, is_last, is_first }: Doubt, last_line: u64, csv: &CsvSyntax) -> Text {
    let leaving_out = if is_last {
        OptionName::SkipFooter.is(last_line - line + 1)
    } else if is_first && !csv.options.no_header && csv.options.skip_after_header.is_none() {
        OptionName::SkipAfterHeader.is(1)
    } else {
        OptionName::Totals.is("skip")
    };
    text!(
        "line {line} looks like a row of totals, which would double each sum; \
         use {leaving_out} to leave it out, or {keep} if it is a record",
        leaving_out,
        keep = OptionName::Totals.is("keep")
    )
}

struct Scanned<'a> {
    line: u64,
    text: &'a str,
    row: &'a Row,
    cells: &'a [Cell],
    /// Whether its cells line up with the header.
    is_aligned: bool,
}

fn each_row(
    csv: &CsvSyntax,
    read: Read<'_>,
    mut visit: impl FnMut(Scanned<'_>) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let mut cells = Vec::new();
    read(&mut |text, mut line| {
        let (mut rows, mut counted) = (RowSplitter::new(text, csv.dialect), 0);
        while let Some(row) = rows.next_row(&mut cells) {
            line += memchr::memchr_iter(csv.dialect.line_end, &text.as_bytes()[counted..row.start]).count() as u64;
            counted = row.start;
            if !row.is_blank(&cells) {
                let is_aligned = csv.trim(&mut cells, text) && row.fault.is_none();
                visit(Scanned { line, text, row: &row, cells: &cells, is_aligned })?;
            }
        }
        Ok(())
    })
}
