//! Parquet's INTERVAL, which has months, days and milliseconds.
//!
//! Arrow's reader keeps either the months or the rest, so such a column is read as its twelve bytes and decoded here.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayData, FixedSizeBinaryArray, IntervalMonthDayNanoArray, RecordBatch, make_array},
    datatypes::{DataType as ArrowType, IntervalMonthDayNano, IntervalUnit, SchemaRef},
    error::ArrowError,
};
use parquet::{
    basic::{ConvertedType, Type as PhysicalType},
    errors::ParquetError,
    schema::types::{Type, TypePtr},
};

pub const DECODED: ArrowType = ArrowType::Interval(IntervalUnit::MonthDayNano);

/// The same schema, with plain bytes for each interval.
pub fn as_bytes(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(as_bytes).collect::<Result<_, _>>()?,
        },
        Type::PrimitiveType { basic_info, .. } if basic_info.converted_type() == ConvertedType::INTERVAL => {
            Type::primitive_type_builder(basic_info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(basic_info.repetition())
                .with_length(12)
                .build()?
        }
        other => other.clone(),
    }))
}

/// Decodes the bytes wherever `schema` has an interval.
pub fn decode(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    if batch.schema_ref().fields() == schema.fields() {
        return Ok(batch);
    }
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(column, field)| decode_array(column.to_data(), field.data_type()).map(make_array));
    RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)
}

fn decode_array(data: ArrayData, target: &ArrowType) -> Result<ArrayData, ArrowError> {
    let inner = match target {
        _ if data.data_type() == target => return Ok(data),
        ArrowType::Struct(fields) => &fields[..],
        ArrowType::List(item) | ArrowType::Map(item, _) => std::slice::from_ref(item),
        _ => {
            let bytes = FixedSizeBinaryArray::from(data);
            return Ok(IntervalMonthDayNanoArray::from_iter(bytes.iter().map(|it| it.map(interval))).into_data());
        }
    };
    let children = data.child_data().iter().zip(inner);
    let children = children.map(|(child, field)| decode_array(child.clone(), field.data_type()));
    let children = children.collect::<Result<_, _>>()?;
    data.into_builder().data_type(target.clone()).child_data(children).build()
}

fn interval(bytes: &[u8]) -> IntervalMonthDayNano {
    let [months, days, milliseconds] = [0, 1, 2].map(|part| u32::from_le_bytes(bytes.as_chunks().0[part]));
    IntervalMonthDayNano::new(months as i32, days as i32, i64::from(milliseconds) * 1_000_000)
}
