//! The reports of a stream's batches, added up in bounded space.

use lakegate_rules::Violation;
use serde::Serialize;

use crate::{
    Error,
    write::{Outcome, Report},
};

const MOST_ENTRIES: usize = 2000;

#[derive(Debug, Clone, Serialize)]
pub struct StreamReport {
    #[serde(flatten)]
    pub report: Report,
    /// Messages with no value that delete nothing. They are skipped, and not counted as read.
    pub tombstones: u64,
    pub commits: u64,
}

impl Default for StreamReport {
    fn default() -> Self {
        Self::new()
    }
}

impl StreamReport {
    pub fn new() -> Self {
        Self { report: Report::new(Outcome::Skipped, None), tombstones: 0, commits: 0 }
    }

    /// What was written before the refusal stays counted.
    pub fn refused(self, error: Error) -> Self {
        Self { report: Report { outcome: Outcome::Refused, error: Some(error), ..self.report }, ..self }
    }

    /// Adds the totals of a later stream into the same table.
    pub fn join(&mut self, later: Self) {
        let (commits, tombstones) = (self.commits + later.commits, self.tombstones + later.tombstones);
        self.add(later.report);
        (self.commits, self.tombstones) = (commits, tombstones);
    }

    /// Notes are left out, since they were logged as they came.
    pub fn add(&mut self, batch: Report) {
        let all = &mut self.report;
        if all.read == 0 {
            all.missing = batch.missing;
        } else if batch.read > 0 {
            all.missing.retain(|path| batch.missing.contains(path));
        }
        self.commits += u64::from(batch.outcome == Outcome::Committed);
        (all.outcome, all.version, all.error) = (batch.outcome, batch.version, batch.error);
        all.read += batch.read;
        all.written += batch.written;
        all.quarantined += batch.quarantined;
        all.rescued += batch.rescued;
        all.inserted += batch.inserted;
        all.updated += batch.updated;
        all.deleted += batch.deleted;
        all.superseded += batch.superseded;
        all.ddl_events += batch.ddl_events;
        all.skipped_events += batch.skipped_events;
        all.untyped.retain(|path| batch.changes.iter().all(|change| change.path != path.to_string()));
        all.changes.extend(batch.changes.into_iter().take(MOST_ENTRIES.saturating_sub(all.changes.len())));
        let is_same_violation = |a: &Violation, b: &Violation| (a.kind, &a.path) == (b.kind, &b.path);
        merge(&mut all.violations, batch.violations, is_same_violation, |all, more| all.count += more.count);
        merge(&mut all.rescues, batch.rescues, is_same_violation, |all, more| all.count += more.count);
        merge(
            &mut all.conversions,
            batch.conversions,
            |a, b| (a.kind, &a.path) == (b.kind, &b.path),
            |all, more| all.count += more.count,
        );
        merge(&mut all.untyped, batch.untyped, PartialEq::eq, |_, _| ());
        merge(&mut all.proposals, batch.proposals, PartialEq::eq, |_, _| ());
    }
}

fn merge<T>(all: &mut Vec<T>, more: Vec<T>, is_same: impl Fn(&T, &T) -> bool, join: impl Fn(&mut T, T)) {
    for entry in more {
        match all.iter().position(|known| is_same(known, &entry)) {
            Some(at) => join(&mut all[at], entry),
            None if all.len() < MOST_ENTRIES => all.push(entry),
            None => {}
        }
    }
}
