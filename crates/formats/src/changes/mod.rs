//! Change events: what Debezium, Canal and Maxwell say about a database's rows, and a topic that is keyed like a table.
//!
//! Each format reads its envelope into an [`event::Event`]. From there on all are alike, and only the row is validated.

mod canal;
mod connect_schema;
mod debezium;
mod decoder;
mod event;
mod maxwell;
mod mysql_types;
mod position;
mod raw_json;
mod row;
mod source_tables;
mod types;
mod unavailable;

use serde::{Deserialize, Serialize};

use crate::JsonForm;

pub use decoder::{Routing, TOMBSTONE, is_delete_event, named_key, route};
pub use position::is_unordered;
pub use source_tables::SourceTables;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeFormat {
    Debezium,
    Canal,
    Maxwell,
    /// Flink's `upsert-kafka`: a message is a whole row, and a tombstone deletes the row that its key names.
    Upsert,
}

impl ChangeFormat {
    pub const NAMES: [&str; 3] = ["debezium-json", "canal-json", "maxwell-json"];

    pub fn of_name(name: &str) -> Option<Self> {
        [Self::Debezium, Self::Canal, Self::Maxwell].into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        Self::NAMES.get(self as usize).unwrap_or(&"upsert-kafka")
    }

    /// Whether a Kafka message with no value deletes a row.
    pub fn has_tombstones(self) -> bool {
        matches!(self, Self::Debezium | Self::Upsert)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChangeSyntax {
    pub format: ChangeFormat,
    pub form: JsonForm,
    /// The tables whose events are taken. With none, all events must be of one table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source_tables: Option<SourceTables>,
    /// Set where a query stands between the events and the table.
    #[serde(skip)]
    pub identity: Option<Identity>,
}

/// The columns of an event's row that give the table's key and its sequence.
#[derive(Debug, Clone, Default)]
pub struct Identity {
    pub key: Vec<String>,
    pub sequence: Vec<String>,
}

impl ChangeSyntax {
    pub fn new(format: ChangeFormat, form: JsonForm, source_tables: Option<SourceTables>) -> Self {
        Self { format, form, source_tables, identity: None }
    }
}
