//! What each version did, from the log while it lasts and from the ledger after that.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use lakegate_delta::{LogEntry, log_entry, newest_first};
use lakegate_rules::{Change, ChangeSummary, Detail};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Result, Spell, Spelling, Table,
    changes::decisions_made,
    ledger::Decision,
    transaction::{CommitNote, INFO_KEY},
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct HistoryEntry {
    pub version: u64,
    pub time: DateTime<Utc>,
    pub operation: String,
    pub by: Option<String>,
    pub ticket: Option<String>,
    pub reason: Option<String>,
    pub proposal: Option<u64>,
    pub changes: Vec<ChangeSummary>,
    #[serde(flatten, with = "lakegate_rules::details_keys")]
    #[schema(value_type = lakegate_rules::details_keys::Details)]
    pub details: Vec<Detail>,
    pub written: Option<u64>,
    pub quarantined: Option<u64>,
    pub rescued: Option<u64>,
    pub superseded: Option<u64>,
    /// Whether another engine made it.
    pub outside: bool,
}

impl Spell for HistoryEntry {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.details.spell(spelling);
    }
}

impl From<Decision> for HistoryEntry {
    fn from(Decision { version, time, operation, actor, proposal, changes, details, .. }: Decision) -> Self {
        let (outside, changes) = (actor.is_none(), changes.iter().map(Change::summary).collect());
        let (by, ticket, reason) =
            actor.map_or((None, None, None), |actor| (Some(actor.by), actor.ticket, actor.reason));
        let (written, quarantined, rescued, superseded) = (None, None, None, None);
        Self {
            version,
            time,
            operation,
            by,
            ticket,
            reason,
            proposal,
            changes,
            details,
            written,
            quarantined,
            rescued,
            superseded,
            outside,
        }
    }
}

impl From<LogEntry> for HistoryEntry {
    fn from(entry: LogEntry) -> Self {
        let note: Option<CommitNote> = serde_json::from_value(entry.info[INFO_KEY].clone()).ok();
        let actor = note.as_ref().map(|note| note.actor.clone());
        let decided =
            Self::from(Decision { time: entry.timestamp, ..Decision::new(entry.version, entry.operation(), actor) });
        let CommitNote { written, quarantined, rescued, superseded, .. } = note.unwrap_or_default();
        let by = decided.by.clone().or(entry.info["userName"].as_str().map(str::to_owned));
        Self { by, written, quarantined, rescued, superseded, ..decided }
    }
}

/// Every change of schema or policy and every review, newest first. The log's clean-up does not touch these.
pub fn decisions(table: &Table) -> Result<Vec<HistoryEntry>> {
    Ok(decisions_made(table)?.into_iter().rev().map(HistoryEntry::from).collect())
}

/// The newest `limit` versions, newest first.
pub fn history(table: &Table, limit: usize) -> Result<Vec<HistoryEntry>> {
    let mut decided = BTreeMap::<_, HistoryEntry>::new();
    // A change whose commit the log has lost is dated at the next version that it has, which may have its own.
    for entry in decisions(table)?.into_iter().rev() {
        match decided.get_mut(&entry.version) {
            Some(same_version) => {
                same_version.changes.extend(entry.changes);
                same_version.details.extend(entry.details);
            }
            None => _ = decided.insert(entry.version, entry),
        }
    }
    let mut entries = Vec::new();
    let oldest = (table.version() + 1).saturating_sub(limit as u64);
    for logged in newest_first(table.store(), oldest..=table.version(), log_entry) {
        let logged = HistoryEntry::from(logged?);
        entries.push(match decided.remove(&logged.version) {
            Some(HistoryEntry { proposal, changes, details, .. }) => {
                HistoryEntry { proposal, changes, details, ..logged }
            }
            None => logged,
        });
    }
    let room = limit - entries.len();
    entries.extend(decided.into_values().rev().take(room));
    Ok(entries)
}
