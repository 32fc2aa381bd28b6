//! What a table with a key remembers, so that a change which comes late undoes no newer one.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KeyState {
    /// How many changes have been quarantined. Nothing else can come out of its turn, so this numbers the arrivals.
    pub arrivals: u64,
    /// Oldest first.
    pub deletes: Vec<DeleteFile>,
    /// The order of the latest truncate.
    pub truncated: Option<String>,
    /// The table that change events have come from, where their write chose none.
    pub source_table: Option<String>,
}

/// A Parquet file with the keys of deleted rows, and the order of each delete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeleteFile {
    pub path: String,
    pub rows: u64,
    /// The time of its newest delete.
    pub newest: DateTime<Utc>,
}

impl KeyState {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// For a table that loses all its rows. Quarantined changes keep their order, so arrivals count on.
    pub(crate) fn start_over(&mut self) {
        *self = Self { arrivals: self.arrivals, ..Self::default() };
    }
}
