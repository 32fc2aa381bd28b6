//! Pushed batches as chunks for the write path.

use std::sync::Arc;

use arrow::{
    array::{AsArray, RecordBatch},
    compute::nullif,
    error::ArrowError,
};
use lakegate_formats::{Body, Chunk, Input, KafkaMetadata, Records, RowChange, changes::TOMBSTONE};
use lakegate_rules::{FieldPath, NameRules, Policy};
use serde::{Deserialize, Serialize};

use crate::{
    Code, Error, Result, error,
    write::{BatchStream, Description, Reading, SourceReader},
};

/// How to read a writer's batches. It goes with them, since a job may be edited before they are committed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Feed {
    pub input: Arc<Input>,
    pub is_changelog: bool,
}

impl Feed {
    pub fn has_rows(&self) -> bool {
        self.input.declared.is_some()
    }

    pub fn add_to(&self, description: &mut Description) {
        let declared = self.input.declared.iter().filter(|it| !description.declared.contains(it)).cloned();
        let declared = Vec::from_iter(declared);
        description.declared.extend(declared);
        description.has_lineage |= self.input.lineage;
        description.has_changes |= self.is_changelog || self.input.has_changes();
    }

    /// `line` counts the batches' rows.
    pub fn chunk(&self, batch: &RecordBatch, line: &mut u64, policy: &Policy) -> Result<Chunk> {
        let first_line = *line + 1;
        *line += batch.num_rows() as u64;
        let body = match (self.has_rows(), self.is_changelog) {
            (false, _) => records(batch, first_line),
            (true, false) => Body::batch(batch.clone(), first_line),
            (true, true) => changes(batch, first_line, policy).map_err(Error::coded(Code::InvalidInput))?,
        };
        Ok(Chunk { input: self.input.clone(), body })
    }
}

fn records(batch: &RecordBatch, first_line: u64) -> Body {
    let values = batch.column(0).as_binary::<i32>();
    let mut records = Records::with_capacity(values.values().len() + batch.num_rows());
    for (value, line) in values.iter().zip(first_line..) {
        records.push_message(line, value.unwrap_or(TOMBSTONE), KafkaMetadata::default());
    }
    Body::Records(records)
}

/// A delete keeps only its key and its sequence, so that drift in the other columns cannot keep it out.
fn changes(batch: &RecordBatch, first_line: u64, policy: &Policy) -> Result<Body, ArrowError> {
    let mut rows = batch.clone();
    let marks = rows.remove_column(batch.num_columns() - 1);
    let (is_delete, names) = (marks.as_boolean(), NameRules::new(policy, &[]));
    let paths = rows.schema_ref().fields().iter().map(|field| names.column_for(field.name()).map(FieldPath::of));
    let paths = Vec::from_iter(paths);
    let is_among = |columns: &[FieldPath], path: &FieldPath| columns.iter().any(|column| column.same_as(path));
    // A generated key needs the columns that it is made of.
    let has_key = paths.iter().flatten().filter(|path| is_among(&policy.key, path)).count() == policy.key.len();
    if has_key && is_delete.true_count() > 0 {
        let columns = rows.columns().iter().zip(&paths).map(|(column, path)| match path {
            Some(path) if is_among(&policy.key, path) || is_among(&policy.sequence, path) => Ok(column.clone()),
            _ => nullif(column, is_delete),
        });
        rows = RecordBatch::try_new(rows.schema(), columns.collect::<Result<_, _>>()?)?;
    }
    let changes = is_delete.values().iter().map(|is_delete| RowChange { is_delete, ..RowChange::default() }).collect();
    Ok(Body::Batch { batch: rows, first_line, conversions: Vec::new(), changes })
}

/// Reads batches once, as they are pushed.
pub struct FeedReader {
    feed: Feed,
    batches: BatchStream<'static>,
    policy: Option<Policy>,
    line: u64,
}

impl FeedReader {
    pub fn new(feed: &Feed, batches: BatchStream<'static>) -> Self {
        Self { feed: feed.clone(), batches, policy: None, line: 0 }
    }

    pub fn of_nothing(feed: &Feed) -> Self {
        Self::new(feed, Box::new(std::iter::empty()))
    }
}

impl SourceReader for FeedReader {
    fn describe(&self) -> Description {
        let mut description = Description { size_hint: Description::UNKNOWN_SIZE, ..Description::default() };
        self.feed.add_to(&mut description);
        description
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        match self.policy.replace(reading.policy) {
            None => Ok(()),
            Some(_) => Err(error!(ConcurrentChange, "a type has changed under rows that were already validated")),
        }
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        let (Some(policy), Some(batch)) = (&self.policy, self.batches.next()) else { return Ok(None) };
        self.feed.chunk(&batch?, &mut self.line, policy).map(Some)
    }
}
