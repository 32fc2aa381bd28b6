//! A table as it stands at one version.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    AddFile, FileBatches, Metadata, Protocol,
    actions::{FileAction, RemoveFile, TableAction, Txn, decode_uri},
    log::{Listing, Segment},
};
use crate::{Error, Result, Store};

#[derive(Debug, Clone)]
pub struct Snapshot(Arc<State>);

/// All but the files, which an append never needs.
#[derive(Debug)]
struct State {
    store: Store,
    version: u64,
    segment: Segment,
    metadata: Metadata,
    protocol: Protocol,
    txns: BTreeMap<String, Txn>,
}

impl Snapshot {
    /// The newest version, or `None` if there is no table.
    pub fn latest(store: &Store) -> Result<Option<Self>> {
        let listing = Listing::read(store)?;
        listing.latest().map(|version| Self::load(store, &listing, version)).transpose()
    }

    pub fn at(store: &Store, version: u64) -> Result<Self> {
        let (listing, location) = (Listing::read(store)?, store.location());
        let latest = listing.latest().ok_or_else(|| no_table(store))?;
        let earliest = listing.earliest().unwrap_or(0);
        if !(earliest..=latest).contains(&version) {
            let message = format!("{location} has no version {version}: its versions are {earliest} to {latest}");
            return Err(Error::invalid(message));
        }
        Self::load(store, &listing, version)
    }

    fn load(store: &Store, listing: &Listing, version: u64) -> Result<Self> {
        let segment = listing.segment(version);
        let (mut metadata, mut protocol, mut txns) = (None, None, BTreeMap::new());
        segment.replay(store, &["metaData", "protocol", "txn"], |actions: Vec<TableAction>| {
            for action in actions {
                metadata = action.meta_data.or(metadata.take());
                protocol = action.protocol.or(protocol.take());
                txns.extend(action.txn.map(|txn| (txn.app_id.clone(), txn)));
            }
        })?;
        let (Some(metadata), Some(protocol)) = (metadata, protocol) else {
            return Err(Error::storage(format!("read {}", store.location()), "its log has no metadata or no protocol"));
        };
        let metadata = Metadata::from_stored(metadata, store.location())?;
        Ok(Self(Arc::new(State { store: store.clone(), version, segment, metadata, protocol, txns })))
    }

    pub fn version(&self) -> u64 {
        self.0.version
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    pub fn protocol(&self) -> &Protocol {
        &self.0.protocol
    }

    /// The value that the log gave this application last, which need not be the highest.
    pub fn txn_version(&self, app_id: &str) -> Result<Option<i64>> {
        Ok(self.0.txns.get(app_id).map(|txn| txn.version))
    }

    /// Every application with its value.
    pub fn txn_versions(&self) -> impl Iterator<Item = (&str, i64)> {
        self.txns().map(|txn| (txn.app_id.as_str(), txn.version))
    }

    pub(super) fn txns(&self) -> impl Iterator<Item = &Txn> {
        self.0.txns.values()
    }

    /// The data files, oldest first, as far as another engine's checkpoint has not shuffled them.
    pub fn files(&self) -> Result<Vec<AddFile>> {
        Ok(self.replay_files(&["add"])?.0)
    }

    pub(super) fn files_and_tombstones(&self) -> Result<(Vec<AddFile>, Vec<RemoveFile>)> {
        self.replay_files(&["add", "remove"])
    }

    fn replay_files(&self, columns: &[&str]) -> Result<(Vec<AddFile>, Vec<RemoveFile>)> {
        self.check_readable()?;
        // Engines escape paths differently, so they are compared decoded.
        let (mut live, mut tombstones, mut order) = (HashMap::new(), BTreeMap::new(), 0_u64);
        self.0.segment.replay(self.store(), columns, |mut actions: Vec<FileAction>| {
            for remove in actions.iter_mut().filter_map(|action| action.remove.take()) {
                let path = decode_uri(&remove.path);
                live.remove(&path);
                tombstones.insert(path, remove);
            }
            for add in actions.into_iter().filter_map(|action| action.add) {
                let path = decode_uri(&add.path);
                tombstones.remove(&path);
                live.insert(path, (order, add));
                order += 1;
            }
        })?;
        let mut live: Vec<_> = live.into_values().collect();
        live.sort_unstable_by_key(|(order, _)| *order);
        Ok((live.into_iter().map(|(_, add)| add).collect(), tombstones.into_values().collect()))
    }

    /// Streams a file's rows in this version's schema, partition columns included.
    pub fn read_file(&self, file: &AddFile) -> Result<FileBatches> {
        self.check_readable()?;
        FileBatches::open(self.store(), file, &self.metadata().schema, &self.metadata().partition_columns)
    }

    pub fn check_readable(&self) -> Result<()> {
        self.refuse("read", self.protocol().obstacle_to_reading(self.metadata()))
    }

    pub fn check_writable(&self) -> Result<()> {
        self.refuse("write to", self.protocol().obstacle_to_writing(self.metadata()))
    }

    fn refuse(&self, verb: &str, obstacle: Option<String>) -> Result<()> {
        let Some(obstacle) = obstacle else { return Ok(()) };
        let location = self.store().location();
        Err(Error::unsupported(format!(
            "cannot {verb} {location}: it uses {obstacle}, which lakegate does not support"
        )))
    }
}

pub(crate) fn no_table(store: &Store) -> Error {
    Error::invalid(format!("there is no table at {}", store.location()))
}
