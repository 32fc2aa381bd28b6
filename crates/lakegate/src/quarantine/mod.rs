//! Held records: looking at them, landing them, and letting them go.

mod corrected;
mod page;
mod replay;
mod selection;

use std::{io::Read, sync::Arc};

use chrono::{DateTime, Utc};
use lakegate_formats::escape_invalid;
use lakegate_rules::{FieldPath, ViolationKind};
use serde::Serialize;

use crate::{
    Actor, Error, Result, Store, Table,
    ledger::{HeldBatch, HeldRecord, ProposalExample, StoredFault},
    transaction::{Transaction, until_settled},
    words::counted,
};
pub use page::{HeldExcerpt, Page, page};
pub use replay::{Replay, Replayed, replay};
pub use selection::Selection;
use selection::Taken;

#[derive(Debug, Clone, Serialize)]
pub struct HeldView {
    pub id: String,
    pub source: Arc<str>,
    pub line: u64,
    #[serde(flatten)]
    pub kafka: Option<KafkaPlace>,
    /// The first of its faults.
    pub kind: ViolationKind,
    pub path: Option<Arc<FieldPath>>,
    pub reason: Arc<str>,
    /// Its bytes as they came. Any that are not UTF-8 show as `\xNN`.
    pub record: String,
    pub held_at: DateTime<Utc>,
    pub faults: Vec<StoredFault>,
}

#[derive(Debug, Clone, Serialize)]
pub struct KafkaPlace {
    pub topic: Arc<str>,
    pub partition: i32,
    pub offset: u64,
}

/// Streams the selected records, oldest first.
pub fn list<'a>(table: &'a Table, selection: &'a Selection) -> Result<impl Iterator<Item = Result<HeldView>> + 'a> {
    let store = table.store();
    Ok(selection
        .batches(table)?
        .into_iter()
        .flat_map(move |batch| selection.records(store, &batch).map(move |record| view(store, &batch, record?))))
}

fn view(store: &Store, batch: &HeldBatch, mut record: HeldRecord) -> Result<HeldView> {
    if let Some(mut file) = record.spool(store)? {
        record.bytes.clear();
        file.read_to_end(&mut record.bytes).map_err(|cause| Error::storage("read a held record", cause))?;
    }
    let first =
        record.faults.first().ok_or_else(|| Error::storage(format!("read {}", batch.file), "a record has no fault"))?;
    Ok(HeldView {
        id: batch.record_id(&record),
        source: batch.input.source.clone(),
        line: record.line,
        kafka: batch.input.kafka.clone().map(|it| KafkaPlace {
            topic: it.topic,
            partition: it.partition,
            offset: record.line,
        }),
        kind: first.kind,
        path: first.path.clone(),
        reason: first.reason.clone(),
        record: escape_invalid(&record.bytes).into_owned(),
        held_at: batch.held_at,
        faults: record.faults,
    })
}

#[derive(Debug, Clone, Serialize)]
pub struct Discarded {
    pub version: u64,
    pub discarded: u64,
    /// The records still held.
    pub quarantined: u64,
}

/// Lets the selected records go, and the examples that proposals took from them. Vacuum then deletes their files.
pub fn discard(store: &Store, selection: &Selection, actor: &Actor, dry_run: bool) -> Result<Discarded> {
    until_settled(store, || {
        let table = Table::open(store)?;
        let mut proposals = table.ledger.all_proposals(store)?;
        proposals.retain(|proposal| !proposal.examples.is_empty());
        let mut taken = Taken::new(&table, selection)?;
        let mut per_batch = vec![0; taken.batches.len()];
        for (batch, count) in taken.batches.iter().zip(&mut per_batch) {
            for record in selection.records(store, batch) {
                let HeldRecord { line, faults, .. } = record?;
                *count += 1;
                // An example may come from a refused load of the same file by another name, so its fault counts too.
                let is_quoted_by = |it: &ProposalExample| {
                    it.example.line == line
                        && (it.example.source == batch.input.source
                            || faults.iter().any(|fault| fault.path.as_deref() == Some(&it.path)))
                };
                proposals.iter_mut().for_each(|proposal| proposal.examples.retain(|it| !is_quoted_by(it)));
            }
        }
        let discarded: u64 = per_batch.iter().sum();
        if discarded < selection.ids.len() as u64 {
            let unknown = selection.ids.len() as u64 - discarded;
            return Err(Error::refused(format!("{unknown} of the ids named no held record, so nothing was discarded"))
                .with_hint(
                    "a record gets a new id when a replay holds it again; `lakegate quarantine list` has today's",
                ));
        }
        let outcome = |version| Discarded { version, discarded, quarantined: table.ledger.held_records() - discarded };
        if discarded == 0 || dry_run {
            return Ok(Some(outcome(table.version())));
        }
        let mut transaction = Transaction::on(&table, "DISCARD", actor)?;
        taken.release(selection, &mut transaction)?;
        for (batch, count) in taken.batches.iter().zip(per_batch) {
            transaction.ledger.note_discarded(store, batch, count)?;
        }
        proposals.into_iter().for_each(|proposal| _ = transaction.ledger.put_proposal(proposal));
        transaction.ledger.compact_held(store)?;
        transaction.decide(&[], vec![format!("discarded {}", counted(discarded, "held record"))], None);
        Ok(transaction.commit(|| taken.keep())?.version().map(outcome))
    })
}
