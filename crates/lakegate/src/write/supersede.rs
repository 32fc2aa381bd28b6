//! The quarantined records that a write replaces.
//!
//! An overwrite replaces all of them, and a write with a predicate those that meet it. A write that is meant to be run
//! again also replaces the copies of what it quarantines, and a whole line the one that was caught half written. A
//! query of the table itself cannot carry the quarantine over, so it replaces only those copies.

use std::collections::{BTreeMap, HashMap, HashSet};

use lakegate_delta::Metadata;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::Xxh3;

use super::{
    CutLine, Source,
    coverage::{Coverage, Covered},
    stage::Staged,
    target::Target,
};
use crate::{
    Error, Result, Store, Table, error,
    ledger::{ProposalExample, ProposalState, QuarantineFiles, QuarantinedBatch, QuarantinedRecord, SourceFile},
    quarantine_batches::{remainder, replace_batch, whole_bytes},
    transaction::Transaction,
};

/// The line of each record, by its number.
type Lines = BTreeMap<u64, u64>;

/// It is kept from one attempt to commit to the next, so that each batch is read once.
#[derive(Default)]
pub struct Superseded {
    /// The batches that lose records. None stands for all of a batch's.
    leaving: Vec<(QuarantinedBatch, Option<Lines>)>,
    /// The table that the following were worked out for.
    metadata: Option<Metadata>,
    /// By the batch's file.
    replaced: HashMap<String, Lines>,
    remainders: HashMap<String, (Lines, QuarantineFiles)>,
    /// The records that the write quarantines and that have met no earlier copy, counted by their digest.
    unmatched: Option<HashMap<u128, u64>>,
}

/// Where a batch's records came from, in the spelling that is least likely to differ between two runs.
fn provenance<'a>(batch: &'a QuarantinedBatch, origin: Option<&'a SourceFile>) -> &'a str {
    origin.map_or(&batch.input.source, |origin| &origin.path)
}

/// The records that a write quarantines, by which their earlier copies are known.
struct Own<'a> {
    store: &'a Store,
    /// Each with its provenance.
    batches: Vec<(&'a QuarantinedBatch, String)>,
    /// The columns in which a copy may differ.
    volatile: &'a [String],
    replaces_only_copies: bool,
}

impl Own<'_> {
    fn digest(&self, provenance: &str, record: &QuarantinedRecord) -> Result<u128> {
        let (bytes, mut hasher) = (whole_bytes(self.store, record)?, Xxh3::new());
        let mut add = |part: &[u8]| [part, b"\0"].into_iter().for_each(|part| hasher.update(part));
        add(provenance.as_bytes());
        let parse = || serde_json::from_slice::<BTreeMap<String, &RawValue>>(&bytes).ok();
        match (!self.volatile.is_empty()).then(parse).flatten() {
            None => add(&bytes),
            Some(fields) => {
                let stable = fields.iter().filter(|(name, _)| !self.volatile.contains(name));
                stable.flat_map(|(name, value)| [name.as_bytes(), value.get().as_bytes()]).for_each(add);
            }
        }
        Ok(hasher.digest128())
    }

    fn count_by_digest(&self) -> Result<HashMap<u128, u64>> {
        let mut counts = HashMap::new();
        for (batch, provenance) in &self.batches {
            for record in batch.read(self.store)? {
                *counts.entry(self.digest(provenance, &record?)?).or_default() += 1;
            }
        }
        Ok(counts)
    }
}

/// A record that waits in the quarantine must meet the write's predicate too, or a replay would put it outside.
pub fn outside_predicate(target: &Target<'_>, staged: &Staged) -> Result<Option<Error>> {
    let predicate = target.options.operation.predicate();
    let Some(predicate) = predicate.filter(|_| !target.starts_empty() && !staged.quarantined.batches().is_empty())
    else {
        return Ok(None);
    };
    let coverage = Coverage::new(target.handle.engine(), &target.metadata, &target.policy, predicate)?;
    for batch in staged.quarantined.batches() {
        let position = coverage.of(target.handle, batch)?.iter().position(|covered| *covered == Covered::No);
        if let Some(record) = position.map(|at| batch.read(target.handle)?.nth(at).transpose()).transpose()?.flatten() {
            let place = format!("{}:{}", batch.input.source, record.line);
            return Ok(Some(error!(
                OutsidePredicate,
                "the record at {place} does not meet the predicate {predicate}; nothing was written", predicate
            )));
        }
    }
    Ok(None)
}

impl Superseded {
    /// Finds what this attempt replaces, but for lines that were cut.
    pub fn find(&mut self, target: &Target<'_>, staged: &Staged, source: &dyn Source) -> Result<()> {
        self.leaving.clear();
        let Some(table) = target.table.filter(|table| table.ledger.quarantined_records() > 0) else { return Ok(()) };
        let reads_target = source.describe().reads_target;
        if !target.keeps_rows() && !reads_target {
            self.leaving =
                table.ledger.quarantined_batches(target.handle)?.into_iter().map(|batch| (batch, None)).collect();
            return Ok(());
        }
        let predicate = target.options.operation.predicate();
        let replaces_some = if reads_target { !staged.quarantined.batches().is_empty() } else { predicate.is_some() };
        if !replaces_some {
            return Ok(());
        }
        let batches = table.ledger.quarantined_batches(target.handle)?;
        let files: HashSet<_> = batches.iter().map(|batch| &batch.file).collect();
        if self.metadata.as_ref() != Some(table.metadata()) || !self.replaced.keys().all(|file| files.contains(file)) {
            *self = Self { metadata: Some(table.metadata().clone()), ..Self::default() };
        }
        let coverage = predicate
            .map(|it| Coverage::new(target.handle.engine(), table.metadata(), &target.policy, it))
            .transpose()?;
        let from =
            |batch: &QuarantinedBatch| provenance(batch, source.origin(batch.input.id.original()).as_ref()).to_owned();
        let own = Own {
            store: target.handle,
            batches: staged.quarantined.batches().iter().map(|batch| (batch, from(batch))).collect(),
            volatile: if reads_target { &source.describe().volatile_columns } else { &[] },
            replaces_only_copies: reads_target,
        };
        for batch in batches {
            if !self.replaced.contains_key(&batch.file) {
                let lines = self.replaced_in(&batch, coverage.as_ref(), &own)?;
                self.replaced.insert(batch.file.clone(), lines);
            }
            let lines = self.replaced[&batch.file].clone();
            self.leaving.extend((!lines.is_empty()).then_some((batch, Some(lines))));
        }
        Ok(())
    }

    fn replaced_in(&mut self, batch: &QuarantinedBatch, coverage: Option<&Coverage>, own: &Own<'_>) -> Result<Lines> {
        let store = own.store;
        let (from, mut lines) = (provenance(batch, batch.origin.as_ref()), Lines::new());
        let mut unmatched = match &mut self.unmatched {
            _ if own.batches.iter().all(|(_, provenance)| provenance != from) => None,
            Some(unmatched) => Some(unmatched),
            none => Some(none.insert(own.count_by_digest()?)),
        };
        if unmatched.is_none() && own.replaces_only_copies {
            return Ok(lines);
        }
        let covered = coverage.map_or(Ok(Vec::new()), |coverage| coverage.of(store, batch))?;
        if unmatched.is_none() && !covered.contains(&Covered::Yes) {
            return Ok(lines);
        }
        for (position, record) in batch.read(store)?.enumerate() {
            let (record, covered) = (record?, covered.get(position));
            let copies = match &mut unmatched {
                // The predicate may read a column in which copies differ, and by it leave the earlier row alone.
                _ if covered == Some(&Covered::No) => None,
                Some(unmatched) => unmatched.get_mut(&own.digest(from, &record)?).filter(|count| **count > 0),
                None => None,
            };
            let is_copy = copies.map(|count| *count -= 1).is_some();
            if is_copy || (covered == Some(&Covered::Yes) && !own.replaces_only_copies) {
                lines.insert(record.number, record.line);
            }
        }
        Ok(lines)
    }

    /// Adds the records that each of these lines left in the quarantine, and counts them.
    pub fn find_cut(&mut self, table: &Table, cut_lines: &[CutLine]) -> Result<Vec<u64>> {
        let (store, mut counts) = (table.store(), Vec::new());
        let mut batches = table.ledger.quarantined_batches(store)?;
        for CutLine { origin, tail } in cut_lines {
            // The file may have had another path then, so its content must do where its path finds nothing.
            let origins = batches.iter().filter_map(|batch| batch.origin.as_ref());
            let alike =
                origins.filter(|it| it.content == origin.content).min_by_key(|it| it.path != origin.path).cloned();
            let mut count = 0;
            for batch in batches.extract_if(.., |batch| alike.is_some() && batch.origin == alike) {
                let records = batch.read(store)?.map(|record| record.map(|it| (it.number, it.line)));
                let lines = records.filter(|it| !matches!(it, Ok((_, line)) if *line < tail.line));
                let lines: Lines = lines.collect::<Result<_>>()?;
                count += lines.len() as u64;
                self.leaving.extend((!lines.is_empty()).then_some((batch, Some(lines))));
            }
            counts.push(count);
        }
        Ok(counts)
    }

    pub fn count(&self) -> u64 {
        self.leaving.iter().map(|(batch, lines)| lines.as_ref().map_or(batch.records, |it| it.len() as u64)).sum()
    }

    /// A reviewer must not be shown values that will never be written.
    pub fn drop_examples(&self, transaction: &mut Transaction<'_>) -> Result<()> {
        if self.leaving.is_empty() {
            return Ok(());
        }
        let stays = |ProposalExample { example, .. }: &ProposalExample| {
            let has_line = |lines: &Lines| lines.values().any(|line| *line == example.line);
            let mut from_source = self.leaving.iter().filter(|(batch, _)| batch.input.source == example.source);
            !from_source.any(|(_, lines)| lines.as_ref().is_none_or(has_line))
        };
        for mut proposal in transaction.ledger.all_proposals(transaction.handle)? {
            if proposal.state == ProposalState::Open && !proposal.examples.iter().all(stays) {
                proposal.examples.retain(stays);
                transaction.ledger.put_proposal(proposal);
            }
        }
        Ok(())
    }

    /// Takes the records out of the quarantine. The others keep their ids.
    pub fn release(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let (store, mut earlier) = (transaction.handle, std::mem::take(&mut self.remainders));
        for (batch, lines) in &self.leaving {
            let Some(lines) = lines.as_ref().filter(|lines| (lines.len() as u64) < batch.records) else {
                transaction.ledger.release(batch);
                continue;
            };
            let rest = match earlier.remove(&batch.file).filter(|(without, _)| without == lines) {
                Some((_, rest)) => rest,
                None => remainder(store, batch, |record| lines.contains_key(&record.number))?,
            };
            replace_batch(batch, &rest, transaction)?;
            self.remainders.insert(batch.file.clone(), (lines.clone(), rest));
        }
        let counts =
            self.leaving.iter().filter_map(|(it, lines)| Some((it.origin.as_ref()?, lines.as_ref()?.len() as u64)));
        transaction.ledger.note_discarded(store, &counts.collect::<Vec<_>>())
    }

    /// Call it once a commit names the remainders, or may.
    pub fn keep(&mut self) {
        self.remainders.values_mut().for_each(|(_, rest)| rest.keep());
    }
}
