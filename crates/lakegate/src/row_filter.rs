//! A predicate over a table's stored rows.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use chrono_tz::Tz;
use lakegate_delta::{AddFile, Snapshot};
use lakegate_rules::{DataType, Policy};

use crate::{
    Result, TableHandle, error,
    expressions::{Evaluated, Expression, SqlEngine},
};

pub struct RowFilter {
    predicate: String,
    engine: SqlEngine,
    expression: Arc<dyn Expression>,
    snapshot: Snapshot,
    zone: Tz,
}

impl RowFilter {
    pub fn new(handle: &TableHandle, snapshot: &Snapshot, predicate: &str) -> Result<Self> {
        let (engine, metadata) = (handle.engine().clone(), snapshot.metadata());
        let zone = Policy::from_readable_properties(&metadata.properties).time_zone;
        let expression =
            engine.require("a predicate")?.expression(predicate, &metadata.schema, &DataType::Boolean, zone)?;
        Ok(Self { predicate: predicate.into(), engine, expression, snapshot: snapshot.clone(), zone })
    }

    /// The positions in the schema of the columns that it reads.
    pub fn columns(&self) -> Vec<usize> {
        let is_read = |name: &String| self.expression.fields().iter().any(|path| path.segments()[0] == *name);
        let fields = self.snapshot.metadata().schema.fields.iter().enumerate();
        fields.filter(|(_, field)| is_read(&field.name)).map(|(position, _)| position).collect()
    }

    /// For each file, whether its statistics and partition leave room for a row that meets the predicate.
    pub fn may_match(&self, files: &[AddFile]) -> Result<Vec<bool>> {
        self.engine.require("a predicate")?.may_match(&self.predicate, &self.snapshot, files, self.zone)
    }

    /// `batch` has at least [`Self::columns`]. A row whose answer is null does not meet the predicate.
    pub fn answers(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let Evaluated { values, failures } = self.expression.evaluate(batch)?;
        let Some((_, cause)) = failures.first() else { return Ok(values.as_boolean().clone()) };
        Err(error!(
            QueryFailed,
            "the predicate {predicate} fails on a row of {table}: {cause}",
            predicate = self.predicate,
            table = self.snapshot.store().location(),
            cause
        ))
    }
}
