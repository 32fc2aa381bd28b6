//! Partition values as the log spells them, and the folders named after them.

use std::{fmt::Write, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, StringArray},
    datatypes::TimestampMicrosecondType,
    error::ArrowError,
    util::display::{ArrayFormatter, FormatOptions},
};
use chrono::{DateTime, Datelike};
use lakegate_error::{Result, error};
use lakegate_formats::columns::reshape_array;
use lakegate_rules::{DataType, Field, Schema, fold};

/// One value for each partition column, in the table's order.
pub(crate) type Values = Vec<Option<String>>;

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";
/// File systems allow 255 bytes in a name, and S3 1,024 in a whole key.
pub(crate) const MAX_NAME_BYTES: usize = 200;
const MAX_FOLDER_BYTES: usize = 700;

/// Which columns are kept in the log and which in the files.
pub(crate) struct Layout {
    pub partition_positions: Vec<usize>,
    pub stored_positions: Vec<usize>,
    pub stored: Schema,
}

impl Layout {
    pub fn new(schema: &Schema, partition_columns: &[String]) -> Result<Self> {
        let find = |name: &String| match schema.position(name) {
            Some(position) if schema.fields[position].data_type.is_scalar() => Ok(position),
            Some(_) => {
                Err(error!(InvalidSchema, "cannot partition by {name}: it is a struct, an array or a map", name))
            }
            None => Err(error!(InvalidSchema, "cannot partition by {name}: there is no such column", name)),
        };
        let partition_positions = partition_columns.iter().map(find).collect::<Result<Vec<_>>>()?;
        let stored_positions: Vec<_> =
            (0..schema.fields.len()).filter(|position| !partition_positions.contains(position)).collect();
        let stored = Schema::new(stored_positions.iter().map(|&position| schema.fields[position].clone()).collect());
        Ok(Self { partition_positions, stored_positions, stored })
    }
}

/// Delta reads an empty value as null, so it is written as one.
pub(crate) fn format_value(field: &Field, column: &ArrayRef, row: usize) -> Result<Option<String>> {
    let refuse =
        |why: &str| error!(InvalidPartitioning, "cannot partition by {name}: {cause}", name = field.name, cause = why);
    let text =
        if column.is_null(row) { String::new() } else { spell(&field.data_type, column, row).map_err(refuse)? };
    if text.is_empty() && !field.nullable {
        return Err(refuse("it is NOT NULL, and Delta reads an empty partition value as null"));
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}

fn spell(data_type: &DataType, column: &ArrayRef, row: usize) -> Result<String, &'static str> {
    const OUT_OF_RANGE: &str = "a value lies outside the years 0 to 9999";
    let timestamp = |pattern| {
        let time = DateTime::from_timestamp_micros(column.as_primitive::<TimestampMicrosecondType>().value(row));
        Ok(time.filter(|time| (0..=9999).contains(&time.year())).ok_or(OUT_OF_RANGE)?.format(pattern).to_string())
    };
    let displayed = || {
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new());
        formatter.and_then(|formatter| formatter.value(row).try_to_string()).map_err(|_| OUT_OF_RANGE)
    };
    match data_type {
        DataType::Timestamp | DataType::TimestampNtz => timestamp("%Y-%m-%d %H:%M:%S%.6f"),
        DataType::Binary => String::from_utf8(column.as_binary::<i32>().value(row).to_vec())
            .map_err(|_| "a value is not UTF-8, and the log keeps partition values as text"),
        DataType::Float | DataType::Double => Ok(displayed()?.replace("inf", "Infinity")),
        _ => displayed(),
    }
}

/// A timestamp from [`format_value`] in ISO 8601, which says that it is in UTC.
pub(crate) fn zoned(value: &str) -> String {
    value.replacen(' ', "T", 1) + "Z"
}

/// An array of one value.
pub(crate) fn parse_value(text: Option<&str>, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    parse_values(StringArray::from(vec![text]), data_type)
}

pub(crate) fn parse_values(texts: StringArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let texts = StringArray::from_iter(texts.iter().map(|text| text.filter(|text| !text.is_empty())));
    reshape_array(&(Arc::new(texts) as ArrayRef), data_type)
}

pub(crate) fn is_among(field: &Field, partition_columns: &[String]) -> bool {
    partition_columns.iter().any(|name| fold(name) == fold(&field.name))
}

/// Ends with a slash unless it is empty. Readers take the values from the log, so a name only resembles its value.
pub(crate) fn folder(columns: &[String], values: &Values) -> String {
    let mut folder = String::new();
    for (column, value) in columns.iter().zip(values) {
        let mut name = String::new();
        push_escaped(&mut name, column, MAX_NAME_BYTES / 2);
        name.push('=');
        push_escaped(&mut name, value.as_deref().unwrap_or(NULL_FOLDER), MAX_NAME_BYTES);
        if folder.len() + name.len() > MAX_FOLDER_BYTES {
            break;
        }
        folder += &name;
        folder.push('/');
    }
    folder
}

/// Leaves nothing that a URI must escape. Trino compares the log's paths as text, with each other and with storage's,
/// so an escaped one has its rows doubled by a `DELETE` or its file taken by a vacuum.
fn push_escaped(name: &mut String, text: &str, max_bytes: usize) {
    for letter in text.chars() {
        match letter {
            _ if name.len() >= max_bytes => break,
            'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '.' => name.push(letter),
            _ if letter.is_ascii() => name.push('_'),
            _ => _ = write!(name, "u{:04X}", u32::from(letter)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_needs_no_escape_in_the_log() {
        let columns = ["a".into(), "b".into()];
        assert_eq!(folder(&columns, &vec![Some("../杭 +\0".into()), None]), format!("a=.._u676D___/b={NULL_FOLDER}/"));
    }

    #[test]
    fn an_empty_value_cannot_stand_in_a_required_column() {
        let mut field = Field::new("p", DataType::String);
        let column: ArrayRef = Arc::new(StringArray::from(vec![""]));
        assert_eq!(format_value(&field, &column, 0).unwrap(), None);
        field.nullable = false;
        assert!(format_value(&field, &column, 0).is_err());
    }
}
