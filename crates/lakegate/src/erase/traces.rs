//! What still holds erased values once their rows are deleted: quarantined records that cannot be judged, examples,
//! rows behind deletion vectors, and the keys that deletes leave.

use std::collections::HashSet;

use arrow::array::RecordBatch;
use lakegate_formats::columns::{arrow_schema, reshape_to};
use lakegate_rules::{Detail, FieldPath};

use super::predicate::Predicate;
use crate::{
    Actor, Result, Table, TableHandle,
    keys::{DeleteFiles, forget_keys},
    ledger::QuarantinedBatch,
    masks::{Masks, any_key},
    quarantine_batches::{remainder, replace_batch, whole_bytes},
    rewrite::{Rewrite, Rewrites, cannot_rewrite},
    threads::available_threads,
    transaction::{DataChange, Transaction, retry_on_conflict},
    write::{Coverage, Covered},
};

pub const OPERATION: &str = "ERASE";

#[derive(Default)]
pub struct Quarantined {
    /// The batches that lose records, with the numbers of those.
    pub leaving: Vec<(QuarantinedBatch, HashSet<u64>)>,
    /// Those that stay, though the predicate cannot be evaluated on them, or they have its value elsewhere.
    pub unjudged: u64,
}

impl Quarantined {
    pub fn meeting(table: &Table, predicate: &Predicate) -> Result<Self> {
        let (store, key, mut found) = (table.store(), any_key(), Self::default());
        let coverage = || Coverage::new(table.engine(), table.metadata(), &table.policy()?, &predicate.sql);
        let coverage = predicate.stray_field.is_none().then(coverage).transpose()?;
        for batch in table.ledger.quarantined_batches(store)? {
            let (mut numbers, answers) =
                (HashSet::new(), coverage.as_ref().map_or(Ok(Vec::new()), |it| it.of(store, &batch))?);
            for (at, record) in batch.read(store)?.enumerate() {
                let record = record?;
                let bytes = whole_bytes(store, &record)?;
                let opened = key.as_ref().and_then(|key| key.unseal(&bytes));
                let is_named =
                    predicate.is_named_in(batch.input.syntax.shown(opened.as_deref().unwrap_or(&bytes)).as_bytes());
                // A record with a field that is no column has a fault there, unless it cannot be read at all.
                let may_have = |field: &FieldPath| {
                    record.faults.iter().any(|it| it.path.as_ref().is_none_or(|path| path.overlaps(field)))
                };
                match answers.get(at) {
                    Some(Covered::Yes) => _ = numbers.insert(record.number),
                    Some(Covered::Unknown) if is_named => _ = numbers.insert(record.number),
                    None if is_named && predicate.stray_field.as_ref().is_some_and(may_have) => {
                        _ = numbers.insert(record.number)
                    }
                    answer => found.unjudged += u64::from(is_named || answer == Some(&Covered::Unknown)),
                }
            }
            found.leaving.extend((!numbers.is_empty()).then_some((batch, numbers)));
        }
        Ok(found)
    }

    pub fn count(&self) -> u64 {
        self.leaving.iter().map(|(_, numbers)| numbers.len() as u64).sum()
    }
}

/// Removes them in one commit, which keeps the decision. With no predicate, it masks every stored row instead.
/// `deleted` counts the rows and records that are gone already. Returns how many records are gone in all.
pub fn remove(
    handle: &TableHandle,
    predicate: Option<&Predicate>,
    (rows, records): (u64, u64),
    actor: &Actor,
) -> Result<u64> {
    let mut rewrites = Rewrites::default();
    retry_on_conflict(handle, || {
        let table = &Table::open(handle)?;
        let (mut transaction, mut deletes) = (Transaction::on(table, OPERATION, actor)?, DeleteFiles::new(handle));
        let masks = predicate.map_or_else(|| Masks::of(Some(table), &table.policy()?, table.schema()), |_| Ok(None))?;
        let (mut files, schema) = (rewrites.all_files(table)?, arrow_schema(table.schema()));
        files.retain(|file| masks.is_some() || file.deletion_vector.is_some());
        let transform = |batch: RecordBatch| match &masks {
            Some(masks) => masks
                .masker()
                .stored_rows(&batch)
                .and_then(|it| reshape_to(&it, &schema))
                .map_err(|it| cannot_rewrite(table, it)),
            None => Ok(batch),
        };
        let (change, threads) = (if masks.is_some() { DataChange::Yes } else { DataChange::No }, available_threads());
        rewrites.replace(
            Rewrite { table, files, metadata: table.metadata(), transform: &transform, rows: change, threads },
            &mut transaction,
        )?;

        let quarantined = predicate.map(|it| Quarantined::meeting(table, it)).transpose()?.unwrap_or_default();
        let mut remainders = Vec::new();
        for (batch, numbers) in &quarantined.leaving {
            let rest = remainders.push_mut(remainder(handle, batch, |record| numbers.contains(&record.number))?);
            replace_batch(batch, rest, &mut transaction)?;
        }
        let origins =
            quarantined.leaving.iter().filter_map(|(it, numbers)| Some((it.origin.as_ref()?, numbers.len() as u64)));
        let ledger = &mut transaction.ledger;
        ledger.note_discarded(handle, &Vec::from_iter(origins))?;
        // An example does not say whose it is.
        for mut proposal in ledger.all_proposals(handle)?.into_iter().filter(|it| !it.examples.is_empty()) {
            proposal.examples.clear();
            ledger.put_proposal(proposal);
        }
        ledger.compact_quarantine(handle)?;
        if let Some(predicate) = predicate.filter(|it| it.reads_key) {
            forget_keys(handle, &mut ledger.intake.keys.deletes, &predicate.values, &mut deletes)?;
        }
        let records = records + quarantined.count();
        transaction.decide(
            &[],
            vec![if predicate.is_some() { Detail::Erased { rows, records } } else { Detail::MaskedStoredValues {} }],
            None,
        );
        let keep = || {
            rewrites.keep();
            deletes.keep();
            remainders.iter_mut().for_each(|rest| rest.keep());
        };
        Ok(transaction.commit(keep)?.map(|_| records))
    })
}
