//! How many quarantined records have each kind of fault.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use lakegate_rules::ViolationKind;
use serde::Serialize;
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Result, Store, Table, ledger::QuarantinedBatch, threads::lock};

type Kinds = BTreeMap<ViolationKind, u64>;

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct QuarantineCounts {
    pub records: u64,
    /// A record counts under each kind that it has.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub kinds: Kinds,
    /// The first part of the newest record's id, or 0.
    pub last_batch: u64,
    /// It changes whenever the counted records do.
    pub digest: String,
}

/// Batches from ledger format 1 have no counts. It reads each of those once.
#[derive(Default)]
pub struct QuarantineCounter(Mutex<HashMap<String, Kinds>>);

impl QuarantineCounter {
    pub fn count(&self, table: &Table, last_batch: Option<u64>) -> Result<QuarantineCounts> {
        let (mut counts, mut digest) = (QuarantineCounts::default(), 0);
        for batch in table.ledger.each_quarantined_batch(table.store())? {
            let batch = batch?;
            if last_batch.is_some_and(|last| batch.number > last) {
                break;
            }
            (counts.records, counts.last_batch) = (counts.records + batch.records, batch.number);
            // A batch that loses a record gets another file.
            digest = xxh3_64_with_seed(batch.file.as_bytes(), digest);
            let kinds = if batch.kinds.is_empty() { self.read_kinds(table.store(), &batch)? } else { batch.kinds };
            kinds.into_iter().for_each(|(kind, records)| *counts.kinds.entry(kind).or_default() += records);
        }
        Ok(QuarantineCounts { digest: format!("{digest:016x}"), ..counts })
    }

    fn read_kinds(&self, store: &Store, batch: &QuarantinedBatch) -> Result<Kinds> {
        if let Some(known) = lock(&self.0).get(&batch.file) {
            return Ok(known.clone());
        }
        let mut kinds = Kinds::new();
        for record in batch.read(store)? {
            record?.count_in(&mut kinds);
        }
        lock(&self.0).insert(batch.file.clone(), kinds.clone());
        Ok(kinds)
    }
}
