//! The actions of Delta's log, as they are stored.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Protocol;
use crate::{Error, Result};

/// A map of text in the log, where any value may be null.
pub(super) type TextMap = BTreeMap<String, Option<String>>;

const ESCAPED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');

/// One line of a commit or one row of a checkpoint.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Action<'a> {
    CommitInfo(&'a Value),
    Protocol(&'a Protocol),
    MetaData(&'a StoredMetadata),
    Txn(&'a Txn),
    Add(&'a AddFile),
    Remove(&'a RemoveFile),
}

/// A line as read by those who need no files, which are then skipped without being built.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TableAction {
    pub commit_info: Option<Value>,
    pub protocol: Option<Protocol>,
    pub meta_data: Option<StoredMetadata>,
    pub txn: Option<Txn>,
}

#[derive(Deserialize)]
pub(super) struct FileAction {
    pub add: Option<AddFile>,
    pub remove: Option<RemoveFile>,
}

/// A data file, as its `add` action describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddFile {
    /// A URI. [`Self::store_path`] is the name on storage.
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
    pub deletion_vector: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
}

impl AddFile {
    /// How many rows the file holds, if its writer recorded that.
    pub fn num_records(&self) -> Option<u64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Count {
            num_records: u64,
        }
        serde_json::from_str::<Count>(self.stats.as_ref()?).ok().map(|count| count.num_records)
    }

    /// The path to give to the table's store.
    pub fn store_path(&self) -> Result<String> {
        if self.path.starts_with('/') || self.path.contains(":/") {
            let message = format!("the table names the file {} by an absolute path, which is not supported", self.path);
            return Err(Error::unsupported(message));
        }
        Ok(decode_uri(&self.path))
    }
}

pub(super) fn encode_uri(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED_IN_URIS).to_string()
}

pub(super) fn decode_uri(uri: &str) -> String {
    percent_decode_str(uri).decode_utf8_lossy().into_owned()
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RemoveFile {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<TextMap>,
    pub size: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Txn {
    pub app_id: String,
    pub version: i64,
    pub last_updated: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredMetadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Value,
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    pub configuration: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}
