//! A validated batch as changes to a table, each with its arrival.

use lakegate_formats::{Body, ValidatedBatch};

use crate::{
    Result, error,
    keys::{ChangeBatch, RowAddress, StagedChanges},
};

/// Numbers the records of one batch. A record that is replayed keeps the number that it had.
pub struct Arrivals {
    /// How many records the write has quarantined before this batch.
    first: u64,
    /// Where each of the batch's own quarantined records starts, in order.
    quarantined: Vec<usize>,
}

impl Arrivals {
    pub fn new(first: u64, validated: &ValidatedBatch) -> Self {
        Self { first, quarantined: validated.quarantined.iter().map(|record| record.offset).collect() }
    }

    pub fn at(&self, offset: usize, body: &Body) -> u64 {
        body.arrival(offset).unwrap_or(self.first + self.quarantined.partition_point(|it| *it < offset) as u64)
    }

    /// The batch goes in at `place`.
    pub fn stage(&self, changes: &StagedChanges, place: u32, validated: &ValidatedBatch, body: &Body) -> Result<()> {
        for truncate in &validated.truncates {
            let rows = (0..validated.batch.num_rows()).filter(|row| validated.offset_of(*row) < truncate.offset);
            let before = RowAddress { part: place, position: rows.count() as u64 };
            changes.truncate(before, truncate.position, self.at(truncate.offset, body));
        }
        let arrivals = (0..validated.batch.num_rows()).map(|row| self.at(validated.offset_of(row), body)).collect();
        changes.put(place, &ChangeBatch::new(validated.batch.clone(), &validated.changes, arrivals))
    }
}

/// The quarantine keeps a typed row without its mark, so a replay would take a delete for an upsert.
pub fn check_no_delete_is_quarantined(validated: &ValidatedBatch, body: &Body) -> Result<()> {
    if let Body::Batch { changes, .. } = body
        && let Some(delete) =
            validated.quarantined.iter().find(|it| changes.get(it.offset).is_some_and(|it| it.is_delete))
    {
        let cause = &delete.faults[0].reason;
        return Err(error!(SchemaViolation, "the key of a delete is not valid: {cause}; nothing was written", cause)
            .with_hint("give the table's key and sequence the types that the job has"));
    }
    Ok(())
}
