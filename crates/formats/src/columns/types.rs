//! lakegate's types as Arrow's, and Arrow's as lakegate's.

use std::sync::Arc;

use arrow::datatypes::{
    self as arrow_types, DataType as Arrow, Field as ArrowField, FieldRef, Fields, SchemaRef, TimeUnit,
};
use lakegate_rules::{DataType, ELEMENT, Field, FieldPath, MAP_VALUE, MAX_DECIMAL_DIGITS, Schema};

const EXTENSION_NAME_KEY: &str = "ARROW:extension:name";
const UUID_EXTENSION: &str = "arrow.uuid";
/// Marks a binary field whose values, or whose items, came as UUIDs. As text they are spelt as UUIDs.
const UUID_KEY: &str = "lakegate.uuid";

pub fn is_uuid(field: &Field) -> bool {
    field.metadata.contains_key(UUID_KEY)
}

pub fn as_uuid(mut field: ArrowField) -> ArrowField {
    field.metadata_mut().insert(EXTENSION_NAME_KEY.to_owned(), UUID_EXTENSION.to_owned());
    field
}

/// Whether the field's values, or the items of its lists and maps, are UUIDs.
fn holds_uuids(field: &ArrowField) -> bool {
    match field.data_type() {
        Arrow::Struct(_) => false,
        Arrow::Map(entry, _) => child_fields(entry.data_type()).last().is_some_and(|value| holds_uuids(value)),
        other => {
            field.extension_type_name() == Some(UUID_EXTENSION)
                || child_fields(other).iter().any(|item| holds_uuids(item))
        }
    }
}

/// The one Arrow type that stands for `data_type`. All that is nested may be null, except a map's keys.
pub fn arrow_type(data_type: &DataType) -> Arrow {
    let nullable = |name: &str, data_type| ArrowField::new(name, arrow_type(data_type), true);
    match data_type {
        DataType::Boolean => Arrow::Boolean,
        DataType::Byte => Arrow::Int8,
        DataType::Short => Arrow::Int16,
        DataType::Integer => Arrow::Int32,
        DataType::Long => Arrow::Int64,
        DataType::Float => Arrow::Float32,
        DataType::Double => Arrow::Float64,
        DataType::Decimal { precision, scale } => Arrow::Decimal128(*precision, *scale as i8),
        DataType::String => Arrow::Utf8,
        DataType::Binary => Arrow::Binary,
        DataType::Date => Arrow::Date32,
        DataType::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
        DataType::Struct(schema) => {
            Arrow::Struct(schema.fields.iter().map(|field| nullable(&field.name, &field.data_type)).collect())
        }
        DataType::Array { element, .. } => Arrow::List(Arc::new(nullable(ELEMENT, element))),
        DataType::Map { key, value, .. } => {
            let entry = vec![ArrowField::new("key", arrow_type(key), false), nullable(MAP_VALUE, value)];
            Arrow::Map(Arc::new(ArrowField::new_struct("key_value", entry, false)), false)
        }
    }
}

/// The item of any of Arrow's five kinds of list.
pub fn list_item(data_type: &Arrow) -> Option<&FieldRef> {
    match data_type {
        Arrow::List(item)
        | Arrow::LargeList(item)
        | Arrow::ListView(item)
        | Arrow::LargeListView(item)
        | Arrow::FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// A struct's fields, a list's item or a map's entry.
pub fn child_fields(data_type: &Arrow) -> &[FieldRef] {
    match data_type {
        Arrow::Struct(fields) => fields,
        Arrow::Map(entry, _) => std::slice::from_ref(entry),
        other => list_item(other).map_or(&[], std::slice::from_ref),
    }
}

/// The same kind of type, with these in place of its [`child_fields`].
pub fn with_child_fields(data_type: &Arrow, mut fields: Vec<FieldRef>) -> Arrow {
    match data_type {
        Arrow::Struct(_) => Arrow::Struct(fields.into()),
        Arrow::List(_) => Arrow::List(fields.remove(0)),
        Arrow::LargeList(_) => Arrow::LargeList(fields.remove(0)),
        Arrow::ListView(_) => Arrow::ListView(fields.remove(0)),
        Arrow::LargeListView(_) => Arrow::LargeListView(fields.remove(0)),
        Arrow::FixedSizeList(_, size) => Arrow::FixedSizeList(fields.remove(0), *size),
        Arrow::Map(_, sorted) => Arrow::Map(fields.remove(0), *sorted),
        leaf => leaf.clone(),
    }
}

pub fn arrow_schema(schema: &Schema) -> SchemaRef {
    let column = |field: &Field| ArrowField::new(&field.name, arrow_type(&field.data_type), field.nullable);
    Arc::new(arrow_types::Schema::new(schema.fields.iter().map(column).collect::<Fields>()))
}

/// The types that Arrow input declares, all nullable. Fields that have no type yet are left out.
pub fn declared_schema(schema: &arrow_types::Schema) -> Result<Schema, String> {
    declared_fields(schema.fields(), &FieldPath::root(), &mut |_, _| None)
}

/// [`declared_schema`] for input to `table`, and the fields that are left out. A list, map or struct of nothing but
/// nulls takes its column's type, so that `[]` is not written as null.
pub fn declared_schema_for(schema: &arrow_types::Schema, table: &Schema) -> Result<(Schema, Vec<FieldPath>), String> {
    let mut left_out = Vec::new();
    let declared = declared_fields(schema.fields(), &FieldPath::root(), &mut |path, data_type| {
        let column = table.type_at(path).filter(|column| data_type.is_nested() && nests_like(data_type, column));
        left_out.extend(column.is_none().then(|| path.clone()));
        column.cloned()
    })?;
    Ok((declared, left_out))
}

fn nests_like(untyped: &Arrow, column: &DataType) -> bool {
    match (untyped, column) {
        (Arrow::Null, _) => true,
        (Arrow::Struct(fields), DataType::Struct(columns)) => fields.iter().all(|field| {
            columns.field(field.name()).is_none_or(|column| nests_like(field.data_type(), &column.data_type))
        }),
        (Arrow::Map(..), DataType::Map { .. }) => true,
        (_, DataType::Array { element, .. }) => {
            list_item(untyped).is_some_and(|it| nests_like(it.data_type(), element))
        }
        _ => false,
    }
}

/// Gives a type, or none, to a field that declares none.
type Untyped<'a> = dyn FnMut(&FieldPath, &Arrow) -> Option<DataType> + 'a;

fn declared_fields(fields: &Fields, parent: &FieldPath, untyped: &mut Untyped<'_>) -> Result<Schema, String> {
    let mut declared = Vec::with_capacity(fields.len());
    for field in fields {
        let path = parent.child(field.name());
        let data_type = declared_type(field.data_type(), &path, untyped)?.or_else(|| untyped(&path, field.data_type()));
        let metadata = holds_uuids(field).then(|| (UUID_KEY.to_owned(), true.into())).into_iter().collect();
        declared.extend(data_type.map(|data_type| Field { metadata, ..Field::new(field.name(), data_type) }));
    }
    Ok(Schema::new(declared))
}

fn declared_type(data_type: &Arrow, path: &FieldPath, untyped: &mut Untyped<'_>) -> Result<Option<DataType>, String> {
    Ok(Some(match data_type {
        Arrow::Null => return Ok(None),
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::Byte,
        Arrow::Int16 | Arrow::UInt8 => DataType::Short,
        Arrow::Int32 | Arrow::UInt16 => DataType::Integer,
        Arrow::Int64 | Arrow::UInt32 => DataType::Long,
        Arrow::UInt64 => DataType::Decimal { precision: 20, scale: 0 },
        Arrow::Float16 | Arrow::Float32 => DataType::Float,
        Arrow::Float64 => DataType::Double,
        Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale) => declared_decimal(*precision, *scale),
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::String,
        Arrow::Time32(_) | Arrow::Time64(_) | Arrow::Duration(_) | Arrow::Interval(_) => DataType::String,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => DataType::Binary,
        Arrow::Date32 | Arrow::Date64 => DataType::Date,
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Timestamp(_, None) => DataType::TimestampNtz,
        Arrow::Dictionary(_, values) => return declared_type(values, path, untyped),
        Arrow::RunEndEncoded(_, values) => return declared_type(values.data_type(), path, untyped),
        Arrow::List(item)
        | Arrow::LargeList(item)
        | Arrow::ListView(item)
        | Arrow::LargeListView(item)
        | Arrow::FixedSizeList(item, _) => {
            return Ok(declared_type(item.data_type(), &path.child(ELEMENT), untyped)?.map(DataType::array));
        }
        Arrow::Struct(fields) => {
            let schema = declared_fields(fields, path, untyped)?;
            return Ok((!schema.fields.is_empty()).then_some(DataType::Struct(schema)));
        }
        Arrow::Map(entries, _) => {
            let (key, value) = match entries.data_type() {
                Arrow::Struct(pair) if pair.len() == 2 => (pair[0].data_type(), pair[1].data_type()),
                _ => return Err(format!("the column {path} is a map whose entries are not pairs")),
            };
            let key = declared_type(key, &path.child("key"), untyped)?;
            let value = declared_type(value, &path.child(MAP_VALUE), untyped)?;
            return Ok(key.zip(value).map(|(key, value)| DataType::map(key, value)));
        }
        Arrow::Union(..) => return Err(format!("the column {path} is a union, which a Delta table cannot store")),
    }))
}

/// Delta has no negative scale and none above the precision, so those take more digits.
fn declared_decimal(precision: u8, scale: i8) -> DataType {
    let (precision, scale) = match u8::try_from(scale) {
        Ok(scale) => (precision.max(scale), scale),
        Err(_) => (precision.saturating_add(scale.unsigned_abs()), 0),
    };
    if precision > MAX_DECIMAL_DIGITS { DataType::String } else { DataType::Decimal { precision, scale } }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{UnionFields, UnionMode};

    use super::*;

    fn declared(data_type: Arrow) -> Result<Option<String>, String> {
        let schema = declared_schema(&arrow_types::Schema::new(vec![ArrowField::new("v", data_type, false)]))?;
        Ok(schema.fields.first().map(|field| field.data_type.to_string()))
    }

    #[test]
    fn outside_types_get_a_type_that_holds_all_their_values() {
        let untyped = || Arrow::new_list(Arrow::Null, true);
        for (outside, expected) in [
            (Arrow::UInt64, Some("decimal(20,0)")),
            (Arrow::Decimal128(5, -2), Some("decimal(7,0)")),
            (Arrow::Decimal256(39, 0), Some("string")),
            (Arrow::Dictionary(Box::new(Arrow::Int8), Box::new(Arrow::LargeUtf8)), Some("string")),
            (Arrow::new_large_list(Arrow::UInt8, false), Some("array<short>")),
            (Arrow::Struct(vec![ArrowField::new("tags", untyped(), true)].into()), None),
        ] {
            assert_eq!(declared(outside).unwrap().as_deref(), expected);
        }
    }

    #[test]
    fn a_union_is_refused_by_its_path() {
        let union = Arrow::Union(UnionFields::empty(), UnionMode::Dense);
        assert!(declared(Arrow::new_list(union, true)).unwrap_err().contains("v.element"));
    }
}
