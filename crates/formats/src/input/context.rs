//! What reading a file depends on, besides its bytes.

use std::sync::Arc;

use lakegate_rules::{NameRules, Schema, fold};

use super::{DecimalMarks, Decompressed, Encoding, Format, Progress, TextEnd};
use crate::{Declared, Folders, Input, Syntax, changes::SourceTables, csv::CsvOptions};

/// What the user says about the input.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub encoding: Option<Encoding>,
    pub csv: CsvOptions,
    /// The schema that the writer promises to send.
    pub schema: Option<Schema>,
    pub lineage: bool,
    /// For a workbook.
    pub sheet: Option<String>,
    /// For change events.
    pub source_tables: Option<SourceTables>,
}

impl ReadOptions {
    pub fn has_changes(&self) -> bool {
        matches!(self.format, Some(Format::Changes(_) | Format::DebeziumAvro))
    }
}

/// What one reading of a file needs beyond the user's options.
pub struct ReadContext<'a> {
    pub options: &'a ReadOptions,
    /// The columns that a CSV header is likely to name.
    pub known_columns: &'a Schema,
    pub names: &'a NameRules,
    pub marks: &'a DecimalMarks,
    pub max_record_bytes: usize,
    /// Whether a CSV file is read through first, to learn how its columns are spelled and which rows are totals.
    pub scan: bool,
    /// Where an earlier load of this file stopped.
    pub resume: Option<TextEnd>,
    pub progress: &'a Progress,
}

impl ReadContext<'_> {
    /// The file's own column, one of `columns`, beats a folder of that name.
    pub(super) fn input<'c>(
        &self,
        source: &Arc<str>,
        syntax: Syntax,
        declared: Option<Declared>,
        folders: &Folders,
        columns: impl Iterator<Item = &'c str>,
    ) -> Arc<Input> {
        let mut folders = folders.clone();
        columns.for_each(|column| folders.retain(|(key, _)| fold(key) != fold(column)));
        let (lineage, date_formats) = (self.options.lineage, self.options.csv.date_formats.clone());
        Arc::new(Input { lineage, folders, date_formats, ..Input::new(source.clone(), syntax, declared) })
    }
}

/// Text that can be read more than once.
pub struct Text<'a> {
    pub source: &'a Arc<str>,
    pub folders: &'a Folders,
    pub open: &'a dyn Fn(&Progress) -> std::io::Result<Decompressed>,
}
