//! Arrow batches as a source: the rows of a query or of a dataframe.

use std::{
    fs::File,
    io::{BufReader, BufWriter},
    sync::Arc,
};

use arrow::{
    array::RecordBatch,
    datatypes::Schema as ArrowSchema,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use lakegate_formats::{Body, Chunk, Declared, Input, JsonForm, Syntax, Typing, input::checked_schema};
use lakegate_rules::Schema;
use tempfile::NamedTempFile;

use super::{Checkpoint, Description, Reading, SourceReader, input_error};
use crate::{Cause, Error, Result};

const CHUNK_ROWS: usize = 32 << 10;
/// A stream that can be read only once is kept in memory up to this size, and in a temporary file beyond it.
const KEPT_BYTES: usize = 64 << 20;

pub type BatchStream<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>;

pub struct Batches<'a> {
    input: Arc<Input>,
    supply: Supply<'a>,
    stream: BatchStream<'a>,
    /// What is left of a batch that is too long for one chunk.
    rest: Option<RecordBatch>,
    next_line: u64,
    /// Whether the writer states its schema, in place of the batches' own.
    states_schema: bool,
}

enum Supply<'a> {
    Repeatable(Box<dyn FnMut() -> Result<BatchStream<'a>> + Send + 'a>),
    Once { unread: BatchStream<'a>, kept: Box<Kept> },
}

#[derive(Default)]
struct Kept {
    batches: Vec<RecordBatch>,
    bytes: usize,
    spool: Option<(NamedTempFile, StreamWriter<BufWriter<File>>)>,
}

/// The input of Arrow rows in this schema. A row that is quarantined is kept as a line of JSON.
pub(crate) fn typed_input(source: &str, schema: Schema) -> Input {
    let typing = Some(Typing::Schema(Arc::new(schema.clone())));
    Input { typing, ..Input::new(source.into(), Syntax::Json(JsonForm::Lines), Some(Declared { schema, typed: true })) }
}

fn spool_failure(cause: impl Into<Cause>) -> Error {
    Error::storage("keep the input in a temporary file", cause)
}

impl Kept {
    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.bytes += batch.get_array_memory_size();
        if self.bytes <= KEPT_BYTES {
            self.batches.push(batch.clone());
            return Ok(());
        }
        if self.spool.is_none() {
            let file = NamedTempFile::new().map_err(spool_failure)?;
            let writer = StreamWriter::try_new_buffered(file.reopen().map_err(spool_failure)?, batch.schema_ref());
            self.spool = Some((file, writer.map_err(spool_failure)?));
        }
        self.spool.iter_mut().try_for_each(|(_, writer)| writer.write(batch)).map_err(spool_failure)
    }

    /// Nothing is added until this has been read to its end.
    fn read(&mut self) -> Result<BatchStream<'static>> {
        let in_memory = self.batches.clone().into_iter().map(Ok);
        let Some((file, writer)) = &mut self.spool else { return Ok(Box::new(in_memory)) };
        writer.flush().map_err(spool_failure)?;
        let reader = StreamReader::try_new(BufReader::new(file.reopen().map_err(spool_failure)?), None);
        Ok(Box::new(in_memory.chain(reader.map_err(spool_failure)?.map(|batch| batch.map_err(spool_failure)))))
    }
}

impl<'a> Batches<'a> {
    /// `open` gives the same rows from their start each time.
    pub fn repeatable(
        source: &str,
        schema: &ArrowSchema,
        open: impl FnMut() -> Result<BatchStream<'a>> + Send + 'a,
    ) -> Result<Self> {
        Self::new(source, schema, Supply::Repeatable(Box::new(open)))
    }

    pub fn once(source: &str, schema: &ArrowSchema, unread: BatchStream<'a>) -> Result<Self> {
        Self::new(source, schema, Supply::Once { unread, kept: Box::default() })
    }

    fn new(source: &str, schema: &ArrowSchema, supply: Supply<'a>) -> Result<Self> {
        let schema = checked_schema(schema).map_err(|error| input_error(source, error))?;
        let input = Arc::new(typed_input(source, schema));
        Ok(Self { input, supply, stream: Box::new(std::iter::empty()), rest: None, next_line: 1, states_schema: false })
    }

    pub fn with_lineage(mut self, lineage: bool) -> Self {
        Arc::make_mut(&mut self.input).lineage = lineage;
        self
    }

    /// The schema that the writer promises to send, which must agree with the table.
    pub fn with_schema(mut self, schema: Option<Schema>) -> Self {
        if let Some(schema) = schema {
            (Arc::make_mut(&mut self.input).declared, self.states_schema) =
                (Some(Declared { schema, typed: true }), true);
        }
        self
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(batch) = self.rest.take().map(Ok).or_else(|| self.stream.next()) {
            return batch.map(Some);
        }
        self.stream = Box::new(std::iter::empty());
        let Supply::Once { unread, kept } = &mut self.supply else { return Ok(None) };
        let batch = unread.next().transpose()?;
        batch.iter().try_for_each(|batch| kept.push(batch)).map(|()| batch)
    }
}

impl SourceReader for Batches<'_> {
    fn describe(&self) -> Description {
        let declared = self.input.declared.iter().map(|it| Declared { typed: !self.states_schema, ..it.clone() });
        Description {
            declared: declared.collect(),
            has_lineage: self.input.lineage,
            size_hint: Description::UNKNOWN_SIZE,
            ..Description::default()
        }
    }

    fn rewind(&mut self, _: Reading) -> Result<()> {
        self.stream = match &mut self.supply {
            Supply::Repeatable(open) => open()?,
            Supply::Once { kept, .. } => kept.read()?,
        };
        (self.rest, self.next_line) = (None, 1);
        Ok(())
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        let Some(batch) = self.next_batch()? else { return Ok(None) };
        let (rows, first_line) = (batch.num_rows().min(CHUNK_ROWS), self.next_line);
        self.rest = (rows < batch.num_rows()).then(|| batch.slice(rows, batch.num_rows() - rows));
        self.next_line += rows as u64;
        Ok(Some(Chunk { input: self.input.clone(), body: Body::batch(batch.slice(0, rows), first_line) }))
    }
}

impl Checkpoint for Batches<'_> {}
