//! Puts right what `verify` finds and lakegate can mend.

use std::collections::HashSet;

use lakegate_delta::{AddFile, Snapshot};
use lakegate_rules::Detail;
use serde::Serialize;

use super::{
    defects,
    optimize::{OptimizeOptions, Purpose, REPAIR_OPERATION, compact},
    overwritten_commits, plan,
    recover::recover,
};
use crate::{
    Actor, At, Code, Result, Store, Table, TableHandle,
    ledger::{LEDGER_FOLDER, Ledger, format_1, head_of, head_path},
    rewrite::answers_for,
    threads::in_parallel,
    transaction::{Transaction, retry_on_conflict},
    words::counted,
};

#[derive(Debug, Clone)]
pub struct RepairOptions {
    pub actor: Actor,
    /// Consent to go on without a ledger that is missing or damaged.
    pub new_ledger: bool,
    pub dry_run: bool,
    pub threads: usize,
}

/// In a dry run, what would be done.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Repaired {
    pub table: String,
    pub version: u64,
    pub files_rewritten: u64,
    pub bytes_rewritten: u64,
    /// What was done to the ledger, a sentence each.
    pub ledger: Vec<String>,
}

pub fn repair(handle: &TableHandle, options: &RepairOptions) -> Result<Repaired> {
    let (table, done) = retry_on_conflict(handle, || repair_ledger(handle, options))?;
    let ledger = done.iter().map(Detail::to_string).chain(relocate_ledger(handle, options)?).collect();
    let mut repaired = Repaired { table: handle.location().into(), ledger, ..Repaired::default() };
    let (mut snapshot, mut sound) = (table.snapshot, HashSet::new());
    let copying = OptimizeOptions { actor: options.actor.clone(), dry_run: false, threads: options.threads };
    // Another writer may change a file while it is copied, and what it leaves is looked at again.
    retry_on_conflict(handle, || {
        repaired.version = snapshot.version();
        let files = defective_files(&snapshot, &mut sound)?;
        if options.dry_run || files.is_empty() {
            repaired.files_rewritten += files.len() as u64;
            repaired.bytes_rewritten += plan::bytes(&files);
            return Ok(Some(()));
        }
        let bins = plan::every_file(files, snapshot.metadata().target_file_bytes());
        let done = compact(handle, &snapshot, bins, &copying, Purpose::Repair)?.unwrap_or_default();
        repaired.files_rewritten += done.files_removed;
        repaired.bytes_rewritten += done.bytes_removed;
        snapshot = At::Latest.snapshot(handle)?;
        Ok(None)
    })?;
    Ok(repaired)
}

/// None if it lost a race.
fn repair_ledger(handle: &TableHandle, options: &RepairOptions) -> Result<Option<(Table, Vec<Detail>)>> {
    // What this process remembers of the log may be what was overwritten.
    Snapshot::reload(handle)?;
    let snapshot = At::Latest.snapshot(handle)?;
    snapshot.check_writable()?;
    let starts_anew = options.new_ledger && has_lost_its_ledger(&snapshot)?;
    let table = if starts_anew {
        Table { snapshot, ledger: Ledger::default(), handle: handle.clone() }
    } else {
        Table::at(handle, snapshot)?
    };
    let mut transaction = Transaction::on(&table, REPAIR_OPERATION, &options.actor)?;
    let mut done = Vec::from_iter(starts_anew.then_some(Detail::NewLedger {}));
    if !starts_anew && format_1::is_in_force(&table.snapshot) {
        done.push(Detail::LedgerUpgraded {});
    }
    if starts_anew {
        // Nothing tells which of them an earlier repair has made up for.
        transaction.ledger.intake.overwritten.extend(overwritten_commits(&table)?.iter().map(|lost| lost.version));
    } else {
        done.extend(recover(&table, &mut transaction)?);
    }
    if done.is_empty() || options.dry_run {
        return Ok(Some((table.clone(), done)));
    }
    transaction.decide(&[], done.clone(), None);
    transaction.commit(|| ())?.map(|_| Ok((Table::open(handle)?, done))).transpose()
}

fn relocate_ledger(store: &Store, options: &RepairOptions) -> Result<Option<String>> {
    let exposed = store.misplaced_private_files()?;
    let count = exposed.len() as u64;
    if !options.dry_run {
        in_parallel(exposed, store.calls_at_once(), |path| store.relocate_private_file(&path))?;
    }
    Ok((count > 0).then(|| format!("moved {} out of the reach of Trino's vacuum", counted(count, "ledger file"))))
}

/// Only a file that is missing or cannot be decoded counts. A failure of storage is no reason to give a ledger up.
fn has_lost_its_ledger(snapshot: &Snapshot) -> Result<bool> {
    let (Some(head), store) = (head_of(snapshot)?, snapshot.store()) else { return Ok(false) };
    let Some(bytes) = store.get(&head_path(head))? else { return Ok(true) };
    let ledger = match Ledger::decode(store, head, &bytes) {
        Err(error) if error.code() == Code::LedgerLost => return Ok(true),
        ledger => ledger?,
    };
    if ledger.has_damaged_quarantine(store)? {
        return Ok(true);
    }
    let needed = ledger.files(store)?;
    // A vacuum that goes by age takes the older files and leaves the head.
    let stored: HashSet<_> = store.list(LEDGER_FOLDER)?.into_iter().map(|file| file.path).collect();
    Ok(!needed.iter().all(|path| stored.contains(path)))
}

/// `sound` has the paths of those that need no second look.
fn defective_files(snapshot: &Snapshot, sound: &mut HashSet<String>) -> Result<Vec<AddFile>> {
    let mut files = snapshot.files_where(|file| !sound.contains(&file.path))?;
    let found = answers_for(&files, snapshot.store().calls_at_once(), |file| {
        Ok(defects(snapshot, file)?.is_empty().then(|| file.path.clone()))
    })?;
    sound.extend(found.into_iter().flatten());
    files.retain(|file| !sound.contains(&file.path));
    Ok(files)
}
