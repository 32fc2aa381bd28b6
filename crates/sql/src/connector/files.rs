//! The `filesystem` connector.

use std::sync::Arc;

use lakegate::{
    Code, Error, Result, TableHandle, error,
    load::{Files, LoadOptions},
    write::{Checkpoint, Operation, Reading, SourceReader},
};
use lakegate_formats::{
    Chunk, Declared, Input, InputId,
    changes::ChangeFormat,
    csv::{CsvOptions, Symbol},
    input::{Format, ReadOptions},
};
use lakegate_rules::{OnViolation, Policy, Schema};

use super::options::Options;

/// Enough to have a file opened, which finds its header.
const PROBED_BYTES: usize = 4096;

#[derive(Clone)]
pub struct FileSource {
    path: String,
    read: ReadOptions,
    /// Whether CSV has a header, if the statement says.
    header: Option<bool>,
}

pub(super) fn source(options: &mut Options) -> Result<(FileSource, Option<OnViolation>)> {
    let path = options.required("path")?;
    let format = options.choice("format", &[&["json", "csv", "parquet"][..], &ChangeFormat::NAMES].concat())?;
    let format = format.ok_or_else(|| error!(InvalidStatement, "the option 'format' is missing"))?;
    let (mut read, mut header) = (ReadOptions { format: format.parse().ok(), ..ReadOptions::default() }, None);
    if format != "parquet" {
        read.encoding = options.parsed("encoding")?;
    }
    if read.has_changes() {
        read.source_tables = options.source_tables("", format)?;
    }
    if format == "csv" {
        header = options.parsed("csv.header")?;
        read.csv = CsvOptions {
            delimiter: options.take("csv.field-delimiter").map(|text| delimiter(&text)).transpose()?,
            skip_rows: options.parsed("csv.skip-rows")?,
            skip_after_header: options.parsed("csv.skip-after-header")?,
            skip_footer: options.parsed("csv.skip-footer")?,
            totals: options.parsed("csv.totals")?,
            quote: quote(options)?,
            escape: options.parsed("csv.escape-character")?,
            nulls: options.take("csv.null-literal").into_iter().collect(),
            decimal: options.parsed("csv.decimal")?,
            date_order: options.parsed("csv.date-order")?,
            date_formats: options.take("csv.date-format").into_iter().collect(),
            backslash_quotes: options.parsed("csv.backslash-quotes")?.unwrap_or(false),
            ..CsvOptions::default()
        };
    }
    Ok((FileSource { path, read, header }, options.format("", format)?))
}

fn quote(options: &mut Options) -> Result<Option<Symbol>> {
    match (options.parsed("csv.disable-quote-character")?, options.parsed("csv.quote-character")?) {
        (Some(true), Some(_)) => Err(error!(InvalidStatement, "'csv.quote-character' is set, and quoting is disabled")),
        (Some(true), None) => Ok(Some(Symbol::None)),
        (Some(false), None) => Ok(Some(Symbol::Byte(b'"'))),
        (_, quote) => Ok(quote),
    }
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        b"\\t" => Ok(b'\t'),
        b"\\001" | b"\\u0001" => Ok(1),
        _ => Err(Error::new(
            Code::InvalidStatement,
            r"the option 'csv.field-delimiter' takes one ASCII character, \t or \u0001",
        )),
    }
}

impl FileSource {
    pub fn has_changes(&self) -> bool {
        self.read.has_changes()
    }

    /// The columns as a chunk's input declares them.
    pub fn declared(&self, columns: &Schema) -> Declared {
        Declared { schema: columns.clone(), typed: self.read.format == Some(Format::Parquet) }
    }

    /// The files, ready to be rewound. As in Flink, each statement reads all of them. None inside `table` is input.
    pub fn open(&self, columns: &Schema, table: &TableHandle) -> Result<Files> {
        let find = |csv| {
            let read = ReadOptions { csv, schema: Some(columns.clone()), ..self.read.clone() };
            let mut files =
                Files::find(std::slice::from_ref(&self.path), table, LoadOptions { read, again: true, id: None })?;
            match files.plan(None, &Operation::Append) {
                Err(_) if files.describe().size_hint == 0 => {
                    Err(error!(NoSuchFile, "there is no file to read in {path}", path = self.path))
                }
                planned => planned.map(|_| files),
            }
        };
        let with_header = |header: bool| CsvOptions { header, no_header: !header, ..self.read.csv.clone() };
        if self.read.format != Some(Format::Csv) || self.header.is_some() {
            return find(with_header(self.header != Some(false)));
        }
        // Flink's CSV has no header, and most other CSV does. A line that names the columns is one.
        let mut files = find(CsvOptions { skip_after_header: Some(0), ..with_header(true) })?;
        files.rewind(Reading { policy: Policy::default(), schema: columns.clone(), scan: false })?;
        let header = files.next_chunk(PROBED_BYTES).map(|_| files.describe().bare_columns).unwrap_or_default();
        let named = header.iter().filter(|name| columns.field(name).is_some()).count();
        match named {
            0 => find(with_header(false)),
            _ if 2 * named > columns.fields.len().min(header.len()) => find(with_header(true)),
            _ => Err(error!(
                InvalidStatement,
                "the first line of {path} names only some of the columns, so it may be data",
                path = self.path
            )
            .with_hint("say 'csv.header' = 'true' or 'false'")),
        }
    }
}

/// Gives the chunks of each file another input. Quarantined records are batched by input, so a file keeps the same one.
#[derive(Default)]
pub struct Relabelled(Option<(InputId, Arc<Input>)>);

impl Relabelled {
    pub fn chunk(&mut self, chunk: Chunk, change: impl FnOnce(Input) -> Input) -> Chunk {
        self.0.take_if(|(own, _)| *own != chunk.input.id);
        let (_, input) = self.0.get_or_insert_with(|| (chunk.input.id, Arc::new(change(Input::clone(&chunk.input)))));
        Chunk { input: input.clone(), ..chunk }
    }
}
