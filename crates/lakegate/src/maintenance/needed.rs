//! Which files the versions within the retention need, and which were needed once and are no longer.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use lakegate_delta::{FileEntry, Snapshot, earliest_version, log_entry_with_files, newest_first, relative_path};
use lakegate_store::StoredFile;

use crate::{
    Result, Store, Table, TableHandle,
    ledger::{Ledger, head_among, head_at, head_of, head_path},
};

/// What one commit names.
struct Named {
    time: DateTime<Utc>,
    uris: Vec<String>,
    head: Option<i64>,
    /// `None` also if a vacuum with a shorter retention has taken the head.
    ledger: Option<Ledger>,
}

impl Named {
    fn by(store: &Store, version: u64) -> Result<Option<Self>> {
        let Some((entry, uris)) = log_entry_with_files(store, version)? else { return Ok(None) };
        let head = head_among(&entry.txns);
        Ok(Some(Self { time: entry.timestamp, uris, head, ledger: ledger_if_stored(store, head)? }))
    }
}

fn ledger_if_stored(store: &Store, head: Option<i64>) -> Result<Option<Ledger>> {
    head.map_or(Ok(None), |head| Ledger::read_if_stored(store, head))
}

/// A version is retained if it was the newest at some time after the cutoff.
pub(super) struct Needs {
    handle: TableHandle,
    version: u64,
    oldest_retained: u64,
    paths: HashSet<String>,
    /// The last part of each absolute URI. However it spells the table's folder, a file of that name stays.
    names: HashSet<String>,
    heads: HashSet<i64>,
    /// What the old heads reach, apart from the exact list of the newest.
    ledger_files: HashSet<String>,
    /// A commit has named these, so no writer is still at work on them.
    committed: HashSet<String>,
}

impl Needs {
    /// Commits between `look_back` and `cutoff` are read only to learn which files they made obsolete.
    pub fn of(table: &Table, cutoff: DateTime<Utc>, look_back: DateTime<Utc>) -> Result<Self> {
        let (handle, version) = (table.handle(), table.version());
        let nothing = || {
            let [paths, names, ledger_files, committed] = Default::default();
            let (handle, heads) = (handle.clone(), HashSet::new());
            Ok(Self { handle, version, oldest_retained: version, paths, names, heads, ledger_files, committed })
        };
        let mut needs = table.snapshot.fold_files_and_tombstones(nothing, |needs, entry| {
            match entry {
                FileEntry::Live(file) => needs.keep(file.uris()?),
                FileEntry::Tombstone(it) if it.deletion_timestamp > Some(cutoff.timestamp_millis()) => {
                    needs.keep(it.uris()?);
                }
                FileEntry::Tombstone(it) => needs.note_committed(it.uris()?),
            }
            Ok(())
        })?;
        if let Some(head) = head_of(&table.snapshot)? {
            needs.heads.insert(head);
            needs.paths.extend(table.ledger.files(handle)?.into_iter().chain([head_path(head)]));
        }

        // A checkpoint forgets tombstones after the table's own retention, which may be shorter than this one.
        for named in newest_first(handle, 0..=version, Named::by) {
            let named = named?;
            if named.time > cutoff {
                needs.keep_named(named)?;
                needs.oldest_retained = needs.oldest_retained.saturating_sub(1);
            } else if named.time > look_back {
                needs.note_committed(named.uris);
                needs.committed.extend(named.head.map(head_path));
            } else {
                break;
            }
        }
        needs.keep_head_at(needs.oldest_retained)?;
        Ok(needs)
    }

    /// Takes in the commits made since, such as a restore.
    pub fn catch_up(&mut self) -> Result<()> {
        while let Some(named) = Named::by(&self.handle, self.version + 1)? {
            self.version += 1;
            self.keep_named(named)?;
        }
        Ok(())
    }

    /// The newest that has been taken in.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn oldest_retained(&self) -> u64 {
        self.oldest_retained
    }

    pub fn includes(&self, path: &str) -> bool {
        self.paths.contains(path) || self.ledger_files.contains(path) || self.names.contains(last_part(path))
    }

    pub fn was_committed(&self, path: &str) -> bool {
        self.committed.contains(path)
    }

    /// Counts as committed all that the obsolete heads among `files` reach.
    pub fn follow_obsolete_heads<'a>(&mut self, files: impl Iterator<Item = &'a StoredFile>) -> Result<()> {
        let heads: Vec<_> =
            files.filter_map(|file| head_at(&file.path)).filter(|it| !self.heads.contains(it)).collect();
        let earliest = if heads.is_empty() { 0 } else { earliest_version(&self.handle)? };
        for head in heads {
            // What an earlier vacuum has half deleted only waits longer.
            let Ok(ledger) = Ledger::read(&self.handle, head) else { continue };
            let is_before_log = ledger.governed.as_ref().is_some_and(|governed| governed.version < earliest);
            if is_before_log || self.was_committed(&head_path(head)) {
                self.committed.insert(head_path(head));
                let _ = ledger.gather_files(&self.handle, &mut self.committed);
            }
        }
        Ok(())
    }

    fn keep(&mut self, uris: Vec<String>) {
        for uri in uris {
            match relative_path(&uri) {
                // Some writers do not escape paths.
                Some(path) => self.paths.extend([path, uri]),
                None => self.names.extend(relative_path(last_part(&uri))),
            }
        }
    }

    fn note_committed(&mut self, uris: Vec<String>) {
        self.committed.extend(uris.iter().filter_map(|uri| relative_path(uri)));
    }

    fn keep_named(&mut self, named: Named) -> Result<()> {
        self.keep(named.uris);
        self.keep_head(named.head.zip(named.ledger))
    }

    /// Commits of other engines name no head, so the one in force may come from far back.
    fn keep_head_at(&mut self, version: u64) -> Result<()> {
        let version = version.max(earliest_version(&self.handle)?).min(self.version);
        let head = head_of(&Snapshot::at(&self.handle, version)?)?;
        self.keep_head(head.zip(ledger_if_stored(&self.handle, head)?))
    }

    fn keep_head(&mut self, stored: Option<(i64, Ledger)>) -> Result<()> {
        let Some((head, ledger)) = stored.filter(|(head, _)| self.heads.insert(*head)) else { return Ok(()) };
        self.paths.insert(head_path(head));
        ledger.gather_files(&self.handle, &mut self.ledger_files)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
