//! Parquet's INTERVAL and INT96, which are read as their twelve bytes and decoded here.
//!
//! Of an interval, Arrow's reader keeps either the months or the rest. Of an INT96 it keeps either the nanoseconds or
//! the years outside 1677 to 2262, and does not say what it lost.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayData, FixedSizeBinaryArray, IntervalMonthDayNanoArray, RecordBatch, TimestampMicrosecondArray,
        make_array,
    },
    datatypes::{DataType as ArrowType, IntervalMonthDayNano, IntervalUnit, SchemaRef},
    error::ArrowError,
};
use lakegate_rules::{Conversion, DataType, ELEMENT, FieldPath, MAP_VALUE};
use parquet::{
    basic::{ConvertedType, Type as PhysicalType},
    data_type::Int96,
    errors::ParquetError,
    schema::types::{Type, TypePtr},
};

use crate::{
    body::CountedConversion,
    columns::{arrow_type, list_item, with_children},
};

/// A batch, and the values that were rounded in it.
pub type Decoded = (RecordBatch, Vec<CountedConversion>);

/// What a leaf is decoded to here, if it is. Arrow writes only the parts of an interval that it reads back.
pub fn decoded_type(leaf: &Type, is_from_arrow: bool) -> Option<ArrowType> {
    match (leaf.get_physical_type(), leaf.get_basic_info().converted_type()) {
        (PhysicalType::INT96, _) => Some(arrow_type(&DataType::Timestamp)),
        (_, ConvertedType::INTERVAL) if !is_from_arrow => Some(ArrowType::Interval(IntervalUnit::MonthDayNano)),
        _ => None,
    }
}

/// The same schema, with plain bytes for each leaf that is decoded here.
pub fn as_bytes(node: &TypePtr, is_from_arrow: bool) -> Result<TypePtr, ParquetError> {
    Ok(Arc::new(match &**node {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(|field| as_bytes(field, is_from_arrow)).collect::<Result<_, _>>()?,
        },
        Type::PrimitiveType { basic_info, .. } if decoded_type(node, is_from_arrow).is_some() => {
            Type::primitive_type_builder(basic_info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY)
                .with_repetition(basic_info.repetition())
                .with_length(12)
                .build()?
        }
        other => other.clone(),
    }))
}

/// Decodes the bytes wherever `schema` has another type, and counts the times that lose their nanoseconds.
pub fn decode(batch: RecordBatch, schema: &SchemaRef) -> Result<Decoded, ArrowError> {
    let mut rounded = Vec::new();
    if batch.schema_ref().fields() == schema.fields() {
        return Ok((batch, rounded));
    }
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        decode_array(column.to_data(), field.data_type(), FieldPath::of(field.name()), &mut rounded).map(make_array)
    });
    Ok((RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)?, rounded))
}

fn decode_array(
    data: ArrayData,
    target: &ArrowType,
    path: FieldPath,
    rounded: &mut Vec<CountedConversion>,
) -> Result<ArrayData, ArrowError> {
    let mut child = |data: &ArrayData, at: usize, target: &ArrowType, segment: &str| {
        decode_array(data.child_data()[at].clone(), target, path.child(segment), rounded)
    };
    let children = match target {
        _ if data.data_type() == target => return Ok(data),
        ArrowType::Struct(fields) => {
            let fields = fields.iter().enumerate();
            fields.map(|(at, field)| child(&data, at, field.data_type(), field.name())).collect::<Result<_, _>>()?
        }
        ArrowType::Map(entry, _) if let ArrowType::Struct(pair) = entry.data_type() => {
            let entries = &data.child_data()[0];
            let keys = child(entries, 0, pair[0].data_type(), "key")?;
            let values = child(entries, 1, pair[1].data_type(), MAP_VALUE)?;
            vec![with_children(entries.clone(), entry.data_type(), vec![keys, values])?]
        }
        _ if let Some(item) = list_item(target) => vec![child(&data, 0, item.data_type(), ELEMENT)?],
        ArrowType::Interval(_) => {
            let bytes = FixedSizeBinaryArray::from(data);
            return Ok(IntervalMonthDayNanoArray::from_iter(bytes.iter().map(|it| it.map(interval))).into_data());
        }
        _ => {
            let bytes = FixedSizeBinaryArray::from(data);
            let lost = bytes.iter().flatten().filter(|bytes| has_nanoseconds(bytes)).count() as u64;
            rounded.extend((lost > 0).then(|| ((Arc::new(path), Conversion::Rounded), lost)));
            let micros = TimestampMicrosecondArray::from_iter(bytes.iter().map(|it| it.map(instant)));
            return Ok(micros.with_data_type(target.clone()).into_data());
        }
    };
    with_children(data, target, children)
}

fn words(bytes: &[u8]) -> [u32; 3] {
    [0, 1, 2].map(|part| u32::from_le_bytes(bytes.as_chunks().0[part]))
}

fn interval(bytes: &[u8]) -> IntervalMonthDayNano {
    let [months, days, milliseconds] = words(bytes);
    IntervalMonthDayNano::new(months as i32, days as i32, i64::from(milliseconds) * 1_000_000)
}

fn instant(bytes: &[u8]) -> i64 {
    let ([low, high, day], mut value) = (words(bytes), Int96::new());
    value.set_data(low, high, day);
    value.to_micros()
}

/// The first eight bytes are the nanoseconds of the day.
fn has_nanoseconds(bytes: &[u8]) -> bool {
    i64::from_le_bytes(bytes.as_chunks().0[0]) % 1000 != 0
}
