//! The commits that the log still holds.

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::Value;

use super::{
    Metadata,
    actions::TableAction,
    log::{Listing, commit_path, read_actions},
    snapshot::no_table,
};
use crate::{Error, Result, Store};

#[derive(Debug, Clone, PartialEq)]
pub struct LogEntry {
    pub version: u64,
    pub timestamp: DateTime<Utc>,
    /// The `commitInfo` action, or null.
    pub info: Value,
    pub metadata: Option<Metadata>,
    pub txns: Vec<(String, i64)>,
}

/// Newest first.
pub fn log_entries(store: &Store) -> Result<Vec<LogEntry>> {
    newest_first(store, &Listing::read(store)?).collect()
}

pub fn log_entry(store: &Store, version: u64) -> Result<Option<LogEntry>> {
    let path = commit_path(version);
    let Some(actions) = read_actions::<TableAction>(store, &path)? else { return Ok(None) };
    let (mut info, mut metadata, mut txns) = (Value::Null, None, Vec::new());
    for action in actions {
        info = action.commit_info.unwrap_or(info);
        metadata = action.meta_data.or(metadata);
        txns.extend(action.txn.map(|txn| (txn.app_id, txn.version)));
    }
    // The time inside the commit is preferred, because copying a table changes the times of its files.
    let recorded = info["inCommitTimestamp"].as_i64().or(info["timestamp"].as_i64());
    let timestamp = match recorded.and_then(DateTime::from_timestamp_millis) {
        Some(timestamp) => Some(timestamp),
        None => store.stat(&path)?.map(|file| file.modified),
    };
    let metadata = metadata.map(|stored| Metadata::from_stored(stored, store.location())).transpose()?;
    Ok(timestamp.map(|timestamp| LogEntry { version, timestamp, info, metadata, txns }))
}

/// When storage took this commit, or none if the log does not have it.
pub fn commit_written_at(store: &Store, version: u64) -> Result<Option<DateTime<Utc>>> {
    Ok(store.stat(&commit_path(version))?.map(|file| file.modified))
}

/// The version that was the newest at `time`.
pub fn version_at(store: &Store, time: DateTime<Utc>) -> Result<u64> {
    let mut oldest = None;
    for entry in newest_first(store, &Listing::read(store)?) {
        let entry = entry?;
        if entry.timestamp <= time {
            return Ok(entry.version);
        }
        oldest = Some(entry);
    }
    let oldest = oldest.ok_or_else(|| no_table(store))?;
    let [asked, first] = [time, oldest.timestamp].map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    let (location, version) = (store.location(), oldest.version);
    Err(Error::invalid(format!("{location} has no version at {asked}: its oldest, {version}, is from {first}")))
}

fn newest_first(store: &Store, listing: &Listing) -> impl Iterator<Item = Result<LogEntry>> {
    listing.commits.iter().rev().filter_map(|&version| log_entry(store, version).transpose())
}
