//! Erasing someone's records, and every copy of them that a table keeps.
//!
//! Each step can be done again, so a run that was cut short is finished by the next.

mod predicate;
mod traces;

use std::{collections::HashSet, time::Duration};

use lakegate_delta::{CHANGE_FOLDER, canonical_path, log_entry, newest_first, start_log_at};
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Result, Table, TableHandle, Text, check_ticket, error,
    ledger::{QUARANTINE_FOLDER, SEGMENTS_FOLDER, SPOOL_FOLDER, STAGED_CHANGES_FOLDER},
    maintenance::{VacuumOptions, vacuum},
    masks::{has_masks, key_for},
    quarantine::{Replay, replay},
    text,
    threads::available_threads,
    transaction::{CommitNote, INFO_KEY, Transaction, retry_on_conflict},
    words::counted,
    write::{self, Batches, MatchingRows, Operation, WriteOptions},
};
use predicate::Predicate;
use traces::{OPERATION, Quarantined};

#[derive(Debug, Clone, Default)]
pub struct EraseOptions {
    /// With none, what goes is the plain values that the table's masks cover.
    pub predicate: Option<String>,
    /// Without it, nothing changes.
    pub consent: bool,
    pub actor: Actor,
    /// Tables whose jobs may read this one. A job that has read all of it keeps its place.
    pub readers: Vec<TableHandle>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EraseOutcome {
    /// The table lacks the predicate's columns, or has no masks.
    PassedOver,
    WouldErase,
    Erased,
}

#[derive(Debug, Clone, Serialize)]
pub struct Erased {
    pub outcome: EraseOutcome,
    pub rows: u64,
    pub quarantined: u64,
    /// The earlier versions that are given up.
    pub versions: u64,
    pub files: u64,
    pub notes: Vec<Text>,
}

fn matching_rows(table: &Table, predicate: &Predicate) -> Result<u64> {
    Ok(MatchingRows::default().find(table, &predicate.sql, available_threads())?.deleted_rows())
}

pub fn erase(handle: &TableHandle, options: &EraseOptions) -> Result<Erased> {
    let (table, actor) = (Table::open(handle)?, &options.actor);
    let mut report =
        Erased { outcome: EraseOutcome::PassedOver, rows: 0, quarantined: 0, versions: 0, files: 0, notes: Vec::new() };
    let predicate = match options.predicate.as_deref().map(|given| Predicate::on(&table, given)).transpose()? {
        Some(None) => return Ok(report),
        None if !has_masks(&table.metadata().properties) => return Ok(report),
        predicate => predicate.flatten(),
    };
    (report.outcome, report.versions) =
        (EraseOutcome::WouldErase, table.version() + 1 - lakegate_delta::earliest_version(handle)?);
    if let Some(predicate) = &predicate {
        let quarantined = Quarantined::meeting(&table, predicate)?;
        (report.rows, report.quarantined, report.notes) =
            (matching_rows(&table, predicate)?, quarantined.count(), predicate.notes.clone());
        let unjudged = counted(quarantined.unjudged, "quarantined record");
        report.notes.extend(
            (quarantined.unjudged > 0)
                .then(|| text!("not erased, and worth a look: {unjudged} that the predicate cannot judge, or with its value in another field")),
        );
    } else {
        key_for(Some(&table))?;
        report.rows = table.snapshot.files()?.iter().map(|file| table.snapshot.count_rows(file)).sum::<Result<_>>()?;
        report.quarantined = table.ledger.quarantined_records();
    }
    let last = last_erasure(&table)?;
    let is_unfinished = last >= Some(table.version() + 1 - report.versions) || deleted_since(&table, last)? != (0, 0);
    if predicate.as_ref().is_some_and(|it| it.stray_field.is_some())
        && report.rows + report.quarantined == 0
        && !is_unfinished
    {
        return Ok(Erased { outcome: EraseOutcome::PassedOver, versions: 0, ..report });
    }
    if !options.consent {
        return Ok(report);
    }
    table.snapshot.check_writable()?;
    let in_table = |cause| text!("{table}: {cause}", table = table.location(), cause);
    check_ticket(&table.policy()?, actor).map_err(|error| error.map_message(in_table))?;

    match &predicate {
        Some(predicate) if report.rows > 0 => delete(handle, predicate, actor)?,
        Some(_) => {}
        None => replay(handle, &Replay { stores_anew: true, ..Replay::default() }, &WriteOptions::new(actor.clone()))?
            .report
            .error
            .map_or(Ok(()), Err)?,
    }
    let deleted = deleted_since(&Table::open(handle)?, last)?;
    let records = traces::remove(handle, predicate.as_ref(), deleted, actor)?;
    if predicate.is_some() {
        (report.rows, report.quarantined) = (deleted.0, records);
    }
    report.files = give_up_history(handle, options)?;
    report.notes.extend(check(handle, predicate.as_ref())?);
    Ok(Erased { outcome: EraseOutcome::Erased, ..report })
}

/// The version that has the latest decision to erase.
fn last_erasure(table: &Table) -> Result<Option<u64>> {
    Ok(table.ledger.all_decisions(table.store())?.iter().rfind(|it| it.operation == OPERATION).map(|it| it.version))
}

/// The rows and quarantined records that erasures have deleted after that version. One that was cut short counts too.
fn deleted_since(table: &Table, version: Option<u64>) -> Result<(u64, u64)> {
    let mut entries = newest_first(table.store(), version.unwrap_or(0)..=table.version(), log_entry);
    entries.try_fold((0, 0), |(rows, records), entry| {
        let note = Some(entry?)
            .filter(|it| it.operation() == OPERATION)
            .and_then(|it| CommitNote::deserialize(&it.info[INFO_KEY]).ok());
        let CommitNote { deleted, superseded, .. } = note.unwrap_or_default();
        Ok((rows + deleted.unwrap_or(0), records + superseded.unwrap_or(0)))
    })
}

fn delete(handle: &TableHandle, predicate: &Predicate, actor: &Actor) -> Result<()> {
    let operation = Operation::Delete(predicate.sql.clone());
    let options =
        WriteOptions { operation, is_erasure: true, history_name: OPERATION, ..WriteOptions::new(actor.clone()) };
    let mut nothing = Batches::once("nothing", &arrow::datatypes::Schema::empty(), Box::new(std::iter::empty()))?;
    let report = write::write(handle, &mut nothing, &options)?;
    report.error.map_or(Ok(()), Err)
}

/// Returns how many files were deleted.
fn give_up_history(handle: &TableHandle, EraseOptions { actor, readers, .. }: &EraseOptions) -> Result<u64> {
    // A commit names the files that it removes, and a partition's folder is a value. So the head that stays has none.
    let mark = || Transaction::on(&Table::open(handle)?, OPERATION, actor)?.commit(|| ());
    retry_on_conflict(handle, mark)?;
    let at_once = VacuumOptions { actor: actor.clone(), retention: Some(Duration::ZERO), force: true, dry_run: false };
    let (files, first) = (vacuum(handle, &at_once)?.files, Table::open(handle)?);
    for reader in readers {
        retry_on_conflict(reader, || move_positions(&Table::open(reader)?, &first, actor))?;
    }
    start_log_at(handle, &first.snapshot).map(|()| files)
}

/// Moves the jobs that have nothing to read in `source` but its erasure to its present version.
fn move_positions(reader: &Table, source: &Table, actor: &Actor) -> Result<Option<()>> {
    let mut transaction = Transaction::on(reader, "MOVE POSITIONS", actor)?;
    let runs = transaction.ledger.intake.job_runs.values_mut().filter(|run| run.stream.is_some());
    for read in runs
        .flat_map(|run| run.inputs.values_mut())
        .filter(|it| it.id == source.metadata().id && it.version < source.version())
    {
        let commits = source.snapshot.data_changes_since(read.version)?;
        if commits.is_some_and(|all| all.iter().all(|it| !it.changes_rows() || it.entry.operation() == OPERATION)) {
            read.version = source.version();
        }
    }
    match transaction.ledger.intake.job_runs == reader.ledger.intake.job_runs {
        true => Ok(Some(())),
        false => Ok(transaction.commit(|| ())?.map(drop)),
    }
}

/// Fails if the table still has what was to go. A file that no commit names may be a running writer's, so it is a note.
fn check(handle: &TableHandle, predicate: Option<&Predicate>) -> Result<Option<Text>> {
    let (stored, table) = (handle.list("")?, Table::open(handle)?);
    if let Some(predicate) = predicate
        && matching_rows(&table, predicate)? + Quarantined::meeting(&table, predicate)?.count() > 0
    {
        return Err(error!(
            ConcurrentChange,
            "records that meet the predicate have come to {table} meanwhile",
            table = table.location()
        )
        .with_hint("stop them at their source, and erase again"));
    }
    let live = table.snapshot.files()?.into_iter().map(|file| canonical_path(&file.path));
    let needed: HashSet<_> = live.chain(table.ledger.files(handle)?).collect();
    let may_have_records = |path: &str| {
        let is_data = path.ends_with(".parquet") && (!path.starts_with('_') || path.starts_with(CHANGE_FOLDER));
        is_data
            || [QUARANTINE_FOLDER, SEGMENTS_FOLDER, SPOOL_FOLDER, STAGED_CHANGES_FOLDER]
                .iter()
                .any(|folder| path.starts_with(folder))
    };
    let left = stored.iter().filter(|file| may_have_records(&file.path) && !needed.contains(&file.path)).count() as u64;
    let files = counted(left, "file");
    Ok((left > 0).then(|| text!("{files} of running or crashed writers were left unread; erase again in an hour")))
}
