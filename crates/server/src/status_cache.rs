//! Each table's last status.

use std::{collections::HashMap, sync::Mutex};

use serde_json::Value;

use crate::warehouse::TableName;

/// A version, and the ledger's head, which tells it from that of a table that was made again.
type Moment = (u64, Option<i64>);

/// Open pages ask for a status every few seconds, and it reads the whole list of files.
#[derive(Default)]
pub struct Statuses(pub Mutex<HashMap<TableName, (Moment, Value)>>);
