//! Rules that look at whole rows, once their values are in columns.

use std::{fmt::Debug, ops::Range, sync::Arc};

use arrow::array::{ArrayRef, RecordBatch};
use foldhash::HashMap;
use lakegate_rules::{Fault, FieldPath, Schema};

use crate::row_change::{Excerpt, RowChange, Truncate};

pub trait RowChecks: Debug + Send + Sync {
    /// Columns that the checks fill, so that a record need not.
    fn computed(&self) -> &[String];

    /// Fields whose type a write must leave as it is.
    fn pinned(&self) -> &[FieldPath];

    /// Until the schema is [`SchemaState::Final`], some rows wait for another schema and lack the values that need it.
    fn check(&self, schema: &Arc<Schema>, batch: &RecordBatch, context: &RowContext<'_>)
    -> Result<CheckedRows, String>;
}

pub struct RowContext<'a> {
    pub state: SchemaState,
    /// For each row, if the records are change events.
    pub changes: &'a [RowChange],
    /// The input's predicate that marks deletes.
    pub delete_where: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchemaState {
    Final,
    Pending,
}

pub struct CheckedRows {
    /// The batch's columns, with the computed ones filled.
    pub columns: Vec<ArrayRef>,
    /// Each with its row.
    pub faults: Vec<(usize, Fault)>,
    /// The rows that the input's predicate marks as deletes.
    pub deletes: Vec<usize>,
}

impl CheckedRows {
    pub fn unchanged(batch: &RecordBatch) -> Self {
        Self { columns: batch.columns().to_vec(), faults: Vec::new(), deletes: Vec::new() }
    }
}

/// The record that a row was read from.
#[derive(Debug, Clone)]
pub struct RecordRef {
    pub line: u64,
    /// Its place in the chunk's bytes.
    pub bytes: Range<usize>,
    pub excerpt: Option<Box<Excerpt>>,
}

/// Ties rows to their records, so that a row which fails a row check is quarantined as it came.
#[derive(Debug, Default)]
pub struct RowTracker {
    pub records: Vec<RecordRef>,
    /// For each row, if the records are change events.
    pub changes: Vec<RowChange>,
    /// What the current record does.
    pub change: Option<RowChange>,
    pub truncates: Vec<Truncate>,
    /// What an earlier reading found, by the offset of the record.
    pub failed_checks: HashMap<usize, Vec<Fault>>,
    /// How many records that reading took. This one takes the same.
    pub record_count: Option<u64>,
}

impl RowTracker {
    /// The tracker for a second reading of `record_count` records, which quarantines those with `faults`.
    pub fn with_failures(self, faults: Vec<(usize, Fault)>, record_count: u64) -> Self {
        let Self { records, mut failed_checks, .. } = self;
        for (row, fault) in faults {
            failed_checks.entry(records[row].bytes.start).or_default().push(fault);
        }
        Self { failed_checks, record_count: Some(record_count), ..Self::default() }
    }
}
