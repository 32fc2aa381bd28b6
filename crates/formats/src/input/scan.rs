//! Reading a CSV file through before it is validated.

use super::{InputError, Progress, ReadContext, context::Text, start::SAMPLE_BYTES, text::TextReader};
use crate::{
    Body,
    csv::{self, CsvSyntax, Visit},
    valid_prefix,
};

/// Opens JSON or CSV, and scans CSV if that is asked for.
pub fn open_text(file: &Text<'_>, context: &ReadContext<'_>) -> Result<TextReader, InputError> {
    let mut reader = TextReader::of(file, context)?;
    if let Some(csv) = reader.csv_mut().filter(|_| context.scan) {
        scan(file, context, csv)?;
    }
    Ok(reader)
}

fn scan(file: &Text<'_>, context: &ReadContext<'_>, csv: &mut CsvSyntax) -> Result<(), InputError> {
    let from_start = ReadContext { resume: None, progress: &Progress::default(), ..*context };
    let read = |visit: Visit<'_>| {
        let mut reader = TextReader::of(file, &from_start)?;
        while let Some(chunk) = reader.next_chunk(SAMPLE_BYTES)? {
            if let Body::Text { bytes, first_line } = &chunk.body {
                visit(valid_prefix(bytes), *first_line)?;
            }
        }
        Ok(())
    };
    let known = context.known_columns.by_folded_name();
    let is_number = |column: usize| match context.names.column_for(&csv.name(column)) {
        Some(name) => known.get(&lakegate_rules::fold(name)).map(|field| field.data_type.is_number()),
        None => Some(false),
    };
    let are_numbers: Vec<_> = (0..csv.header.len()).map(is_number).collect();
    let marks = csv::scan(csv, &read, &are_numbers)?;
    context.marks.add(file.source, &marks, csv)
}
