//! The rows by which a table differs from an earlier version of itself, as far as one job can tell.

use std::{collections::HashMap, hash::Hash};

use lakegate_delta::{AddFile, DataChanges, DeletionVector, Snapshot, canonical_path, locate};
use lakegate_rules::{Action, Change, Detail, FieldPath, diff};
use roaring::RoaringTreemap;

use super::{
    FileRows, RowReader,
    waiting::{waits, waits_on},
};
use crate::{
    Code, Error, OptionName, Result, Table,
    changes::renames,
    error,
    ledger::{ALTER_OPERATION, APPROVE_OPERATION, Decision, Following},
    text,
    words::listed,
};

#[derive(Debug, Clone)]
pub struct TableChanges {
    pub reader: RowReader,
    /// In the order of their commits. An updated row is here as it is now, and among the removed as it was.
    pub added: Vec<FileRows>,
    pub removed: Vec<FileRows>,
    /// How many more rows wait for their rescued values than before.
    pub more_waiting: i64,
    /// Whether finding this out took more than a look at a few recent commits.
    pub is_worth_a_commit: bool,
}

/// A position that lags this far is moved even if no row changed, before the log forgets it.
const MOST_IDLE_COMMITS: usize = 50;
const LONGEST_IDLE: chrono::TimeDelta = chrono::TimeDelta::days(1);

impl TableChanges {
    /// All rows of the table, for a job that reads the fields `reads`.
    pub fn whole(table: &Table, reads: &[FieldPath]) -> Result<Self> {
        let rows = |file| FileRows::whole(file, table.version());
        Self::of_files(table, table.snapshot.files()?.into_iter().map(rows).collect(), Vec::new()).for_reader(reads, 1)
    }

    /// What has changed since version `earlier`, in the fields `reads`.
    pub fn since(table: &Table, earlier: u64, reads: &[FieldPath], threads: usize) -> Result<Self> {
        let cannot_follow = |cause: String| cannot_follow(table, earlier, cause);
        let commits = table.snapshot.data_changes_since(earlier)?;
        let commits = commits.ok_or_else(|| cannot_follow("its log no longer has the commits since".into()))?;
        let is_worth_a_commit = commits.len() >= MOST_IDLE_COMMITS
            || commits.iter().any(|it| it.changes_rows() || chrono::Utc::now() - it.entry.timestamp > LONGEST_IDLE);
        let changes_schema = commits.iter().any(|it| it.entry.metadata.is_some());
        let found = || {
            let decisions = if changes_schema { table.ledger.all_decisions(table.store())? } else { Vec::new() };
            let (added, removed) = files_of(table, earlier, commits, &decisions, reads)?;
            check_same_fields(table, earlier, &decisions, reads)?;
            let mut changes = Self { is_worth_a_commit, ..Self::of_files(table, added, removed) };
            changes.cancel_same_files()?;
            changes.check_files_exist(earlier)?;
            changes.for_reader(reads, threads)
        };
        found().map_err(|error| match error.code() {
            Code::ValueWouldChange => cannot_follow("its earlier rows do not fit its present types".into()),
            _ => error,
        })
    }

    fn of_files(table: &Table, added: Vec<FileRows>, removed: Vec<FileRows>) -> Self {
        Self { reader: RowReader(table.clone()), added, removed, more_waiting: 0, is_worth_a_commit: true }
    }

    pub fn table(&self) -> &Table {
        &self.reader.0
    }

    fn for_reader(mut self, reads: &[FieldPath], threads: usize) -> Result<Self> {
        let fields = waits_on(reads, &self.table().policy()?);
        for (side, sign) in [(&mut self.added, 1), (&mut self.removed, -1)] {
            for rows in side.iter_mut() {
                self.more_waiting += sign * self.reader.hold_back(rows, |rescued| waits(rescued, &fields))? as i64;
            }
            side.retain(|rows| !rows.is_empty());
        }
        self.reader.net([&mut self.added, &mut self.removed], reads, threads)?;
        Ok(self)
    }

    /// A file that came and went is not read, and of one that got a deletion vector only the rows that this marks.
    fn cancel_same_files(&mut self) -> Result<()> {
        let Self { reader: RowReader(Table { snapshot, .. }), added, removed, .. } = self;
        if removed.is_empty() {
            return Ok(());
        }
        let path = |file: &AddFile| canonical_path(&file.path);
        let vector = |file: &AddFile| file.deletion_vector.as_ref().map(DeletionVector::unique_id);
        for (new, gone) in twins(added, removed, |file| (path(file), vector(file))) {
            (new.positions, gone.positions) = (Some(RoaringTreemap::new()), Some(RoaringTreemap::new()));
        }
        for (new, gone) in twins(added, removed, path) {
            let (before, after) = (snapshot.deleted_positions(&gone.file)?, snapshot.deleted_positions(&new.file)?);
            (new.positions, gone.positions) = (Some(&before - &after), Some(after - before));
        }
        added.retain(|rows| !rows.is_empty());
        removed.retain(|rows| !rows.is_empty());
        Ok(())
    }

    /// Only a vacuum since the position can have taken them.
    fn check_files_exist(&self, earlier: u64) -> Result<()> {
        let table = self.table();
        if table.ledger.vacuumed_before.is_none_or(|oldest| oldest <= earlier) {
            return Ok(());
        }
        for rows in self.added.iter().chain(&self.removed) {
            let (store, path) = locate(table.store(), &rows.file.path)?;
            if store.size(&path)?.is_none() {
                return Err(cannot_follow(
                    table,
                    earlier,
                    format!("the files of version {} are vacuumed", rows.version),
                ));
            }
        }
        Ok(())
    }

    /// The first version that removed a row and put none with the same `key` in its place.
    pub fn first_delete(&self, key: &[FieldPath], threads: usize) -> Result<Option<u64>> {
        let (mut added, mut removed) = (self.added.clone(), self.removed.clone());
        if !key.is_empty() {
            self.reader.net([&mut added, &mut removed], key, threads)?;
        }
        Ok(removed.iter().map(|rows| rows.version).min())
    }

    /// Refuses to go on with other fields to wait on, if that would drop a row that was held back. Unless repeats are
    /// harmless, it also refuses if a row that was taken would come again once its value moves.
    pub fn check_waits(&self, earlier: u64, before: &Following, now: &[FieldPath], takes_repeats: bool) -> Result<()> {
        if before.waits_on == now || (takes_repeats && before.waiting == 0) {
            return Ok(());
        }
        let table = self.table();
        let then = RowReader(Table { snapshot: Snapshot::at(table.handle(), earlier)?, ..table.clone() });
        let differs = |rescued: &[FieldPath]| match (waits(rescued, &before.waits_on), waits(rescued, now)) {
            (false, true) => !takes_repeats,
            (waited, waits) => waited && !waits,
        };
        for file in then.0.snapshot.files()? {
            if then.hold_back(&mut FileRows::whole(file, earlier), differs)? > 0 {
                let is_in_one = |path: &&FieldPath| before.waits_on.contains(path) != now.contains(path);
                let fields = listed(&Vec::from_iter(before.waits_on.iter().chain(now).filter(is_in_one)));
                let cause =
                    format!("the job reads other fields now, and earlier rows have rescued values there: {fields}");
                return Err(cannot_follow(table, earlier, cause));
            }
        }
        Ok(())
    }
}

/// Of the files that are still whole, pairs each removed one with the earliest added one of its identity.
fn twins<'a, K: Hash + Eq>(
    added: &'a mut [FileRows],
    removed: &'a mut [FileRows],
    identity: impl Fn(&AddFile) -> K,
) -> Vec<(&'a mut FileRows, &'a mut FileRows)> {
    let mut unpaired = HashMap::<_, Vec<_>>::new();
    for new in added.iter_mut().rev().filter(|rows| rows.positions.is_none()) {
        unpaired.entry(identity(&new.file)).or_default().push(new);
    }
    let whole = removed.iter_mut().filter(|rows| rows.positions.is_none());
    whole.filter_map(|gone| Some((unpaired.get_mut(&identity(&gone.file))?.pop()?, gone))).collect()
}

/// Refuses to go on if a name that is read stands for another field than it did.
fn check_same_fields(table: &Table, earlier: u64, decisions: &[Decision], reads: &[FieldPath]) -> Result<()> {
    let is_read = |change: &&Change| reads.iter().any(|read| read.is_within(&change.path));
    let is_dropped = |change: &&Change| matches!(change.action, Action::Drop { into: None, .. });
    let changes = decisions.iter().filter(|it| it.version > earlier).flat_map(|it| &it.changes);
    let touched = Vec::from_iter(changes.filter(is_read).filter(|it| it.is_breaking()));
    if touched.is_empty() {
        return Ok(());
    }
    let (renamed, _) = renames(table, &Snapshot::at(table.handle(), earlier)?, &table.snapshot)?;
    match touched.into_iter().filter(is_dropped).chain(renamed.iter().filter(is_read)).next() {
        Some(change) => Err(cannot_follow(table, earlier, format!("{} is another field than it was", change.path))),
        None => Ok(()),
    }
}

fn cannot_follow(table: &Table, version: u64, cause: String) -> Error {
    error!(
        PositionLost,
        "cannot go on from version {version} of {table}: {cause}",
        version,
        table = table.location(),
        cause
    )
    .with_hint(text!("fill the target anew with {refresh}", refresh = OptionName::FullRefresh.on()))
}

/// The added and the removed files, each with the schema that it is to be read in.
fn files_of(
    table: &Table,
    earlier: u64,
    commits: Vec<DataChanges>,
    decisions: &[Decision],
    reads: &[FieldPath],
) -> Result<(Vec<FileRows>, Vec<FileRows>)> {
    let (mut added, mut removed, mut known) = (Vec::<FileRows>::new(), Vec::<FileRows>::new(), None);
    let has_files = commits.iter().any(DataChanges::changes_rows);
    for DataChanges { entry, added: new, removed: gone } in commits {
        let (version, mut before_change) = (entry.version, None);
        if let Some(after) = entry.metadata.filter(|_| has_files) {
            let before = known
                .take()
                .map_or_else(|| Snapshot::at(table.handle(), earlier).map(|it| it.metadata().clone()), Ok)?;
            let changes = diff(&before.schema, &after.schema);
            let reshapes = |it: &Change| it.is_breaking() || matches!(it.action, Action::Move { .. });
            if before.partition_columns != after.partition_columns || changes.iter().any(reshapes) {
                before_change = Some(Snapshot::at(table.handle(), version - 1)?);
            }
            known = Some(after);
        }
        let is_skipped = before_change.is_some() && keeps_every_row(decisions, version, reads);
        let rows = |file| FileRows::whole(file, version);
        let partitions = before_change.as_ref().unwrap_or(&table.snapshot).metadata().partition_columns.len();
        if gone.iter().any(|file| file.partition_values.len() < partitions.min(1) && file.size == 0) {
            return Err(cannot_follow(
                table,
                earlier,
                format!("version {version} does not say which partitions it changed"),
            ));
        }
        removed.extend(gone.into_iter().filter(|_| !is_skipped).map(rows));
        if let Some(snapshot) = before_change {
            for rows in added.iter_mut().chain(&mut removed) {
                rows.earlier.get_or_insert_with(|| snapshot.clone());
            }
        }
        added.extend(new.into_iter().filter(|_| !is_skipped).map(rows));
    }
    Ok((added, removed))
}

/// Whether the commit is one of lakegate's changes of schema that gives each row the values that it had.
fn keeps_every_row(decisions: &[Decision], version: u64, reads: &[FieldPath]) -> bool {
    let Some(decision) = decisions.iter().find(|it| it.version == version && it.actor.is_some()) else { return false };
    let goes_back = |detail: &Detail| matches!(detail, Detail::Rollback { .. } | Detail::Restore { .. });
    let may_be_read = |it: &Change| reads.iter().any(|read| read.overlaps(&it.path) || it.merges_into().is_some());
    [ALTER_OPERATION, APPROVE_OPERATION].contains(&decision.operation.as_str())
        && !decision.details.iter().any(goes_back)
        && !decision.changes.iter().any(|change| change.is_repair() && may_be_read(change))
}
