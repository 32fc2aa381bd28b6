//! The ledger at one version.

use std::collections::{BTreeSet, HashSet};

use lakegate_rules::Waiting;
use serde::{Deserialize, Serialize};

use super::{
    Decision, Governed, KeyState, Loaded, Proposal, QuarantinedBatch, Receipts, Streams, sorted_map::SortedMap,
};
use crate::{Result, Store};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The table as lakegate last left it. None until lakegate first commits.
    pub governed: Option<Governed>,
    /// What a restore rewinds.
    pub intake: Intake,
    pub proposals: SortedMap<Proposal>,
    pub decisions: SortedMap<Decision>,
    /// Changes from outside up to this version have been seen by a person.
    pub acknowledged: Option<u64>,
    /// A vacuum has deleted, or is deleting, what only the versions before this one need.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vacuumed_before: Option<u64>,
    /// By name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub consumers: Vec<super::Consumer>,
    /// The id of the key that values are masked with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask_key: Option<String>,
    /// Whether a proposal or a decision has asked for more than a plain change of schema.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_repairs: bool,
    counters: Counters,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Intake {
    /// By the file's full path.
    pub loaded: SortedMap<Loaded>,
    /// The version that each `--id` was committed in.
    pub ids: SortedMap<u64>,
    /// The rows whose rescued values wait for an open proposal. Quarantined records are counted in their batches.
    pub rescued: Waiting,
    /// What each idempotency key wrote.
    pub receipts: Receipts,
    #[serde(skip_serializing_if = "Streams::is_empty")]
    pub streams: Streams,
    /// The last number that each writer of numbered batches has committed.
    #[serde(skip_serializing_if = "SortedMap::is_empty")]
    pub jobs: SortedMap<i64>,
    #[serde(skip_serializing_if = "KeyState::is_empty")]
    pub keys: KeyState,
    /// The last run of each statement that fills the table from others.
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub job_runs: std::collections::BTreeMap<String, super::JobRun>,
    /// The versions whose commits another writer overwrote, and that a repair has made up for.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub overwritten: BTreeSet<u64>,
    #[serde(rename = "held")]
    pub(super) quarantined: SortedMap<QuarantinedBatch>,
    #[serde(rename = "held_records")]
    pub(super) quarantined_records: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Counters {
    #[serde(rename = "held_batches")]
    quarantined_batches: u64,
    proposals: u64,
    decisions: u64,
}

/// Numbers as keys that sort in their order.
fn key(number: u64) -> String {
    format!("{number:012}")
}

impl Ledger {
    /// Moves what has grown too large for a head into segments.
    pub(super) fn flush(&mut self, store: &Store) -> Result<()> {
        self.intake.loaded.flush(store)?;
        self.intake.ids.flush(store)?;
        self.intake.receipts.flush(store, chrono::Utc::now())?;
        self.intake.jobs.flush(store)?;
        self.intake.quarantined.flush(store)?;
        self.proposals.flush(store)?;
        self.decisions.flush(store)
    }

    /// Every file that this head reaches.
    pub fn files(&self, store: &Store) -> Result<Vec<String>> {
        Ok(self.files_with(&self.quarantined_batches(store)?))
    }

    /// Adds those files to the files of other heads, and reads no segment twice. It may add some that only an
    /// earlier head reaches.
    pub fn gather_files(&self, store: &Store, files: &mut HashSet<String>) -> Result<()> {
        files.extend(self.files_with(&self.intake.quarantined.unseen_values(store, files)?));
        Ok(())
    }

    fn files_with(&self, batches: &[QuarantinedBatch]) -> Vec<String> {
        let Intake { loaded, ids, receipts, jobs, quarantined, .. } = &self.intake;
        let maps = [loaded.segment_paths(), ids.segment_paths(), receipts.segment_paths(), quarantined.segment_paths()];
        let mut files = maps.concat();
        files.extend(jobs.segment_paths());
        files.extend(self.intake.keys.deletes.iter().map(|file| file.path.clone()));
        files.extend(self.proposals.segment_paths().into_iter().chain(self.decisions.segment_paths()));
        files.extend(batches.iter().flat_map(QuarantinedBatch::files).cloned());
        files
    }

    /// Whether a file that lists the quarantined batches is missing or cannot be decoded.
    pub(crate) fn has_damaged_quarantine(&self, store: &Store) -> Result<bool> {
        self.intake.quarantined.is_damaged(store)
    }

    pub(crate) fn has_same_quarantine(&self, other: &Self) -> bool {
        (self.counters.quarantined_batches, self.quarantined_records())
            == (other.counters.quarantined_batches, other.quarantined_records())
    }

    pub fn quarantined_records(&self) -> u64 {
        self.intake.quarantined_records
    }

    /// Oldest first.
    pub fn quarantined_batches(&self, store: &Store) -> Result<Vec<QuarantinedBatch>> {
        self.each_quarantined_batch(store)?.collect()
    }

    pub fn each_quarantined_batch<'a>(
        &'a self,
        store: &'a Store,
    ) -> Result<impl Iterator<Item = Result<QuarantinedBatch>>> {
        self.intake.quarantined.values(store)
    }

    pub fn quarantined_batches_newest_first(
        &self,
        store: &Store,
    ) -> Result<impl Iterator<Item = Result<QuarantinedBatch>>> {
        self.intake.quarantined.values_back(store)
    }

    /// Those of these numbers that are quarantined, in this order.
    pub fn quarantined_batches_numbered(&self, store: &Store, numbers: &[u64]) -> Result<Vec<QuarantinedBatch>> {
        let keys: Vec<_> = numbers.iter().copied().map(key).collect();
        Ok(self.intake.quarantined.get_many(store, &keys)?.into_iter().flatten().collect())
    }

    /// Gives the batch its number, unless it has one.
    pub fn quarantine(&mut self, mut batch: QuarantinedBatch) {
        if batch.number == 0 {
            self.counters.quarantined_batches += 1;
            batch.number = self.counters.quarantined_batches;
        }
        self.intake.quarantined_records = self.intake.quarantined_records.saturating_add(batch.records);
        self.intake.quarantined.put(key(batch.number), batch);
    }

    pub fn release(&mut self, batch: &QuarantinedBatch) {
        self.intake.quarantined_records = self.intake.quarantined_records.saturating_sub(batch.records);
        self.intake.quarantined.remove(&key(batch.number));
    }

    pub fn proposal(&self, store: &Store, id: u64) -> Result<Option<Proposal>> {
        self.proposals.get(store, &key(id))
    }

    /// The newest proposal's number, or 0.
    pub fn last_proposal(&self) -> u64 {
        self.counters.proposals
    }

    /// Oldest first.
    pub fn all_proposals(&self, store: &Store) -> Result<Vec<Proposal>> {
        self.proposals.values(store)?.collect()
    }

    /// Gives the proposal its number, unless it has one, and returns that.
    pub fn put_proposal(&mut self, mut proposal: Proposal) -> u64 {
        if proposal.id == 0 {
            self.counters.proposals += 1;
            proposal.id = self.counters.proposals;
        }
        let id = proposal.id;
        self.has_repairs |= matches!(proposal.request, super::Request::Rollback { quarantines: true, .. })
            || proposal.request.changes().iter().any(lakegate_rules::Change::is_repair);
        self.proposals.put(key(id), proposal);
        id
    }

    /// Oldest first.
    pub fn all_decisions(&self, store: &Store) -> Result<Vec<Decision>> {
        self.decisions.values(store)?.collect()
    }

    pub(crate) fn decide(&mut self, decision: Decision) {
        self.has_repairs |= decision.changes.iter().any(lakegate_rules::Change::is_repair);
        self.counters.decisions += 1;
        self.decisions.put(key(self.counters.decisions), decision);
    }

    /// The names of the consumers that these changes would break.
    pub fn broken_consumers(&self, changes: &[lakegate_rules::Change]) -> Vec<String> {
        let broken = self.consumers.iter().filter(|it| changes.iter().any(|change| it.is_broken_by(change)));
        broken.map(|it| it.name.clone()).collect()
    }

    /// Leaves no superseded entry in the maps that name or quote quarantined records.
    pub(crate) fn compact_quarantine(&mut self, store: &Store) -> Result<()> {
        self.intake.quarantined.compact(store)?;
        self.proposals.compact(store)
    }
}
