//! A Protobuf message's schema, as far as reading needs it.

mod compile;
mod files;
mod read;
mod well_known;

use std::sync::Arc;

use arrow::datatypes::{self, DataType, Fields, TimeUnit};
use serde::{Deserialize, Serialize};

use super::{
    limits::Budget,
    wire::{decimal_type, map_type},
};
pub use files::ProtobufFiles;
pub(super) use read::Found;

/// The first message is the record's.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProtobufSchema {
    messages: Vec<Vec<Field>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Field {
    name: String,
    number: u32,
    kind: Kind,
    shape: Shape,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    /// If it is absent, it has its type's default.
    Implicit,
    Optional,
    /// Of the fields with this number, the last on the wire counts.
    OneOf(usize),
    Repeated,
    /// Its kind is the message of an entry.
    Map,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    /// In order of number.
    Enum(Vec<(i32, String)>),
    Message(usize, Meaning),
}

/// What a message stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Meaning {
    Struct,
    /// One that no struct can stand for, since it contains itself or nothing.
    Json,
    /// Its one field's value.
    Wrapper,
    /// `google.protobuf.Struct`, `Value` or `ListValue`: the JSON of the field that is set.
    JsonValue,
    Timestamp,
    /// Seconds.
    Duration,
    Date,
    TimeOfDay,
    Decimal {
        precision: u32,
        scale: u32,
    },
}

impl ProtobufSchema {
    pub(super) fn arrow_fields(&self) -> Result<Fields, String> {
        self.fields(0, 0, &mut Budget::default())
    }

    fn fields(&self, message: usize, depth: usize, budget: &mut Budget) -> Result<Fields, String> {
        let field = |field: &Field| {
            budget.spend(depth)?;
            let data_type = match (field.shape, self.data_type(&field.kind, depth + 1, budget)?) {
                (Shape::Repeated, item) => DataType::new_list(item, true),
                (Shape::Map, DataType::Struct(entry)) => {
                    map_type(entry[0].data_type().clone(), entry[1].as_ref().clone())
                }
                (_, single) => single,
            };
            Ok(Arc::new(datatypes::Field::new(&field.name, data_type, true)))
        };
        self.messages[message].iter().map(field).collect()
    }

    fn data_type(&self, kind: &Kind, depth: usize, budget: &mut Budget) -> Result<DataType, String> {
        Ok(match *kind {
            Kind::Double => DataType::Float64,
            Kind::Float => DataType::Float32,
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => DataType::Int32,
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 | Kind::Uint32 | Kind::Fixed32 => DataType::Int64,
            Kind::Uint64 | Kind::Fixed64 => decimal_type(20, 0),
            Kind::Bool => DataType::Boolean,
            Kind::String | Kind::Enum(_) => DataType::Utf8,
            Kind::Bytes => DataType::Binary,
            Kind::Message(message, meaning) => match meaning {
                Meaning::Struct => DataType::Struct(self.fields(message, depth, budget)?),
                Meaning::Wrapper => self.data_type(&self.messages[message][0].kind, depth, budget)?,
                Meaning::Json | Meaning::JsonValue | Meaning::TimeOfDay => DataType::Utf8,
                Meaning::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
                Meaning::Duration => decimal_type(21, 9),
                Meaning::Date => DataType::Date32,
                Meaning::Decimal { precision, scale } => decimal_type(precision, scale),
            },
        })
    }
}
