//! The commits that the log still holds.

use std::ops::RangeInclusive;

use chrono::{DateTime, SecondsFormat, Utc};
use lakegate_error::{Result, error};
use lakegate_store::Store;
use serde_json::Value;

use crate::{
    AddFile, Metadata, Snapshot,
    actions::{FileAction, TableAction},
    listing::Listing,
    log::{actions_in, commit_path},
    no_table,
};

/// Past this many commits, listing the files from a checkpoint is quicker.
const MOST_APPENDS: u64 = 100;

#[derive(Debug, Clone, PartialEq)]
pub struct LogEntry {
    pub version: u64,
    pub timestamp: DateTime<Utc>,
    /// The `commitInfo` action, or null.
    pub info: Value,
    /// `None` also if its schema has a type that lakegate lacks. The table may have dropped that column since.
    pub metadata: Option<Metadata>,
    pub txns: Vec<(String, i64)>,
}

impl LogEntry {
    pub fn operation(&self) -> &str {
        self.info["operation"].as_str().unwrap_or("UNKNOWN")
    }

    pub(crate) fn parse(store: &Store, version: u64, content: &[u8]) -> Result<Option<Self>> {
        let (mut info, mut metadata, mut txns) = (Value::Null, None, Vec::new());
        for action in actions_in::<TableAction>(store, &commit_path(version), content) {
            let action = action?;
            info = action.commit_info.unwrap_or(info);
            metadata = action.meta_data.or(metadata);
            txns.extend(action.txn.map(|txn| (txn.app_id, txn.version)));
        }
        // The time inside the commit is preferred, because copying a table changes the times of its files.
        let recorded = info["inCommitTimestamp"].as_i64().or(info["timestamp"].as_i64());
        let timestamp = match recorded.and_then(DateTime::from_timestamp_millis) {
            Some(timestamp) => Some(timestamp),
            None => commit_written_at(store, version)?,
        };
        let metadata = metadata.and_then(|stored| Metadata::from_stored(stored, store.location()).ok());
        Ok(timestamp.map(|timestamp| Self { version, timestamp, info, metadata, txns }))
    }
}

pub fn log_entry(store: &Store, version: u64) -> Result<Option<LogEntry>> {
    store.get(&commit_path(version))?.map_or(Ok(None), |content| LogEntry::parse(store, version, &content))
}

/// With the URIs of every file that the commit names.
pub fn log_entry_with_files(store: &Store, version: u64) -> Result<Option<(LogEntry, Vec<String>)>> {
    let (path, mut uris) = (commit_path(version), Vec::new());
    let Some(content) = store.get(&path)? else { return Ok(None) };
    for action in actions_in::<FileAction>(store, &path, &content) {
        uris.extend(action?.uris()?);
    }
    Ok(LogEntry::parse(store, version, &content)?.map(|entry| (entry, uris)))
}

impl Snapshot {
    /// The files added since an `earlier` version of the same table, oldest first, if a few commits did only that.
    pub fn appended_since(&self, earlier: &Self) -> Result<Option<Vec<AddFile>>> {
        let Some(count) = self.version().checked_sub(earlier.version()).filter(|count| *count <= MOST_APPENDS) else {
            return Ok(None);
        };
        let appends = newest_first(self.store(), earlier.version() + 1..=self.version(), appended_in);
        let appends = appends.collect::<Result<Vec<_>>>()?;
        Ok((appends.len() as u64 == count).then(|| appends.into_iter().rev().flatten().collect()))
    }
}

/// None if the commit is gone, or touches a file that the table had.
fn appended_in(store: &Store, version: u64) -> Result<Option<Vec<AddFile>>> {
    let (path, mut files) = (commit_path(version), Vec::new());
    let Some(content) = store.get(&path)? else { return Ok(None) };
    for action in actions_in(store, &path, &content) {
        let FileAction { add, remove, .. } = action?;
        if remove.is_some() || add.as_ref().is_some_and(|file| !file.data_change) {
            return Ok(None);
        }
        files.extend(add);
    }
    Ok(Some(files))
}

/// Reads these versions from the newest back, several at a time, and ends at the first that the log no longer has.
pub fn newest_first<T: Send, R: Fn(&Store, u64) -> Result<Option<T>> + Sync>(
    store: &Store,
    versions: RangeInclusive<u64>,
    read: R,
) -> impl Iterator<Item = Result<T>> {
    store.read_each(versions.rev(), move |version| read(store, version)).map_while(Result::transpose)
}

/// When storage took this commit, or none if the log does not have it.
pub fn commit_written_at(store: &Store, version: u64) -> Result<Option<DateTime<Utc>>> {
    Ok(store.stat(&commit_path(version))?.map(|file| file.modified))
}

/// The version that was the newest at `time`.
pub fn version_at(store: &Store, time: DateTime<Utc>) -> Result<u64> {
    let commits = Vec::from_iter(Listing::read(store)?.commits);
    let (mut undecided, mut found, mut too_new) = (&commits[..], None, None);
    while let (older, [middle, newer @ ..]) = undecided.split_at(undecided.len() / 2) {
        undecided = match log_entry(store, *middle)? {
            Some(entry) if entry.timestamp > time => {
                too_new = Some(entry);
                older
            }
            // One that has just been cleaned up is older than any that is left.
            entry => {
                found = entry.map(|entry| entry.version);
                newer
            }
        };
    }
    found.ok_or_else(|| {
        let Some(oldest) = too_new else { return no_table(store) };
        let [asked, first] = [time, oldest.timestamp].map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true));
        let (location, version) = (store.location(), oldest.version);
        error!(
            NoSuchVersion,
            "{table} has no version at {asked}: its oldest, {version}, is from {first}",
            table = location,
            asked,
            version
        )
    })
}
