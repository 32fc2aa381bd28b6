//! The actions of Delta's log, as they are stored.

use std::collections::BTreeMap;

use lakegate_error::{Result, error};
use lakegate_rules::fold;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

use crate::{
    DeletionVector, Protocol, relative_path,
    stored_metadata::{StoredMetadata, TextMap},
};

/// One line of a commit or one row of a checkpoint.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Action<'a> {
    CommitInfo(&'a Value),
    Protocol(&'a Protocol),
    MetaData(&'a StoredMetadata),
    Txn(&'a Txn),
    Add(&'a AddFile),
    Remove(&'a RemoveFile),
    Cdc(ChangeFile<'a>),
    DomainMetadata(&'a Domain),
    CheckpointMetadata(&'a Value),
}

/// A line as read by those who need no files, which are then skipped without being built.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TableAction {
    pub commit_info: Option<Value>,
    pub protocol: Option<Protocol>,
    pub meta_data: Option<StoredMetadata>,
    pub txn: Option<Txn>,
    pub domain_metadata: Option<Domain>,
    pub add: Option<IgnoredAny>,
    pub remove: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(crate) struct FileAction {
    pub add: Option<AddFile>,
    pub remove: Option<RemoveFile>,
    pub cdc: Option<NamedFile>,
    pub sidecar: Option<NamedFile>,
}

impl FileAction {
    /// The files that it adds or removes, with their deletion vectors and the change data feed's.
    pub fn uris(self) -> Result<Vec<String>> {
        let mut uris = Vec::from_iter(self.cdc.map(|file| file.path));
        uris.extend(self.add.map_or(Ok(Vec::new()), |file| file.uris())?);
        uris.extend(self.remove.map_or(Ok(Vec::new()), |file| file.uris())?);
        Ok(uris)
    }
}

#[derive(Deserialize)]
pub(crate) struct NamedFile {
    pub path: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Domain {
    pub(crate) domain: String,
    pub(crate) configuration: String,
    pub(crate) removed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChangeFile<'a> {
    path: &'a str,
    partition_values: &'a TextMap,
    size: u64,
    data_change: bool,
}

impl<'a> From<&'a AddFile> for ChangeFile<'a> {
    fn from(AddFile { path, partition_values, size, .. }: &'a AddFile) -> Self {
        Self { path, partition_values, size: *size, data_change: false }
    }
}

/// A data file, as its `add` action describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddFile {
    /// A URI. [`super::locate`] finds it on storage.
    pub path: String,
    pub partition_values: BTreeMap<String, Option<String>>,
    pub size: u64,
    pub modification_time: i64,
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<BTreeMap<String, Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
}

impl AddFile {
    /// How many rows the file holds, deleted ones included, if its writer recorded that.
    pub fn num_records(&self) -> Option<u64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Count {
            num_records: u64,
        }
        serde_json::from_str::<Count>(self.stats.as_ref()?).ok().map(|count| count.num_records)
    }

    pub fn deleted_rows(&self) -> u64 {
        self.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality)
    }

    /// Whether this is the same file, with the same rows deleted and the same ids for the rest.
    pub fn has_same_rows(&self, other: &Self) -> bool {
        self.path == other.path
            && self.deletion_vector == other.deletion_vector
            && self.base_row_id == other.base_row_id
    }

    /// The path to give to the table's store. It is an error if the log names the file by an absolute one.
    pub fn store_path(&self) -> Result<String> {
        let absolute =
            || error!(UnsupportedFeature, "the table names the file {path} by an absolute path", path = self.path);
        relative_path(&self.path).ok_or_else(absolute)
    }

    /// The file's URI, and its deletion vector's.
    pub fn uris(&self) -> Result<Vec<String>> {
        uris(&self.path, self.deletion_vector.as_ref())
    }

    /// By the column's physical name.
    pub(crate) fn partition_value(&self, column: &str) -> Option<&str> {
        let in_any_case = || self.partition_values.iter().find(|(name, _)| fold(name) == fold(column));
        self.partition_values.get_key_value(column).or_else(in_any_case)?.1.as_deref()
    }
}

fn uris(path: &str, vector: Option<&DeletionVector>) -> Result<Vec<String>> {
    Ok(std::iter::once(path.to_owned()).chain(vector.map_or(Ok(None), DeletionVector::uri)?).collect())
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoveFile {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<TextMap>,
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
}

impl RemoveFile {
    pub fn uris(&self) -> Result<Vec<String>> {
        uris(&self.path, self.deletion_vector.as_ref())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Txn {
    pub app_id: String,
    pub version: i64,
    pub last_updated: Option<i64>,
}
