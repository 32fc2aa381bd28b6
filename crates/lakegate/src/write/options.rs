//! What a write is asked to do.

use lakegate_rules::{FieldPath, MaxBad, OnViolation, Requester, Schema};

use super::{Operation, Recent};
use crate::{Actor, Creation, threads::available_threads};

#[derive(Debug, Clone)]
pub struct WriteOptions {
    pub operation: Operation,
    /// In a table with a key, a predicate that marks input records as deletes.
    pub delete_where: Option<String>,
    pub merge_schema: bool,
    /// The types of some new columns.
    pub hints: Schema,
    /// Left out of every record, as well as what the policy ignores.
    pub without: Vec<FieldPath>,
    /// These two replace the table's own.
    pub on_violation: Option<OnViolation>,
    pub max_bad: Option<MaxBad>,
    /// Set for a batch of a stream, which by default quarantines what does not fit.
    pub stream: Option<Recent>,
    pub creation: Creation,
    pub actor: Actor,
    /// The commit's name in the table's history.
    pub history_name: &'static str,
    /// Validate and report, and write nothing.
    pub check_only: bool,
    /// Whether the input comes from tables with masks, so that a hash in it is not hashed again.
    pub keeps_hashes: bool,
    /// Whether the write is to leave no copy of what it deletes: no predicate in the log, and no change data.
    pub is_erasure: bool,
    pub threads: usize,
    /// The size of the pieces that threads take. It never changes the outcome.
    pub chunk_bytes: usize,
}

impl WriteOptions {
    pub fn new(actor: Actor) -> Self {
        Self {
            operation: Operation::Append,
            delete_where: None,
            merge_schema: false,
            hints: Schema::default(),
            without: Vec::new(),
            on_violation: None,
            max_bad: None,
            stream: None,
            creation: Creation::default(),
            actor,
            history_name: "WRITE",
            check_only: false,
            keeps_hashes: false,
            is_erasure: false,
            threads: available_threads(),
            chunk_bytes: 1 << 20,
        }
    }

    pub(super) fn requester(&self) -> Requester {
        if self.merge_schema || self.operation == Operation::OverwriteSchema {
            Requester::MergingWrite
        } else {
            Requester::Write
        }
    }
}
