//! Replays the log's `add` and `remove` actions.
//!
//! Only the commits since the checkpoint are held in memory. The checkpoint streams past them.

use std::collections::{BTreeMap, HashMap};

use lakegate_error::Result;

use crate::{
    AddFile, DeletionVector, Snapshot,
    actions::{FileAction, RemoveFile},
    canonical_path, checkpoint,
    listing::Listing,
    log::{Segment, actions_in, commit_path, required},
};

/// With more commits than this after its checkpoint, a snapshot looks whether another writer has made a newer one.
const MOST_COMMITS_TO_REPLAY: u64 = 20;

pub enum FileEntry {
    Live(AddFile),
    Tombstone(RemoveFile),
}

/// What a version's data files add up to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub files: u64,
    pub bytes: u64,
    pub rows: u64,
}

impl Snapshot {
    /// The data files, oldest first, as far as another engine's checkpoint has not shuffled them.
    pub fn files(&self) -> Result<Vec<AddFile>> {
        self.files_where(|_| true)
    }

    /// The same, without ever holding the others.
    pub fn files_where(&self, is_wanted: impl Fn(&AddFile) -> bool) -> Result<Vec<AddFile>> {
        self.fold_files(|files: &mut Vec<_>, file| {
            files.extend(Some(file).filter(&is_wanted));
            Ok(())
        })
    }

    pub fn totals(&self) -> Result<Totals> {
        self.fold_files(|Totals { files, bytes, rows }, file| {
            (*files, *bytes, *rows) = (*files + 1, *bytes + file.size, *rows + self.count_rows(&file)?);
            Ok(())
        })
    }

    pub fn bytes(&self) -> Result<u64> {
        self.fold_files(|bytes, file| {
            *bytes += file.size;
            Ok(())
        })
    }

    fn fold_files<T: Default>(&self, mut step: impl FnMut(&mut T, AddFile) -> Result<()>) -> Result<T> {
        self.fold(&["add"], &|| Ok(T::default()), &mut |sum, entry| match entry {
            FileEntry::Live(file) => step(sum, file),
            FileEntry::Tombstone(_) => Ok(()),
        })
    }

    /// With the files that have been removed, as far back as the checkpoint remembers. It may `start` twice.
    pub fn fold_files_and_tombstones<T>(
        &self,
        start: impl Fn() -> Result<T>,
        mut step: impl FnMut(&mut T, FileEntry) -> Result<()>,
    ) -> Result<T> {
        self.fold(&["add", "remove"], &start, &mut step)
    }

    fn fold<T>(
        &self,
        kinds: &[&str],
        start: &dyn Fn() -> Result<T>,
        step: &mut dyn FnMut(&mut T, FileEntry) -> Result<()>,
    ) -> Result<T> {
        self.check_readable()?;
        let (known, version) = (self.segment(), self.version());
        let is_long = version.saturating_sub(*known.commits.start()) > MOST_COMMITS_TO_REPLAY;
        let newer = if is_long { checkpoint::last(self.store())? } else { None };
        let newer = newer.filter(|last| known.commits.contains(&last.version)).and_then(|last| last.segment(version));
        let newer = newer.filter(|it| checkpoint::read_table_actions(self.store(), &it.checkpoint).is_ok());
        let segment = newer.as_ref().unwrap_or(known);
        let mut replay = |segment| {
            let mut sum = start()?;
            self.replay(segment, kinds, &mut |entry| step(&mut sum, entry)).map(|()| sum)
        };
        let error = match replay(segment) {
            Ok(sum) => return Ok(sum),
            Err(error) => error,
        };
        // The log may have been cleaned up since this snapshot was made.
        let (listed, _) = Listing::reaching(self.store(), version)?.open(self.store(), version)?;
        if listed == *segment { Err(error) } else { replay(&listed) }
    }

    fn replay(&self, segment: &Segment, kinds: &[&str], visit: &mut dyn FnMut(FileEntry) -> Result<()>) -> Result<()> {
        let (store, mut since) = (self.store(), Commits::default());
        for (content, path) in
            store.read_each(segment.commits.clone().map(commit_path), |path| (required(store, &path), path))
        {
            since.apply(actions_in(store, &path, &content?))?;
        }
        for path in &segment.checkpoint {
            checkpoint::read_file_actions(
                store,
                self.metadata(),
                path,
                kinds,
                &mut |FileAction { add, remove, .. }| {
                    let file = add.filter(|file| !since.replace_file(file)).map(FileEntry::Live);
                    let tombstone = remove.filter(|it| !since.replace_tombstone(it)).map(FileEntry::Tombstone);
                    file.or(tombstone).map_or(Ok(()), &mut *visit)
                },
            )?;
        }
        let mut live: Vec<_> = since.live.into_values().collect();
        live.sort_unstable_by_key(|(order, _)| *order);
        let live = live.into_iter().map(|(_, file)| FileEntry::Live(*file));
        live.chain(since.tombstones.into_values().map(FileEntry::Tombstone)).try_for_each(visit)
    }
}

/// A path and a deletion vector. A file can be live with one vector and removed with another.
type LogicalFile = (String, Option<String>);

fn logical_file(uri: &str, vector: &Option<DeletionVector>) -> LogicalFile {
    (canonical_path(uri), vector.as_ref().map(DeletionVector::unique_id))
}

/// What the commits since a checkpoint come to.
#[derive(Default)]
struct Commits {
    /// By path, each with its place in the order of arrival.
    live: HashMap<String, (u64, Box<AddFile>)>,
    tombstones: BTreeMap<LogicalFile, RemoveFile>,
    added: u64,
}

impl Commits {
    /// The actions of one commit have no order, so its removals go first.
    fn apply(&mut self, actions: impl Iterator<Item = Result<FileAction>>) -> Result<()> {
        let mut adds = Vec::new();
        for action in actions {
            let FileAction { add, remove, .. } = action?;
            adds.extend(add.map(Box::new));
            let Some(remove) = remove else { continue };
            let key = logical_file(&remove.path, &remove.deletion_vector);
            if self.is_live(&key) {
                self.live.remove(&key.0);
            }
            self.tombstones.insert(key, remove);
        }
        for add in adds {
            let key = logical_file(&add.path, &add.deletion_vector);
            self.tombstones.remove(&key);
            self.live.insert(key.0, (self.added, add));
            self.added += 1;
        }
        Ok(())
    }

    fn is_live(&self, (path, vector): &LogicalFile) -> bool {
        let id = |file: &AddFile| file.deletion_vector.as_ref().map(DeletionVector::unique_id);
        self.live.get(path).is_some_and(|(_, file)| id(file) == *vector)
    }

    fn replace_file(&self, file: &AddFile) -> bool {
        let key = logical_file(&file.path, &file.deletion_vector);
        self.live.contains_key(&key.0) || self.tombstones.contains_key(&key)
    }

    fn replace_tombstone(&self, tombstone: &RemoveFile) -> bool {
        let key = logical_file(&tombstone.path, &tombstone.deletion_vector);
        self.is_live(&key) || self.tombstones.contains_key(&key)
    }
}
