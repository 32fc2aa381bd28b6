//! What a write did, or would have done.

use std::sync::Arc;

use lakegate_rules::{ChangeSummary, Conversion, FieldPath, Violation};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Error, Spell, Spelling, Text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Committed,
    Checked,
    Skipped,
    Refused,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Report {
    pub outcome: Outcome,
    /// The table's version afterwards, if there is a table.
    pub version: Option<u64>,
    pub read: u64,
    pub written: u64,
    pub quarantined: u64,
    /// Rows among those written that have a value in `_rescued_data`.
    pub rescued: u64,
    /// The written rows that are new, and those that took the place of a stored row.
    pub inserted: u64,
    pub updated: u64,
    /// Stored rows that were removed with no new row in their place.
    pub deleted: u64,
    /// Records that a later one replaced: changes to a key, quarantined records, and lines that were half written.
    pub superseded: u64,
    /// Change events about a table's definition, truncates included. They are not among those read.
    pub ddl_events: u64,
    /// Other events that change no row here: heartbeats, markers, and those of tables that were not chosen.
    pub skipped_events: u64,
    pub changes: Vec<ChangeSummary>,
    /// Why records were quarantined, or the write refused.
    pub violations: Vec<Violation>,
    /// Why values were rescued.
    pub rescues: Vec<Violation>,
    pub conversions: Vec<ConversionCount>,
    pub untyped: Vec<FieldPath>,
    /// Columns that no record carried.
    pub missing: Vec<FieldPath>,
    pub proposals: Vec<u64>,
    /// Files that were loaded before.
    pub skipped_files: u64,
    #[schema(value_type = Vec<String>)]
    pub notes: Vec<Text>,
    /// Why the write was refused, and what to do next.
    #[serde(flatten, serialize_with = "crate::error_keys")]
    #[schema(value_type = lakegate_error::ErrorKeys)]
    pub error: Option<Error>,
}

impl Spell for Report {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.violations.spell(spelling);
        self.rescues.spell(spelling);
        self.notes.spell(spelling);
        self.error.spell(spelling);
    }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ConversionCount {
    pub path: Arc<FieldPath>,
    pub kind: Conversion,
    pub count: u64,
}

impl Report {
    pub fn new(outcome: Outcome, version: Option<u64>) -> Self {
        Self {
            outcome,
            version,
            read: 0,
            written: 0,
            quarantined: 0,
            rescued: 0,
            inserted: 0,
            updated: 0,
            deleted: 0,
            superseded: 0,
            ddl_events: 0,
            skipped_events: 0,
            changes: Vec::new(),
            violations: Vec::new(),
            rescues: Vec::new(),
            conversions: Vec::new(),
            untyped: Vec::new(),
            missing: Vec::new(),
            proposals: Vec::new(),
            skipped_files: 0,
            notes: Vec::new(),
            error: None,
        }
    }

    pub(super) fn refused(self, error: Error) -> Self {
        let (outcome, error, changes) = (Outcome::Refused, Some(error), Vec::new());
        Self { outcome, written: 0, inserted: 0, quarantined: 0, rescued: 0, changes, error, ..self }
    }
}
