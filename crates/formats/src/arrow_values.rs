//! The values of Arrow rows, one by one, for the validator or as JSON.

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, RecordBatch, StringArray},
    buffer::NullBuffer,
    datatypes::{
        DataType as ArrowType, Date32Type, Decimal128Type, FieldRef, Fields, Float32Type, Float64Type, Int8Type,
        Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
    },
};
use lakegate_rules::{DataType, Schema, fold};

use crate::{
    columns::is_uuid,
    json_text::JsonWriter,
    value::{Value, ValueWriter},
};

/// Whether a null field gets a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nulls {
    Shown,
    Omitted,
}

/// Reads an array that has one of the types of [`crate::columns::arrow_type`].
pub struct ArrayReader<'a> {
    validity: Option<&'a NullBuffer>,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    Byte(&'a [i8]),
    Short(&'a [i16]),
    Integer(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], u8),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    Uuid(&'a BinaryArray),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    TimestampNtz(&'a [i64]),
    Struct(Vec<(&'a str, ArrayReader<'a>)>),
    List { offsets: &'a [i32], items: Box<ArrayReader<'a>> },
    Map { offsets: &'a [i32], keys: Box<ArrayReader<'a>>, items: Box<ArrayReader<'a>> },
}

impl<'a> ArrayReader<'a> {
    /// Reads each row as a struct. Only `schema` can say which bytes are UUIDs.
    pub fn of_batch(batch: &'a RecordBatch, schema: Option<&Schema>) -> Self {
        Self { validity: None, values: Self::fields(batch.schema_ref().fields(), batch.columns(), schema) }
    }

    fn fields(fields: &'a Fields, columns: &'a [ArrayRef], schema: Option<&Schema>) -> Values<'a> {
        let declared = schema.map(Schema::by_folded_name).unwrap_or_default();
        let read = |(field, column): (&'a FieldRef, &'a ArrayRef)| {
            let declared = declared.get(&*fold(field.name())).copied();
            (field.name().as_str(), Self::new(column, declared.map(|it| &it.data_type), declared.is_some_and(is_uuid)))
        };
        Values::Struct(fields.iter().zip(columns).map(read).collect())
    }

    fn new(array: &'a ArrayRef, declared: Option<&DataType>, has_uuids: bool) -> Self {
        let items = |items| Box::new(Self::new(items, declared.and_then(DataType::item).map(|it| it.1), has_uuids));
        let values = match array.data_type() {
            ArrowType::Boolean => Values::Boolean(array.as_boolean()),
            ArrowType::Int8 => Values::Byte(array.as_primitive::<Int8Type>().values()),
            ArrowType::Int16 => Values::Short(array.as_primitive::<Int16Type>().values()),
            ArrowType::Int32 => Values::Integer(array.as_primitive::<Int32Type>().values()),
            ArrowType::Int64 => Values::Long(array.as_primitive::<Int64Type>().values()),
            ArrowType::Float32 => Values::Float(array.as_primitive::<Float32Type>().values()),
            ArrowType::Float64 => Values::Double(array.as_primitive::<Float64Type>().values()),
            ArrowType::Decimal128(_, scale @ 0..) => {
                Values::Decimal(array.as_primitive::<Decimal128Type>().values(), scale.unsigned_abs())
            }
            ArrowType::Utf8 => Values::Text(array.as_string()),
            ArrowType::Binary if has_uuids => Values::Uuid(array.as_binary()),
            ArrowType::Binary => Values::Bytes(array.as_binary()),
            ArrowType::Date32 => Values::Date(array.as_primitive::<Date32Type>().values()),
            ArrowType::Timestamp(_, zone) => {
                let micros = array.as_primitive::<TimestampMicrosecondType>().values();
                if zone.is_some() { Values::Timestamp(micros) } else { Values::TimestampNtz(micros) }
            }
            ArrowType::Struct(fields) => {
                let schema = if let Some(DataType::Struct(schema)) = declared { Some(schema) } else { None };
                Self::fields(fields, array.as_struct().columns(), schema)
            }
            ArrowType::List(_) => {
                let list = array.as_list::<i32>();
                Values::List { offsets: list.offsets(), items: items(list.values()) }
            }
            ArrowType::Map(..) => {
                let (map, keys) = (array.as_map(), Box::new(Self::new(array.as_map().keys(), None, false)));
                Values::Map { offsets: map.offsets(), keys, items: items(map.values()) }
            }
            other => unreachable!("{other} is not the Arrow type of any column"),
        };
        Self { validity: array.nulls(), values }
    }

    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.validity.is_some_and(|validity| validity.is_null(row))
    }

    pub fn write(&self, row: usize, nulls: Nulls, out: &mut impl ValueWriter<'a>) {
        let entries = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            _ if self.is_null(row) => out.value(Value::Null),
            Values::Struct(fields) => {
                out.begin_struct();
                for (name, field) in fields.iter().filter(|(_, field)| nulls == Nulls::Shown || !field.is_null(row)) {
                    out.field(name);
                    field.write(row, nulls, out);
                }
                out.end_struct();
            }
            Values::List { offsets, items } => {
                out.begin_list();
                entries(offsets).for_each(|entry| items.write(entry, nulls, out));
                out.end_list();
            }
            Values::Map { offsets, keys, items } => {
                out.begin_map();
                for entry in entries(offsets) {
                    out.key(keys.scalar(entry, nulls));
                    items.write(entry, nulls, out);
                }
                out.end_map();
            }
            _ => out.value(self.scalar(row, nulls)),
        }
    }

    /// A nested value, which only a map's key asks for here, is its JSON.
    #[inline]
    fn scalar(&self, row: usize, nulls: Nulls) -> Value<'a> {
        match self.values {
            Values::Boolean(array) => Value::Boolean(array.value(row)),
            Values::Byte(values) => Value::Integer(values[row].into()),
            Values::Short(values) => Value::Integer(values[row].into()),
            Values::Integer(values) => Value::Integer(values[row].into()),
            Values::Long(values) => Value::Integer(values[row]),
            Values::Float(values) => Value::Float(values[row]),
            Values::Double(values) => Value::Double(values[row]),
            Values::Decimal(values, scale) => Value::Decimal { unscaled: values[row], scale },
            Values::Text(array) => Value::Text(array.value(row).into()),
            Values::Uuid(array) if let Ok(bytes) = array.value(row).try_into() => Value::Uuid(bytes),
            Values::Bytes(array) | Values::Uuid(array) => Value::Bytes(array.value(row).into()),
            Values::Date(values) => Value::Date(values[row]),
            Values::Timestamp(values) => Value::Timestamp(values[row]),
            Values::TimestampNtz(values) => Value::TimestampNtz(values[row]),
            Values::Struct(_) | Values::List { .. } | Values::Map { .. } => Value::Text(self.json(row, nulls).into()),
        }
    }

    fn json(&self, row: usize, nulls: Nulls) -> String {
        JsonWriter::text(|out| self.write(row, nulls, out))
    }

    /// The row as the quarantine stores it.
    pub fn quarantined_form(&self, row: usize) -> Vec<u8> {
        self.json(row, Nulls::Omitted).into_bytes()
    }
}

/// Renders rows as JSON. Their columns have the types of [`crate::columns::arrow_type`].
pub struct RowRenderer<'a>(ArrayReader<'a>, Nulls);

impl<'a> RowRenderer<'a> {
    pub fn new(batch: &'a RecordBatch, nulls: Nulls) -> Self {
        Self(ArrayReader::of_batch(batch, None), nulls)
    }

    /// Renders the values of one column.
    pub fn of_column(column: &'a ArrayRef) -> Self {
        Self(ArrayReader::new(column, None, false), Nulls::Shown)
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.0.write(row, self.1, &mut JsonWriter::new(out));
    }

    pub fn to_string(&self, row: usize) -> String {
        self.0.json(row, self.1)
    }
}
