//! How far each job that fills the table has read other tables.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use lakegate_rules::FieldPath;
use serde::{Deserialize, Serialize};

/// The last run of one statement.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobRun {
    /// A hash of the statement.
    pub query: u64,
    /// The tables that it read, by their names in the statement.
    pub inputs: BTreeMap<String, InputVersion>,
    /// Set if it reads only what is new in its one input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<Following>,
    pub at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputVersion {
    pub id: String,
    pub version: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Following {
    pub pipeline: String,
    /// A row with a rescued value in one of these fields has not been taken.
    pub waits_on: Vec<FieldPath>,
    /// How many such rows the input has.
    pub waiting: u64,
}
