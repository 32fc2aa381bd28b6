//! Counting the records that a proposal would let in.

use std::{cell::LazyCell, collections::HashMap};

use lakegate_rules::RequiredChange;

use crate::{
    Result, Table,
    ledger::{Proposal, Request},
};

#[derive(Debug, Clone, Copy, Default)]
pub struct Waiters {
    pub quarantined: u64,
    /// Rows with rescued values.
    pub rescued: u64,
}

impl Waiters {
    pub fn total(self) -> u64 {
        self.quarantined + self.rescued
    }
}

/// Gives each proposal's waiters. The quarantine's batches are read once, when they are first needed.
pub fn counter(table: &Table) -> impl Fn(&Proposal) -> Result<Waiters> {
    let quarantined = LazyCell::new(|| quarantined_by_waits(table));
    move |proposal| {
        let Request::Alter { changes } = &proposal.request else { return Ok(Waiters::default()) };
        let is_met = |wait: &RequiredChange| wait.is_met_by_any(changes);
        let groups = quarantined.as_ref().map_err(Clone::clone)?.iter().filter(|(waits, _)| waits.iter().any(is_met));
        let quarantined = groups.map(|(_, records)| records).sum();
        Ok(Waiters { quarantined, rescued: table.ledger.intake.rescued.count(changes) })
    }
}

/// A stream quarantines a batch with each commit, and nearly all of them wait for the same few changes.
fn quarantined_by_waits(table: &Table) -> Result<HashMap<Vec<RequiredChange>, u64>> {
    let mut groups = HashMap::new();
    for batch in table.ledger.each_quarantined_batch(table.store())? {
        for (waits, records) in batch?.waiting.into_groups() {
            *groups.entry(waits).or_default() += records;
        }
    }
    Ok(groups)
}
