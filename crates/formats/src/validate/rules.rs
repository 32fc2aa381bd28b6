//! The settings that validation follows.

use std::sync::Arc;

use lakegate_rules::{FieldPath, NameRules, Policy, Reason, ValueRules};

use super::RowChecks;

/// All that decides a record's fate, besides the schema.
#[derive(Debug, Clone)]
pub struct ValidationRules {
    pub values: ValueRules,
    pub names: NameRules,
    pub max_record_bytes: usize,
    pub max_depth: usize,
    pub partition_columns: Vec<String>,
    /// The table's key columns, in which every record needs a value.
    pub key: Vec<String>,
    pub sequence: Vec<String>,
    pub now_micros: i64,
    pub row_checks: Option<Arc<dyn RowChecks>>,
    /// The schema only selects, as a SQL source's does: other fields are left out and counted, and nothing is rescued.
    pub is_projection: bool,
    /// Batches go straight to a data file, so a column of few values may come as runs.
    pub allows_sparse: bool,
}

impl ValidationRules {
    /// `without` is left out of every record, as well as what the policy ignores.
    pub fn new(policy: &Policy, partition_columns: &[String], without: &[FieldPath]) -> Self {
        Self {
            values: ValueRules::of(policy),
            names: NameRules::new(policy, without),
            max_record_bytes: policy.max_record_bytes,
            max_depth: policy.max_depth,
            partition_columns: partition_columns.to_vec(),
            now_micros: chrono::Utc::now().timestamp_micros(),
            key: Vec::new(),
            sequence: Vec::new(),
            row_checks: None,
            is_projection: false,
            allows_sparse: false,
        }
    }

    pub(crate) fn is_computed(&self, column: &str) -> bool {
        self.row_checks.as_ref().is_some_and(|row_checks| row_checks.computed().iter().any(|name| name == column))
    }

    /// Whether a batch must know each row's record.
    pub(crate) fn tracks_records(&self) -> bool {
        self.row_checks.is_some() || self.is_projection || !self.key.is_empty()
    }

    pub(crate) fn size_reason(&self) -> Reason {
        Reason::TooLarge { limit: self.max_record_bytes as u64 }
    }
}
