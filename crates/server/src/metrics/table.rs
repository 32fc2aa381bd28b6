//! What is measured of one table. No label comes from the data, so bad input cannot multiply the series.

use std::collections::HashMap;

use lakegate::{
    Result, Table, TableHandle,
    events::{Activity, EventKind},
    inspect::unacknowledged,
    review::count_open,
};
use lakegate_delta::log_entry;
use lakegate_rules::ViolationKind;

use super::{Exposition, Metric};

const WRITES: Metric = ("writes_total", "Writes, by outcome. Posts that share a commit count as one.");
const RECORDS: Metric = ("records_total", "Records, by outcome. Rescued ones count as written too.");
const VIOLATIONS: Metric = ("violations_total", "Faults in refused, quarantined and rescued records, by kind.");
const CHANGES: Metric = ("changes_total", "Proposals raised, and changes of schema, of policy and from outside.");
const VERSION: Metric = ("table_version", "The table's newest version.");
const LAST_COMMIT: Metric = ("last_commit_timestamp_seconds", "When the newest version was committed.");
const QUARANTINED: Metric = ("quarantined_records", "Records in the quarantine now.");
const OPEN_PROPOSALS: Metric = ("open_proposals", "Proposals that wait for review.");
const OUTSIDE: Metric = ("unacknowledged_outside_changes", "Changes by other engines that nobody has acknowledged.");

#[derive(Debug, Clone, Default)]
pub struct Counters {
    commits: u64,
    written: u64,
    occurrences: HashMap<EventKind, u64>,
    records: HashMap<EventKind, u64>,
    violations: HashMap<ViolationKind, u64>,
}

impl Counters {
    pub fn count(&mut self, activity: &Activity) {
        let add = |counter: &mut u64, more: u64| *counter = counter.saturating_add(more);
        add(&mut self.commits, activity.written.is_some().into());
        add(&mut self.written, activity.written.unwrap_or(0));
        for event in &activity.events {
            add(self.occurrences.entry(event.kind).or_default(), event.occurrences);
            add(self.records.entry(event.kind).or_default(), event.records);
            event.faults.iter().for_each(|(kind, count)| add(self.violations.entry(*kind).or_default(), *count));
        }
    }

    /// Every series is there from the start, or `increase` would miss its first step.
    pub fn expose(&self, table: &str, page: &mut Exposition) {
        let occurrences = |kind| self.occurrences.get(&kind).copied().unwrap_or(0);
        let records = |kind| self.records.get(&kind).copied().unwrap_or(0);
        for (metric, outcome, count) in [
            (WRITES, "committed", self.commits),
            (WRITES, "refused", occurrences(EventKind::Refused)),
            (RECORDS, "written", self.written),
            (RECORDS, "quarantined", records(EventKind::Quarantined)),
            (RECORDS, "rescued", records(EventKind::Rescued)),
            (RECORDS, "refused", records(EventKind::Refused)),
        ] {
            page.add(metric, &[("table", table), ("outcome", outcome)], count);
        }
        for kind in ViolationKind::ALL {
            page.add(VIOLATIONS, &[("table", table), ("kind", kind.name())], self.violations.get(&kind).unwrap_or(&0));
        }
        for (name, kind) in [
            ("proposal", EventKind::Proposal),
            ("schema", EventKind::SchemaChange),
            ("policy", EventKind::PolicyChange),
            ("outside", EventKind::OutsideChange),
        ] {
            page.add(CHANGES, &[("table", table), ("kind", name)], occurrences(kind));
        }
    }
}

/// What waits for a person, at one version.
#[derive(Debug, Clone, Copy)]
pub struct Backlog {
    pub version: u64,
    committed_at: Option<i64>,
    quarantined: u64,
    open_proposals: u64,
    outside_changes: usize,
}

impl Backlog {
    pub fn read(handle: &TableHandle) -> Result<Self> {
        let table = Table::open(handle)?;
        Ok(Self {
            version: table.version(),
            committed_at: log_entry(handle, table.version())?.map(|entry| entry.timestamp.timestamp()),
            quarantined: table.ledger.quarantined_records(),
            open_proposals: count_open(&table)?,
            outside_changes: unacknowledged(&table)?.len(),
        })
    }

    pub fn expose(&self, table: &str, page: &mut Exposition) {
        let labels = [("table", table)];
        page.add(VERSION, &labels, self.version);
        self.committed_at.iter().for_each(|time| page.add(LAST_COMMIT, &labels, time));
        page.add(QUARANTINED, &labels, self.quarantined);
        page.add(OPEN_PROPOSALS, &labels, self.open_proposals);
        page.add(OUTSIDE, &labels, self.outside_changes);
    }
}
