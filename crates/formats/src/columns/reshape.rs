//! Gives Arrow data exactly the shape of a schema.

use std::{borrow::Cow, cell::LazyCell, collections::HashMap, sync::Arc};

use arrow::{
    array::{
        Array, ArrayRef, AsArray, ListArray, MapArray, OffsetSizeTrait, RecordBatch, RecordBatchOptions, StructArray,
        new_null_array,
    },
    buffer::OffsetBuffer,
    compute::{CastOptions, cast_with_options},
    datatypes::{DataType as Arrow, Fields, SchemaRef, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType},
    error::ArrowError,
};
use lakegate_rules::{DataType, Schema, fold};

use super::{arrow_schema, arrow_type};

/// Matches fields by name at every depth, ignoring case. Missing ones are null and extra ones are dropped.
/// A value that its new type cannot store is an error, but ask only for casts that round nothing.
pub fn reshape(batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch, ArrowError> {
    reshape_to(batch, &arrow_schema(schema))
}

/// [`reshape`] for a caller that keeps the result of [`arrow_schema`] across batches.
pub fn reshape_to(batch: &RecordBatch, target: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let rows = batch.num_rows();
    let columns = match_columns(batch.schema_ref().fields(), batch.columns(), target.fields(), rows)?;
    RecordBatch::try_new_with_options(target.clone(), columns, &RecordBatchOptions::new().with_row_count(Some(rows)))
}

pub fn reshape_array(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    convert(array, &arrow_type(data_type))
}

fn match_columns(
    fields: &Fields,
    columns: &[ArrayRef],
    targets: &Fields,
    rows: usize,
) -> Result<Vec<ArrayRef>, ArrowError> {
    let exact = LazyCell::new(|| positions(fields, Cow::Borrowed));
    let folded = LazyCell::new(|| positions(fields, fold));
    let mut matched = Vec::with_capacity(targets.len());
    for (position, target) in targets.iter().enumerate() {
        let name = target.name().as_str();
        let source = match fields.get(position) {
            Some(field) if field.name() == name => Some(position),
            _ => exact.get(name).or_else(|| folded.get(&*fold(name))).copied(),
        };
        matched.push(match source {
            Some(source) => convert(&columns[source], target.data_type()).map_err(|error| in_field(name, error))?,
            None => new_null_array(target.data_type(), rows),
        });
    }
    Ok(matched)
}

/// Built from the back, so that the first of two equal names wins.
fn positions<'a>(fields: &'a Fields, key: fn(&'a str) -> Cow<'a, str>) -> HashMap<Cow<'a, str>, usize> {
    fields.iter().enumerate().rev().map(|(position, field)| (key(field.name()), position)).collect()
}

fn in_field(name: &str, error: ArrowError) -> ArrowError {
    match error {
        ArrowError::CastError(cause) => ArrowError::CastError(format!("{name}: {cause}")),
        other => ArrowError::CastError(format!("{name}: {other}")),
    }
}

fn convert(array: &ArrayRef, target: &Arrow) -> Result<ArrayRef, ArrowError> {
    Ok(match (array.data_type(), target) {
        (source, _) if source == target => array.clone(),
        (Arrow::Null, _) => new_null_array(target, array.len()),
        (Arrow::Dictionary(_, values), _) => convert(&cast(array, values)?, target)?,
        (Arrow::RunEndEncoded(_, values), _) => convert(&cast(array, values.data_type())?, target)?,
        (
            Arrow::LargeList(item) | Arrow::ListView(item) | Arrow::LargeListView(item) | Arrow::FixedSizeList(item, _),
            Arrow::List(_),
        ) => convert(&cast(array, &Arrow::new_list(item.data_type().clone(), true))?, target)?,
        (Arrow::Struct(fields), Arrow::Struct(targets)) => {
            let columns = match_columns(fields, array.as_struct().columns(), targets, array.len())?;
            Arc::new(StructArray::try_new_with_length(targets.clone(), columns, array.nulls().cloned(), array.len())?)
        }
        (Arrow::List(_), Arrow::List(item)) => {
            let list = array.as_list::<i32>();
            let items = convert(&used_items(list.values(), list.offsets()), item.data_type())?;
            Arc::new(ListArray::try_new(item.clone(), from_zero(list.offsets()), items, list.nulls().cloned())?)
        }
        (Arrow::Map(..), Arrow::Map(entries, sorted)) => {
            let (map, Arrow::Struct(pair)) = (array.as_map(), entries.data_type()) else {
                return Err(ArrowError::SchemaError("a map's entries must be structs".into()));
            };
            let columns = [map.keys(), map.values()].into_iter().zip(pair.iter());
            let columns = columns.map(|(items, field)| convert(&used_items(items, map.offsets()), field.data_type()));
            let pairs = StructArray::try_new(pair.clone(), columns.collect::<Result<_, _>>()?, None)?;
            let offsets = from_zero(map.offsets());
            Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, map.nulls().cloned(), *sorted)?)
        }
        // Arrow divides toward zero, which would move a time before 1970 forward instead of cutting its digits.
        (Arrow::Timestamp(TimeUnit::Nanosecond, _), Arrow::Timestamp(TimeUnit::Microsecond, zone)) => {
            let nanos = array.as_primitive::<TimestampNanosecondType>();
            let micros = nanos.unary::<_, TimestampMicrosecondType>(|nanos| nanos.div_euclid(1000));
            Arc::new(micros.with_timezone_opt(zone.clone()))
        }
        // Only the label changes. Arrow would take each value through a calendar.
        (Arrow::Timestamp(_, source_zone), Arrow::Timestamp(TimeUnit::Microsecond, zone)) => {
            let micros = cast(array, &Arrow::Timestamp(TimeUnit::Microsecond, source_zone.clone()))?;
            Arc::new(micros.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(zone.clone()))
        }
        (source, _) if source.is_nested() || target.is_nested() => {
            return Err(ArrowError::CastError(format!("{source} cannot become {target}")));
        }
        _ => cast(array, target)?,
    })
}

fn cast(array: &ArrayRef, target: &Arrow) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
}

/// A sliced list still carries the items of the rows that were cut off.
pub(super) fn used_items<O: OffsetSizeTrait>(items: &ArrayRef, offsets: &OffsetBuffer<O>) -> ArrayRef {
    let (start, end) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    items.slice(start, end - start)
}

fn from_zero(offsets: &OffsetBuffer<i32>) -> OffsetBuffer<i32> {
    if offsets[0] == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) }
}

#[cfg(test)]
mod tests {
    use arrow::{
        array::{Int32Array, Int64Array, LargeListArray, StringArray, TimestampNanosecondArray},
        datatypes::{Int8Type, Int64Type},
    };
    use lakegate_rules::Field;

    use super::*;

    #[test]
    fn nested_fields_match_by_name_ignoring_case() {
        let (extra, lat): (ArrayRef, ArrayRef) =
            (Arc::new(StringArray::from(vec!["x"])), Arc::new(Int32Array::from(vec![7])));
        let geo: ArrayRef = Arc::new(StructArray::try_from(vec![("extra", extra), ("LAT", lat)]).unwrap());
        let inner = Schema::new(vec![Field::new("lat", DataType::Long), Field::new("lon", DataType::Long)]);
        let schema = Schema::new(vec![Field::new("id", DataType::Long), Field::new("geo", DataType::Struct(inner))]);

        let batch = reshape(&RecordBatch::try_from_iter([("Geo", geo)]).unwrap(), &schema).unwrap();

        assert_eq!(batch.schema(), arrow_schema(&schema));
        let geo = batch.column(1).as_struct();
        assert_eq!(geo.column(0).as_primitive::<Int64Type>().value(0), 7);
        assert!(batch.column(0).is_null(0) && geo.column(1).is_null(0));
    }

    #[test]
    fn an_overflow_is_an_error() {
        let array: ArrayRef = Arc::new(Int64Array::from(vec![300]));
        assert!(reshape_array(&array, &DataType::Byte).is_err());
    }

    #[test]
    fn rows_outside_a_slice_are_not_cast() {
        let lists = LargeListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(300)]), Some([Some(3)])]);
        let sliced: ArrayRef = Arc::new(lists.slice(1, 1));
        let bytes = reshape_array(&sliced, &DataType::array(DataType::Byte)).unwrap();
        assert_eq!(bytes.as_list::<i32>().value(0).as_primitive::<Int8Type>().values(), &[3]);
    }

    #[test]
    fn nanoseconds_are_cut_on_both_sides_of_1970() {
        let nanos: ArrayRef = Arc::new(TimestampNanosecondArray::from(vec![-1, 1999]));
        let micros = reshape_array(&nanos, &DataType::Timestamp).unwrap();
        assert_eq!(micros.as_primitive::<TimestampMicrosecondType>().values(), &[-1, 1]);
    }
}
