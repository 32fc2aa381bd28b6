//! Listing quarantined records.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use lakegate_rules::{FieldPath, StatedReason, ViolationKind};
use serde::Serialize;
use utoipa::ToSchema;

use super::Selection;
use crate::{
    Error, Result, Store, Table,
    ledger::{QuarantinedBatch, QuarantinedRecord, StoredFault},
    quarantine_batches::whole_bytes,
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct QuarantinedView {
    pub id: String,
    pub source: Arc<str>,
    pub line: u64,
    #[serde(flatten)]
    #[schema(value_type = KafkaPlace)]
    pub kafka: Option<KafkaPlace>,
    /// The first of its faults.
    pub kind: ViolationKind,
    pub path: Option<Arc<FieldPath>>,
    #[serde(flatten)]
    pub reason: StatedReason,
    /// Its bytes as they came, or the JSON of an Avro or Protobuf record. Any that are not UTF-8 show as `\xNN`.
    pub record: String,
    #[serde(rename = "held_at")]
    pub quarantined_at: DateTime<Utc>,
    pub faults: Vec<StoredFault>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct KafkaPlace {
    #[schema(required = false)]
    pub topic: Arc<str>,
    #[schema(required = false)]
    pub partition: i32,
    #[schema(required = false)]
    pub offset: u64,
}

impl QuarantinedView {
    /// Decrypts the record, if this key sealed it.
    pub fn reveal(&mut self, key: &lakegate_formats::mask::MaskKey) {
        if let Some(bytes) = key.unseal(self.record.as_bytes()) {
            self.record = lakegate_formats::escape_invalid(&bytes).into_owned();
        }
    }
}

/// Streams the selected records, oldest first.
pub fn list<'a>(
    table: &'a Table,
    selection: &'a Selection,
) -> Result<impl Iterator<Item = Result<QuarantinedView>> + 'a> {
    let store = table.store();
    Ok(selection.batches(table, false)?.flat_map(move |batch| -> Box<dyn Iterator<Item = _>> {
        match batch {
            Ok(batch) => Box::new(selection.records(store, &batch).map(move |record| view(store, &batch, record?))),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }))
}

pub(super) fn view(store: &Store, batch: &QuarantinedBatch, record: QuarantinedRecord) -> Result<QuarantinedView> {
    let first =
        record.faults.first().ok_or_else(|| Error::damaged(format!("read {}", batch.file), "a record has no fault"))?;
    Ok(QuarantinedView {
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
        record: batch.input.syntax.shown(&whole_bytes(store, &record)?),
        quarantined_at: batch.quarantined_at,
        faults: record.faults,
    })
}
