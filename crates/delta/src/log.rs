//! The names of the files in `_delta_log`, and reading them.

use std::ops::RangeInclusive;

use bytes::Bytes;
use lakegate_error::{Error, Result};
use lakegate_store::Store;
use serde::de::DeserializeOwned;

pub const FOLDER: &str = "_delta_log";

pub(crate) fn commit_path(version: u64) -> String {
    format!("{FOLDER}/{version:020}.json")
}

/// Parses a JSON file of the log an action at a time.
pub(crate) fn actions_in<A: DeserializeOwned>(
    store: &Store,
    path: &str,
    content: &[u8],
) -> impl Iterator<Item = Result<A>> {
    parse_actions(content).map(|action| action.map_err(|cause| store.failure("read", path, &cause)))
}

pub(crate) fn parse_actions<A: DeserializeOwned>(lines: &[u8]) -> impl Iterator<Item = serde_json::Result<A>> {
    serde_json::Deserializer::from_slice(lines).into_iter()
}

/// A file that the log must have.
pub(crate) fn required(store: &Store, path: &str) -> Result<Bytes> {
    let missing = || Error::damaged(format!("read {}", store.describe(path)), "it is missing from the log");
    store.get(path)?.ok_or_else(missing)
}

/// The version that a name in the log starts with, and what follows its dot.
pub(crate) fn split_name(name: &str) -> Option<(u64, &str)> {
    let (digits, kind) = name.split_once('.').filter(|(digits, _)| digits.len() == 20)?;
    Some((digits.parse().ok()?, kind))
}

/// The files that add up to one version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Segment {
    /// The parts of a checkpoint. There are none if the commits start at 0.
    pub checkpoint: Vec<String>,
    pub commits: RangeInclusive<u64>,
}

pub(crate) fn checkpoint_part_count(kind: &str) -> Option<usize> {
    match kind.split('.').collect::<Vec<_>>()[..] {
        // The second form is a V2 checkpoint, named by a UUID.
        ["checkpoint", "parquet"] | ["checkpoint", _, "parquet" | "json"] => Some(1),
        ["checkpoint", _, count, "parquet"] => count.parse().ok().filter(|&count| count > 0),
        _ => None,
    }
}
