//! Who changed a table's schema or policy, when, and why.

use chrono::{DateTime, Utc};
use lakegate_delta::Metadata;
use lakegate_rules::{Change, Detail, Properties};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Whoever asks for a change. The name is taken on trust.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    pub by: String,
    pub ticket: Option<String>,
    pub reason: Option<String>,
}

impl Actor {
    pub fn named(by: impl Into<String>) -> Self {
        Self { by: by.into(), ticket: None, reason: None }
    }

    pub fn is_same_person(&self, other: &Self) -> bool {
        lakegate_rules::fold(self.by.trim()) == lakegate_rules::fold(other.by.trim())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub version: u64,
    pub time: DateTime<Utc>,
    pub operation: String,
    /// None for a change that another engine made.
    pub actor: Option<Actor>,
    pub proposal: Option<u64>,
    pub changes: Vec<Change>,
    /// What happened besides changes to the schema.
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    pub details: Vec<Detail>,
    /// The version that it brought back, if it is a restore.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored: Option<u64>,
}

impl Decision {
    /// One that has yet to say what it changed.
    pub fn new(version: u64, operation: &str, actor: Option<Actor>) -> Self {
        let (time, operation, changes, details) = (Utc::now(), operation.to_owned(), Vec::new(), Vec::new());
        Self { version, time, operation, actor, proposal: None, changes, details, restored: None }
    }
}

/// Enough of a version to notice that another engine has changed the table since, even once the log is gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Governed {
    pub version: u64,
    pub schema_hash: String,
    pub properties: Properties,
}

impl Governed {
    pub fn new(version: u64, metadata: &Metadata) -> Self {
        Self { version, schema_hash: schema_hash(metadata), properties: metadata.properties.clone() }
    }

    /// The partition columns count too.
    pub fn has_schema_of(&self, metadata: &Metadata) -> bool {
        self.schema_hash == schema_hash(metadata)
    }
}

fn schema_hash(metadata: &Metadata) -> String {
    let schema = serde_json::json!([metadata.schema, metadata.partition_columns]).to_string();
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(schema.as_bytes()))
}
