//! Columns that are nearly all null, which a batch on its way to a data file holds as runs.
//!
//! A null takes as much room in Arrow's usual layout as a number does, so a wide table of few values would take
//! memory and time for every cell.

use arrow::datatypes::{DataType, FieldRef, Fields};

use super::{child_fields, with_child_fields};

/// The same fields with the type of their values in place of runs.
pub fn dense_fields(fields: &Fields) -> Fields {
    fields.iter().map(dense_field).collect()
}

fn dense_field(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        other => with_child_fields(other, child_fields(other).iter().map(dense_field).collect()),
    };
    with_type(field, &data_type)
}

pub(crate) fn with_type(field: &FieldRef, data_type: &DataType) -> FieldRef {
    if field.data_type() == data_type {
        field.clone()
    } else {
        field.as_ref().clone().with_data_type(data_type.clone()).into()
    }
}
