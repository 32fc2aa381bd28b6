//! Deletes the part of the log that is past its retention.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use lakegate_error::Result;
use lakegate_rules::keys;
use lakegate_store::Store;

use crate::{
    Snapshot, checkpoint,
    listing::Listing,
    log::{FOLDER, checkpoint_part_count, commit_path, split_name},
};

/// A long-running writer lists the log this many times in a retention period, not at every checkpoint.
const ROUNDS_IN_A_RETENTION: i32 = 30;
/// A sidecar is written before the checkpoint that names it.
const SIDECAR_GRACE: TimeDelta = TimeDelta::days(1);

/// Call it once `snapshot` has a checkpoint. That version and all that were current within the retention stay readable.
pub(crate) fn clean_up(snapshot: &Snapshot) -> Result<()> {
    let (store, metadata, now) = (snapshot.store(), snapshot.metadata(), Utc::now());
    let Some(retention) = metadata.log_retention() else { return Ok(()) };
    let checkpoint_retention = metadata.interval(keys::CHECKPOINT_RETENTION).unwrap_or(retention).min(retention);
    let since_last = TimeDelta::milliseconds(now.timestamp_millis() - snapshot.reminders().log_cleaned_at);
    if metadata.is_disabled(keys::LOG_CLEANUP) || since_last < checkpoint_retention / ROUNDS_IN_A_RETENTION {
        return Ok(());
    }
    snapshot.reminders().log_cleaned_at = now.timestamp_millis();

    let mut names = store.names(FOLDER)?;
    let listing = Listing::of(&names);
    let commits: Vec<_> = listing.commits.range(..=snapshot.version()).copied().collect();
    let checkpoint_at = |retention| {
        let current = current_at(store, &commits, now.checked_sub_signed(retention)?)?;
        let is_whole = |parts: &[String]| checkpoint::read_table_actions(store, parts).is_ok();
        listing.checkpoints.range(..=current).rfind(|(_, parts)| is_whole(parts)).map(|(version, _)| *version)
    };
    // After a feature was dropped, older checkpoints are what lets some readers start past it.
    let protected = metadata.property("delta.requireCheckpointProtectionBeforeVersion");
    let protected = protected.and_then(|version| version.parse().ok()).unwrap_or(0);
    let first = checkpoint_at(retention).filter(|first| *first >= protected).unwrap_or(0);
    let needed = first.max(listing.earliest().unwrap_or(0)).max(protected);
    let spare_checkpoints = needed + 1..checkpoint_at(checkpoint_retention).unwrap_or(0);

    // Oldest first, so that the log never has a gap.
    names.sort_unstable();
    let (mut deleted, mut checkpoints) = (false, Vec::new());
    for name in &names {
        let Some((version, kind)) = split_name(name) else { continue };
        let (path, is_checkpoint) = (format!("{FOLDER}/{name}"), checkpoint_part_count(kind).is_some());
        if version < first || (is_checkpoint && spare_checkpoints.contains(&version)) {
            store.delete(&path)?;
            deleted = true;
        } else if is_checkpoint {
            checkpoints.push(path);
        }
    }
    if deleted { delete_unused_sidecars(store, &checkpoints, now - SIDECAR_GRACE) } else { Ok(()) }
}

/// Makes `snapshot` the oldest version, with a checkpoint that names no removed file.
pub fn start_log_at(log: &crate::DeltaLog, snapshot: &Snapshot) -> Result<()> {
    let (store, version) = (snapshot.store(), snapshot.version());
    crate::checkpoint_writer::write_without_tombstones(snapshot.clone())?;
    let mut names = store.names(FOLDER)?;
    names.sort_unstable();
    let mut checkpoints = Vec::new();
    for (name, (own, kind)) in names.iter().filter_map(|name| Some((name, split_name(name)?))) {
        let path = format!("{FOLDER}/{name}");
        if own < version {
            store.delete(&path)?;
        } else if checkpoint_part_count(kind).is_some() {
            // A writer has made it meanwhile, from the log as it was.
            if own > version {
                crate::checkpoint_writer::write_without_tombstones(Snapshot::at(log, own)?)?;
            }
            checkpoints.push(path);
        }
    }
    delete_unused_sidecars(store, &checkpoints, Utc::now())
}

/// The newest of these commits that was made by `time`. One whose age cannot be told counts as new.
fn current_at(store: &Store, commits: &[u64], time: DateTime<Utc>) -> Option<u64> {
    let is_old = |version: &u64| matches!(store.stat(&commit_path(*version)), Ok(Some(file)) if file.modified <= time);
    commits.first().filter(|first| is_old(first))?;
    commits[..commits.partition_point(is_old)].last().copied()
}

fn delete_unused_sidecars(store: &Store, checkpoints: &[String], older_than: DateTime<Utc>) -> Result<()> {
    let mut sidecars = store.list(checkpoint::SIDECAR_FOLDER)?;
    sidecars.retain(|sidecar| sidecar.modified < older_than);
    let mut used = HashSet::new();
    for path in checkpoints.iter().filter(|_| !sidecars.is_empty()) {
        used.extend(checkpoint::sidecars(store, path)?);
    }
    sidecars.iter().filter(|sidecar| !used.contains(&sidecar.path)).try_for_each(|sidecar| store.delete(&sidecar.path))
}
