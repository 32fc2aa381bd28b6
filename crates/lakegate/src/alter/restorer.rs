//! Working out which files a restore takes out and brings back.

use std::collections::HashSet;

use lakegate_delta::{AddFile, Metadata, locate};
use lakegate_rules::Detail;

use crate::{
    At, Result, Store, Table, TableHandle, error,
    keys::check_new_key,
    ledger::{head_of, head_path},
    rewrite::{ConstraintCheck, FileScan, Memo},
    table::key_of,
    threads::in_parallel,
    transaction::{DataChange, Transaction, append_only},
};

/// The version to go back to.
struct Old {
    table: Table,
    files: Vec<AddFile>,
    /// These two are read when they are first needed.
    rows: Memo<(), u64>,
    ledger_files: Memo<(), Vec<String>>,
    /// Those of its files that have been looked for on storage, and found.
    found: HashSet<String>,
}

impl Old {
    fn at(handle: &TableHandle, version: u64) -> Result<Self> {
        let snapshot = At::Version(version).snapshot(handle)?;
        head_of(&snapshot)?.map_or(Ok(()), |head| check_not_vacuumed(handle, &head_path(head), version))?;
        let (files, table) = (snapshot.files()?, Table::at(handle, snapshot)?);
        let (rows, ledger_files, found) = Default::default();
        Ok(Self { table, files, rows, ledger_files, found })
    }
}

fn check_not_vacuumed(store: &Store, uri: &str, version: u64) -> Result<()> {
    let (store, path) = locate(store, uri)?;
    let gone = || {
        error!(
            VersionVacuumed,
            "cannot restore version {version}: {file} has been vacuumed",
            file = store.describe(&path),
            version
        )
    };
    store.size(&path)?.map(drop).ok_or_else(gone)
}

/// That a file is there says nothing while a vacuum may be on its way to it.
fn check_not_being_vacuumed(table: &Table, needed: &[String], version: u64) -> Result<()> {
    let Some(oldest) = table.ledger.vacuumed_before.filter(|oldest| version < *oldest) else { return Ok(()) };
    let kept: HashSet<_> = table.ledger.files(table.store())?.into_iter().collect();
    if needed.iter().all(|file| kept.contains(file)) {
        return Ok(());
    }
    Err(error!(
        VersionVacuumed,
        "cannot restore version {version}: the versions before {oldest} have been vacuumed", version, oldest
    ))
}

/// Works out restores. Asked again after a lost race, it looks only at what is new.
#[derive(Default)]
pub(crate) struct Restorer {
    /// By its number, and how far vacuum has got.
    old: Memo<(u64, Option<u64>), Old>,
    /// Today's files, each with its rows.
    live: FileScan<(), u64>,
    constraints: ConstraintCheck,
}

impl Restorer {
    /// What restoring `version` would do to the rows and the quarantine as they are today.
    pub fn effects(&mut self, table: &Table, version: u64) -> Result<Vec<Detail>> {
        let rows = self.live_files(table)?.iter().map(|(_, rows)| rows).sum();
        let old = self.old.get((version, table.ledger.vacuumed_before), || Old::at(table.handle(), version))?;
        let old_rows = *old.rows.get((), || old.files.iter().map(|file| old.table.snapshot.count_rows(file)).sum())?;
        let (from, to) = (table.ledger.quarantined_records(), old.table.ledger.quarantined_records());
        let rows = (rows != old_rows).then_some(Detail::RowCount { from: rows, to: old_rows });
        Ok(rows.into_iter().chain((from != to).then_some(Detail::QuarantineCount { from, to })).collect())
    }

    fn live_files(&mut self, Table { snapshot, .. }: &Table) -> Result<Vec<&(AddFile, u64)>> {
        self.live.update(snapshot, (), 1, |file| snapshot.count_rows(file))
    }

    pub(super) fn rewind(
        &mut self,
        table: &Table,
        version: u64,
        metadata: &Metadata,
        threads: usize,
    ) -> Result<Rewind> {
        let handle = table.handle();
        let mut leaving: Vec<_> = self.live_files(table)?.into_iter().map(|(file, _)| file.clone()).collect();
        let old = self.old.get((version, table.ledger.vacuumed_before), || Old::at(handle, version))?;
        let identity = |file: &AddFile| (file.path.clone(), file.deletion_vector.clone());
        let [live, restored] = [&leaving, &old.files].map(|files| files.iter().map(identity).collect::<HashSet<_>>());
        leaving.retain(|file| !restored.contains(&identity(file)));
        let returning: Vec<_> = old.files.iter().filter(|file| !live.contains(&identity(file))).cloned().collect();
        if table.metadata().append_only() && !leaving.is_empty() {
            return Err(append_only(table));
        }
        let data_files = returning.iter().map(AddFile::uris).collect::<Result<Vec<_>>>()?.concat();
        let needed = [data_files, old.ledger_files.get((), || old.table.ledger.files(handle))?.clone()].concat();
        let unseen = needed.iter().filter(|uri| !old.found.contains(*uri)).collect();
        in_parallel(unseen, handle.calls_at_once(), |uri: &String| check_not_vacuumed(handle, uri, version))?;
        check_not_being_vacuumed(table, &needed, version)?;
        old.found.extend(needed);
        // The key and the constraints stay as they are today, so the rows that come back must meet them.
        check_new_key(&old.table, metadata, threads)?;
        self.constraints.run(&old.table, metadata, threads)?;
        let has_same_key = key_of(old.table.metadata()) == key_of(metadata);
        Ok(Rewind { old: old.table.clone(), leaving, returning, has_same_key })
    }
}

/// The way back to a version whose files are all still there.
pub(super) struct Rewind {
    old: Table,
    leaving: Vec<AddFile>,
    returning: Vec<AddFile>,
    has_same_key: bool,
}

impl Rewind {
    /// Rewinds the files, and with them all that says what has been loaded, so that the input can be loaded again, once.
    pub fn put_in(self, transaction: &mut Transaction<'_>) {
        let Self { old, leaving, returning, has_same_key } = self;
        transaction.remove(leaving, DataChange::Yes);
        transaction.add(returning, DataChange::Yes);
        transaction.ledger.intake = old.ledger.intake.clone();
        if !has_same_key {
            transaction.ledger.intake.keys.deletes.clear();
        }
        transaction.commit.features.extend(old.snapshot.features_for_its_files());
        transaction.commit.parameters.insert("version".into(), old.version().to_string());
        transaction.restored = Some(old.version());
    }
}
