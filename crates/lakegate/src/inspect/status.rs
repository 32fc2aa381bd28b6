//! A table's state at a glance.

use lakegate_delta::Totals;
use lakegate_rules::{Environment, Evolution, Layer, Validation};
use serde::Serialize;
use utoipa::ToSchema;

use super::{HistoryEntry, decisions};
use crate::{Result, Spell, Spelling, Table, review::count_open, words::counted};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Status {
    pub table: String,
    pub version: u64,
    pub rows: u64,
    pub files: u64,
    pub bytes: u64,
    pub layer: Option<Layer>,
    pub environment: Option<Environment>,
    pub evolution: Evolution,
    pub validation: Validation,
    pub quarantined: u64,
    pub open_proposals: u64,
    /// Those that nobody has acknowledged, newest first.
    pub outside_changes: Vec<HistoryEntry>,
}

impl Spell for Status {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.table.spell(spelling);
        self.outside_changes.spell(spelling);
    }
}

impl Status {
    /// What waits for a person, a phrase each.
    pub fn backlog(&self, most_quarantined: u64) -> Vec<String> {
        let counts = [
            (self.quarantined, most_quarantined, "quarantined record"),
            (self.open_proposals, 0, "open proposal"),
            (self.outside_changes.len() as u64, 0, "outside change"),
        ];
        counts
            .into_iter()
            .filter(|(count, most, _)| count > most)
            .map(|(count, _, noun)| counted(count, noun))
            .collect()
    }
}

pub fn status(table: &Table) -> Result<Status> {
    let Totals { files, bytes, rows } = table.snapshot.totals()?;
    let policy = table.readable_policy();
    Ok(Status {
        table: table.location().to_owned(),
        version: table.version(),
        rows,
        files,
        bytes,
        layer: policy.layer,
        environment: policy.environment,
        evolution: policy.evolution,
        validation: policy.validation,
        quarantined: table.ledger.quarantined_records(),
        open_proposals: count_open(table)?,
        outside_changes: unacknowledged(table)?,
    })
}

/// The changes from outside that nobody has acknowledged, newest first.
pub fn unacknowledged(table: &Table) -> Result<Vec<HistoryEntry>> {
    let mut changes = decisions(table)?;
    changes.retain(|entry| entry.outside && Some(entry.version) > table.ledger.acknowledged);
    Ok(changes)
}
