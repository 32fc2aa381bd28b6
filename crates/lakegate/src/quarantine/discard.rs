//! Letting quarantined records go.

use std::{collections::HashMap, sync::Arc};

use lakegate_rules::{Detail, FieldPath};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Selection, selection::Taken};
use crate::{
    Actor, Command, Result, Table, TableHandle, error,
    ledger::{Proposal, ProposalExample, QuarantinedRecord},
    text,
    transaction::{Transaction, retry_on_conflict},
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Discarded {
    pub version: u64,
    pub discarded: u64,
    /// The records still quarantined.
    pub quarantined: u64,
}

/// Lets the selected records go, and the examples that proposals took from them. Vacuum then deletes their files.
pub fn discard(handle: &TableHandle, selection: &Selection, actor: &Actor, dry_run: bool) -> Result<Discarded> {
    let mut earlier: Option<Chosen> = None;
    retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        let proposals = table.ledger.all_proposals(handle)?;
        // After a lost race, records that have come since are not among those that were meant.
        let Chosen { taken, per_batch, quoted } = match earlier.take() {
            Some(chosen) if chosen.taken.is_current(&table)? => earlier.insert(chosen),
            _ => earlier.insert(Chosen::new(&table, selection, &proposals)?),
        };
        let discarded: u64 = per_batch.iter().sum();
        if discarded < selection.ids.len() as u64 {
            let unknown = selection.ids.len() as u64 - discarded;
            return Err(error!(
                NoSuchRecord,
                "{count} of the ids named no quarantined record, so nothing was discarded",
                count = unknown
            )
            .with_hint(text!(
                "a record gets a new id when a replay quarantines it again; {list} has the current ids",
                list = Command::QuarantineList
            )));
        }
        let quarantined = table.ledger.quarantined_records().saturating_sub(discarded);
        let outcome = |version| Discarded { version, discarded, quarantined };
        if discarded == 0 || dry_run {
            return Ok(Some(outcome(table.version())));
        }
        let mut transaction = Transaction::on(&table, "DISCARD", actor)?;
        taken.release(selection, &mut transaction)?;
        let origins =
            taken.batches.iter().zip(&*per_batch).filter_map(|(it, count)| Some((it.origin.as_ref()?, *count)));
        transaction.ledger.note_discarded(handle, &origins.collect::<Vec<_>>())?;
        for mut proposal in proposals.into_iter().filter(|it| !it.examples.iter().all(|it| quoted.still_has(it))) {
            proposal.examples.retain(|example| quoted.still_has(example));
            transaction.ledger.put_proposal(proposal);
        }
        transaction.ledger.compact_quarantine(handle)?;
        transaction.decide(&[], vec![Detail::Discarded { records: discarded }], None);
        Ok(transaction.commit(|| taken.keep())?.map(outcome))
    })
}

struct Chosen {
    taken: Taken,
    /// How many records of each batch are selected.
    per_batch: Vec<u64>,
    quoted: Quoted,
}

impl Chosen {
    fn new(table: &Table, selection: &Selection, proposals: &[Proposal]) -> Result<Self> {
        let (taken, mut quoted) = (Taken::new(table, selection)?, Quoted::by(proposals));
        let mut per_batch = vec![0; taken.batches.len()];
        for (batch, count) in taken.batches.iter().zip(&mut per_batch) {
            for record in selection.records(table.store(), batch) {
                quoted.strike(&batch.input.source, record?);
                *count += 1;
            }
        }
        Ok(Self { taken, per_batch, quoted })
    }
}

/// Whether each record that proposals took an example from is discarded, by its line. An example may come from a
/// refused load of the same file by another name, so a record is known by its fault as well as by its source.
struct Quoted {
    by_source: HashMap<(u64, Arc<str>), bool>,
    by_fault: HashMap<(u64, Arc<FieldPath>), bool>,
}

impl Quoted {
    fn by(proposals: &[Proposal]) -> Self {
        let keys = proposals.iter().flat_map(|proposal| &proposal.examples).map(Self::keys);
        let (by_source, by_fault) = keys.map(|(by_source, by_fault)| ((by_source, false), (by_fault, false))).unzip();
        Self { by_source, by_fault }
    }

    fn keys(ProposalExample { path, example }: &ProposalExample) -> ((u64, Arc<str>), (u64, Arc<FieldPath>)) {
        ((example.line, example.source.clone()), (example.line, Arc::new(path.clone())))
    }

    fn strike(&mut self, source: &Arc<str>, QuarantinedRecord { line, faults, .. }: QuarantinedRecord) {
        self.by_source.entry((line, source.clone())).and_modify(|is_struck| *is_struck = true);
        for path in faults.into_iter().filter_map(|fault| fault.path) {
            self.by_fault.entry((line, path)).and_modify(|is_struck| *is_struck = true);
        }
    }

    fn still_has(&self, example: &ProposalExample) -> bool {
        let (by_source, by_fault) = Self::keys(example);
        self.by_source.get(&by_source) != Some(&true) && self.by_fault.get(&by_fault) != Some(&true)
    }
}
