//! Replays the log's `add` and `remove` actions.

use std::collections::{BTreeMap, HashMap};

use super::{
    AddFile, DeletionVector, Snapshot,
    actions::{FileAction, RemoveFile},
    checkpoint,
    location::decode_uri,
    log::{Listing, Segment, actions_in, commit_path, read_actions, required},
};
use crate::{Result, Store};

/// With more commits than this after its checkpoint, a snapshot looks whether another writer has made a newer one.
const MOST_COMMITS_TO_REPLAY: u64 = 20;

impl Snapshot {
    /// The data files, oldest first, as far as another engine's checkpoint has not shuffled them.
    pub fn files(&self) -> Result<Vec<AddFile>> {
        Ok(self.replay_files(&["add"])?.0)
    }

    /// With the files that have been removed, as far back as the checkpoint remembers.
    pub(crate) fn files_and_tombstones(&self) -> Result<(Vec<AddFile>, Vec<RemoveFile>)> {
        self.replay_files(&["add", "remove"])
    }

    fn replay_files(&self, kinds: &[&str]) -> Result<(Vec<AddFile>, Vec<RemoveFile>)> {
        self.check_readable()?;
        let (known, version) = (self.segment(), self.version());
        let is_long = version.saturating_sub(*known.commits.start()) > MOST_COMMITS_TO_REPLAY;
        let newer = is_long.then(|| checkpoint::last(self.store())).flatten();
        let newer = newer.filter(|last| known.commits.contains(&last.version)).and_then(|last| last.segment(version));
        let segment = newer.as_ref().unwrap_or(known);
        self.replay_segment(segment, kinds).or_else(|error| {
            // The log may have been cleaned up since this snapshot was made.
            let listed = Listing::read(self.store())?.segment(version);
            if listed == *segment { Err(error) } else { self.replay_segment(&listed, kinds) }
        })
    }

    fn replay_segment(&self, segment: &Segment, kinds: &[&str]) -> Result<(Vec<AddFile>, Vec<RemoveFile>)> {
        let (store, mut files) = (self.store(), Files::default());
        for path in &segment.checkpoint {
            checkpoint::read_file_actions(self, path, kinds, &mut |actions| files.apply(actions))?;
        }
        for path in segment.commits.clone().map(commit_path) {
            files.apply(actions_in(store, &path, &required(store, &path)?)?);
        }
        let mut live: Vec<_> = files.live.into_values().collect();
        live.sort_unstable_by_key(|(order, _)| *order);
        Ok((live.into_iter().map(|(_, add)| add).collect(), files.tombstones.into_values().collect()))
    }
}

/// The URIs of the files that one commit adds or removes, with their deletion vectors and the change data feed's.
pub(crate) fn files_named_by(store: &Store, version: u64) -> Result<Vec<String>> {
    let mut uris = Vec::new();
    for action in read_actions::<FileAction>(store, &commit_path(version))?.into_iter().flatten() {
        uris.extend(action.cdc.map(|file| file.path));
        uris.extend(action.add.map_or(Ok(Vec::new()), |file| file.uris())?);
        uris.extend(action.remove.map_or(Ok(Vec::new()), |file| file.uris())?);
    }
    Ok(uris)
}

/// Engines escape paths differently, so they are compared decoded.
#[derive(Default)]
struct Files {
    live: HashMap<String, (u64, AddFile)>,
    tombstones: BTreeMap<(String, Option<String>), RemoveFile>,
    added: u64,
}

impl Files {
    /// A file can be live with one deletion vector and removed with another.
    fn apply(&mut self, mut actions: Vec<FileAction>) {
        let id = |vector: &Option<DeletionVector>| vector.as_ref().map(DeletionVector::unique_id);
        for remove in actions.iter_mut().filter_map(|action| action.remove.take()) {
            let (path, vector) = (decode_uri(&remove.path), id(&remove.deletion_vector));
            if self.live.get(&path).is_some_and(|(_, add)| id(&add.deletion_vector) == vector) {
                self.live.remove(&path);
            }
            self.tombstones.insert((path, vector), remove);
        }
        for add in actions.into_iter().filter_map(|action| action.add) {
            let key = (decode_uri(&add.path), id(&add.deletion_vector));
            self.tombstones.remove(&key);
            self.live.insert(key.0, (self.added, add));
            self.added += 1;
        }
    }
}
