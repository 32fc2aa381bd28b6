//! Marks nested NOT NULL fields as required in data files.
//!
//! delta-rs, reading through PyArrow, otherwise takes such a field of a null struct for a forbidden null.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray},
    buffer::NullBuffer,
    datatypes::{Field, FieldRef},
    error::ArrowError,
};
use lakegate_rules::{DataType, Schema};

/// `batch` has the Arrow form of `schema`. A null in a required field of a struct that is not null is an error.
pub(crate) fn mark_required(batch: RecordBatch, schema: &Schema) -> Result<RecordBatch, ArrowError> {
    if !schema.contains(&DataType::has_required_field) {
        return Ok(batch);
    }
    Ok(mark_fields(&batch.into(), schema, None)?.into())
}

/// Arrow excuses a null only by its direct parent, so the nulls of outer structs are handed down.
fn mark_fields(array: &StructArray, schema: &Schema, outer: Option<&NullBuffer>) -> Result<StructArray, ArrowError> {
    let nulls = NullBuffer::union(array.nulls(), outer);
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, column) in schema.fields.iter().zip(array.columns()) {
        let column = mark(column, &field.data_type, nulls.as_ref())?;
        fields.push(Field::new(&field.name, column.data_type().clone(), field.nullable));
        columns.push(column);
    }
    StructArray::try_new(fields.into(), columns, nulls)
}

fn mark(array: &ArrayRef, data_type: &DataType, outer: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    Ok(match data_type {
        _ if !data_type.contains(&DataType::has_required_field) => array.clone(),
        DataType::Struct(schema) => Arc::new(mark_fields(array.as_struct(), schema, outer)?),
        DataType::Array { element, .. } => {
            let (item, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
            let items = mark(&items, element, None)?;
            Arc::new(ListArray::try_new(retyped(&item, &items), offsets, items, nulls)?)
        }
        DataType::Map { value, .. } => {
            let (entry, offsets, entries, nulls, sorted) = array.as_map().clone().into_parts();
            let (keys, values) = (entries.column(0).clone(), mark(entries.column(1), value, None)?);
            let pair = vec![entries.fields()[0].clone(), retyped(&entries.fields()[1], &values)];
            let entries = StructArray::try_new(pair.into(), vec![keys, values], None)?;
            Arc::new(MapArray::try_new(retyped(&entry, &entries), offsets, entries, nulls, sorted)?)
        }
        _ => array.clone(),
    })
}

fn retyped(field: &Field, array: &dyn Array) -> FieldRef {
    Arc::new(field.clone().with_data_type(array.data_type().clone()))
}
