//! What a commit is to change.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value};

use crate::{AddFile, ForeignCommit, Metadata, Protocol, Snapshot, actions::Domain};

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
    /// Files of the change data feed, and the paths of the added and removed files whose changes they tell.
    pub changes: Vec<AddFile>,
    pub covered_by_changes: HashSet<String>,
    /// Delta features that its files need, beyond those that the metadata asks for.
    pub features: Vec<&'static str>,
    /// Whether the table is to have the writer feature `lakegate`, for which every other writer refuses it.
    pub is_exclusive: bool,
    /// As in [`crate::FileSink::new`], for the change files that the commit itself writes.
    pub zoned_partitions: bool,
    /// Set if another engine has made the actions. Only `info` and `txns` are then added to them.
    pub foreign: Option<ForeignCommit>,
    /// Set by [`Self::complete`].
    pub completion: Option<Completion>,
}

#[derive(Debug, Clone)]
pub struct Completion {
    pub(crate) timestamp: i64,
    pub(crate) protocol: Protocol,
    pub(crate) domains: Vec<Domain>,
}

#[derive(Debug, Clone)]
pub struct Removal {
    pub file: AddFile,
    /// False when the same rows come back in the commit's new files.
    pub data_change: bool,
}

impl Commit {
    /// The table's metadata once this commit is made.
    pub(crate) fn metadata_after<'a>(&'a self, base: Option<&'a Snapshot>) -> Option<&'a Metadata> {
        self.metadata.as_ref().or(base.map(Snapshot::metadata))
    }
}
