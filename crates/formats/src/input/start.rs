//! What the start of a JSON or CSV file says about the rest.

use std::ops::RangeInclusive;

use lakegate_error::{OptionName, text};
use lakegate_rules::{Field, GENERATION_KEY, fold, is_own_column};

use super::{Format, InputError, ReadContext, SkippedRows, context::Text, format};
use crate::{
    JsonForm, LINEAGE_COLUMNS, Syntax,
    changes::ChangeSyntax,
    csv::{self, CsvSyntax, RowEnds},
    json::DocumentEnds,
    valid_prefix,
};

/// What the form or dialect is told from. It is fixed, so that the size of chunks cannot change the answer.
pub const SAMPLE_BYTES: usize = 1 << 20;

pub struct Start {
    pub syntax: Syntax,
    pub ends: Ends,
    pub body_offset: usize,
    pub skipped_rows: SkippedRows,
}

/// Finds where records end.
pub enum Ends {
    Lines,
    Document(DocumentEnds),
    Rows(RowEnds),
}

impl Ends {
    /// The last record end in `pending`, which has none before `new`.
    pub fn last(&mut self, pending: &[u8], new: usize) -> Option<usize> {
        match self {
            Self::Lines => memchr::memrchr(b'\n', &pending[new..]).map(|at| new + at + 1),
            Self::Document(ends) => ends.last_end(&pending[new..]).map(|end| new + end),
            Self::Rows(ends) => ends.last_end(pending),
        }
    }

    pub fn first(&mut self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Lines => memchr::memchr(b'\n', bytes).map(|at| at + 1),
            Self::Document(ends) => ends.first_end(bytes),
            Self::Rows(ends) => ends.first_end(bytes),
        }
    }
}

impl Start {
    /// `sample` is the file's first [`SAMPLE_BYTES`], or all of a shorter one.
    pub fn of(file: &Text<'_>, sample: &[u8], context: &ReadContext<'_>) -> Result<Self, InputError> {
        let format = format::of_text(file.source, context.options.format, sample)?;
        if matches!(format, Format::Csv | Format::Workbook) {
            return sniff_csv(file, sample, context);
        }
        let is_cut = sample.len() == SAMPLE_BYTES;
        let form = JsonForm::sniff(&String::from_utf8_lossy(sample), is_cut, format == Format::JsonLines);
        let past_bracket = sample.len() - sample.trim_ascii_start().len() + 1;
        let mut start = Self::of_json(form, if form == JsonForm::Array { past_bracket } else { 0 });
        if let Format::Changes(format) = format {
            start.syntax = Syntax::Changes(ChangeSyntax::new(format, form, context.options.source_tables.clone()));
        }
        Ok(start)
    }

    fn of_json(form: JsonForm, body_offset: usize) -> Self {
        let ends = if form == JsonForm::Lines { Ends::Lines } else { Ends::Document(DocumentEnds::new(form)) };
        Self { syntax: Syntax::Json(form), ends, body_offset, skipped_rows: SkippedRows::default() }
    }
}

fn sniff_csv(file: &Text<'_>, sample: &[u8], context: &ReadContext<'_>) -> Result<Start, InputError> {
    let (text, whole) = (valid_prefix(sample), sample.len() < SAMPLE_BYTES);
    let cut_character = if whole { 0 } else { 3 };
    if text.len() + cut_character < sample.len() {
        return Err(InputError::not_utf8(1 + text.matches('\n').count() as u64));
    }
    let options = context.options.csv.clone();
    let columns: foldhash::HashSet<_> = context.known_columns.fields.iter().map(|field| fold(&field.name)).collect();
    let is_column = |name: &str| context.names.column_for(name).is_none_or(|name| columns.contains(&*fold(name)));
    let Some(mut layout) = csv::sniff(text, whole, &options, &is_column).map_err(InputError::Unreadable)? else {
        return Ok(Start::of_json(JsonForm::Lines, text.len()));
    };
    // Hive and Spark leave the partition columns out of the files.
    let is_in_file = |name: &str| file.folders.iter().all(|(key, _)| fold(key) != fold(name));
    let own_columns = || columns.iter().filter(|name| !is_added(name));
    let table_widths = [own_columns().count(), own_columns().filter(|name| is_in_file(name)).count()];
    if let Some(line) = layout.unproven_header.filter(|_| table_widths.contains(&layout.header.len())) {
        return Err(InputError::Unreadable(csv::looks_like_data(line)));
    }
    if options.no_header {
        let width = layout.header.len();
        let widths = width - layout.empty_columns..=width;
        let mut fields: Vec<_> = context.known_columns.fields.iter().collect();
        fields.retain(|field| !is_added(&field.name) && is_in_file(&field.name));
        layout.header = if let Some(schema) = &context.options.schema {
            let names = schema.fields.iter().map(|field| &field.name);
            names.filter(|name| width == schema.fields.len() || is_in_file(name)).cloned().map(Some).collect()
        } else if columns.is_empty() {
            // With a name, a column keeps its place though its first cells are empty.
            (0..width).map(|at| (at < *widths.start()).then(|| format!("_c{at}"))).collect()
        } else if fields.iter().all(|field| is_positional(&field.name))
            || (0..width).all(|at| is_column(&format!("_c{at}")))
        {
            vec![None; width]
        } else {
            names_by_position(&fields, widths)?
        };
        layout.spare_cells +=
            width.checked_sub(layout.header.len()).filter(|&it| it <= layout.empty_columns).unwrap_or(0);
    }
    let title_lines = if options.skip_rows.is_some() { 0 } else { layout.skipped_lines };
    let is_sheet = context.options.format == Some(Format::Workbook);
    let syntax = CsvSyntax {
        dialect: layout.dialect,
        header: layout.header,
        options,
        column_formats: None,
        spare_cells: layout.spare_cells,
        quotes_mark_text: layout.quotes_mark_text || is_sheet,
        is_sheet,
        is_tail: context.resume.is_some(),
        padded_scales: layout.padded_scales.into(),
        left_out: Box::default(),
    };
    let ends = Ends::Rows(syntax.row_ends(context.max_record_bytes));
    let skipped_rows = SkippedRows { title_lines, units_line: layout.units_line, totals_lines: Vec::new() };
    Ok(Start { syntax: Syntax::Csv(syntax), ends, body_offset: layout.body_offset, skipped_rows })
}

/// The table's columns, with or without the generated ones, for a file with no header and one of these widths.
fn names_by_position(fields: &[&Field], widths: RangeInclusive<usize>) -> Result<Vec<Option<String>>, InputError> {
    let names = |with_generated: bool| -> Vec<_> {
        let fields = fields.iter().filter(|field| with_generated || !field.metadata.contains_key(GENERATION_KEY));
        fields.map(|field| Some(field.name.clone())).collect()
    };
    [true, false].into_iter().map(names).find(|names| widths.contains(&names.len())).ok_or_else(|| {
        InputError::Unreadable(text!("it has no header, and its rows are {width} wide where the table is {columns}; name its columns with {schema}", width = widths.end(), columns = fields.len(), schema = OptionName::Schema.any()
        ))
    })
}

/// Whether the name is one that a column gets for lack of one.
fn is_positional(name: &str) -> bool {
    name.strip_prefix("_c").is_some_and(|position| position.parse::<usize>().is_ok())
}

/// Whether the column is one that a write adds to what the input has.
fn is_added(name: &str) -> bool {
    is_own_column(name) || LINEAGE_COLUMNS.iter().any(|(lineage, _)| name == *lineage)
}
