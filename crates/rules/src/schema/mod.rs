//! A table's columns and their types.

mod json;
mod lookup;
mod void;

use std::{borrow::Cow, fmt};

use serde_json::{Map, Value};

use crate::{FieldPath, fold};

/// The column that keeps what a lenient table has no valid place for.
pub const RESCUED_COLUMN: &str = "_rescued_data";
/// In a table with a key, the order of each row's last change.
pub const ORDER_COLUMN: &str = "_change_order";
/// lakegate adds these by itself, outside the policy and the column limit.
pub const OWN_COLUMNS: [&str; 2] = [RESCUED_COLUMN, ORDER_COLUMN];

pub fn is_own_column(name: &str) -> bool {
    OWN_COLUMNS.contains(&name)
}

pub const MAX_DECIMAL_DIGITS: u8 = 38;
/// The path segments that lead into arrays and maps, as Spark spells them.
pub const ELEMENT: &str = "element";
pub const MAP_VALUE: &str = "value";

const ANY_KIND_KEY: &str = "lakegate.anyKind";
/// Where Spark keeps the `varchar(n)` or `char(n)` that a string column was declared as.
pub const DECLARED_TEXT_KEY: &str = "__CHAR_VARCHAR_TYPE_STRING";
/// Has a generated column's expression, in its metadata.
pub const GENERATION_KEY: &str = "delta.generationExpression";
/// The keys of field metadata that say where a table with column mapping stores the field. No change touches them.
pub const MAPPING_PREFIX: &str = "delta.columnMapping.";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DataType {
    Boolean,
    Byte,
    Short,
    Integer,
    Long,
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
    Struct(Schema),
    Array { element: Box<DataType>, contains_null: bool },
    Map { key: Box<DataType>, value: Box<DataType>, contains_null: bool },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
    pub metadata: Map<String, Value>,
}

/// The fields of a table or of a struct. It serializes as Delta's schema JSON.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Schema {
    pub fields: Vec<Field>,
}

impl DataType {
    pub fn array(element: DataType) -> Self {
        Self::Array { element: Box::new(element), contains_null: true }
    }

    pub fn map(key: DataType, value: DataType) -> Self {
        Self::Map { key: Box::new(key), value: Box::new(value), contains_null: true }
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Struct(_) | Self::Array { .. } | Self::Map { .. })
    }

    /// Whether it is a struct, one of whose own fields is NOT NULL.
    pub fn has_required_field(&self) -> bool {
        matches!(self, Self::Struct(schema) if schema.fields.iter().any(|field| !field.nullable))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Byte | Self::Short | Self::Integer | Self::Long)
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float | Self::Double | Self::Decimal { .. })
    }

    /// The type of an array's elements or of a map's values, with the path segment that names it.
    pub fn item(&self) -> Option<(&'static str, &DataType)> {
        match self {
            Self::Array { element, .. } => Some((ELEMENT, element)),
            Self::Map { value, .. } => Some((MAP_VALUE, value)),
            _ => None,
        }
    }

    /// The type inside all the arrays and maps of this one, and its path if this one is at `path`.
    pub fn innermost(&self, path: FieldPath) -> (FieldPath, &DataType) {
        match self.item() {
            Some((segment, item)) => item.innermost(path.child(segment)),
            None => (path, self),
        }
    }

    pub fn has_nullable_items(&self) -> bool {
        matches!(self, Self::Array { contains_null: true, .. } | Self::Map { contains_null: true, .. })
    }

    pub fn item_mut(&mut self) -> Option<&mut DataType> {
        match self {
            Self::Array { element: item, .. } | Self::Map { value: item, .. } => Some(item),
            _ => None,
        }
    }

    /// How many columns this type counts as under the column limit. A map's key is not one.
    pub fn leaf_count(&self) -> usize {
        match self {
            Self::Struct(schema) => schema.fields.iter().map(|field| field.data_type.leaf_count()).sum(),
            other => other.item().map_or(1, |(_, item)| item.leaf_count()),
        }
    }

    /// Levels of nesting: 0 for a scalar.
    pub fn depth(&self) -> usize {
        match self {
            Self::Struct(schema) => schema.depth(),
            other => other.item().map_or(0, |(_, item)| 1 + item.depth()),
        }
    }

    /// Whether `test` is true for this type or any type inside it.
    pub fn contains(&self, test: &impl Fn(&DataType) -> bool) -> bool {
        test(self)
            || match self {
                Self::Struct(schema) => schema.contains(test),
                Self::Array { element, .. } => element.contains(test),
                Self::Map { key, value, .. } => key.contains(test) || value.contains(test),
                _ => false,
            }
    }

    /// The type one path segment further in.
    pub fn child(&self, segment: &str) -> Option<&DataType> {
        match self {
            Self::Struct(schema) => schema.field(segment).map(|field| &field.data_type),
            other => other.item().filter(|(name, _)| name.eq_ignore_ascii_case(segment)).map(|(_, item)| item),
        }
    }
}

impl Field {
    /// A nullable field with no metadata.
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type, nullable: true, metadata: Map::new() }
    }

    /// Whether the field's strings take values of any kind, as their JSON.
    pub fn takes_any_kind(&self) -> bool {
        self.metadata.get(ANY_KIND_KEY) == Some(&Value::Bool(true))
    }

    pub fn set_takes_any_kind(&mut self, any_kind: bool) {
        if any_kind {
            self.metadata.insert(ANY_KIND_KEY.into(), true.into());
        } else {
            self.metadata.shift_remove(ANY_KIND_KEY);
        }
    }

    /// The most characters that a `VARCHAR(n)` or `CHAR(n)` field, or each of its items, stores.
    pub fn max_chars(&self) -> Option<usize> {
        let declared = self.metadata.get(DECLARED_TEXT_KEY)?.as_str()?;
        declared.rsplit_once("char(")?.1.split_once(')')?.0.parse().ok()
    }

    /// The metadata, but for what column mapping keeps there.
    pub fn description(&self) -> Map<String, Value> {
        let described = self.metadata.iter().filter(|(key, _)| !key.starts_with(MAPPING_PREFIX));
        described.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    pub fn describe(&mut self, description: Map<String, Value>) {
        self.metadata.retain(|key, _| key.starts_with(MAPPING_PREFIX));
        self.metadata.extend(description);
    }

    pub fn comment(&self) -> Option<&str> {
        self.metadata.get("comment")?.as_str()
    }
}

impl Schema {
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields }
    }

    /// The position of the field with this name, ignoring case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let exact = self.fields.iter().position(|field| field.name == name);
        exact.or_else(|| {
            let folded = fold(name);
            self.fields.iter().position(|field| fold(&field.name) == folded)
        })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|position| &self.fields[position])
    }

    /// For a caller that looks up many names.
    pub fn by_folded_name(&self) -> foldhash::HashMap<Cow<'_, str>, &Field> {
        self.fields.iter().map(|field| (fold(&field.name), field)).collect()
    }

    /// The columns that count toward the limit.
    pub fn leaf_count(&self) -> usize {
        let counted = self.fields.iter().filter(|field| !is_own_column(&field.name));
        counted.map(|field| field.data_type.leaf_count()).sum()
    }

    /// Levels of nesting, the record itself included.
    pub fn depth(&self) -> usize {
        1 + self.fields.iter().map(|field| field.data_type.depth()).max().unwrap_or(0)
    }

    pub fn contains(&self, test: &impl Fn(&DataType) -> bool) -> bool {
        self.fields.iter().any(|field| field.data_type.contains(test))
    }

    /// Every field at every depth, parents first.
    pub fn walk(&self) -> Vec<(FieldPath, &Field)> {
        fn visit<'a>(schema: &'a Schema, parent: &FieldPath, found: &mut Vec<(FieldPath, &'a Field)>) {
            for field in &schema.fields {
                let path = parent.child(&field.name);
                found.push((path.clone(), field));
                if let (path, DataType::Struct(nested)) = field.data_type.innermost(path) {
                    visit(nested, &path, found);
                }
            }
        }
        let mut found = Vec::new();
        visit(self, &FieldPath::root(), &mut found);
        found
    }
}

/// Delta's names for types: `long`, `array<string>`, `struct<lat: double>`.
impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Boolean => "boolean",
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Integer => "integer",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampNtz => "timestamp_ntz",
            Self::Decimal { precision, scale } => return write!(out, "decimal({precision},{scale})"),
            Self::Array { element, .. } => return write!(out, "array<{element}>"),
            Self::Map { key, value, .. } => return write!(out, "map<{key},{value}>"),
            Self::Struct(schema) => {
                let show = |field: &Field| format!("{}: {}", FieldPath::of(&field.name), field.data_type);
                return write!(out, "struct<{}>", schema.fields.iter().map(show).collect::<Vec<_>>().join(", "));
            }
        })
    }
}
