//! A data file's statistics. Readers skip files by them, so a bound is true or it is left out.

use std::collections::HashSet;

use arrow::datatypes::{Decimal128Type, DecimalType};
use chrono::{DateTime, Datelike};
use lakegate_rules::{DataType, Field, FieldPath, MAX_DECIMAL_DIGITS, Schema, keys, parse_names};
use parquet::file::{
    metadata::{ColumnChunkMetaData, RowGroupMetaData},
    statistics::{Statistics, ValueStatistics},
};
use serde_json::{Number, Value};

use crate::{Metadata, mapping::Mapping};

/// The Parquet writer cuts text bounds to this length, and rounds a cut maximum up.
pub(crate) const MAX_TEXT_BYTES: usize = 64;
const DEFAULT_INDEXED_COLUMNS: usize = 32;
const MICROS_PER_DAY: i128 = 86_400_000_000;

/// The columns that get statistics.
pub(crate) struct Indexed {
    first: usize,
    named: Vec<FieldPath>,
    mapping: Mapping,
}

impl Indexed {
    pub fn of(metadata: &Metadata) -> Self {
        let count = metadata.property("delta.dataSkippingNumIndexedCols").and_then(|text| text.parse::<i64>().ok());
        let (first, mut named) = match metadata.property(keys::STATISTICS_COLUMNS) {
            Some(paths) => (0, parse_names(paths).unwrap_or_default()),
            // A negative count means all.
            None => (count.map_or(DEFAULT_INDEXED_COLUMNS, |count| count.try_into().unwrap_or(usize::MAX)), Vec::new()),
        };
        let mapping = Mapping::of(metadata);
        let clustered = metadata.clustering_columns.iter().filter_map(|it| mapping.fields_along(&metadata.schema, it));
        named.extend(clustered.map(|fields| fields.iter().map(|field| &field.name).collect::<FieldPath>()));
        Self { first, named, mapping }
    }

    /// Whether a file whose columns stand in another order lacks statistics that readers of `table` expect of it.
    pub fn misses(&self, file: &Schema, table: &Schema) -> bool {
        let (in_file, in_table) = (columns(file, &FieldPath::root()), columns(table, &FieldPath::root()));
        let expected: HashSet<_> = in_table.iter().take(self.first).collect();
        in_file.iter().skip(self.first).any(|path| expected.contains(path))
    }

    fn includes(&self, position: usize, path: &FieldPath) -> bool {
        position < self.first || self.named.iter().any(|named| path.is_within(named))
    }

    /// The part of `schema` that gets statistics, under the names that it has there.
    pub fn select(&self, schema: &Schema) -> Schema {
        self.select_within(schema, &FieldPath::root(), &mut 0)
    }

    fn select_within(&self, schema: &Schema, parent: &FieldPath, position: &mut usize) -> Schema {
        let select = |field: &Field| {
            let (name, path) = (self.mapping.name(field), parent.child(&field.name));
            if let DataType::Struct(nested) = &field.data_type {
                return Some(Field::new(name, DataType::Struct(self.select_within(nested, &path, position))));
            }
            *position += 1;
            self.includes(*position - 1, &path).then(|| Field::new(name, field.data_type.clone()))
        };
        Schema::new(schema.fields.iter().filter_map(select).collect())
    }
}

fn columns(schema: &Schema, parent: &FieldPath) -> Vec<FieldPath> {
    let of_field = |field: &Field| match &field.data_type {
        DataType::Struct(nested) => columns(nested, &parent.child(&field.name)),
        _ => vec![parent.child(&field.name)],
    };
    schema.fields.iter().flat_map(of_field).collect()
}

/// The `stats` of an `add` action. `schema` is the file's own.
pub(crate) fn to_json(schema: &Schema, row_groups: &[RowGroupMetaData], indexed: &Indexed) -> String {
    let mut walk = Walk { row_groups, indexed, column: 0, leaf: 0, lacks_bounds: false };
    let [min, max, nulls] = walk.fields(schema, &FieldPath::root()).map(|object| object.unwrap_or_else(|| "{}".into()));
    let rows: i64 = row_groups.iter().map(RowGroupMetaData::num_rows).sum();
    // delta-rs, filtering through PyArrow, skips a file that has bounds for some columns but not the filtered one.
    let bounds = if walk.lacks_bounds { String::new() } else { format!(r#""minValues":{min},"maxValues":{max},"#) };
    format!(r#"{{"numRecords":{rows},{bounds}"nullCount":{nulls}}}"#)
}

/// A field's minimum, maximum and null count as JSON text, which keeps all of a decimal's digits.
type Entries = [Option<String>; 3];

struct Walk<'a> {
    row_groups: &'a [RowGroupMetaData],
    indexed: &'a Indexed,
    /// Delta counts an array or a map as one column, and Parquet counts its leaves.
    column: usize,
    leaf: usize,
    /// Whether a column has values for which no bounds can be given.
    lacks_bounds: bool,
}

impl Walk<'_> {
    fn fields(&mut self, schema: &Schema, parent: &FieldPath) -> Entries {
        let mut objects: [Vec<String>; 3] = Default::default();
        for field in &schema.fields {
            let entries = self.field(&field.data_type, &parent.child(&field.name));
            for (members, entry) in objects.iter_mut().zip(entries) {
                members.extend(entry.map(|json| format!("{}:{json}", Value::from(self.indexed.mapping.name(field)))));
            }
        }
        objects.map(|members| (!members.is_empty()).then(|| format!("{{{}}}", members.join(","))))
    }

    fn field(&mut self, data_type: &DataType, path: &FieldPath) -> Entries {
        if let DataType::Struct(schema) = data_type {
            return self.fields(schema, path);
        }
        let (column, leaf) = (self.column, self.leaf);
        self.column += 1;
        self.leaf += parquet_leaves(data_type);
        if !data_type.is_scalar() || !self.indexed.includes(column, path) {
            return Entries::default();
        }
        let chunks: Vec<_> = self.row_groups.iter().map(|group| group.column(leaf)).collect();
        let nulls: Option<u64> = chunks.iter().map(|chunk| null_count(chunk)).sum();
        let (min, max) = bounds(&chunks).and_then(|bounds| bounds.to_json(data_type)).unzip();
        let has_values = chunks.iter().any(|chunk| !is_all_null(chunk));
        self.lacks_bounds |= has_values && min.is_none() && *data_type != DataType::Binary;
        [min, max, nulls.map(|count| count.to_string())]
    }
}

fn parquet_leaves(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(schema) => schema.fields.iter().map(|field| parquet_leaves(&field.data_type)).sum(),
        DataType::Array { element, .. } => parquet_leaves(element),
        DataType::Map { key, value, .. } => parquet_leaves(key) + parquet_leaves(value),
        _ => 1,
    }
}

fn null_count(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt()
}

fn is_all_null(chunk: &ColumnChunkMetaData) -> bool {
    null_count(chunk) == Some(chunk.num_values() as u64)
}

fn bounds<'a>(chunks: &[&'a ColumnChunkMetaData]) -> Option<Bounds<'a>> {
    let with_values = chunks.iter().filter(|chunk| !is_all_null(chunk));
    with_values.map(|chunk| Bounds::of(chunk.statistics()?)).reduce(|a, b| a?.union(b?))?
}

enum Bounds<'a> {
    Whole(i128, i128),
    Real(f64, f64),
    Bytes(&'a [u8], &'a [u8]),
}

impl<'a> Bounds<'a> {
    fn of(statistics: &'a Statistics) -> Option<Self> {
        fn pair<T: Copy + Into<U>, U>(
            values: &ValueStatistics<T>,
            make: impl Fn(U, U) -> Bounds<'static>,
        ) -> Option<Bounds<'static>> {
            Some(make((*values.min_opt()?).into(), (*values.max_opt()?).into()))
        }
        let bytes = statistics.min_bytes_opt().zip(statistics.max_bytes_opt());
        match statistics {
            Statistics::Boolean(values) => pair(values, Bounds::Whole),
            Statistics::Int32(values) => pair(values, Bounds::Whole),
            Statistics::Int64(values) => pair(values, Bounds::Whole),
            // Parquet's bounds pass over NaN, which Spark sorts above every number.
            Statistics::Float(_) | Statistics::Double(_) if statistics.nan_count_opt() != Some(0) => None,
            Statistics::Float(values) => pair(values, Bounds::Real),
            Statistics::Double(values) => pair(values, Bounds::Real),
            Statistics::ByteArray(_) => bytes.map(|(min, max)| Self::Bytes(min, max)),
            Statistics::FixedLenByteArray(_) => bytes.map(|(min, max)| Self::Whole(unscaled(min), unscaled(max))),
            Statistics::Int96(_) => None,
        }
    }

    fn union(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Whole(a, b), Self::Whole(c, d)) => Some(Self::Whole(a.min(c), b.max(d))),
            (Self::Real(a, b), Self::Real(c, d)) => Some(Self::Real(a.min(c), b.max(d))),
            (Self::Bytes(a, b), Self::Bytes(c, d)) => Some(Self::Bytes(a.min(c), b.max(d))),
            _ => None,
        }
    }

    fn to_json(&self, data_type: &DataType) -> Option<(String, String)> {
        let date = |days| time_json(days * MICROS_PER_DAY, "%Y-%m-%d");
        let times = |min: i128, max: i128, zone: &str| {
            let json = |micros, digits| time_json(micros, &format!("%Y-%m-%dT%H:%M:%S%.{digits}f{zone}"));
            // Bounds are in milliseconds. The end of the year 9999, a common "forever", has no next one.
            json(min, 3).zip(json(max + 999, 3).or_else(|| json(max, 6)))
        };
        let real = |value| Number::from_f64(value).map(|number| number.to_string());
        let text = |bytes| str::from_utf8(bytes).ok().filter(|text| text.len() <= 2 * MAX_TEXT_BYTES);
        let text = |bytes| text(bytes).map(|text| Value::from(text).to_string());
        match (self, data_type) {
            (&Self::Whole(min, max), DataType::Boolean) => Some(((min != 0).to_string(), (max != 0).to_string())),
            (&Self::Whole(min, max), DataType::Date) => date(min).zip(date(max)),
            (&Self::Whole(min, max), DataType::Timestamp) => times(min, max, "Z"),
            (&Self::Whole(min, max), DataType::TimestampNtz) => times(min, max, ""),
            (&Self::Whole(min, max), &DataType::Decimal { scale, .. }) => {
                let digits = |value| Decimal128Type::format_decimal(value, MAX_DECIMAL_DIGITS, scale as i8);
                Some((digits(min), digits(max)))
            }
            (&Self::Whole(min, max), _) => Some((min.to_string(), max.to_string())),
            (&Self::Real(min, max), _) => real(min).zip(real(max)),
            (&Self::Bytes(min, max), DataType::String) => text(min).zip(text(max)),
            (Self::Bytes(..), _) => None,
        }
    }
}

/// A decimal's digits, from big-endian two's complement.
fn unscaled(bytes: &[u8]) -> i128 {
    let sign = if bytes.first().is_some_and(|byte| *byte >= 0x80) { -1 } else { 0 };
    bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))
}

/// Readers do not agree on how to parse a year that is not of four digits.
fn time_json(micros: i128, pattern: &str) -> Option<String> {
    let time = DateTime::from_timestamp_micros(micros.try_into().ok()?)?;
    (1..=9999).contains(&time.year()).then(|| format!("\"{}\"", time.format(pattern)))
}
