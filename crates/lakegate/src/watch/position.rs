//! Following what any process does to a table. A look that finds nothing costs one read and one short listing.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use lakegate_delta::{LogEntry, Snapshot, commit_written_at, log_entry};
use serde::{Deserialize, Serialize};

use crate::{
    Result, Store, Table, TableHandle,
    changes::decisions_made,
    events::{Activity, Event, journal},
    transaction::{CommitNote, INFO_KEY},
};

/// In one look, so that a table with a backlog does not hold up the others.
const MOST_COMMITS: u64 = 500;

/// How far a watcher has read a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchPosition {
    table_id: String,
    next_version: u64,
    /// When the last commit read was stored. It differs once the table was made anew.
    last_commit: Option<DateTime<Utc>>,
    /// Writers' clocks differ, so every name is kept, not just the newest.
    refusals: BTreeSet<String>,
}

impl WatchPosition {
    /// The place before all that happened from `since` on, or none if there is no table.
    pub fn starting(handle: &TableHandle, since: DateTime<Utc>) -> Result<Option<Self>> {
        let Some(latest) = Snapshot::latest(handle)? else { return Ok(None) };
        let mut next_version = latest.version() + 1;
        while next_version > 0 && log_entry(handle, next_version - 1)?.is_some_and(|entry| entry.timestamp >= since) {
            next_version -= 1;
        }
        let mut refusals = journal::names(handle)?;
        refusals.retain(|name| journal::time_of(name) < Some(since));
        let mut position = Self { table_id: latest.metadata().id.clone(), next_version, last_commit: None, refusals };
        position.last_commit = position.last_commit_now(handle)?;
        Ok(Some(position))
    }

    /// The last version read.
    pub fn version(&self) -> Option<u64> {
        self.next_version.checked_sub(1)
    }

    pub fn table_id(&self) -> &str {
        &self.table_id
    }

    fn last_commit_now(&self, store: &Store) -> Result<Option<DateTime<Utc>>> {
        self.version().map_or(Ok(None), |version| commit_written_at(store, version))
    }

    /// Moves on, and returns what was passed. After an error the place is as it was.
    pub fn advance(&mut self, handle: &TableHandle) -> Result<Vec<Activity>> {
        let (mut next, mut found, mut changed_outside) = (self.clone(), Vec::new(), false);
        while next.next_version < self.next_version + MOST_COMMITS {
            let Some(entry) = log_entry(handle, next.next_version)? else { break };
            changed_outside |= may_be_outside_change(&entry);
            found.extend(CommitNote::deserialize(&entry.info[INFO_KEY]).ok().map(Activity::from));
            next.next_version += 1;
        }
        if changed_outside {
            found.extend(outside_changes(handle, self.next_version..next.next_version)?);
        }
        if next.next_version > self.next_version {
            next.last_commit = next.last_commit_now(handle)?;
        }
        next.refusals = journal::names(handle)?;
        for name in next.refusals.difference(&self.refusals) {
            found.extend(journal::read(handle, name)?.map(Activity::from));
        }
        *self = next;
        Ok(found)
    }

    /// Catches up with a table that was made anew, or whose log was cleaned up past this place.
    /// It returns what can still be told of the gap, or none if the table is gone.
    pub fn realign(&mut self, handle: &TableHandle, since: DateTime<Utc>) -> Result<Option<Vec<Activity>>> {
        if self.last_commit.is_some() && self.last_commit_now(handle)? == self.last_commit {
            return Ok(Some(Vec::new()));
        }
        let Some(latest) = Snapshot::latest(handle)? else { return Ok(None) };
        if latest.metadata().id != self.table_id || Some(latest.version()) < self.version() {
            let Some(fresh) = Self::starting(handle, since)? else { return Ok(None) };
            *self = fresh;
            return Ok(Some(Vec::new()));
        }
        let mut next_version = self.next_version;
        if next_version <= latest.version() && commit_written_at(handle, next_version)?.is_none() {
            next_version = latest.version() + 1;
            while next_version > self.next_version && commit_written_at(handle, next_version - 1)?.is_some() {
                next_version -= 1;
            }
        }
        let missed = outside_changes(handle, self.next_version..next_version)?;
        self.next_version = next_version;
        self.last_commit = self.last_commit_now(handle).unwrap_or_default();
        Ok(Some(missed))
    }
}

fn may_be_outside_change(entry: &LogEntry) -> bool {
    entry.info[INFO_KEY].is_null() && (entry.metadata.is_some() || entry.operation() == "RESTORE")
}

fn outside_changes(handle: &TableHandle, versions: std::ops::Range<u64>) -> Result<Vec<Activity>> {
    if versions.is_empty() {
        return Ok(Vec::new());
    }
    let changes = decisions_made(&Table::open(handle)?)?;
    let within = changes.iter().filter(|change| change.actor.is_none() && versions.contains(&change.version));
    Ok(within.map(|change| Event::of_outside_change(change).into()).collect())
}
