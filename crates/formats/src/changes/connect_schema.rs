//! The types in a Kafka Connect schema, with Debezium's logical types.

use std::collections::HashMap;

use lakegate_rules::{DataType, Evidence, MAX_DECIMAL_DIGITS};
use serde::Deserialize;

use super::types::{ColumnType, Encoding, RowTypes};

#[derive(Deserialize)]
struct ConnectSchema {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    field: Option<String>,
    parameters: Option<HashMap<String, serde_json::Value>>,
    fields: Option<Vec<ConnectSchema>>,
    items: Option<Box<ConnectSchema>>,
}

/// The types of the row in an envelope.
pub fn of_event(json: &str) -> Option<RowTypes> {
    let sides = serde_json::from_str::<ConnectSchema>(json).ok()?.fields?;
    let side = |name| sides.iter().find(|side| side.field.as_deref() == Some(name))?.row_types();
    side("after").or_else(|| side("before"))
}

pub fn of_key(json: &str) -> Option<RowTypes> {
    serde_json::from_str::<ConnectSchema>(json).ok()?.row_types()
}

impl ConnectSchema {
    fn row_types(&self) -> Option<RowTypes> {
        let typed = |field: &Self| Some((field.field.clone()?, field.column_type()?));
        Some(self.fields.as_ref()?.iter().filter_map(typed).collect())
    }

    fn parameter(&self, name: &str) -> Option<i32> {
        self.parameters.as_ref()?.get(name)?.to_string().trim_matches('"').parse().ok()
    }

    fn column_type(&self) -> Option<ColumnType> {
        let name = self.name.as_deref().unwrap_or_default();
        let logical = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."]
            .into_iter()
            .find_map(|package| name.strip_prefix(package));
        let (encoding, data_type) = match (logical.unwrap_or_default(), &*self.kind) {
            ("Decimal", _) => return self.decimal(),
            ("VariableScaleDecimal", _) => return Some(ColumnType::unsized_decimal(Encoding::ScaledStruct)),
            ("Date", _) => (Encoding::Days, DataType::Date),
            ("Timestamp", _) => (Encoding::WallClock { digits: 3 }, DataType::Timestamp),
            ("MicroTimestamp", _) => (Encoding::WallClock { digits: 6 }, DataType::Timestamp),
            ("NanoTimestamp", _) => (Encoding::WallClock { digits: 9 }, DataType::Timestamp),
            ("Time", _) => (Encoding::TimeOfDay { digits: 3 }, DataType::String),
            ("MicroTime", _) => (Encoding::TimeOfDay { digits: 6 }, DataType::String),
            ("NanoTime", _) => (Encoding::TimeOfDay { digits: 9 }, DataType::String),
            ("IsoDate", _) => (Encoding::LocalText, DataType::Date),
            ("IsoTimestamp", _) => (Encoding::LocalText, DataType::Timestamp),
            ("ZonedTimestamp", _) => (Encoding::InstantText, DataType::Timestamp),
            (_, "struct") => return self.row_types().map(ColumnType::Struct),
            (_, "array") => return Some(ColumnType::List(Box::new(self.items.as_ref()?.column_type()?))),
            (_, "int8") => (Encoding::Json, DataType::Byte),
            (_, "int16") => (Encoding::Json, DataType::Short),
            (_, "int32") => (Encoding::Json, DataType::Integer),
            (_, "int64") => (Encoding::Json, DataType::Long),
            (_, "float" | "float32") => (Encoding::Float, DataType::Float),
            (_, "double" | "float64") => (Encoding::Float, DataType::Double),
            (_, "boolean") => (Encoding::Json, DataType::Boolean),
            (_, "string") => (Encoding::Json, DataType::String),
            (_, "bytes") => (Encoding::Base64, DataType::Binary),
            _ => return None,
        };
        Some(ColumnType::Scalar(encoding, Evidence::of_type(&data_type)))
    }

    fn decimal(&self) -> Option<ColumnType> {
        let scale = self.parameter("scale")?;
        let precision = self.parameter("connect.decimal.precision").unwrap_or(MAX_DECIMAL_DIGITS.into());
        let digits = |count: i32| count.max(0).unsigned_abs();
        let evidence = Evidence::of_decimal(digits(precision.saturating_sub(scale)), digits(scale));
        Some(ColumnType::Scalar(Encoding::Unscaled { scale }, evidence))
    }
}
