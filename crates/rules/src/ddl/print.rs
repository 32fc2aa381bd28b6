//! Schemas in Spark's spelling.

use crate::{DECLARED_TEXT_KEY, DataType, Field, GENERATION_KEY, Schema, path::quote_identifier};

/// One column a line, which [`parse_columns`](super::parse_columns) reads back.
///
/// DDL has no words for other metadata than comments, lengths and expressions, nor for NOT NULL inside arrays and
/// maps, so those are left out.
pub fn to_ddl(schema: &Schema) -> String {
    let column = |field: &Field| {
        let sql = field.metadata.get(GENERATION_KEY).and_then(|sql| sql.as_str());
        let generation = sql.map(|sql| format!(" GENERATED ALWAYS AS {}", parenthesized(sql)));
        field_text(field, " ", false) + &generation.unwrap_or_default()
    };
    schema.fields.iter().map(column).collect::<Vec<_>>().join(",\n")
}

/// A comment at the end of the expression must not take the parenthesis with it.
pub(super) fn parenthesized(sql: &str) -> String {
    format!("({sql}{})", if sql.contains("--") { "\n" } else { "" })
}

/// A type in Spark's spelling: `BIGINT`, `ARRAY<STRING>`.
pub fn type_ddl(data_type: &DataType) -> String {
    type_text(data_type, None, false)
}

fn field_text(field: &Field, separator: &str, in_collection: bool) -> String {
    let data_type = type_text(&field.data_type, limited_text(field), in_collection);
    let required = if field.nullable || in_collection { "" } else { " NOT NULL" };
    let comment = field.comment().map(|comment| format!(" COMMENT {}", quote_string(comment))).unwrap_or_default();
    format!("{}{separator}{data_type}{required}{comment}", quote_identifier(&field.name))
}

/// The `varchar(n)` or `char(n)` of a field, or of its innermost items.
fn limited_text(field: &Field) -> Option<&str> {
    let declared = field.metadata.get(DECLARED_TEXT_KEY)?.as_str()?;
    let innermost = declared.trim_end_matches('>').rsplit(['<', ',']).next()?;
    (innermost.starts_with("varchar(") || innermost.starts_with("char(")).then_some(innermost)
}

fn type_text(data_type: &DataType, limited_text: Option<&str>, in_collection: bool) -> String {
    match data_type {
        DataType::Byte => "TINYINT".into(),
        DataType::Short => "SMALLINT".into(),
        DataType::Integer => "INT".into(),
        DataType::Long => "BIGINT".into(),
        DataType::String => limited_text.unwrap_or("string").to_ascii_uppercase(),
        DataType::Array { element, .. } => format!("ARRAY<{}>", type_text(element, limited_text, true)),
        DataType::Map { key, value, .. } => {
            format!("MAP<{}, {}>", type_text(key, None, true), type_text(value, limited_text, true))
        }
        DataType::Struct(schema) => {
            let fields: Vec<_> = schema.fields.iter().map(|field| field_text(field, ": ", in_collection)).collect();
            format!("STRUCT<{}>", fields.join(", "))
        }
        same_in_delta => same_in_delta.to_string().to_ascii_uppercase(),
    }
}

/// Text as a string literal of Spark's.
pub fn quote_string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r"))
}
