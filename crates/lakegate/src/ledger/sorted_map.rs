//! An ordered map whose stored form stays small however much it holds.
//!
//! Recent changes are inline and older ones in segment files. Each segment is more than twice the size of the next
//! newer one, so their number, and the times that an entry is rewritten, grow only with the logarithm of the size.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    KeyIndex,
    segment::{Entry, Segment},
};
use crate::{Code, Error, Result, Store};

const INLINE_ENTRIES: usize = 64;
const INLINE_BYTES: usize = 32 << 10;
const SIZE_RATIO: u64 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SortedMap<V> {
    #[serde(default = "BTreeMap::new", skip_serializing_if = "BTreeMap::is_empty")]
    recent: BTreeMap<String, V>,
    /// Keys that are gone, though a segment may still have them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    removed: BTreeSet<String>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    segments: Vec<Segment>,
}

impl<V> Default for SortedMap<V> {
    fn default() -> Self {
        Self { recent: BTreeMap::new(), removed: BTreeSet::new(), segments: Vec::new() }
    }
}

impl<V> SortedMap<V> {
    /// A map whose keys were all removed counts as empty only once it is compacted.
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.segments.is_empty()
    }
}

impl<V: Serialize + DeserializeOwned + Clone> SortedMap<V> {
    pub fn get(&self, store: &Store, key: &str) -> Result<Option<V>> {
        Ok(self.get_many(store, &[key.to_owned()])?.pop().flatten())
    }

    /// The values in the order of `keys`. Each segment is opened once at most.
    pub fn get_many(&self, store: &Store, keys: &[String]) -> Result<Vec<Option<V>>> {
        self.look_up(store, keys, |segment, wanted| segment.find(store, wanted))
    }

    /// The same, for a caller that asks again and again for keys that are mostly not there.
    pub fn get_indexed(&self, store: &Store, keys: &[String], index: &mut KeyIndex) -> Result<Vec<Option<V>>> {
        self.look_up(store, keys, |segment, wanted| index.find(store, segment, wanted))
    }

    fn look_up(
        &self,
        store: &Store,
        keys: &[String],
        mut find: impl FnMut(&Segment, &[&str]) -> Result<Vec<Entry>>,
    ) -> Result<Vec<Option<V>>> {
        let is_inline = |key: &str| self.recent.contains_key(key) || self.removed.contains(key);
        let mut wanted: Vec<_> = keys.iter().map(String::as_str).filter(|key| !is_inline(key)).collect();
        wanted.sort_unstable();
        let mut found = BTreeMap::new();
        for segment in self.segments.iter().rev() {
            if wanted.is_empty() {
                break;
            }
            found.extend(find(segment, &wanted)?);
            wanted.retain(|key| !found.contains_key(*key));
        }
        let value = |key: &String| match found.get(key) {
            Some(json) => json.as_deref().map(|json| decode(store, key, json)).transpose(),
            None => Ok(self.recent.get(key).cloned()),
        };
        keys.iter().map(value).collect()
    }

    /// Streams the values, in the order of their keys.
    pub fn values<'a>(&'a self, store: &'a Store) -> Result<impl Iterator<Item = Result<V>>> {
        Ok(merge(store, &self.segments, self.inline()?)?.filter_map(|entry| decoded(store, entry)))
    }

    /// The same from the last key back. It reads all, but decodes only those that are taken.
    pub fn values_back(&self, store: &Store) -> Result<impl Iterator<Item = Result<V>>> {
        let entries: Vec<_> = merge(store, &self.segments, self.inline()?)?.collect();
        Ok(entries.into_iter().rev().filter_map(|entry| decoded(store, entry)))
    }

    /// The entries whose keys are wanted. It reads all, but decodes only those.
    pub fn select(&self, store: &Store, is_wanted: impl Fn(&str) -> bool) -> Result<BTreeMap<String, V>> {
        let mut entries = BTreeMap::new();
        for entry in merge(store, &self.segments, self.inline()?)? {
            if let (key, Some(json)) = entry?
                && is_wanted(&key)
            {
                let value = decode(store, &key, &json)?;
                entries.insert(key, value);
            }
        }
        Ok(entries)
    }

    /// Reads every value.
    pub fn check(&self, store: &Store) -> Result<()> {
        self.values(store)?.try_for_each(|value| value.map(drop))
    }

    /// Whether a segment is missing or cannot be decoded. A failure of storage is an error.
    pub fn is_damaged(&self, store: &Store) -> Result<bool> {
        let decodes = |(_, json): &Entry| json.iter().all(|json| serde_json::from_str::<V>(json).is_ok());
        for segment in &self.segments {
            if !segment.entries_if_intact(store)?.is_some_and(|entries| entries.iter().all(decodes)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The inline values, and those of the segments whose paths are not in `seen`, replaced ones included.
    pub fn unseen_values(&self, store: &Store, seen: &HashSet<String>) -> Result<Vec<V>> {
        let mut values: Vec<_> = self.recent.values().cloned().collect();
        for segment in self.segments.iter().filter(|segment| !seen.contains(&segment.path())) {
            for value in segment.scan(store)?.filter_map(|entry| decoded(store, entry)) {
                values.push(value?);
            }
        }
        Ok(values)
    }

    pub fn put(&mut self, key: impl Into<String>, value: V) {
        let key = key.into();
        self.removed.remove(&key);
        self.recent.insert(key, value);
    }

    pub fn remove(&mut self, key: &str) {
        self.recent.remove(key);
        if !self.segments.is_empty() {
            self.removed.insert(key.to_owned());
        }
    }

    /// Takes back the changes that lead from `before` to `after`, and returns their keys. It returns none, and is
    /// left half done, if one of those keys has changed again since.
    pub(super) fn undo(
        &mut self,
        store: &Store,
        before: &Self,
        after: &Self,
        stays: fn(&str) -> bool,
    ) -> Result<Option<Vec<String>>> {
        let entries = |map: &Self| map.select(store, |_| true);
        let (now, before, after) = (entries(self)?, entries(before)?, entries(after)?);
        // A stored entry may spell the same value as an older release did.
        let json = |value: Option<&V>| value.and_then(|value| serde_json::to_string(value).ok());
        let mut keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
        keys.retain(|key| !stays(key) && json(before.get(*key)) != json(after.get(*key)));
        for &key in &keys {
            match before.get(key) {
                _ if json(now.get(key)) != json(after.get(key)) => return Ok(None),
                Some(value) => self.put(key, value.clone()),
                None => self.remove(key),
            }
        }
        Ok(Some(keys.into_iter().cloned().collect()))
    }

    /// Moves the inline entries into a segment if they have grown too many. Call it before storing the map.
    /// Segments that it merges stay on storage, since older versions of the table name them.
    pub fn flush(&mut self, store: &Store) -> Result<()> {
        let inline = self.inline()?;
        let bytes: usize = inline.iter().map(|(key, json)| key.len() + json.as_ref().map_or(0, String::len)).sum();
        if inline.len() <= INLINE_ENTRIES && bytes <= INLINE_BYTES {
            return Ok(());
        }
        let (mut kept, mut size) = (self.segments.len(), inline.len() as u64);
        while kept > 0 && self.segments[kept - 1].entries <= size * SIZE_RATIO {
            kept -= 1;
            size += self.segments[kept].entries;
        }
        self.merge_after(store, kept, inline)
    }

    /// Leaves no replaced or removed value in any file that the map names.
    pub fn compact(&mut self, store: &Store) -> Result<()> {
        if self.segments.is_empty() { self.flush(store) } else { self.merge_after(store, 0, self.inline()?) }
    }

    pub fn segment_paths(&self) -> Vec<String> {
        self.segments.iter().map(Segment::path).collect()
    }

    /// Replaces all but the oldest `kept` segments, and the inline entries, with one segment.
    fn merge_after(&mut self, store: &Store, kept: usize, inline: Vec<Entry>) -> Result<()> {
        // A removal must be remembered only while an older segment could still hold the key.
        let is_needed = |entry: &Result<Entry>| kept > 0 || !matches!(entry, Ok((_, None)));
        let merged = Segment::write(store, merge(store, &self.segments[kept..], inline)?.filter(is_needed))?;
        self.segments.splice(kept.., merged);
        self.recent.clear();
        self.removed.clear();
        Ok(())
    }

    fn inline(&self) -> Result<Vec<Entry>> {
        let mut entries: Vec<_> = self.removed.iter().map(|key| (key.clone(), None)).collect();
        for (key, value) in &self.recent {
            let json = serde_json::to_string(value)
                .map_err(|cause| Error::cannot(Code::Internal, format!("encode {key}"), cause))?;
            entries.push((key.clone(), Some(json)));
        }
        entries.sort_unstable();
        Ok(entries)
    }
}

fn decode<V: DeserializeOwned>(store: &Store, key: &str, json: &str) -> Result<V> {
    let doing = || format!("read {key} in the ledger of {}", store.location());
    serde_json::from_str(json).map_err(|cause| Error::damaged(doing(), cause))
}

/// `None` for a removal.
fn decoded<V: DeserializeOwned>(store: &Store, entry: Result<Entry>) -> Option<Result<V>> {
    entry.and_then(|(key, json)| json.map(|json| decode(store, &key, &json)).transpose()).transpose()
}

type Entries<'a> = Box<dyn Iterator<Item = Result<Entry>> + 'a>;

/// Streams the newest entry for each key, in order.
fn merge<'a>(store: &'a Store, segments: &'a [Segment], inline: Vec<Entry>) -> Result<Entries<'a>> {
    let mut merged: Entries = Box::new(inline.into_iter().map(Ok));
    for segment in segments.iter().rev() {
        let (mut newer, mut older) = (merged.peekable(), segment.scan(store)?.peekable());
        merged = Box::new(std::iter::from_fn(move || match (newer.peek(), older.peek()) {
            (Some(Ok((new, _))), Some(Ok((old, _)))) if new == old => older.next().and(newer.next()),
            (Some(Ok((new, _))), Some(Ok((old, _)))) if new > old => older.next(),
            (None, _) | (_, Some(Err(_))) => older.next(),
            _ => newer.next(),
        }));
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::testing::temporary;

    fn filled(store: &Store, batches: u32, batch_size: u32) -> SortedMap<u32> {
        let mut map = SortedMap::default();
        for batch in 0..batches {
            (batch * batch_size..(batch + 1) * batch_size).for_each(|number| map.put(number.to_string(), number));
            map.flush(store).unwrap();
        }
        map
    }

    #[test]
    fn it_behaves_as_a_btree_map() {
        let (_folder, store) = temporary();
        let mut random = StdRng::seed_from_u64(7);
        // A value whose JSON is null must not be taken for a removal.
        let (mut map, mut model) = (SortedMap::<Option<u8>>::default(), BTreeMap::new());
        for round in 0..120 {
            for _ in 0..random.random_range(0..100) {
                let key = format!("键/{}", random.random_range(0..2500));
                if random.random_bool(0.25) {
                    map.remove(&key);
                    model.remove(&key);
                } else {
                    let value = random.random::<u8>().checked_sub(20);
                    map.put(&key, value);
                    model.insert(key, value);
                }
            }
            if round % 50 == 49 { map.compact(&store) } else { map.flush(&store) }.unwrap();
            map = serde_json::from_str(&serde_json::to_string(&map).unwrap()).unwrap();

            let keys: Vec<_> = (0..round % 20).map(|_| format!("键/{}", random.random_range(0..2500))).collect();
            let expected: Vec<_> = keys.iter().map(|key| model.get(key).copied()).collect();
            assert_eq!(map.get_many(&store, &keys).unwrap(), expected, "round {round}");
        }
        assert!(map.values(&store).unwrap().map(Result::unwrap).eq(model.values().copied()));
        assert!(map.values_back(&store).unwrap().map(Result::unwrap).eq(model.into_values().rev()));
    }

    #[test]
    fn the_stored_form_stays_small() {
        let (_folder, store) = temporary();
        let map = filled(&store, 100, 70);
        assert!(map.segment_paths().len() <= 7 && serde_json::to_string(&map).unwrap().len() < 1000);
    }

    #[test]
    fn compacting_leaves_no_removed_value() {
        let (_folder, store) = temporary();
        let mut map = filled(&store, 4, 70);
        map.remove("5");
        map.compact(&store).unwrap();
        assert_eq!(map.segments.iter().map(|segment| segment.entries).collect::<Vec<_>>(), [279]);
    }

    #[test]
    fn a_damaged_or_missing_segment_is_an_error() {
        let (_folder, store) = temporary();
        let map = filled(&store, 1, 70);
        let path = &map.segment_paths()[0];
        store.put(path, "damaged".into()).unwrap();
        assert!(map.get(&store, "5").is_err());
        store.delete(path).unwrap();
        assert!(map.get(&store, "5").is_err() && map.check(&store).is_err());
    }
}
