//! One attempt to add a version to the log.

use std::collections::BTreeMap;

use bytes::Bytes;
use chrono::Utc;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{
    AddFile, Metadata, Protocol, Snapshot,
    actions::{Action, RemoveFile, Txn},
    checkpoint,
    log::commit_path,
};
use crate::{Error, ErrorKind, Result, Store};

/// Spark expires a `txn` by its age, so ours claim the last day of the year 9999.
const NEVER_EXPIRES: i64 = 253_402_214_400_000;
const IN_DOUBT: &str = "the commit may have happened: look at the table's history before writing again";

#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub operation: String,
    pub parameters: BTreeMap<String, String>,
    /// More keys for `commitInfo`.
    pub info: Map<String, Value>,
    pub metadata: Option<Metadata>,
    pub adds: Vec<AddFile>,
    pub removes: Vec<Removal>,
    pub txns: Vec<(String, i64)>,
}

#[derive(Debug, Clone)]
pub struct Removal {
    pub file: AddFile,
    /// False when the same rows come back in the commit's new files.
    pub data_change: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Attempt {
    Committed(u64),
    /// Another writer took the version.
    Lost,
}

/// Whether this error from [`commit`] leaves the outcome unknown, so that the commit's files must be kept.
pub fn may_have_committed(error: &Error) -> bool {
    error.hint.as_deref() == Some(IN_DOUBT)
}

/// Tries once to write the version after `base`, or to create the table if there is no base.
pub fn commit(store: &Store, base: Option<&Snapshot>, commit: &Commit) -> Result<Attempt> {
    base.map_or(Ok(()), Snapshot::check_writable)?;
    let metadata = commit.metadata.as_ref().or(base.map(Snapshot::metadata));
    let metadata = metadata.ok_or_else(|| Error::invalid("a table's first commit needs a schema"))?;
    let version = base.map_or(0, |base| base.version() + 1);
    let (path, content) = (commit_path(version), serialize(base, commit)?);

    let put = || settle(store.put_if_absent(&path, content.clone()), || store.get(&path), &content, version);
    // Once the version exists, a request that is still on its way can no longer land. So sending it again settles it.
    let attempt = put().or_else(|first| if may_have_committed(&first) { put().or(Err(first)) } else { Err(first) })?;
    if attempt != Attempt::Lost && version > 0 && version.is_multiple_of(metadata.checkpoint_interval()) {
        // A checkpoint only speeds up reading, and the next one makes up for one that fails.
        let _ = Snapshot::at(store, version).and_then(|snapshot| checkpoint::write(&snapshot));
    }
    Ok(attempt)
}

/// A put can fail, or answer "exists" when retried, after it has landed. The UUID makes our content unique.
fn settle(
    put: Result<bool>,
    read_back: impl FnOnce() -> Result<Option<Bytes>>,
    content: &[u8],
    version: u64,
) -> Result<Attempt> {
    if matches!(put, Ok(true)) {
        return Ok(Attempt::Committed(version));
    }
    match (read_back(), put) {
        (Ok(Some(stored)), _) => Ok(if stored == content { Attempt::Committed(version) } else { Attempt::Lost }),
        (Ok(None), Err(error)) if error.kind == ErrorKind::Unavailable => Err(error.with_hint(IN_DOUBT)),
        (Ok(None), Err(error)) => Err(Error { message: format!("{error}; nothing was committed"), ..error }),
        (Ok(None), Ok(_)) => {
            Err(Error::storage(format!("commit version {version}"), "its name is taken by something that is no file"))
        }
        (Err(_), Err(error)) | (Err(error), Ok(_)) => Err(error.with_hint(IN_DOUBT)),
    }
}

fn serialize(base: Option<&Snapshot>, commit: &Commit) -> Result<Bytes> {
    let now = Utc::now().timestamp_millis();
    let current = base.map(Snapshot::protocol);
    let protocol = commit.metadata.as_ref().map(|metadata| Protocol::needed_for(current, metadata)).transpose()?;
    let protocol = protocol.filter(|needed| Some(needed) != current);
    let metadata = commit.metadata.as_ref().map(Metadata::to_stored);
    let txn = |(app_id, version): (String, i64)| Txn { app_id, version, last_updated: Some(NEVER_EXPIRES) };
    let txns: Vec<_> = commit.txns.iter().cloned().map(txn).collect();
    let removes: Vec<_> = commit.removes.iter().map(|removal| tombstone(removal, now)).collect();
    let info = commit_info(base, commit, now);

    let actions = std::iter::once(Action::CommitInfo(&info))
        .chain(protocol.iter().map(Action::Protocol))
        .chain(metadata.iter().map(Action::MetaData))
        .chain(txns.iter().map(Action::Txn))
        .chain(removes.iter().map(Action::Remove))
        .chain(commit.adds.iter().map(Action::Add));
    let mut lines = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut lines, &action).map_err(|cause| Error::storage("encode the commit", cause))?;
        lines.push(b'\n');
    }
    Ok(lines.into())
}

fn tombstone(Removal { file, data_change }: &Removal, now: i64) -> RemoveFile {
    RemoveFile {
        path: file.path.clone(),
        deletion_timestamp: Some(now),
        data_change: *data_change,
        extended_file_metadata: Some(true),
        partition_values: Some(file.partition_values.clone()),
        size: Some(file.size),
    }
}

fn commit_info(base: Option<&Snapshot>, commit: &Commit, now: i64) -> Value {
    let Commit { adds, removes, .. } = commit;
    let mut info = json!({
        "timestamp": now,
        "operation": commit.operation,
        "operationParameters": commit.parameters,
        "isolationLevel": "Serializable",
        "isBlindAppend": removes.is_empty() && adds.iter().all(|add| add.data_change),
        // Spark reads the metrics as text.
        "operationMetrics": {
            "numFiles": adds.len().to_string(),
            "numOutputRows": adds.iter().filter_map(AddFile::num_records).sum::<u64>().to_string(),
            "numOutputBytes": adds.iter().map(|add| add.size).sum::<u64>().to_string(),
            "numRemovedFiles": removes.len().to_string(),
        },
        "engineInfo": concat!("lakegate/", env!("CARGO_PKG_VERSION")),
    });
    if let Some(base) = base {
        info["readVersion"] = base.version().into();
    }
    for (key, value) in &commit.info {
        info[key] = value.clone();
    }
    info["txnId"] = Uuid::new_v4().to_string().into();
    info
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_put_is_settled_by_what_the_log_holds() {
        let failure = || Error::storage("write", "timed out");
        let after = |stored: Result<Option<Bytes>>| settle(Err(failure()), || stored, b"ours", 3);
        assert_eq!(after(Ok(Some("ours".into()))).unwrap(), Attempt::Committed(3));
        assert_eq!(after(Ok(Some("theirs".into()))).unwrap(), Attempt::Lost);
        assert!(!may_have_committed(&after(Ok(None)).unwrap_err()));
        assert!(may_have_committed(&after(Err(failure())).unwrap_err()));
    }

    #[test]
    fn a_put_that_got_no_answer_may_still_land() {
        let outcome = settle(Err(Error::unavailable("write", "timed out")), || Ok(None), b"ours", 3);
        assert!(may_have_committed(&outcome.unwrap_err()));
    }
}
