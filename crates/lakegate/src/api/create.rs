//! Creating an empty table.

use lakegate_rules::{Change, ChangeSummary, ColumnList, Schema, diff};
use serde::Serialize;

use super::{
    readers::COLUMN_LIST,
    request::{request, required},
};
use crate::{Actor, Creation, Result, TableHandle, Text, alter::ChangeOutcome, write::spark_name_warning};

request! {
    /// Creates an empty table.
    pub struct Create {
        /// The columns, as `id BIGINT NOT NULL, name STRING`. It is required.
        pub schema: Option<ColumnList> = COLUMN_LIST,
        /// The table's properties and partitions.
        pub creation: Creation,
        /// Who creates it, and why.
        pub actor: Actor,
    }
}

/// A new table.
#[derive(Debug, Clone, Serialize)]
pub struct Created {
    /// It is always `Committed`.
    pub outcome: ChangeOutcome,
    /// It is always 0.
    pub version: u64,
    /// One addition for each column.
    pub changes: Vec<ChangeSummary>,
    /// Warnings, such as of a name that Spark cannot read.
    #[serde(skip)]
    pub notes: Vec<Text>,
}

impl TableHandle {
    /// Creates an empty table. It is refused if there is one.
    pub fn create(&self, request: Create) -> Result<Created> {
        let list = required("schema", request.schema)?;
        crate::create(self, &list.schema, &request.creation.with_rules_of(&list), &request.actor.or_os_user())?;
        let changes = diff(&Schema::default(), &list.schema);
        Ok(Created {
            outcome: ChangeOutcome::Committed,
            version: 0,
            changes: changes.iter().map(Change::summary).collect(),
            notes: spark_name_warning(&changes).into_iter().collect(),
        })
    }
}
