//! A rewrite that moves the rows which do not fit the new schema into the quarantine, in the same commit.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use arrow::array::RecordBatch;
use lakegate_delta::{AddFile, Rewritten};
use lakegate_formats::{Input, JsonForm, KafkaMetadata, Syntax, Typing};

use super::{Conversion, Transform};
use crate::{
    Result, Table,
    ledger::{QuarantineFiles, QuarantinedBatch},
    threads::lock,
    transaction::Transaction,
};

/// The records of each rewritten file, by its path. They are kept from one attempt to commit to the next.
#[derive(Default)]
pub struct Misfits(Mutex<HashMap<String, QuarantineFiles>>);

pub struct Quarantining<'a> {
    pub table: &'a Table,
    pub conversion: &'a Conversion<'a>,
    pub misfits: &'a Misfits,
}

impl Transform for Quarantining<'_> {
    fn for_file(&self, file: &AddFile) -> impl FnMut(RecordBatch) -> Result<Rewritten> {
        let (store, mut inputs) = (self.table.store(), HashMap::new());
        let arrival = self.table.has_key().then_some(0);
        lock(&self.misfits.0).insert(file.path.clone(), QuarantineFiles::new(store));
        move |batch| {
            let (rows, kept, refused) = self.conversion.apply_to_those_that_fit(batch)?;
            for (step, schema, record) in refused {
                let input = inputs.entry(step).or_insert_with(|| {
                    let input = Input::new("rollback".into(), Syntax::Json(JsonForm::Lines), None);
                    Arc::new(Input {
                        keeps_hashes: true,
                        typing: Some(Typing::Schema(Arc::new(schema.clone()))),
                        ..input
                    })
                });
                let mut all = lock(&self.misfits.0);
                let files = all.entry(file.path.clone()).or_insert_with(|| QuarantineFiles::new(store));
                files.quarantine(input, record, KafkaMetadata::default(), arrival)?;
            }
            Ok(Rewritten::Filtered { rows, kept })
        }
    }
}

impl Misfits {
    /// Puts the records of the files that the transaction removes in its quarantine, and counts them.
    pub fn put_in(&mut self, transaction: &mut Transaction<'_>) -> Result<u64> {
        let (mut all, mut count) = (lock(&self.0), 0);
        let removed: std::collections::HashSet<_> = transaction.commit.removes.iter().map(|it| &it.file.path).collect();
        all.retain(|path, _| removed.contains(path));
        let ledger = &mut transaction.ledger;
        let first_arrival = ledger.intake.keys.arrivals;
        for files in all.values_mut() {
            files.close()?;
            for batch in files.batches() {
                batch.check_not_vacuumed(transaction.handle)?;
                count += batch.records;
                ledger.quarantine(QuarantinedBatch { first_arrival, ..batch.clone() });
            }
        }
        // A later change to one of their keys must win over a replay.
        if transaction.base.is_some_and(Table::has_key) {
            ledger.intake.keys.arrivals += count;
        }
        Ok(count)
    }

    /// Call it once a commit names the records, or may.
    pub fn keep(&mut self) {
        lock(&self.0).values_mut().for_each(QuarantineFiles::keep);
    }
}
