//! Finds a file's dialect and header from its first rows.

mod candidate;
mod dump;
mod preamble;
mod sniffer;

use lakegate_error::{OptionName, Text, text};

use super::{
    CsvOptions, Dialect,
    collisions::padded_scale,
    first_rows::{FirstRow, Units},
    header::Line,
    kinds::CellKind,
    options::check_delimiter,
};
use dump::may_be_dump;
use preamble::{Preamble, lines};
use sniffer::Sniffer;

/// Where a file's table starts, and how to split it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub dialect: Dialect,
    /// Each column's trimmed name, if it has one.
    pub header: Vec<Option<String>>,
    /// The byte at which the data rows start.
    pub body_offset: usize,
    /// How many rows above the header were passed over, blank ones and a `sep=` line aside.
    pub skipped_lines: usize,
    /// The header's line, if nothing shows that it is one.
    pub unproven_header: Option<usize>,
    /// The line of a row of units that was passed over.
    pub units_line: Option<usize>,
    /// How many empty cells the rows, or the header alone, have past `header`.
    pub spare_cells: usize,
    /// How many of the last columns are empty in the first rows.
    pub empty_columns: usize,
    pub quotes_mark_text: bool,
    pub padded_scales: Vec<Option<usize>>,
}

/// Finds the layout from the start of a file, or from the `whole` of it. `None` means that all its rows are blank.
///
/// `is_column` says whether the table already has a column of that name, which helps to find the header.
pub fn sniff(
    sample: &str,
    whole: bool,
    options: &CsvOptions,
    is_column: &dyn Fn(&str) -> bool,
) -> Result<Option<Layout>, Text> {
    options.delimiter.map_or(Ok(()), check_delimiter)?;
    let preamble = Preamble::of(sample, options.skip_rows.unwrap_or(0));
    let sniffer = Sniffer { text: &sample[preamble.end..], whole, options, is_column };
    let candidate = match options.delimiter.or(preamble.delimiter) {
        Some(delimiter) => sniffer.candidate(delimiter),
        None => sniffer.best_candidate()?,
    };
    let Some(candidate) = candidate else {
        return match (whole, preamble.skipped > 0 && !options.no_header) {
            (false, _) => Err(text!(
                "no header row ends within its first MiB; check its quotes and line ends, and {option}",
                option = OptionName::SkipRows
            )),
            (true, true) => Err(text!("{option} leaves no row for the header", option = OptionName::SkipRows)),
            (true, false) => Ok(None),
        };
    };
    if candidate.dialect.delimiter == b'\t'
        && options.escape.is_none()
        && !options.backslash_quotes
        && may_be_dump(sniffer.text)
    {
        return Err(text!(
            "its backslashes look like the escapes of a MySQL or PostgreSQL dump; \
             use {escapes} if they are, or {plain} if they are text",
            escapes = OptionName::Escape.is("backslash"),
            plain = OptionName::Escape.is("none")
        ));
    }
    let header = candidate.header();
    let line_of = |line: &Line| lines(&sample[..preamble.end + line.row.start]).count() + 1;
    let line = || line_of(header);
    if candidate.choice.in_doubt {
        let (line, first) = (line(), line_of(&candidate.lines[0]));
        return Err(text!(
            "the header could be line {first} or line {line}; choose with {one} or {other}, \
             and {option} if `{delimiter}` does not separate the cells",
            one = OptionName::SkipRows.is(first - 1),
            other = OptionName::SkipRows.is(line - 1),
            option = OptionName::Delimiter,
            delimiter = candidate.dialect.delimiter.escape_ascii()
        ));
    }
    if let Some(fault) = header.row.fault.filter(|_| !options.no_header) {
        return Err(text!(
            "in the header on line {line}, {fault}; fix it, or use {skip}, {quote} or {delimiter}",
            line = line(),
            skip = OptionName::SkipRows,
            quote = OptionName::Quote,
            delimiter = OptionName::Delimiter
        ));
    }
    let under_header = lines(&sniffer.text[header.next..]).take(options.skip_after_header.unwrap_or(0));
    let mut body_start = header.next + under_header.map(str::len).sum::<usize>();
    if !whole && body_start == sniffer.text.len() && body_start > header.next {
        return Err(text!("{option} goes past its first MiB", option = OptionName::SkipAfterHeader));
    }
    let mut body = &candidate.body()[candidate.body().partition_point(|line| line.row.start < body_start)..];
    let is_given = options.header || options.no_header || options.skip_rows == Some(0);
    let first_row = if is_given { FirstRow::Names } else { FirstRow::of(header, body, options, is_column) };
    if first_row == FirstRow::Data {
        return Err(looks_like_data(line()));
    }
    let mut units_line = None;
    if options.no_header {
        (body, body_start) = (candidate.table(), header.row.start);
    } else if options.skip_after_header.is_none()
        && let Some(units) = Units::of(header, body, options)
    {
        let row = line_of(&body[0]);
        if units == Units::Doubtful {
            return Err(text!(
                "line {row} looks like units or a second header; use {skip} to leave it out, or {keep} if it is a record",
                skip = OptionName::SkipAfterHeader.is(lines(&sniffer.text[header.next..body[0].next]).count()),
                keep = OptionName::SkipAfterHeader.is(0)
            ));
        }
        (units_line, body_start, body) = (Some(row), body[0].next, &body[1..]);
    }
    let (width, spare_cells) = width_and_spare_cells(header, body);
    let used_width = body.iter().map(Line::used_width).max().unwrap_or(width);
    Ok(Some(Layout {
        dialect: Dialect { padded: candidate.is_padded(), ..candidate.dialect },
        header: if options.no_header { vec![None; width] } else { header.names().take(width).collect() },
        body_offset: preamble.end + body_start,
        skipped_lines: preamble.skipped + candidate.choice.index,
        unproven_header: (first_row == FirstRow::Unproven).then(line),
        units_line,
        spare_cells,
        empty_columns: width.saturating_sub(used_width),
        quotes_mark_text: quotes_mark_text(header, body, options),
        padded_scales: (0..width)
            .map(|column| body.iter().find_map(|line| padded_scale(line.content(column).as_bytes())))
            .collect(),
    }))
}

pub fn looks_like_data(line: usize) -> Text {
    text!(
        "line {line} looks like data, not column names; \
         use {no_header}, with {schema} to name the columns, or {header} to take it as the header",
        no_header = OptionName::NoHeader.on(),
        schema = OptionName::Schema,
        header = OptionName::Header.on()
    )
}

/// The table's width, and how many more cells a row may have if they are empty.
///
/// A separator that should have been quoted adds a cell too, and pushes an empty last one past the header.
/// So a trailing separator must be the writer's habit.
fn width_and_spare_cells(header: &Line, body: &[Line]) -> (usize, usize) {
    let rows = || body.iter().filter(|line| line.lines_up_with(header));
    let narrowest = rows().map(Line::width).fold(header.width(), usize::min);
    let widest = rows().map(Line::width).fold(header.width(), usize::max);
    let has_nothing_past = |width| rows().all(|line| line.used_width() <= width);
    if narrowest < header.width() && has_nothing_past(narrowest) {
        return (narrowest, widest - narrowest);
    }
    let ends_empty = |line: &Line| line.width() == header.width() && line.used_width() < header.used_width();
    let wider = rows().filter(|line| line.width() > header.width()).count();
    // A row of totals or a closing note may lack the separator that all the records have.
    let is_habit =
        (wider * 2 >= rows().count() && !rows().any(ends_empty)) || (wider >= 2 && wider + 1 == rows().count());
    (header.width(), if is_habit { widest - header.width() } else { 0 })
}

/// Whether the writer leaves numbers or words unquoted. Some quote all but dates, and others all but the header.
fn quotes_mark_text(header: &Line, body: &[Line], options: &CsvOptions) -> bool {
    let has_bare_cell = |line: &Line| {
        let is_bare = |column: &usize| !line.cells[*column].is_quoted();
        let mut kinds = (0..line.width()).filter(is_bare).map(|column| CellKind::of(line.content(column), options));
        kinds.any(|kind| matches!(kind, Some(CellKind::Number | CellKind::Word | CellKind::Code)))
    };
    (header.width() == 1 && has_bare_cell(header))
        || body.iter().filter(|line| line.lines_up_with(header)).any(has_bare_cell)
}

#[cfg(test)]
mod tests;
