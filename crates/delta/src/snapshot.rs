//! A table as it stands at one version.

use std::{
    collections::BTreeMap,
    sync::{Arc, MutexGuard},
};

use lakegate_error::{Error, Result, error, threads::lock};
use lakegate_store::Store;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    DeltaLog, Metadata, Protocol,
    actions::{Domain, Txn},
    checkpoint, earliest_version,
    listing::Listing,
    log::{Segment, actions_in, commit_path, required},
    mapping::Mapping,
    table_state::{Reminders, State},
};

/// A snapshot that is further behind than this is loaded again from a checkpoint.
const MOST_COMMITS_TO_CATCH_UP: usize = 100;

/// Now and then a poll asks instead whether the table is still the same one, which a missing next commit does not say.
const POLLS_BETWEEN_CHECKS: u32 = 12;

#[derive(Debug, Clone)]
pub struct Snapshot {
    log: DeltaLog,
    state: Arc<State>,
}

impl Snapshot {
    /// The newest version, or `None` if there is no table. Of a table that is in the cache, it reads
    /// only the commits made since.
    pub fn latest(log: &DeltaLog) -> Result<Option<Self>> {
        let known = log.cached().map(|state| Self { log: log.clone(), state });
        match known.map(Self::catch_up).transpose()?.flatten() {
            Some(snapshot) => Ok(Some(snapshot.remembered())),
            None => Self::reload(log),
        }
    }

    /// Like [`Self::latest`], for a caller that asks again and again. A table that has not changed costs one request in
    /// each `interval`, however many callers ask, and this context's own commits show at once.
    pub fn poll(log: &DeltaLog, interval: std::time::Duration) -> Result<Option<Self>> {
        let Some(known) = log.cached().map(|state| Self { log: log.clone(), state }) else { return Self::reload(log) };
        let (last, count) = known.reminders().polled;
        if last.is_some_and(|last| last.elapsed() < interval) {
            return Ok(Some(known));
        }
        known.reminders().polled = (Some(std::time::Instant::now()), count.wrapping_add(1));
        let is_current = match count % POLLS_BETWEEN_CHECKS {
            0 if count > 0 => known.is_in_log()?,
            _ => log.size(&commit_path(known.version() + 1))?.is_none(),
        };
        if is_current { Ok(Some(known)) } else { Self::latest(log) }
    }

    /// Like [`Self::latest`], but takes nothing from memory.
    pub fn reload(log: &DeltaLog) -> Result<Option<Self>> {
        let load = || {
            let listing = Listing::reaching(log, u64::MAX)?;
            listing.latest().map(|version| Self::load(log, &listing, version)).transpose()
        };
        // The log's clean-up may take a file between the listing and the read.
        Ok(load().or_else(|_| load())?.map(Self::remembered))
    }

    pub fn at(log: &DeltaLog, version: u64) -> Result<Self> {
        let known = log.cached().filter(|state| state.version == version);
        if let Some(known) = known.map(|state| Self { log: log.clone(), state })
            && known.is_in_log()?
        {
            return Ok(known);
        }
        let (listing, location) = (Listing::reaching(log, version)?, log.location());
        let latest = listing.latest().ok_or_else(|| no_table(log))?;
        if !(listing.earliest().unwrap_or(0)..=latest).contains(&version) {
            let earliest = earliest_version(log)?;
            return Err(error!(
                NoSuchVersion,
                "{table} has no version {version}: its versions are {earliest} to {latest}",
                table = location,
                version,
                earliest,
                latest
            ));
        }
        Self::load(log, &listing, version)
    }

    fn load(log: &DeltaLog, listing: &Listing, version: u64) -> Result<Self> {
        let (segment, checkpointed) = listing.open(log, version)?;
        let mut state = State {
            version,
            segment: segment.clone(),
            metadata: Metadata::default(),
            protocol: Protocol::default(),
            txns: BTreeMap::new(),
            domains: BTreeMap::new(),
            commit_hash: None,
            in_commit_timestamp: None,
            files_added: 0,
            file_actions_since_checkpoint: 0,
            reminders: Arc::default(),
        };
        let mut metadata = state.apply(checkpointed.into_iter().map(Ok))?;
        let earlier = (*segment.commits.start()..version).map(commit_path);
        for (content, path) in log.read_each(earlier, |path| (required(log, &path), path)) {
            metadata = state.apply(actions_in(log, &path, &content?))?.or(metadata);
        }
        let path = commit_path(version);
        let content = if segment.commits.is_empty() { log.get(&path)? } else { Some(required(log, &path)?) };
        metadata = state.apply(actions_in(log, &path, content.as_deref().unwrap_or_default()))?.or(metadata);
        if metadata.is_none() || state.protocol == Protocol::default() {
            return Err(Error::damaged(format!("read {}", log.location()), "its log has no metadata or no protocol"));
        }
        state.update_metadata(metadata, log)?;
        (state.commit_hash, state.files_added) = (content.as_deref().map(xxh3_64), 0);
        state.file_actions_since_checkpoint *= u64::from(!segment.commits.is_empty());
        Ok(Self { log: log.clone(), state: Arc::new(state) })
    }

    /// `None` if the log has gone on without this snapshot's history.
    fn catch_up(self) -> Result<Option<Self>> {
        let mut commits = Vec::new();
        while let Some(content) = self.log.get(&commit_path(self.version() + 1 + commits.len() as u64))? {
            if commits.len() == MOST_COMMITS_TO_CATCH_UP {
                return Ok(None);
            }
            commits.push(content);
        }
        // Clean-up takes the oldest commits first. While ours is there, the one that was missing is yet to be made.
        if !self.is_in_log()? {
            return Ok(None);
        }
        Ok(commits.iter().try_fold(self, |snapshot, content| snapshot.next(content)).ok())
    }

    /// Whether the log still has this version's commit: it may have been cleaned up, or the table made anew.
    pub(crate) fn is_in_log(&self) -> Result<bool> {
        Ok(self.log.get(&commit_path(self.version()))?.as_deref().map(xxh3_64) == self.state.commit_hash)
    }

    /// Whether the log can no longer rebuild `version`, which is this one or a later one.
    pub fn log_starts_after(&self, version: u64) -> Result<bool> {
        // Clean-up takes the oldest files first, so the one that this snapshot starts from mostly spares a listing.
        let first = self.segment().checkpoint.first().cloned().unwrap_or_else(|| commit_path(0));
        Ok(self.log.size(&first)?.is_none() && earliest_version(&self.log)? > version)
    }

    /// The version that the commit with this content makes of this one.
    pub(crate) fn next(mut self, content: &[u8]) -> Result<Self> {
        let state = Arc::make_mut(&mut self.state);
        state.version += 1;
        state.segment.commits = *state.segment.commits.start()..=state.version;
        state.commit_hash = Some(xxh3_64(content));
        let metadata = state.apply(actions_in(&self.log, &commit_path(state.version), content))?;
        state.update_metadata(metadata, &self.log)?;
        Ok(self)
    }

    /// `segment` is this version's own checkpoint.
    pub(crate) fn starting_from(mut self, segment: Segment) -> Self {
        let state = Arc::make_mut(&mut self.state);
        (state.segment, state.file_actions_since_checkpoint) = (segment, 0);
        self
    }

    /// For reading files as a commit will leave them.
    pub(crate) fn with_metadata(mut self, metadata: &Metadata) -> Self {
        Arc::make_mut(&mut self.state).metadata.clone_from(metadata);
        self
    }

    pub(crate) fn remembered(self) -> Self {
        if self.state.commit_hash.is_some() {
            self.log.cache(self.state.clone());
        }
        self
    }

    pub fn version(&self) -> u64 {
        self.state.version
    }

    pub fn store(&self) -> &Store {
        &self.log
    }

    pub fn metadata(&self) -> &Metadata {
        &self.state.metadata
    }

    pub fn protocol(&self) -> &Protocol {
        &self.state.protocol
    }

    pub(crate) fn segment(&self) -> &Segment {
        &self.state.segment
    }

    /// The property counts only under a protocol that has the feature.
    pub(crate) fn mapping(&self) -> Mapping {
        if self.protocol().maps_columns() { Mapping::of(self.metadata()) } else { Mapping::None }
    }

    pub fn maps_columns(&self) -> bool {
        self.mapping() != Mapping::None
    }

    /// The value that the log gave this application last, which need not be the highest.
    pub fn txn_version(&self, app_id: &str) -> Option<i64> {
        self.state.txns.get(app_id).map(|txn| txn.version)
    }

    /// Every application with its value.
    pub fn txn_versions(&self) -> impl Iterator<Item = (&str, i64)> {
        self.txns().map(|txn| (txn.app_id.as_str(), txn.version))
    }

    pub(crate) fn txns(&self) -> impl Iterator<Item = &Txn> {
        self.state.txns.values()
    }

    pub(crate) fn domains(&self) -> &BTreeMap<String, Domain> {
        &self.state.domains
    }

    pub(crate) fn in_commit_timestamp(&self) -> Option<i64> {
        self.state.in_commit_timestamp
    }

    pub(crate) fn file_actions_since_checkpoint(&self) -> u64 {
        self.state.file_actions_since_checkpoint
    }

    /// The files that commits have added since this process loaded the table.
    pub fn files_added(&self) -> u64 {
        self.state.files_added
    }

    pub fn reminders(&self) -> MutexGuard<'_, Reminders> {
        lock(&self.state.reminders)
    }

    /// About how many files the table had at its last checkpoint, without reading them.
    pub fn checkpointed_files(&self) -> Result<i64> {
        Ok(checkpoint::last(self.store())?.map_or(0, |last| last.files()))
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
        Err(error!(
            UnsupportedFeature,
            "cannot {verb} {table}: it uses {obstacle}, which lakegate does not support",
            table = location
        ))
    }
}

pub fn no_table(store: &Store) -> Error {
    error!(NoSuchTable, "there is no table at {table}", table = store.location())
}
