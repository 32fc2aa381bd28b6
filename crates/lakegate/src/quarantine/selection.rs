//! Picking held records, and taking them out of the quarantine.

use std::collections::HashSet;

use lakegate_rules::{Change, FieldPath, ViolationKind};

use crate::{
    Error, Result, Store, Table,
    ledger::{HeldBatch, HeldFiles, HeldRecord},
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

pub(super) type Records<'a> = Box<dyn Iterator<Item = Result<HeldRecord>> + Send + 'a>;

impl Selection {
    /// Narrows it to the records that wait for a proposal.
    pub fn for_proposal(self, table: &Table, id: u64) -> Result<Self> {
        let proposal = table.ledger.proposal(table.store(), id)?;
        let proposal = proposal.ok_or_else(|| Error::invalid(format!("{} has no proposal {id}", table.location())))?;
        Ok(Self { waiting_for: Some(proposal.request.changes().to_vec()), ..self })
    }

    /// The batches that may have a selected record.
    pub(super) fn batches(&self, table: &Table) -> Result<Vec<HeldBatch>> {
        let named: HashSet<u64> = self.ids.iter().filter_map(|id| id.split_once('-')?.0.parse().ok()).collect();
        let mut batches = table.ledger.held_batches(table.store())?;
        batches.retain(|batch| {
            (self.ids.is_empty() || named.contains(&batch.number))
                && self.source.as_ref().is_none_or(|part| batch.input.source.contains(part))
                && self.waiting_for.as_ref().is_none_or(|changes| batch.waiting.count(changes) > 0)
        });
        Ok(batches)
    }

    fn takes_whole_batches(&self) -> bool {
        self.ids.is_empty() && self.kind.is_none() && self.path.is_none() && self.waiting_for.is_none()
    }

    fn takes(&self, batch: &HeldBatch, record: &HeldRecord) -> bool {
        let is_at_path = |path: Option<&FieldPath>| {
            self.path.as_ref().is_none_or(|wanted| path.is_some_and(|it| it.is_within(wanted)))
        };
        let waits =
            |changes: &Vec<Change>| record.waits().iter().any(|wait| changes.iter().any(|it| wait.is_met_by(it)));
        (self.ids.is_empty() || self.ids.contains(&batch.record_id(record)))
            && record
                .faults
                .iter()
                .any(|fault| self.kind.is_none_or(|kind| kind == fault.kind) && is_at_path(fault.path.as_deref()))
            && self.waiting_for.as_ref().is_none_or(waits)
    }

    pub(super) fn records<'a>(&'a self, store: &Store, batch: &HeldBatch) -> Records<'a> {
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
    pub batches: Vec<HeldBatch>,
    remainders: Vec<HeldFiles>,
}

impl Taken {
    pub fn new(table: &Table, selection: &Selection) -> Result<Self> {
        Ok(Self { batches: selection.batches(table)?, remainders: Vec::new() })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.batches.iter().map(|batch| &batch.file).eq(other.batches.iter().map(|batch| &batch.file))
    }

    /// Takes the selected records out. The others keep their ids.
    pub fn release(&mut self, selection: &Selection, transaction: &mut Transaction<'_>) -> Result<()> {
        let store = transaction.store;
        for (position, batch) in self.batches.iter().enumerate() {
            if position == self.remainders.len() {
                self.remainders.push(remainder(store, batch, selection)?);
            }
            transaction.ledger.release(batch);
            for rest in self.remainders[position].batches() {
                rest.check_not_vacuumed(store)?;
                let HeldBatch { number, held_at, origin, .. } = batch.clone();
                transaction.ledger.hold(HeldBatch { number, held_at, origin, ..rest.clone() });
            }
        }
        Ok(())
    }

    pub fn keep(&mut self) {
        self.remainders.iter_mut().for_each(HeldFiles::keep);
    }
}

fn remainder(store: &Store, batch: &HeldBatch, selection: &Selection) -> Result<HeldFiles> {
    let mut files = HeldFiles::new(store);
    if !selection.takes_whole_batches() {
        for record in batch.read(store)? {
            let record = record?;
            if !selection.takes(batch, &record) {
                files.push(&batch.input, record)?;
            }
        }
        files.close()?;
    }
    Ok(files)
}
