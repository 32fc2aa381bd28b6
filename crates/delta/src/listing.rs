//! Which commits and checkpoints the log has, and the way from them to a version.

use std::collections::{BTreeMap, BTreeSet};

use lakegate_error::{ErrorKind, Result};
use lakegate_store::Store;

use crate::{
    actions::TableAction,
    checkpoint,
    log::{FOLDER, Segment, checkpoint_part_count, split_name},
};

/// The oldest version that can still be read.
pub fn earliest_version(store: &Store) -> Result<u64> {
    Ok(Listing::read(store)?.earliest().unwrap_or(0))
}

#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub commits: BTreeSet<u64>,
    /// Only those that have all their parts.
    pub checkpoints: BTreeMap<u64, Vec<String>>,
}

impl Listing {
    pub fn read(store: &Store) -> Result<Self> {
        Ok(Self::of(&store.names(FOLDER)?))
    }

    /// Enough of the log to rebuild `version` or any later one. It starts at the last checkpoint where that will do,
    /// since a stream's log has too many names to list for each command.
    pub fn reaching(store: &Store, version: u64) -> Result<Self> {
        if let Some(last) = checkpoint::last(store)?.filter(|last| last.version <= version) {
            let listing = Self::of(&store.names_after(FOLDER, &format!("{:020}", last.version))?);
            if listing.checkpoints.range(..=version).next().is_some() {
                return Ok(listing);
            }
        }
        Self::read(store)
    }

    pub fn of(names: &[String]) -> Self {
        let mut listing = Self::default();
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for name in names {
            let Some((version, kind)) = split_name(name) else { continue };
            if kind == "json" {
                listing.commits.insert(version);
            } else if let Some(count) = checkpoint_part_count(kind) {
                parts.entry((version, count)).or_default().push(format!("{FOLDER}/{name}"));
            }
        }
        for ((version, count), mut paths) in parts.into_iter().filter(|((_, count), paths)| paths.len() >= *count) {
            paths.sort_unstable();
            paths.truncate(count);
            listing.checkpoints.insert(version, paths);
        }
        listing
    }

    pub fn latest(&self) -> Option<u64> {
        self.commits.last().max(self.checkpoints.keys().next_back()).copied()
    }

    /// The oldest version that can still be rebuilt.
    pub fn earliest(&self) -> Option<u64> {
        self.commits.get(&0).or(self.checkpoints.keys().next()).copied()
    }

    /// The way to `version`, and what its checkpoint says of the table. A checkpoint that its writer left empty or
    /// unfinished is passed over, if the log has the commits that it stands for.
    pub fn open(&self, store: &Store, version: u64) -> Result<(Segment, Vec<TableAction>)> {
        let open =
            |segment: Segment| checkpoint::read_table_actions(store, &segment.checkpoint).map(|it| (segment, it));
        let mut segment = self.segment(version);
        let damage = match open(segment.clone()) {
            Err(error) if error.kind() == ErrorKind::Storage => error,
            outcome => return outcome,
        };
        let mut whole = Self::read(store)?;
        while !segment.checkpoint.is_empty() {
            whole.checkpoints.split_off(&(segment.commits.start() - 1));
            segment = whole.segment(version);
            if !whole.commits.contains(segment.commits.start()) {
                break;
            }
            match open(segment.clone()) {
                Err(error) if error.kind() == ErrorKind::Storage => {}
                outcome => return outcome,
            }
        }
        Err(damage)
    }

    /// A listing may miss a commit that is made while it runs, so gaps show only when the segment is read.
    fn segment(&self, version: u64) -> Segment {
        match self.checkpoints.range(..=version).next_back() {
            Some((base, parts)) => Segment { checkpoint: parts.clone(), commits: base.saturating_add(1)..=version },
            None => Segment { checkpoint: Vec::new(), commits: 0..=version },
        }
    }
}
