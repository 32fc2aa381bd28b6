//! Reading a Parquet file as typed rows.

mod batches;
mod int96;
mod pandas_index;

use std::{
    fs::File,
    io::{self, Seek},
    sync::Arc,
};

use arrow::{array::RecordBatch, datatypes::Schema as ArrowSchema, error::ArrowError};
use lakegate_error::text;
use lakegate_rules::{Schema, fold};

use super::{Fingerprint, InputError, InputFile, Progress, ReadContext, ReadSummary, decompress::Decompressed};
use crate::{
    Body, Chunk, Declared, Input, JsonForm, Syntax, Typing,
    columns::{declared_schema, decode_extensions},
};
use batches::{Batches, open_batches};
pub use batches::{int96_as_micros, read_batches};

pub struct ParquetReader {
    input: Arc<Input>,
    batches: Batches,
    content: Fingerprint,
    next_line: u64,
    progress: Progress,
    bytes_per_row: f64,
}

fn damaged(cause: impl std::fmt::Display) -> InputError {
    InputError::Unreadable(text!("it is not a complete Parquet file ({cause}); load it again once it is"))
}

/// A whole file can still have values that cannot be read.
fn unreadable(cause: ArrowError) -> InputError {
    match cause {
        ArrowError::ExternalError(why) => InputError::Unreadable(why.to_string().into()),
        other => damaged(other),
    }
}

/// Parquet is read from its end, so a compressed file is decompressed first.
fn seekable(file: &InputFile) -> Result<File, InputError> {
    let mut decompressed = Decompressed::open(&file.path, &Progress::default())?;
    if !decompressed.is_compressed() {
        return Ok(File::open(&file.path)?);
    }
    let mut spool = tempfile::tempfile()?;
    io::copy(&mut decompressed, &mut spool)?;
    spool.rewind()?;
    Ok(spool)
}

pub fn schema(file: &InputFile) -> Result<Schema, InputError> {
    checked_schema(&open_batches(seekable(file)?).map_err(damaged)?.schema)
}

/// The types that Arrow input declares, if a table can have such columns.
pub fn checked_schema(arrow_schema: &ArrowSchema) -> Result<Schema, InputError> {
    let no_rows = decode_extensions(&RecordBatch::new_empty(Arc::new(arrow_schema.clone()))).map_err(unreadable)?;
    let schema = declared_schema(no_rows.schema_ref()).map_err(|why| InputError::Unreadable(why.into()))?;
    let mut seen = foldhash::HashSet::default();
    for (path, _) in schema.walk() {
        if path.name().contains('\0') {
            return Err(InputError::Unreadable("a column has a NUL in its name, which no table can".into()));
        }
        if !seen.insert(fold(&path.to_string()).into_owned()) {
            return Err(InputError::Unreadable(text!(
                "two of its columns are named {path}, ignoring case; rename one"
            )));
        }
    }
    Ok(schema)
}

impl ParquetReader {
    pub fn open(file: &InputFile, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let batches = open_batches(seekable(file)?).map_err(damaged)?;
        let own = checked_schema(&batches.schema)?;
        let typing = Some(Typing::Schema(Arc::new(own.clone())));
        let declared = Some(Declared { schema: context.options.schema.clone().unwrap_or(own), typed: true });
        let mut whole = Decompressed::open(&file.path, &Progress::default())?;
        whole.pass_to(u64::MAX)?;
        let columns = batches.schema.fields().iter().map(|field| field.name().as_str());
        let mut input = context.input(&file.source, Syntax::Json(JsonForm::Lines), declared, &file.folders, columns);
        Arc::make_mut(&mut input).typing = typing;
        Ok(Self {
            input,
            content: whole.fingerprint(),
            next_line: 1,
            progress: context.progress.clone(),
            bytes_per_row: file.path.metadata()?.len() as f64 / batches.rows.max(1) as f64,
            batches,
        })
    }

    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, InputError> {
        let Some((batch, conversions)) = self.batches.each.next().transpose().map_err(unreadable)? else {
            return Ok(None);
        };
        let first_line = self.next_line;
        self.next_line += batch.num_rows() as u64;
        self.progress.add((self.bytes_per_row * batch.num_rows() as f64) as u64);
        Ok(Some(Chunk {
            input: self.input.clone(),
            body: Body::Batch { batch, first_line, conversions, changes: Vec::new() },
        }))
    }

    pub fn finish(self) -> ReadSummary {
        ReadSummary { content: self.content, end: None, blank: false, skipped_rows: Default::default() }
    }
}
