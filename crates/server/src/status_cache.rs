//! Each table's last status.

use std::{collections::HashMap, sync::Mutex};

use chrono::{DateTime, Utc};
use lakegate::{
    Result, Spell, Table,
    inspect::{self, Status},
    ledger::LEDGER_TXN,
    threads::lock,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{spelling::HttpSpelling, warehouse::TableName};

#[derive(Clone, Serialize, ToSchema)]
pub struct TableStatus {
    #[serde(flatten)]
    status: Status,
    /// When the newest version was committed.
    updated_at: Option<DateTime<Utc>>,
}

/// A version, and the ledger's head, which tells it from that of a table that was made again.
type Moment = (u64, Option<i64>);

/// Open pages ask for a status every few seconds, and it reads the whole list of files.
#[derive(Default)]
pub struct Statuses(Mutex<HashMap<TableName, (Moment, TableStatus)>>);

impl Statuses {
    pub fn of(&self, name: &TableName, table: &Table, spelling: &HttpSpelling) -> Result<TableStatus> {
        let moment = (table.version(), table.snapshot.txn_version(LEDGER_TXN));
        if let Some((_, status)) = lock(&self.0).get(name).filter(|(then, _)| *then == moment) {
            return Ok(status.clone());
        }
        let status = TableStatus {
            status: Status { table: name.to_string(), ..inspect::status(table)?.spelled(spelling) },
            updated_at: lakegate_delta::log_entry(table.store(), table.version())?.map(|commit| commit.timestamp),
        };
        lock(&self.0).insert(name.clone(), (moment, status.clone()));
        Ok(status)
    }
}
