//! The types in Canal's `mysqlType`, whose values are all text.

use lakegate_rules::{DataType, Evidence};

use super::{
    raw_json::{members, text},
    types::{ColumnType, Encoding, RowTypes},
};

const UNSIGNED_LONG: DataType = DataType::Decimal { precision: 20, scale: 0 };

pub fn of_columns(json: &str) -> Option<RowTypes> {
    Some(members(json).filter_map(|(name, of)| Some((name.into_owned(), column_type(&text(of)?)))).collect())
}

/// From a declaration such as `int(10) unsigned` or `DECIMAL(8, 2)`.
fn column_type(declaration: &str) -> ColumnType {
    let declaration = declaration.to_ascii_lowercase();
    let mut words = declaration.split(['(', ')', ',', ' ']).filter(|word| !word.is_empty());
    let name = words.next().unwrap_or_default();
    let mut sizes = words.clone().map_while(|word| word.parse::<u32>().ok());
    let is_unsigned = words.any(|word| word == "unsigned" || word == "zerofill");
    let (encoding, data_type) = match (name, is_unsigned) {
        ("tinyint", false) => (Encoding::NumberText, DataType::Byte),
        ("tinyint", true) | ("smallint", false) => (Encoding::NumberText, DataType::Short),
        ("smallint" | "mediumint" | "year", _) | ("int" | "integer", false) => {
            (Encoding::NumberText, DataType::Integer)
        }
        ("bit", _) if sizes.next() == Some(64) => (Encoding::NumberText, UNSIGNED_LONG),
        ("int" | "integer" | "bit", _) | ("bigint", false) => (Encoding::NumberText, DataType::Long),
        ("bigint", true) => (Encoding::NumberText, UNSIGNED_LONG),
        ("decimal" | "numeric", _) => {
            let Some(precision) = sizes.next() else { return ColumnType::unsized_decimal(Encoding::NumberText) };
            let scale = sizes.next().unwrap_or(0);
            let evidence = Evidence::of_decimal(precision.saturating_sub(scale), scale);
            return ColumnType::Scalar(Encoding::NumberText, evidence);
        }
        ("float", _) => (Encoding::Float, DataType::Float),
        ("double" | "real", _) => (Encoding::Float, DataType::Double),
        ("date", _) => (Encoding::LocalText, DataType::Date),
        ("datetime" | "timestamp", _) => (Encoding::LocalText, DataType::Timestamp),
        ("binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob", _) => {
            (Encoding::Latin1, DataType::Binary)
        }
        _ => (Encoding::Json, DataType::String),
    };
    ColumnType::Scalar(encoding, Evidence::of_type(&data_type))
}
