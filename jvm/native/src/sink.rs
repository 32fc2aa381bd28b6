//! One operator's side of a sink.

use std::sync::Arc;

use arrow::{
    buffer::Buffer,
    datatypes::{DataType, Schema, SchemaRef},
};
use lakegate::{
    Code, Error, Result, error,
    sink::{Committed, Content, Sink, SinkPart, SinkWriter},
    write::Report,
};

use crate::{columns, options, summary::refusal};

/// The source of its records in the quarantine and in lineage columns.
const SOURCE: &str = "flink";

pub struct OpenSink {
    sink: Sink,
    writer: SinkWriter,
    has_checked_key: bool,
    /// That of the pushed batches.
    schema: SchemaRef,
}

impl OpenSink {
    /// A changelog's last column marks its deletes.
    pub fn new(given: &[(String, String)], columns: &[String], is_changelog: bool, is_stream: bool) -> Result<Self> {
        let load = options::load(given)?;
        let mut schema = Arc::new(columns::schema(columns).map_err(Error::coded(Code::InvalidSchema))?);
        let content = match (&schema.fields()[..], load.load.read.format) {
            ([rows @ .., _], None) if is_changelog => Content::Changelog(Arc::new(Schema::new(rows.to_vec()))),
            (_, None) => Content::Rows(schema.clone()),
            ([record], Some(_)) if matches!(record.data_type(), DataType::Utf8 | DataType::Binary) => {
                // Text that is not UTF-8 is one bad record, and no fault of the batch.
                schema = Arc::new(Schema::new(vec![record.as_ref().clone().with_data_type(DataType::Binary)]));
                Content::Records
            }
            (_, Some(_)) => {
                return Err(error!(
                    InvalidSchema,
                    "with a 'format', a sink has one STRING or BYTES column, and no PRIMARY KEY"
                )
                .with_hint("leave 'format' out to write rows, or name the records' key with 'key'"));
            }
        };
        let sink = Sink::new(load, &content, SOURCE, is_stream)?;
        Ok(Self { writer: SinkWriter::new(sink.clone()), sink, schema, has_checked_key: false })
    }

    pub fn check(&self) -> Result<()> {
        self.sink.check()?.as_ref().and_then(refusal).map_or(Ok(()), Err)
    }

    pub fn push(&mut self, rows: usize, buffers: Vec<Buffer>) -> Result<()> {
        if !std::mem::replace(&mut self.has_checked_key, true) {
            self.sink.check_mask_key()?;
        }
        self.writer.push(columns::batch(&self.schema, rows, buffers).map_err(Error::coded(Code::InvalidInput))?)
    }

    /// The part as JSON.
    pub fn flush(&mut self) -> Result<Option<String>> {
        self.writer.flush()?.as_ref().map(to_json).transpose()
    }

    /// As [`Sink::resume`], with the parts as JSON.
    pub fn resume(&self, writer: &str, number: i64, parts: &[(i64, SinkPart)]) -> Result<Option<Vec<String>>> {
        self.sink.resume(writer, number, parts)?.map(|pending| pending.iter().map(to_json).collect()).transpose()
    }

    /// None if the parts must come again with the next ones.
    pub fn commit(&self, writer: &str, parts: &[(i64, SinkPart)], is_last: bool) -> Result<Option<Report>> {
        match self.sink.commit(writer, parts, is_last)? {
            Committed::Done(report) => refusal(&report).map_or(Ok(Some(*report)), Err),
            Committed::Deferred => Ok(None),
        }
    }
}

fn to_json(part: &SinkPart) -> Result<String> {
    serde_json::to_string(part).map_err(Error::coded(Code::Internal))
}
