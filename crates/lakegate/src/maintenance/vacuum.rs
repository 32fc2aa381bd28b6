//! Deletes the files that no version within the retention needs: the table's, and its ledger's.

use std::{collections::HashSet, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use lakegate_delta::{CHANGE_FOLDER, LOG_FOLDER, UNCOMMITTED_GRACE};
use lakegate_rules::keys::FILE_RETENTION;
use lakegate_store::StoredFile;
use serde::Serialize;

use super::needed::Needs;
use crate::{
    Actor, Call, Code, Command, Error, OptionName, Result, Store, Table, TableHandle, error,
    ledger::{LEDGER_FOLDER, PROBE_FILE, SEGMENTS_FOLDER, SPOOL_FOLDER, format_1, head_at},
    text,
    threads::in_parallel,
    transaction::{Transaction, retry_on_conflict},
    words::counted,
};

/// No commit ever names what is in these, and nobody writes to a file there for long.
const JOURNALS: [&str; 2] = ["_lakegate/events/", "_lakegate/alerts/"];
/// Only its time counts. A vacuum that deletes nothing makes no commit.
const LAST_VACUUM_FILE: &str = "_lakegate/last-vacuum";

/// A sink's checkpoint may wait for its commit for as long as its job is down.
const SPOOL_RETENTION: TimeDelta = TimeDelta::days(30);

#[derive(Debug, Clone, Default)]
pub struct VacuumOptions {
    pub actor: Actor,
    /// In place of the table's `delta.deletedFileRetentionDuration`.
    pub retention: Option<Duration>,
    /// Consent to a retention that is shorter than the table's.
    pub force: bool,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Vacuumed {
    pub version: u64,
    pub retention_seconds: i64,
    pub dry_run: bool,
    /// What was deleted, or in a dry run would be.
    pub files: u64,
    pub bytes: u64,
    pub paths: Vec<String>,
}

pub fn vacuum(handle: &TableHandle, options: &VacuumOptions) -> Result<Vacuumed> {
    // The listing comes before the log is read, so that no file is seen without the commit that names it.
    Table::open(handle)?.snapshot.check_writable()?;
    let (now, mut files) = (Utc::now(), own_files(handle)?);
    let table = Table::open(handle)?;
    let retention = retention(&table, options)?;
    let before = |age| now.checked_sub_signed(age).unwrap_or(DateTime::<Utc>::MIN_UTC);
    let (cutoff, abandoned) = (before(retention), before(retention.max(UNCOMMITTED_GRACE)));

    let mut needs = Needs::of(&table, cutoff, abandoned)?;
    needs.follow_obsolete_heads(files.iter().filter(|file| cutoff > abandoned && file.modified > abandoned))?;
    needs.catch_up()?;
    files.retain(|StoredFile { path, modified, .. }| {
        let is_journal = JOURNALS.iter().any(|folder| path.starts_with(folder));
        let last_obsolete = match path.starts_with(SPOOL_FOLDER) {
            true => abandoned.min(before(SPOOL_RETENTION)),
            false if is_journal => cutoff,
            false => abandoned,
        };
        let is_obsolete = needs.was_committed(path) || *modified <= last_obsolete;
        is_obsolete && !needs.includes(path) && !handle.is_behind_link(path)
    });
    let version = if options.dry_run { None } else { delete(handle, &mut files, needs, retention, &options.actor)? };
    Ok(Vacuumed {
        version: version.unwrap_or(table.version()),
        retention_seconds: retention.num_seconds(),
        dry_run: options.dry_run,
        files: files.len() as u64,
        bytes: files.iter().map(|file| file.size).sum(),
        paths: files.into_iter().map(|file| file.path).collect(),
    })
}

/// Vacuums with the table's own retention, unless that was done within the last day.
pub fn vacuum_if_due(handle: &TableHandle, actor: &Actor) -> Result<Option<Vacuumed>> {
    if handle.stat(LAST_VACUUM_FILE)?.is_some_and(|file| Utc::now() - file.modified < TimeDelta::days(1)) {
        return Ok(None);
    }
    handle.put(LAST_VACUUM_FILE, bytes::Bytes::new())?;
    vacuum(handle, &VacuumOptions { actor: actor.clone(), ..VacuumOptions::default() }).map(Some)
}

/// Returns the version that records it. Each commit leaves a head behind, so deleting only heads makes none.
fn delete(
    handle: &TableHandle,
    files: &mut Vec<StoredFile>,
    mut needs: Needs,
    retention: TimeDelta,
    actor: &Actor,
) -> Result<Option<u64>> {
    let is_head = |file: &StoredFile| head_at(&file.path).is_some();
    if files.iter().all(is_head) {
        return delete_all(handle, files.iter().collect()).map(|()| None);
    }
    match retry_on_conflict(handle, || announce(handle, &mut needs, retention, actor)) {
        // Full storage is what a vacuum is needed for most, and it takes no restore's commit either.
        Err(error) if error.code() != Code::NoSpace => return Err(error),
        _ => files.retain(|file| is_head(file) || !needs.includes(&file.path)),
    }
    // After an interruption, only a head tells a recent file from a running writer's, and it needs its segments for that.
    let (ledger, others): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| is_head(file) || file.path.starts_with(SEGMENTS_FOLDER));
    let (heads, segments) = ledger.into_iter().partition(|file| is_head(file));
    [others, heads, segments].into_iter().try_for_each(|files| delete_all(handle, files))?;
    let record = || {
        let table = Table::open(handle)?;
        let mut transaction = Transaction::on(&table, "VACUUM END", actor)?;
        let parameters =
            [("status", "COMPLETED".into()), ("retention", in_words(retention)), ("files", files.len().to_string())];
        transaction.commit.parameters.extend(parameters.map(|(key, value)| (key.to_owned(), value)));
        transaction.commit(|| ())
    };
    retry_on_conflict(handle, record).map(Some).map_err(|error| {
        let deleted = counted(files.len() as u64, "file");
        error.map_message(|cause| {
            text!("vacuum deleted {deleted}, but could not note that in the history: {cause}", cause)
        })
    })
}

fn delete_all(store: &Store, files: Vec<&StoredFile>) -> Result<()> {
    in_parallel(files.clone(), store.calls_at_once(), |file| store.delete(&file.path))?;
    files.iter().for_each(|file| store.remove_empty_folders(&file.path));
    Ok(())
}

/// A restore either comes before this commit, and its files are then needed, or learns from it which versions are gone.
fn announce(handle: &TableHandle, needs: &mut Needs, retention: TimeDelta, actor: &Actor) -> Result<Option<u64>> {
    let table = Table::open(handle)?;
    needs.catch_up()?;
    if needs.version() < table.version() {
        let error =
            Error::cannot(Code::TableBusy, format!("vacuum {}", handle.location()), "its log was cleaned up meanwhile");
        return Err(error.with_hint("run it again"));
    }
    let mut transaction = Transaction::on(&table, "VACUUM START", actor)?;
    transaction.ledger.vacuumed_before = table.ledger.vacuumed_before.max(Some(needs.oldest_retained()));
    transaction.commit.parameters.insert("retention".into(), in_words(retention));
    transaction.commit(|| ())
}

fn retention(table: &Table, options: &VacuumOptions) -> Result<TimeDelta> {
    let location = table.location();
    let own = table.metadata().deleted_file_retention().ok_or_else(|| {
        error!(UnreadablePolicy, "{FILE_RETENTION} of {table} is not an interval", table = location).with_hint(text!(
            "repair it: {set}",
            set = Command::Policy.on(location).with(OptionName::Set.is(format!("{FILE_RETENTION}=7 days")))
        ))
    })?;
    let asked = options.retention.map_or(own, |asked| TimeDelta::from_std(asked).unwrap_or(TimeDelta::MAX));
    if asked < own && !options.force {
        let (asked, own) = (in_words(asked), in_words(own));
        let error = error!(
            RetentionTooShort,
            "a retention of {asked} is shorter than the {retention} of {table}: readers of earlier versions would fail",
            asked,
            retention = own,
            table = location
        );
        return Err(error.with_hint(text!(
            "shorten {FILE_RETENTION}, or use {force}",
            force = Call::from(Command::Vacuum).with(OptionName::Force.on())
        )));
    }
    Ok(asked)
}

fn in_words(time: TimeDelta) -> String {
    let seconds = time.num_seconds() as u64;
    let units = [("day", 86_400), ("hour", 3600), ("minute", 60)];
    let (unit, length) = units.into_iter().find(|(_, length)| seconds.is_multiple_of(*length)).unwrap_or(("second", 1));
    counted(seconds / length, unit)
}

/// The files that are this table's to delete. Those of a table inside its folder are not.
fn own_files(store: &Store) -> Result<Vec<StoredFile>> {
    let mut files = store.list("")?;
    let log = format!("/{LOG_FOLDER}/");
    let nested: HashSet<_> = files.iter().filter_map(|file| Some(file.path.split_once(&log)?.0.to_owned())).collect();
    let is_nested = |path: &str| path.match_indices('/').any(|(end, _)| nested.contains(&path[..end]));
    files.retain(|file| is_ours_by_name(&file.path) && !is_nested(&file.path));
    Ok(files)
}

/// Delta leaves hidden names alone. Notes, inputs and the like that people keep in the folder are not ours either.
fn is_ours_by_name(path: &str) -> bool {
    let (first, rest) = path.split_once('/').unwrap_or_default();
    if first == LEDGER_FOLDER {
        return ![PROBE_FILE, LAST_VACUUM_FILE].contains(&path) && path != format_1::fence_path();
    }
    let path = if first == CHANGE_FOLDER { rest } else { path };
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_hidden = |name: &str| name.starts_with(['_', '.']);
    let is_data = name.ends_with(".parquet") || (name.starts_with("deletion_vector_") && name.ends_with(".bin"));
    is_data && !is_hidden(name) && folders.split('/').all(|folder| !is_hidden(folder) || folder.contains('='))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_and_the_ledger_are_ours_to_delete() {
        for path in
            ["a.parquet", "_day=1/a.parquet", "_change_data/a.parquet", "ab/deletion_vector_1.bin", "_lakegate/x"]
        {
            assert!(is_ours_by_name(path), "{path}");
        }
        for path in ["_delta_log/1.checkpoint.parquet", "_checkpoints/a.parquet", ".a.parquet", "in.jsonl", PROBE_FILE]
        {
            assert!(!is_ours_by_name(path), "{path}");
        }
    }
}
