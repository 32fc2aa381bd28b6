//! A commit whose actions another engine has made, and that lakegate puts in the log for it.

use bytes::Bytes;
use lakegate_error::{Code, Error, Result};
use lakegate_store::Store;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use crate::{Metadata, Snapshot, actions::Txn, log::parse_actions, stored_metadata::StoredMetadata};

#[derive(Debug, Clone)]
pub struct ForeignCommit {
    pub version: u64,
    pub operation: String,
    pub metadata: Option<Result<Metadata>>,
    /// Whether it adds or removes a file with `dataChange`.
    pub changes_rows: bool,
    changes_protocol: bool,
    content: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    commit_info: Option<Value>,
    meta_data: Option<StoredMetadata>,
    protocol: Option<IgnoredAny>,
    add: Option<File>,
    remove: Option<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    data_change: bool,
}

impl ForeignCommit {
    /// `content` has an action on each line.
    pub fn parse(store: &Store, version: u64, content: Bytes) -> Result<Self> {
        let (mut operation, mut metadata, mut changes_rows, mut changes_protocol) = (None, None, false, false);
        for action in parse_actions(&content) {
            let Action { commit_info, meta_data, protocol, add, remove } =
                action.map_err(Error::coded(Code::InvalidInput))?;
            operation = operation.or(commit_info.and_then(|info| info["operation"].as_str().map(String::from)));
            metadata = meta_data.map(|stored| Metadata::from_stored(stored, store.location())).or(metadata);
            changes_rows |= add.or(remove).is_some_and(|file| file.data_change);
            changes_protocol |= protocol.is_some();
        }
        let operation = operation.unwrap_or_else(|| "UNKNOWN".into());
        Ok(Self { version, operation, metadata, changes_rows, changes_protocol, content })
    }

    /// Whether its operation writes a job's rows, even if there are none.
    pub fn is_write(&self) -> bool {
        ["WRITE", "STREAMING UPDATE", "MERGE"].contains(&&*self.operation) || self.operation.ends_with("AS SELECT")
    }

    /// Refuses a commit that would keep lakegate from writing a table which it can write now.
    pub fn check_leaves_writable(&self, base: &Snapshot) -> Result<()> {
        match (self.changes_protocol || self.metadata.is_some()) && base.check_writable().is_ok() {
            true => base.clone().next(&self.content)?.check_writable(),
            false => Ok(()),
        }
    }

    /// Its actions, with more keys in its `commitInfo` and more `txn`s. The other lines stay byte for byte.
    pub(crate) fn with(&self, more_info: &Map<String, Value>, txns: &[Txn]) -> Bytes {
        let mut lines = Vec::new();
        for line in self.content.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            let action = line.starts_with(br#"{"commitInfo""#).then(|| serde_json::from_slice::<Value>(line).ok());
            match action.flatten() {
                Some(mut action) if !more_info.is_empty() => {
                    action["commitInfo"].as_object_mut().into_iter().for_each(|info| info.extend(more_info.clone()));
                    lines.extend(action.to_string().bytes());
                }
                _ => lines.extend_from_slice(line),
            }
            lines.push(b'\n');
        }
        txns.iter().for_each(|txn| lines.extend(format!("{}\n", json!({"txn": txn})).bytes()));
        lines.into()
    }
}
