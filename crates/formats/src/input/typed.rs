//! Reading a file that declares its own types.

use std::{
    fs::File,
    io::{self, Seek},
    sync::Arc,
};

use arrow::{array::RecordBatch, datatypes::Schema as ArrowSchema};
use lakegate_error::text;
use lakegate_rules::Schema;

use super::{Decompressed, Fingerprint, InputError, InputFile, Progress, ReadContext, ReadSummary};
use crate::{Body, Chunk, Declared, Input, JsonForm, Syntax, Typing, body::CountedConversion, columns::checked_schema};

/// Gives the next records, of about this many bytes if it has a choice, and how many bytes of the file they stand for.
type NextBody = Box<dyn FnMut(usize) -> Result<Option<(Body, u64)>, InputError> + Send>;

pub struct TypedFile {
    pub schema: Schema,
    /// The names of its columns, those with no type included.
    pub names: Vec<String>,
    pub syntax: Syntax,
    pub next_body: NextBody,
}

impl TypedFile {
    pub fn of_batches(
        file: &InputFile,
        schema: &ArrowSchema,
        rows: u64,
        mut batches: impl Iterator<Item = Result<(RecordBatch, Vec<CountedConversion>), InputError>> + Send + 'static,
    ) -> Result<Self, InputError> {
        let (bytes_per_row, mut next_line) = (file.path.metadata()?.len() as f64 / rows.max(1) as f64, 1);
        let next_body = move |_| {
            let Some((batch, conversions)) = batches.next().transpose()? else { return Ok(None) };
            let (first_line, bytes) = (next_line, (bytes_per_row * batch.num_rows() as f64) as u64);
            next_line += batch.num_rows() as u64;
            Ok(Some((Body::Batch { batch, first_line, conversions, changes: Vec::new() }, bytes)))
        };
        let (names, syntax) =
            (schema.fields().iter().map(|it| it.name().clone()).collect(), Syntax::Json(JsonForm::Lines));
        Ok(Self { schema: checked_schema(schema)?, names, syntax, next_body: Box::new(next_body) })
    }
}

pub fn damaged(format: &str, cause: impl std::fmt::Display) -> InputError {
    InputError::Unreadable(text!("it is not a complete {format} file ({cause}); load it again once it is"))
}

/// For a format that is read from its end, a compressed file is decompressed first.
pub fn seekable(file: &InputFile) -> Result<File, InputError> {
    let mut decompressed = Decompressed::open(&file.path, &Progress::default())?;
    if !decompressed.is_compressed() {
        return Ok(File::open(&file.path)?);
    }
    let mut spool = tempfile::tempfile()?;
    io::copy(&mut decompressed, &mut spool)?;
    spool.rewind()?;
    Ok(spool)
}

pub fn fingerprint(file: &InputFile) -> Result<Fingerprint, InputError> {
    let mut whole = Decompressed::open(&file.path, &Progress::default())?;
    whole.pass_to(u64::MAX)?;
    Ok(whole.fingerprint())
}

pub struct TypedReader {
    input: Arc<Input>,
    next_body: NextBody,
    content: Fingerprint,
    progress: Progress,
}

impl TypedReader {
    pub fn new(file: &InputFile, typed: TypedFile, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let TypedFile { schema, names, syntax, next_body } = typed;
        let typing = Some(Typing::Schema(Arc::new(schema.clone())));
        let declared = Some(Declared { schema: context.options.schema.clone().unwrap_or(schema), typed: true });
        let mut input = context.input(&file.source, syntax, declared, &file.folders, names.iter().map(String::as_str));
        Arc::make_mut(&mut input).typing = typing;
        Ok(Self { input, next_body, content: fingerprint(file)?, progress: context.progress.clone() })
    }

    pub fn next_chunk(&mut self, target: usize) -> Result<Option<Chunk>, InputError> {
        let Some((body, bytes)) = (self.next_body)(target)? else { return Ok(None) };
        self.progress.add(bytes);
        Ok(Some(Chunk { input: self.input.clone(), body }))
    }

    pub fn finish(self) -> ReadSummary {
        ReadSummary { content: self.content, end: None, blank: false, skipped_rows: Default::default() }
    }
}
