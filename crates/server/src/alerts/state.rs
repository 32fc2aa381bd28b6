//! What a restart needs: how far each table was read, and what that left to deliver. The two are stored in one step,
//! so an alert may be sent twice and is never lost.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use lakegate::{Result, Store, watch::WatchPosition};
use lakegate_alerts::Outbox;
use serde::{Deserialize, Serialize};

const PATH: &str = "_lakegate/alerts/state.json";

#[derive(Serialize, Deserialize)]
pub struct State {
    /// A table that has no position yet is read from this time on, and its earlier past raises no alert.
    pub horizon: DateTime<Utc>,
    /// By the table's folder.
    #[serde(rename = "places")]
    pub positions: BTreeMap<String, WatchPosition>,
    /// By the name of the variable that holds the destination's URL.
    pub outboxes: BTreeMap<String, Outbox>,
    /// By share and table, what the owner was last told is wrong.
    pub broken_shares: BTreeMap<String, String>,
}

impl State {
    pub fn new() -> Self {
        let (positions, outboxes, broken_shares) = Default::default();
        Self { horizon: chrono::SubsecRound::trunc_subsecs(Utc::now(), 3), positions, outboxes, broken_shares }
    }

    pub fn read(warehouse: &Store) -> Result<Self> {
        let Some(bytes) = warehouse.get(PATH)? else { return Ok(Self::new()) };
        Ok(serde_json::from_slice(&bytes).unwrap_or_else(|cause| {
            let file = warehouse.describe(PATH);
            tracing::warn!(file, "{file} is damaged, so alerts start from now: {cause}");
            Self::new()
        }))
    }

    pub fn write(&self, warehouse: &Store) -> Result<()> {
        warehouse.put(PATH, serde_json::json!(self).to_string().into())
    }
}
