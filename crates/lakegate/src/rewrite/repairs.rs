//! Computing a field's new values: from an expression, or from a sibling that is merged into it.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, StructArray, make_array, make_comparator},
    compute::{SortOptions, is_not_null, is_null, kernels::zip::zip, nullif},
    datatypes::DataType as Arrow,
    error::ArrowError,
};
use lakegate_formats::{RowRenderer, columns::reshape};
use lakegate_rules::{Change, FieldPath, Schema};

use crate::{
    Code, Error, Result, error,
    expressions::{Evaluated, Expression},
};

fn failure(cause: ArrowError) -> Error {
    Error::cannot(Code::Internal, "convert a column", cause)
}

type Edit<'a> = &'a dyn Fn(&StructArray) -> Result<ArrayRef>;

/// `values`, in which `edit` has given the field at `path` new values from the struct that it is in.
fn with_field(values: &ArrayRef, path: &[String], edit: Edit<'_>) -> Result<ArrayRef> {
    let Arrow::Struct(fields) = values.data_type() else {
        // The items of an array or the entries of a map keep their type, since only a merge leads through them.
        let data = values.to_data();
        let inner = if matches!(values.data_type(), Arrow::Map(..)) { path } else { &path[1..] };
        let items = with_field(&make_array(data.child_data()[0].clone()), inner, edit)?;
        return data.into_builder().child_data(vec![items.to_data()]).build().map(make_array).map_err(failure);
    };
    let (parent, mut fields) = (values.as_struct(), fields.to_vec());
    let (mut columns, at) = (parent.columns().to_vec(), fields.iter().position(|field| *field.name() == path[0]));
    let at = at.ok_or_else(|| error!(NoSuchField, "the table has no field {path}", path = path[0]))?;
    columns[at] = if path.len() == 1 { edit(parent)? } else { with_field(&columns[at], &path[1..], edit)? };
    Arc::make_mut(&mut fields[at]).set_data_type(columns[at].data_type().clone());
    Ok(Arc::new(StructArray::try_new(fields.into(), columns, parent.nulls().cloned()).map_err(failure)?))
}

fn edited(batch: &RecordBatch, path: &FieldPath, schema: &Schema, edit: Edit<'_>) -> Result<RecordBatch> {
    let rows = with_field(&(Arc::new(StructArray::from(batch.clone())) as ArrayRef), path.segments(), edit)?;
    reshape(&rows.as_struct().into(), schema).map_err(failure)
}

fn field<'a>(parent: &'a StructArray, path: &FieldPath) -> Result<&'a ArrayRef> {
    parent.column_by_name(path.name()).ok_or_else(|| error!(NoSuchField, "the table has no field {path}", path))
}

fn shown(values: &ArrayRef, row: usize) -> String {
    crate::events::shortened(&RowRenderer::of_column(values).to_string(row))
}

/// Fills `into` from the field that `change` drops. Both have one type.
pub fn merge(batch: &RecordBatch, change: &Change, into: &FieldPath, schema: &Schema) -> Result<RecordBatch> {
    edited(batch, into, schema, &|parent| {
        let (kept, dropped) = (field(parent, into)?, field(parent, &change.path)?);
        let compare = make_comparator(kept, dropped, SortOptions::default()).map_err(failure)?;
        let differs = |&row: &usize| kept.is_valid(row) && dropped.is_valid(row) && compare(row, row).is_ne();
        if let Some(row) = (0..parent.len()).find(differs) {
            let (value, other) = (shown(kept, row), shown(dropped, row));
            let error = error!(
                ValueWouldChange,
                "cannot {change}: a row has the value {value} in one and {other} in the other; nothing was changed",
                change,
                value,
                other
            );
            return Err(error.with_hint("UPDATE the rows that have both, so that they agree or one is null"));
        }
        is_not_null(kept).and_then(|has_own| zip(&has_own, kept, dropped)).map_err(failure)
    })
}

/// Gives each value that is not null the result of `using`. A result that is null would lose it.
pub fn convert(batch: &RecordBatch, change: &Change, using: &dyn Expression, schema: &Schema) -> Result<RecordBatch> {
    let Evaluated { values, failures } = using.evaluate(batch)?;
    edited(batch, &change.path, schema, &|parent| {
        let before = field(parent, &change.path)?;
        if let Some(row) = (0..before.len()).find(|&row| before.is_valid(row) && values.is_null(row)) {
            let cause = failures.iter().find(|(failed, _)| *failed == row).map_or("it gives null", |(_, cause)| cause);
            return Err(error!(
                ValueWouldChange,
                "cannot {change}: the expression loses the value {value}: {cause}; nothing was changed",
                change,
                value = shown(before, row),
                cause
            ));
        }
        is_null(before).and_then(|was_null| nullif(&values, &was_null)).map_err(failure)
    })
}
