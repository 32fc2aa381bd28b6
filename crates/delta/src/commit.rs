//! One attempt to add a version to the log.

use bytes::Bytes;
use chrono::{TimeDelta, Utc};
use lakegate_error::{Code, Error, ErrorKind, Result, error, text};
use lakegate_store::Store;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    AddFile, Commit, Metadata, Removal, Snapshot,
    actions::{Action, RemoveFile, Txn},
    change_feed, checkpoint_writer,
    clean_up::clean_up,
    commit_written_at, delete_files, evolution,
    feature_names::{ENABLED, IN_COMMIT_TIMESTAMPS},
    log::commit_path,
    pending_commit::Completion,
    relative_path, row_tracking,
};

/// Spark expires a `txn` by its age, so ours claim the last day of the year 9999.
const NEVER_EXPIRES: i64 = 253_402_214_400_000;
/// However short the retention, vacuum leaves a file that no commit names for this long: its writer may be at work.
pub const UNCOMMITTED_GRACE: TimeDelta = TimeDelta::hours(1);

impl Commit {
    /// Adds what the table's features ask of a commit after `base`. It holds for that version alone.
    pub fn complete(&mut self, base: Option<&Snapshot>) -> Result<()> {
        if self.foreign.is_some() {
            return Ok(());
        }
        let after_last = self.time_of_last(base)?.map_or(0, |last| last.saturating_add(1));
        let timestamp = Utc::now().timestamp_millis().max(after_last);
        let mut protocol = match (&mut self.metadata, base) {
            (Some(metadata), _) => evolution::complete(base, metadata, timestamp)?,
            (None, Some(base)) => base.protocol().clone(),
            (None, None) => return Err(error!(Internal, "a table's first commit needs a schema")),
        };
        let has_deletion_vectors = self.adds.iter().any(|file| file.deletion_vector.is_some());
        for feature in self.features.iter().copied().chain(has_deletion_vectors.then_some("deletionVectors")) {
            protocol.add(feature);
        }
        protocol.set_exclusive(self.is_exclusive);
        if base.is_none_or(|base| *base.protocol() != protocol) {
            protocol.drop_idle_lists();
        }
        let domains = if protocol.supports("rowTracking") { row_tracking::assign(base, self)? } else { None };
        self.completion = Some(Completion { timestamp, protocol, domains: Vec::from_iter(domains) });
        Ok(())
    }

    /// The time that this commit's must follow. Until a table has in-commit timestamps, readers go by storage's clock.
    fn time_of_last(&self, base: Option<&Snapshot>) -> Result<Option<i64>> {
        let Some(base) = base else { return Ok(None) };
        let is_timed = self.metadata_after(Some(base)).is_some_and(|it| it.is_enabled(IN_COMMIT_TIMESTAMPS));
        match base.in_commit_timestamp() {
            None if is_timed => Ok(commit_written_at(base.store(), base.version())?.map(|it| it.timestamp_millis())),
            last => Ok(last),
        }
    }
}

/// How an attempt ended. An attempt that fails with an error instead has certainly committed nothing.
#[derive(Debug, Clone)]
#[must_use]
pub enum CommitOutcome {
    Committed(u64),
    /// Another writer took the version.
    Conflict,
    /// Storage failed, and the commit may have happened or may still.
    Unknown(Error),
}

impl CommitOutcome {
    /// Whether the log names the commit's files, or may, so that they must be kept.
    pub fn needs_its_files(&self) -> bool {
        !matches!(self, Self::Conflict)
    }

    /// The new version, or none after a conflict.
    pub fn version(self) -> Result<Option<u64>> {
        match self {
            Self::Committed(version) => Ok(Some(version)),
            Self::Conflict => Ok(None),
            Self::Unknown(cause) => Err(cause
                .with_code(Code::CommitUnknown)
                .with_hint("the commit may have happened: look at the table's history before writing again")),
        }
    }
}

/// Tries once to write the version after `base`, or to create the table if there is no base.
pub fn commit(store: &Store, base: Option<&Snapshot>, commit: &Commit) -> Result<CommitOutcome> {
    if let Some(foreign) = &commit.foreign {
        return put_version(store, foreign.version, &foreign.with(&commit.info, &txns(commit)));
    }
    base.map_or(Ok(()), Snapshot::check_writable)?;
    let (Some(completion), Some(metadata)) = (&commit.completion, commit.metadata_after(base)) else {
        let mut completed = commit.clone();
        return completed.complete(base).and_then(|()| self::commit(store, base, &completed));
    };
    let more_changes = base.map_or(Ok(Vec::new()), |base| change_feed::beside_rewrite(base, commit, metadata))?;
    let outcome = serialize(base, commit, completion, &more_changes).and_then(|content| {
        let attempt = put(store, base, commit, &content)?;
        if let Some(base) = base.filter(|_| matches!(attempt, CommitOutcome::Committed(_))) {
            // These only speed up reading, and the next time makes up for one that fails.
            let _ = follow_up(base.clone(), &content);
        }
        Ok(attempt)
    });
    if !outcome.as_ref().is_ok_and(CommitOutcome::needs_its_files) {
        delete_files(store, &more_changes);
    }
    outcome
}

fn put(store: &Store, base: Option<&Snapshot>, commit: &Commit, content: &Bytes) -> Result<CommitOutcome> {
    // Had the log been cleaned up or made anew, the next version could be free without being next.
    if !base.map_or(Ok(true), Snapshot::is_in_log)? {
        return Ok(CommitOutcome::Conflict);
    }
    check_data_files(store, commit)?;
    put_version(store, base.map_or(0, |base| base.version() + 1), content)
}

fn put_version(store: &Store, version: u64, content: &Bytes) -> Result<CommitOutcome> {
    let path = commit_path(version);
    let put = || resolve_put(store.put_if_absent(&path, content.clone()), || store.get(&path), content, version);
    // Once the version exists, a request that is still on its way can no longer take effect. So sending it again resolves it.
    match put()? {
        first @ CommitOutcome::Unknown(_) => Ok(put().unwrap_or(first)),
        outcome => Ok(outcome),
    }
}

fn check_data_files(store: &Store, commit: &Commit) -> Result<()> {
    commit.adds.iter().filter(|file| file.modification_time > 0).try_for_each(|file| {
        relative_path(&file.path).map_or(Ok(()), |path| check_not_vacuumed(store, &path, file.modification_time))
    })
}

/// A write that has taken long may have lost its first files to a vacuum with a short retention.
pub fn check_not_vacuumed(store: &Store, path: &str, written_millis: i64) -> Result<()> {
    if written_millis < (Utc::now() - UNCOMMITTED_GRACE).timestamp_millis() && store.size(path)?.is_none() {
        return Err(Error::cannot(
            Code::StagedFilesLost,
            format!("commit {}", store.describe(path)),
            "it has been vacuumed",
        )
        .with_hint("nothing was written; give vacuum a retention longer than the longest write"));
    }
    Ok(())
}

fn follow_up(base: Snapshot, content: &[u8]) -> Result<()> {
    let committed = base.next(content)?.remembered();
    if checkpoint_writer::is_due(&committed)? {
        clean_up(&checkpoint_writer::write(committed)?.remembered())
    } else {
        Ok(())
    }
}

/// A put can fail, or answer "exists" when retried, after it has taken effect. The UUID makes our content unique.
fn resolve_put(
    put: Result<bool>,
    read_back: impl FnOnce() -> Result<Option<Bytes>>,
    content: &[u8],
    version: u64,
) -> Result<CommitOutcome> {
    if matches!(put, Ok(true)) {
        return Ok(CommitOutcome::Committed(version));
    }
    match (read_back(), put) {
        (Ok(Some(stored)), _) => {
            Ok(if stored == content { CommitOutcome::Committed(version) } else { CommitOutcome::Conflict })
        }
        (Ok(None), Err(error)) if error.kind() == ErrorKind::Unavailable => Ok(CommitOutcome::Unknown(error)),
        (Ok(None), Err(error)) => Err(error.map_message(|cause| text!("{cause}; nothing was committed", cause))),
        (Ok(None), Ok(_)) => {
            Err(Error::storage(format!("commit version {version}"), "its name is taken by something that is no file"))
        }
        (Err(_), Err(error)) | (Err(error), Ok(_)) => Ok(CommitOutcome::Unknown(error)),
    }
}

fn serialize(
    base: Option<&Snapshot>,
    commit: &Commit,
    completion: &Completion,
    more_changes: &[AddFile],
) -> Result<Bytes> {
    let now = completion.timestamp;
    let protocol = Some(&completion.protocol).filter(|needed| Some(*needed) != base.map(Snapshot::protocol));
    let metadata = commit.metadata.as_ref().map(Metadata::to_stored);
    let txns = txns(commit);
    let removes: Vec<_> = commit.removes.iter().map(|removal| tombstone(removal, now)).collect();
    let mut info = commit_info(base, commit, now);
    if commit.metadata_after(base).is_some_and(|metadata| metadata.is_enabled(IN_COMMIT_TIMESTAMPS)) {
        info["inCommitTimestamp"] = now.into();
    }
    if completion.protocol.supports("rowTracking") {
        let is_enabled = base.is_none_or(|base| base.metadata().is_enabled(ENABLED));
        info["tags"] = json!({"delta.rowTracking.preserved": (is_enabled || removes.is_empty()).to_string()});
    }

    let actions = std::iter::once(Action::CommitInfo(&info))
        .chain(protocol.map(Action::Protocol))
        .chain(metadata.iter().map(Action::MetaData))
        .chain(txns.iter().map(Action::Txn))
        .chain(completion.domains.iter().map(Action::DomainMetadata))
        .chain(commit.changes.iter().chain(more_changes).map(|file| Action::Cdc(file.into())))
        .chain(removes.iter().map(Action::Remove))
        .chain(commit.adds.iter().map(Action::Add));
    let mut lines = Vec::new();
    for action in actions {
        serde_json::to_writer(&mut lines, &action)
            .map_err(|cause| Error::cannot(Code::Internal, "encode the commit", cause))?;
        lines.push(b'\n');
    }
    Ok(lines.into())
}

fn txns(commit: &Commit) -> Vec<Txn> {
    let txn = |(app_id, version): (String, i64)| Txn { app_id, version, last_updated: Some(NEVER_EXPIRES) };
    commit.txns.iter().cloned().map(txn).collect()
}

fn tombstone(Removal { file, data_change }: &Removal, now: i64) -> RemoveFile {
    RemoveFile {
        path: file.path.clone(),
        deletion_timestamp: Some(now),
        data_change: *data_change,
        extended_file_metadata: Some(true),
        partition_values: Some(file.partition_values.clone()),
        size: Some(file.size),
        deletion_vector: file.deletion_vector.clone(),
        base_row_id: file.base_row_id,
        default_row_commit_version: file.default_row_commit_version,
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
    fn a_failed_put_is_resolved_by_what_the_log_holds() {
        let failure = || Error::storage("write", "timed out");
        let after = |stored: Result<Option<Bytes>>| resolve_put(Err(failure()), || stored, b"ours", 3);
        assert!(matches!(after(Ok(Some("ours".into()))), Ok(CommitOutcome::Committed(3))));
        assert!(matches!(after(Ok(Some("theirs".into()))), Ok(CommitOutcome::Conflict)));
        assert_eq!(after(Ok(None)).unwrap_err().code(), Code::StorageFailed);
        assert!(matches!(after(Err(failure())), Ok(CommitOutcome::Unknown(_))));
    }

    #[test]
    fn a_put_that_got_no_answer_may_still_take_effect() {
        let outcome = resolve_put(Err(Error::unavailable("write", "timed out")), || Ok(None), b"ours", 3);
        assert_eq!(outcome.unwrap().version().unwrap_err().code(), Code::CommitUnknown);
    }
}
