//! `_last_checkpoint`, which says where a listing of the log can start.

use lakegate_error::Result;
use lakegate_store::Store;
use serde::Deserialize;
use serde_json::Value;

use crate::log::{FOLDER, Segment};

pub(crate) const POINTER: &str = "_delta_log/_last_checkpoint";

/// What `_last_checkpoint` says. It is only a hint.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pointer {
    pub version: u64,
    /// The number of actions.
    pub(crate) size: i64,
    num_of_add_files: Option<i64>,
    parts: Option<u64>,
    v2_checkpoint: Option<Value>,
}

pub(crate) fn last(store: &Store) -> Result<Option<Pointer>> {
    Ok(store.get(POINTER)?.and_then(|json| serde_json::from_slice(&json).ok()))
}

impl Pointer {
    /// About how many files the table had.
    pub fn files(&self) -> i64 {
        self.num_of_add_files.unwrap_or(self.size)
    }

    /// The way from this checkpoint to `version`, if it is a single file with the classic name.
    pub fn segment(&self, version: u64) -> Option<Segment> {
        (self.parts.is_none() && self.v2_checkpoint.is_none()).then(|| classic_segment(self.version, version))
    }
}

pub(crate) fn classic_segment(checkpoint: u64, version: u64) -> Segment {
    let path = format!("{FOLDER}/{checkpoint:020}.checkpoint.parquet");
    Segment { checkpoint: vec![path], commits: checkpoint + 1..=version }
}
