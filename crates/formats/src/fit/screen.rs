//! Rules that look at whole rows, once their values are in columns.

use std::{fmt::Debug, ops::Range, sync::Arc};

use arrow::array::{ArrayRef, RecordBatch};
use foldhash::HashMap;
use lakegate_rules::{Fault, FieldPath, Schema};

pub trait Screen: Debug + Send + Sync {
    /// Columns that the screen fills, so that a record need not.
    fn computed(&self) -> &[String];

    /// Fields whose type a write must leave as it is.
    fn pinned(&self) -> &[FieldPath];

    /// Until `rows` are [`Rows::Settled`], some of them wait for another schema and lack the values that need it.
    fn screen(&self, schema: &Arc<Schema>, batch: &RecordBatch, rows: Rows) -> Result<Screened, String>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rows {
    Settled,
    Waiting,
}

pub struct Screened {
    /// The batch's columns, with the computed ones filled.
    pub columns: Vec<ArrayRef>,
    /// Each with its row.
    pub faults: Vec<(usize, Fault)>,
}

/// The record that a row was read from.
#[derive(Debug, Clone)]
pub struct Origin {
    pub line: u64,
    /// Its place in the chunk's bytes.
    pub bytes: Range<usize>,
}

/// Ties rows to their records, so that a row which a screen stops is held as it came.
#[derive(Debug, Default)]
pub struct Trail {
    pub origins: Vec<Origin>,
    /// What an earlier reading found, by the offset of the record.
    pub vetoes: HashMap<usize, Vec<Fault>>,
    /// How many records that reading took. This one takes the same.
    pub records: Option<u64>,
}

impl Trail {
    /// The trail of a second reading of `records` records, which holds those with `faults`.
    pub fn vetoing(self, faults: Vec<(usize, Fault)>, records: u64) -> Self {
        let Self { origins, mut vetoes, .. } = self;
        for (row, fault) in faults {
            vetoes.entry(origins[row].bytes.start).or_default().push(fault);
        }
        Self { origins: Vec::new(), vetoes, records: Some(records) }
    }
}
