//! An Avro schema, as far as reading needs it.

mod parse;
mod read;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde::{Deserialize, Serialize};

use super::{
    limits::Budget,
    wire::{decimal_type, map_type},
};
use crate::columns::as_uuid;
pub(crate) use parse::LogicalTypes;

/// The column of a schema that is not a record.
const LONE_VALUE: &str = "value";

#[derive(Debug, Serialize, Deserialize)]
pub struct AvroSchema {
    root: Type,
    records: Vec<Vec<(String, Type)>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Type {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    /// With a size, it is `fixed`.
    Bytes(Option<u64>),
    String,
    Enum(Vec<String>),
    Decimal {
        size: Option<u64>,
        precision: u32,
        scale: u32,
    },
    Uuid,
    Date,
    /// Counted in this decimal place of a second.
    TimeOfDay {
        digits: u32,
    },
    Timestamp {
        digits: u32,
        is_local: bool,
    },
    Array(Box<Type>),
    Map(Box<Type>),
    /// A union that is one column: of one type and null, or of a narrow number and its wide kind.
    Optional(Vec<Type>),
    /// Any other is a struct with a field for each branch, named as Spark names them.
    Union(Vec<(String, Type)>),
    Record(usize),
    /// A record that no struct can stand for, since it contains itself or nothing.
    Json(usize),
}

impl AvroSchema {
    pub(super) fn arrow_fields(&self) -> Result<Fields, String> {
        let root = self.field(LONE_VALUE, &self.root, 0, &mut Budget::default())?;
        Ok(if let DataType::Struct(fields) = root.data_type() { fields.clone() } else { vec![root].into() })
    }

    fn field(&self, name: &str, of: &Type, depth: usize, budget: &mut Budget) -> Result<Field, String> {
        budget.spend(depth)?;
        let mut inner = |name: &str, of| self.field(name, of, depth + 1, budget);
        let data_type = match of {
            Type::Null => DataType::Null,
            Type::Boolean => DataType::Boolean,
            Type::Int => DataType::Int32,
            Type::Long => DataType::Int64,
            Type::Float => DataType::Float32,
            Type::Double => DataType::Float64,
            Type::Bytes(_) => DataType::Binary,
            Type::String | Type::Enum(_) | Type::TimeOfDay { .. } | Type::Json(_) => DataType::Utf8,
            Type::Decimal { precision, scale, .. } => decimal_type(*precision, *scale),
            Type::Uuid => return Ok(as_uuid(Field::new(name, DataType::FixedSizeBinary(16), true))),
            Type::Date => DataType::Date32,
            Type::Timestamp { is_local, .. } => {
                DataType::Timestamp(TimeUnit::Microsecond, (!is_local).then(|| "UTC".into()))
            }
            Type::Array(item) => DataType::List(Arc::new(inner("element", item)?)),
            Type::Map(value) => map_type(DataType::Utf8, inner("value", value)?),
            Type::Optional(branches) => {
                let widest =
                    branches.iter().max_by_key(|it| (**it != Type::Null, matches!(it, Type::Long | Type::Double)));
                return inner(name, widest.unwrap_or(&Type::Null));
            }
            Type::Union(fields) => {
                DataType::Struct(fields.iter().map(|(name, of)| inner(name, of)).collect::<Result<_, _>>()?)
            }
            Type::Record(number) => DataType::Struct(
                self.records[*number].iter().map(|(name, of)| inner(name, of)).collect::<Result<_, _>>()?,
            ),
        };
        Ok(Field::new(name, data_type, true))
    }
}
