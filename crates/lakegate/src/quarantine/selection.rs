//! Picking quarantined records, and taking them out of the quarantine.

use std::collections::{BTreeSet, HashSet};

use lakegate_rules::{Change, FieldPath, ViolationKind};

use crate::{
    Result, Store, Table,
    ledger::{QuarantineFiles, QuarantinedBatch, QuarantinedRecord},
    quarantine_batches::{remainder, replace_batch},
    transaction::Transaction,
};

/// A record is selected if it meets every condition that is given. The default selects all.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub ids: HashSet<String>,
    pub kind: Option<ViolationKind>,
    /// A fault at this path, or inside it.
    pub path: Option<FieldPath>,
    /// Part of the source's name.
    pub source: Option<String>,
    pub waiting_for: Option<Vec<Change>>,
}

type Batches<'a> = Box<dyn Iterator<Item = Result<QuarantinedBatch>> + 'a>;
pub(super) type Records<'a> = Box<dyn Iterator<Item = Result<QuarantinedRecord>> + Send + 'a>;

impl Selection {
    /// Narrows it to the records that wait for a proposal.
    pub fn for_proposal(self, table: &Table, id: u64) -> Result<Self> {
        Ok(Self { waiting_for: Some(table.proposal(id)?.request.changes().to_vec()), ..self })
    }

    /// Streams the batches that may have a selected record.
    pub(super) fn batches<'a>(&'a self, table: &'a Table, newest_first: bool) -> Result<Batches<'a>> {
        let (ledger, store) = (&table.ledger, table.store());
        let batches: Batches<'a> = if !self.ids.is_empty() {
            let named: BTreeSet<u64> = self.ids.iter().filter_map(|id| id.split_once('-')?.0.parse().ok()).collect();
            let named = ledger.quarantined_batches_numbered(store, &Vec::from_iter(named))?.into_iter().map(Ok);
            if newest_first { Box::new(named.rev()) } else { Box::new(named) }
        } else if newest_first {
            Box::new(ledger.quarantined_batches_newest_first(store)?)
        } else {
            Box::new(ledger.each_quarantined_batch(store)?)
        };
        let may_have = |batch: &QuarantinedBatch| {
            self.source.as_ref().is_none_or(|part| batch.input.source.contains(part))
                && self.waiting_for.as_ref().is_none_or(|changes| batch.waiting.count(changes) > 0)
        };
        Ok(Box::new(batches.filter(move |batch| batch.as_ref().map_or(true, may_have))))
    }

    fn takes_all_of(&self, batch: &QuarantinedBatch) -> bool {
        let all_wait = |changes: &Vec<Change>| batch.waiting.count(changes) == batch.records;
        self.ids.is_empty()
            && self.kind.is_none()
            && self.path.is_none()
            && self.waiting_for.as_ref().is_none_or(all_wait)
    }

    fn takes(&self, batch: &QuarantinedBatch, record: &QuarantinedRecord) -> bool {
        let is_at_path = |path: Option<&FieldPath>| {
            self.path.as_ref().is_none_or(|wanted| path.is_some_and(|it| it.is_within(wanted)))
        };
        let waits = |changes: &Vec<Change>| record.waits().iter().any(|wait| wait.is_met_by_any(changes));
        (self.ids.is_empty() || self.ids.contains(&batch.record_id(record)))
            && record
                .faults
                .iter()
                .any(|fault| self.kind.is_none_or(|kind| kind == fault.kind) && is_at_path(fault.path.as_deref()))
            && self.waiting_for.as_ref().is_none_or(waits)
    }

    pub(super) fn records<'a>(&'a self, store: &Store, batch: &QuarantinedBatch) -> Records<'a> {
        let batch = batch.clone();
        match batch.read(store) {
            Ok(records) => {
                Box::new(records.filter(move |it| it.as_ref().map_or(true, |record| self.takes(&batch, record))))
            }
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }
}

/// The batches that a selection touches, and copies of them without its records.
pub(super) struct Taken {
    pub batches: Vec<QuarantinedBatch>,
    /// `None` for a batch that turns out to have no selected record.
    remainders: Vec<Option<QuarantineFiles>>,
}

impl Taken {
    pub fn new(table: &Table, selection: &Selection) -> Result<Self> {
        Ok(Self { batches: selection.batches(table, false)?.collect::<Result<_>>()?, remainders: Vec::new() })
    }

    /// Whether all the batches are still there, unchanged. Others may have come since.
    pub fn is_current(&self, table: &Table) -> Result<bool> {
        let numbers: Vec<_> = self.batches.iter().map(|batch| batch.number).collect();
        let stored = table.ledger.quarantined_batches_numbered(table.store(), &numbers)?;
        Ok(stored.iter().map(|batch| &batch.file).eq(self.batches.iter().map(|batch| &batch.file)))
    }

    /// Takes the selected records out. The others keep their ids.
    pub fn release(&mut self, selection: &Selection, transaction: &mut Transaction<'_>) -> Result<()> {
        let store = transaction.handle;
        for remainder in
            store.read_each(&self.batches[self.remainders.len()..], |batch| unselected(store, batch, selection))
        {
            self.remainders.push(remainder?);
        }
        for (batch, remainder) in self.batches.iter().zip(&self.remainders) {
            remainder.iter().try_for_each(|rest| replace_batch(batch, rest, transaction))?;
        }
        Ok(())
    }

    pub fn keep(&mut self) {
        self.remainders.iter_mut().flatten().for_each(QuarantineFiles::keep);
    }
}

fn unselected(store: &Store, batch: &QuarantinedBatch, selection: &Selection) -> Result<Option<QuarantineFiles>> {
    if selection.takes_all_of(batch) {
        return Ok(Some(QuarantineFiles::new(store)));
    }
    let first = selection.records(store, batch).next().transpose()?;
    first.map(|_| remainder(store, batch, |record| selection.takes(batch, record))).transpose()
}
