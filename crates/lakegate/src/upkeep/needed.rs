//! Which files the versions within the retention need, and which were needed once and are no longer.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use crate::{
    Result, Store, Table,
    ledger::{LEDGER_TXN, Ledger, head_at, head_path},
    store::StoredFile,
    table::{FileChanges, Snapshot, earliest_version, file_changes, log_entry, relative_path},
};

/// A version is retained if it was the newest at some time after the cutoff.
pub(super) struct Needs {
    store: Store,
    version: u64,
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
        let (store, version) = (table.store(), table.version());
        let [paths, names, ledger_files, committed] = Default::default();
        let mut needs =
            Self { store: store.clone(), version, paths, names, heads: HashSet::new(), ledger_files, committed };
        let (files, tombstones) = table.snapshot.files_and_tombstones()?;
        for file in files {
            needs.keep(file.uris()?);
        }
        for tombstone in tombstones {
            match tombstone.deletion_timestamp.is_some_and(|time| time > cutoff.timestamp_millis()) {
                true => needs.keep(tombstone.uris()?),
                false => needs.note_committed(tombstone.uris()?),
            }
        }
        if let Some(head) = table.snapshot.txn_version(LEDGER_TXN)? {
            needs.heads.insert(head);
            needs.paths.extend(table.ledger.files(store)?.into_iter().chain([head_path(head)]));
        }

        // A checkpoint forgets tombstones after the table's own retention, which may be shorter than this one.
        let mut oldest_retained = version;
        for version in (0..=version).rev() {
            let Some(entry) = log_entry(store, version)? else { break };
            if entry.timestamp > cutoff {
                needs.keep_commit(version, &entry.txns)?;
                oldest_retained = version.saturating_sub(1);
            } else if entry.timestamp > look_back {
                let FileChanges { added, removed } = file_changes(store, version)?;
                needs.note_committed([added, removed].concat());
                needs.committed.extend(head_of(&entry.txns).map(head_path));
            } else {
                break;
            }
        }
        needs.keep_head_at(oldest_retained)?;
        Ok(needs)
    }

    /// Takes in the commits made since, such as a restore.
    pub fn catch_up(&mut self) -> Result<()> {
        while let Some(entry) = log_entry(&self.store, self.version + 1)? {
            self.version += 1;
            self.keep_commit(self.version, &entry.txns)?;
        }
        Ok(())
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
        let earliest = if heads.is_empty() { 0 } else { earliest_version(&self.store)? };
        for head in heads {
            // What an earlier vacuum has half deleted only waits longer.
            let Ok(ledger) = Ledger::read(&self.store, head) else { continue };
            let is_before_log = ledger.governed.as_ref().is_some_and(|governed| governed.version < earliest);
            if is_before_log || self.was_committed(&head_path(head)) {
                self.committed.insert(head_path(head));
                let _ = ledger.gather_files(&self.store, &mut self.committed);
            }
        }
        Ok(())
    }

    fn keep(&mut self, uris: Vec<String>) {
        for uri in uris {
            match relative_path(&uri) {
                // Some writers do not escape paths, and some start them with a dot.
                Some(path) => self.paths.extend([path.trim_start_matches("./").to_owned(), uri]),
                None => self.names.extend(relative_path(last_part(&uri))),
            }
        }
    }

    fn note_committed(&mut self, uris: Vec<String>) {
        self.committed.extend(uris.iter().filter_map(|uri| relative_path(uri)));
    }

    fn keep_commit(&mut self, version: u64, txns: &[(String, i64)]) -> Result<()> {
        let FileChanges { added, removed } = file_changes(&self.store, version)?;
        self.keep([added, removed].concat());
        head_of(txns).map_or(Ok(()), |head| self.keep_head(head))
    }

    /// Commits of other engines name no head, so the one in force may come from far back.
    fn keep_head_at(&mut self, version: u64) -> Result<()> {
        let version = version.max(earliest_version(&self.store)?).min(self.version);
        Snapshot::at(&self.store, version)?.txn_version(LEDGER_TXN)?.map_or(Ok(()), |head| self.keep_head(head))
    }

    fn keep_head(&mut self, head: i64) -> Result<()> {
        // A vacuum with a shorter retention may have taken it.
        if !self.heads.insert(head) || self.store.size(&head_path(head))?.is_none() {
            return Ok(());
        }
        self.paths.insert(head_path(head));
        Ledger::read(&self.store, head)?.gather_files(&self.store, &mut self.ledger_files)
    }
}

fn head_of(txns: &[(String, i64)]) -> Option<i64> {
    txns.iter().find(|(id, _)| id == LEDGER_TXN).map(|(_, head)| *head)
}

fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
