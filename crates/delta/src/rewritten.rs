//! What a rewrite made of a batch's rows, for the change data feed and for row tracking.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, BooleanArray, RecordBatch, make_comparator, new_null_array},
    compute::{SortOptions, filter_record_batch, not},
    datatypes::FieldRef,
    error::ArrowError,
};
use lakegate_rules::RESCUED_COLUMN;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeType {
    Insert,
    UpdatePreimage,
    UpdatePostimage,
    Delete,
}

impl ChangeType {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::UpdatePreimage => "update_preimage",
            Self::UpdatePostimage => "update_postimage",
            Self::Delete => "delete",
        }
    }
}

/// The rows are in the new schema, and in their old order.
#[derive(Debug, Clone)]
pub enum Rewritten {
    /// Every row is still there. One whose values differ has been updated.
    InPlace(RecordBatch),
    /// The rows marked in `kept` are there unchanged, and the others have been deleted.
    Filtered { rows: RecordBatch, kept: BooleanArray },
}

impl From<RecordBatch> for Rewritten {
    fn from(rows: RecordBatch) -> Self {
        Self::InPlace(rows)
    }
}

impl Rewritten {
    pub(crate) fn into_rows(self) -> RecordBatch {
        let (Self::InPlace(rows) | Self::Filtered { rows, .. }) = self;
        rows
    }

    /// For each row, where it was in `before` and whether it has been updated.
    pub(crate) fn sources(&self, before: &RecordBatch) -> Result<Vec<(usize, bool)>, ArrowError> {
        Ok(match self {
            Self::InPlace(rows) => updated(&in_shape_of(before, rows)?, rows)?.values().iter().enumerate().collect(),
            Self::Filtered { kept, .. } => kept.values().set_indices().map(|row| (row, false)).collect(),
        })
    }

    pub(crate) fn changes(&self, before: &RecordBatch) -> Result<Vec<(ChangeType, RecordBatch)>, ArrowError> {
        Ok(match self {
            Self::InPlace(rows) => {
                let before = in_shape_of(before, rows)?;
                let updated = updated(&before, rows)?;
                vec![
                    (ChangeType::UpdatePreimage, filter_record_batch(&before, &updated)?),
                    (ChangeType::UpdatePostimage, filter_record_batch(rows, &updated)?),
                ]
            }
            Self::Filtered { rows, kept } => {
                vec![(ChangeType::Delete, as_far_as_they_fit(&filter_record_batch(before, &not(kept)?)?, rows)?)]
            }
        })
    }
}

/// A row that was deleted for not fitting a new type has null in that column.
fn as_far_as_they_fit(deleted: &RecordBatch, after: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let column = |field: &FieldRef| {
        let fitted =
            deleted.column_by_name(field.name()).and_then(|old| arrow::compute::cast(old, field.data_type()).ok());
        (field.name().clone(), fitted.unwrap_or_else(|| new_null_array(field.data_type(), deleted.num_rows())), true)
    };
    let is_retyped =
        |field: &FieldRef| deleted.column_by_name(field.name()).is_some_and(|it| it.data_type() != field.data_type());
    match after.schema_ref().fields().iter().any(is_retyped) {
        true => RecordBatch::try_from_iter_with_nullable(after.schema_ref().fields().iter().map(column)),
        false => Ok(deleted.clone()),
    }
}

fn updated(before: &RecordBatch, after: &RecordBatch) -> Result<BooleanArray, ArrowError> {
    let columns = before.columns().iter().zip(after.columns()).filter(|(old, new)| !Arc::ptr_eq(old, new));
    let columns = columns.map(|(old, new)| make_comparator(old, new, SortOptions::default()));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    Ok((0..after.num_rows()).map(|row| Some(columns.iter().any(|compare| compare(row, row).is_ne()))).collect())
}

/// A column that was renamed or given another type has the values that it had, so it changes no row.
fn in_shape_of(before: &RecordBatch, after: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let earlier = |(field, new): (&FieldRef, &ArrayRef)| match before.column_by_name(field.name()) {
        Some(old) if old.data_type() == new.data_type() => old.clone(),
        None if field.name() == RESCUED_COLUMN => new_null_array(new.data_type(), new.len()),
        _ => new.clone(),
    };
    RecordBatch::try_new(after.schema(), after.schema_ref().fields().iter().zip(after.columns()).map(earlier).collect())
}
