//! What a SQL engine must do for the write path.

use std::collections::BTreeSet;
use std::{any::Any, fmt::Debug, sync::Arc};

use arrow::array::{ArrayRef, RecordBatch};
use chrono_tz::Tz;
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::Query;
use lakegate_rules::{DataType, FieldPath, Schema, keys};

use crate::{Result, error};

pub const CONSTRAINT_PREFIX: &str = keys::CONSTRAINT_PREFIX;

pub trait Expressions: Any + Send + Sync {
    /// Compiles a row's value of type `result`. It is an error if the same row could give another value later.
    fn expression(&self, sql: &str, schema: &Schema, result: &DataType, zone: Tz) -> Result<Arc<dyn Expression>>;

    /// Compiles a query whose rows were declared to have the schema `rows`.
    fn query(&self, query: &Query, rows: &Schema, zone: Tz) -> Result<Box<dyn Projection>>;

    /// For each file, whether its statistics and partition leave room for a row that meets the predicate.
    fn may_match(&self, predicate: &str, snapshot: &Snapshot, files: &[AddFile], zone: Tz) -> Result<Vec<bool>>;
}

pub trait Expression: Debug + Send + Sync {
    /// The fields that it reads, in the schema's spelling.
    fn fields(&self) -> &[FieldPath];

    /// `batch` may be in any schema that has those fields unchanged.
    fn evaluate(&self, batch: &RecordBatch) -> Result<Evaluated>;
}

/// The rows for which an expression failed, as a division by zero does, each with the cause. They are in order.
pub type Failures = Vec<(usize, String)>;

pub struct Evaluated {
    /// Null where it failed.
    pub values: ArrayRef,
    pub failures: Failures,
}

pub trait Projection: Send {
    fn run(&self, batch: &RecordBatch) -> Result<Projected>;

    /// Runs over changes to rows. A delete gets only the columns `identity`, whatever the filter says, and a row that
    /// the filter leaves out is marked as one, since an earlier version of it may have passed.
    fn run_changes(&self, batch: &RecordBatch, is_delete: &mut [bool], identity: &[String]) -> Result<Projected>;

    fn inputs(&self) -> &QueryInputs;
}

/// Which of its source's columns each part of a query reads.
#[derive(Debug, Clone, Default)]
pub struct QueryInputs {
    /// For each column that it gives, by the name that it is written under.
    pub columns: Vec<(String, BTreeSet<String>)>,
    pub filter: BTreeSet<String>,
}

pub struct Projected {
    pub batch: RecordBatch,
    /// For each of its rows, the row of the input that it came from.
    pub sources: Vec<usize>,
    pub failures: Failures,
}

/// A context's engine, if it has one.
#[derive(Clone, Default)]
pub(crate) struct SqlEngine(Option<Arc<dyn Expressions>>);

impl SqlEngine {
    pub fn new(engine: Arc<dyn Expressions>) -> Self {
        Self(Some(engine))
    }

    pub fn shared(&self) -> Option<Arc<dyn Expressions>> {
        self.0.clone()
    }

    /// `need` names what cannot be done without it.
    pub fn require(&self, need: impl std::fmt::Display) -> Result<&dyn Expressions> {
        self.0.as_deref().ok_or_else(|| {
            error!(NotBuiltIn, "{need} needs SQL, which this build of lakegate does not have")
                .with_hint("use a build with the sql feature")
        })
    }
}

impl Debug for SqlEngine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("SqlEngine").field(&self.0.is_some()).finish()
    }
}
