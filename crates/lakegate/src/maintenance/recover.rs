//! Makes up for a commit that another writer overwrote. Where it cannot be sure, it changes no row and says so.

use std::collections::{BTreeMap, HashSet};

use lakegate_delta::{AddFile, LoggedFiles, Metadata, Snapshot, canonical_path, earliest_version, reads_as};
use lakegate_rules::{Detail, RepairOutcome};

use super::{
    overwritten::{Counted, Overwritten},
    overwritten_commits,
};
use crate::{
    Result, Table,
    ledger::{CommitRecord, Governed, Ledger},
    transaction::{DataChange, Transaction},
};

/// By canonical path.
type Files = BTreeMap<String, AddFile>;

fn files_of(snapshot: &Snapshot) -> Result<Files> {
    Ok(snapshot.files()?.into_iter().map(|file| (canonical_path(&file.path), file)).collect())
}

/// Returns what was done about each commit.
pub(super) fn recover(table: &Table, transaction: &mut Transaction<'_>) -> Result<Vec<Detail>> {
    let commits = overwritten_commits(table)?;
    if commits.is_empty() {
        return Ok(Vec::new());
    }
    let (live, mut done) = (files_of(&table.snapshot)?, Vec::new());
    let mut recovery = Recovery { table, ledger: &mut transaction.ledger, due: live.clone() };
    for lost in commits {
        recovery.ledger.intake.overwritten.insert(lost.version);
        let outcome = match lost.counted {
            Counted::Yes => recovery.recover_commit(&lost)?,
            Counted::No => RepairOutcome::InputNotCounted {},
            Counted::Unknown => RepairOutcome::OutcomeUnknown {},
        };
        done.push(Detail::Repaired { loss: Box::new(lost.detail()), outcome });
    }
    let due = recovery.due;
    let only_in = |these: &Files, those: &Files| -> Vec<_> {
        these.iter().filter(|(path, _)| !those.contains_key(*path)).map(|(_, file)| file.clone()).collect()
    };
    transaction.remove(only_in(&live, &due), DataChange::Yes);
    transaction.add(only_in(&due, &live), DataChange::Yes);
    Ok(done)
}

struct Recovery<'a> {
    table: &'a Table,
    ledger: &'a mut Ledger,
    /// The table's files once the commits so far are made up for.
    due: Files,
}

/// What is still known of an overwritten commit.
struct Remains<'a> {
    lost: &'a Overwritten,
    /// The table before it. None if it made the table.
    before: Option<Snapshot>,
    /// The ledger that it left.
    after: Ledger,
    later: LoggedFiles,
}

impl Recovery<'_> {
    fn recover_commit(&mut self, lost: &Overwritten) -> Result<RepairOutcome> {
        let (store, now) = (self.table.store(), self.table.metadata());
        let after = lost.head.map_or(Ok(None), |head| Ledger::read_if_stored(store, head))?;
        let (previous, earliest) = (lost.version.checked_sub(1), earliest_version(store)?);
        let Some((head, after)) = lost.head.zip(after).filter(|_| previous.unwrap_or(0) >= earliest) else {
            return Ok(RepairOutcome::TooLittleLeft {});
        };
        let before = previous.map(|version| Snapshot::at(self.table.handle(), version)).transpose()?;
        let remains = Remains { lost, before, after, later: self.table.snapshot.files_logged_from(lost.version)? };
        let mut outcome = match CommitRecord::read(store, head)? {
            Some(record) => self.redo(&remains, record)?,
            None => self.forget_unrecorded(&remains)?,
        };
        let has_left = |metadata| remains.after.governed == Some(Governed::new(lost.version, metadata));
        if !remains.before.iter().map(Snapshot::metadata).chain([now]).any(has_left) {
            outcome = RepairOutcome::MetadataMayBeLost { outcome: Box::new(outcome) };
        }
        Ok(outcome)
    }

    /// A checkpoint or a compaction may have taken in any of its files before it was overwritten.
    fn redo(&mut self, remains: &Remains<'_>, record: CommitRecord) -> Result<RepairOutcome> {
        let CommitRecord { follows, changes_rows, mut added, removed } = record;
        let (count, removed) = (added.len(), HashSet::<_>::from_iter(removed.iter().map(|path| canonical_path(path))));
        // Only a restore has these, and a path then does not tell which rows are meant.
        let has_vectors = added.iter().any(|file| file.deletion_vector.is_some());
        added.retain(|file| {
            let path = canonical_path(&file.path);
            !self.due.contains_key(&path) && !remains.later.removed.contains(&path)
        });
        let (missing, is_all_missing) = (added, |missing: &[AddFile]| missing.len() == count);
        let lingers = removed.iter().any(|path| self.due.contains_key(path));
        // Rows that it had replaced have gone on into other files.
        let is_entangled = has_vectors || !removed.is_disjoint(&remains.later.removed);
        if (!changes_rows && is_all_missing(&missing)) || (missing.is_empty() && !lingers && !is_entangled) {
            return Ok(RepairOutcome::NoRowMissing {});
        }
        if let Some(version) = remains.lost.rows_replaced_at {
            return Ok(RepairOutcome::RowsReplacedSince { version });
        }
        // Later changes may have had the same keys, and neither these rows nor their input could be ordered against them.
        if self.table.has_key() && !remains.later.added.is_empty() {
            return Ok(RepairOutcome::Unrecoverable {});
        }
        if !is_entangled && self.can_return(remains, &missing)? {
            self.due.retain(|path, _| !removed.contains(path));
            let rows = missing.iter().filter_map(AddFile::num_records).sum();
            self.due.extend(missing.into_iter().map(|file| (canonical_path(&file.path), file)));
            return Ok(if lingers {
                RepairOutcome::ReplacementRedone { rows }
            } else {
                RepairOutcome::RowsRecovered { rows }
            });
        }
        let store = self.table.store();
        let earlier = follows.map_or(Ok(Some(Ledger::default())), |link| Ledger::read_if_stored(store, link.head))?;
        self.forget(remains, earlier.filter(|_| is_all_missing(&missing) && removed.is_empty()))
    }

    fn can_return(&self, remains: &Remains<'_>, files: &[AddFile]) -> Result<bool> {
        let now = self.table.metadata();
        let suits_now = |then: &Metadata| {
            remains.after.governed.as_ref().is_some_and(|governed| governed.has_schema_of(then))
                && reads_as(&then.schema, &now.schema)
                && then.partition_columns == now.partition_columns
                && then.constraints().eq(now.constraints())
        };
        let is_stored = |file: &AddFile| Ok(self.table.store().size(&file.store_path()?)?.is_some());
        Ok(remains.before.iter().map(Snapshot::metadata).chain([now]).any(suits_now)
            && !files.iter().map(is_stored).collect::<Result<Vec<_>>>()?.contains(&false))
    }

    /// A head of format 1 does not list its commit's files, so any that the log does not account for may be those.
    fn forget_unrecorded(&mut self, remains: &Remains<'_>) -> Result<RepairOutcome> {
        if let Some(version) = remains.lost.rows_replaced_at {
            return Ok(RepairOutcome::RowsReplacedSince { version });
        }
        let Remains { before, later, after, .. } = remains;
        let had = before.as_ref().map(files_of).transpose()?.unwrap_or_default();
        let is_accounted_for = |path| had.contains_key(path) || later.added.contains(path);
        let is_all_missing = self.due.keys().chain(&later.removed).all(is_accounted_for);
        let earlier = before.as_ref().map_or(Ok(Ledger::default()), Ledger::at).ok();
        // If the commit before it was overwritten too, the log names an older ledger than it started from.
        let started_from = |earlier: &Ledger| {
            let since = earlier.governed.as_ref().map_or(0, |governed| governed.version + 1);
            let until = after.governed.as_ref().map_or(0, |governed| governed.version);
            !self.ledger.intake.overwritten.iter().any(|version| (since..until).contains(version))
        };
        let earlier = earlier.filter(|earlier| is_all_missing && started_from(earlier));
        self.forget(remains, earlier)
    }

    /// `earlier` is the ledger that the commit started from, if none of its rows is in the table.
    fn forget(&mut self, remains: &Remains<'_>, earlier: Option<Ledger>) -> Result<RepairOutcome> {
        let store = self.table.store();
        Ok(match earlier.map_or(Ok(None), |earlier| self.ledger.forget_load(store, &earlier, &remains.after))? {
            Some(inputs) => RepairOutcome::InputForgotten { inputs },
            None => RepairOutcome::Unrecoverable {},
        })
    }
}
