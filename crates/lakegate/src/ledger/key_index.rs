//! The hashes of segments' keys, in memory, so that looking for a new key reads no file.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::segment::{Entry, Segment};
use crate::{Result, Store};

/// Sorted hashes, by the segment's path. A segment never changes, so neither do they.
#[derive(Debug, Default)]
pub struct KeyIndex(HashMap<String, Vec<u64>>);

impl KeyIndex {
    pub(super) fn find(&mut self, store: &Store, segment: &Segment, sorted_keys: &[&str]) -> Result<Vec<Entry>> {
        let path = segment.path();
        if !self.0.contains_key(&path) {
            let hashes = segment.scan(store)?.map(|entry| Ok(xxh3_64(entry?.0.as_bytes())));
            let mut hashes = hashes.collect::<Result<Vec<_>>>()?;
            hashes.sort_unstable();
            self.0.insert(path.clone(), hashes);
        }
        let (hashes, mut likely) = (&self.0[&path], sorted_keys.to_vec());
        likely.retain(|key| hashes.binary_search(&xxh3_64(key.as_bytes())).is_ok());
        if likely.is_empty() { Ok(Vec::new()) } else { segment.find(store, &likely) }
    }

    pub(super) fn keep_only(&mut self, segment_paths: &[String]) {
        self.0.retain(|path, _| segment_paths.contains(path));
    }
}
