//! What the log says of each file's values, for skipping files. Every bound given here is true, whoever wrote it.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{
        ArrayRef, Date32Array, Decimal128Array, Float64Array, StringArray, TimestampMicrosecondArray, UInt64Array,
    },
    compute::cast,
};
use lakegate_formats::{
    columns::arrow_type,
    footer::{FIRST_AGREED_MICROS, FIRST_GREGORIAN_DAY},
};
use lakegate_rules::{DataType, Field, IsoDateTime, parse_date};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{AddFile, Snapshot, partition};

/// Statistics that were taken from a footer in Spark's legacy calendar are off by less than this.
const CALENDAR_SLACK_DAYS: i32 = 12;

/// One column, with an entry for each file. Null means that nothing is known.
#[derive(Debug, Clone)]
pub struct ColumnBounds {
    /// These two have the column's own Arrow type. A value may lie well inside them, so they answer no `min()`.
    pub min: ArrayRef,
    pub max: ArrayRef,
    /// These two may count deleted rows, so they tell only whether no value is null, or every value.
    pub null_counts: UInt64Array,
    pub row_counts: UInt64Array,
}

type Members<'a> = Option<HashMap<String, &'a RawValue>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stats<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: Members<'a>,
    #[serde(borrow)]
    max_values: Members<'a>,
    #[serde(borrow)]
    null_count: Members<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Min,
    Max,
}

impl Snapshot {
    /// The bounds of a scalar column, partition columns included, by the name that it has in this version.
    pub fn column_bounds(&self, files: &[AddFile], column: &str) -> Option<ColumnBounds> {
        let field = self.metadata().schema.field(column).filter(|field| field.data_type.is_scalar())?;
        let name = self.mapping().name(field);
        if partition::is_among(field, &self.metadata().partition_columns) {
            let texts = StringArray::from_iter(files.iter().map(|file| file.partition_value(name)));
            let values = partition::parse_values(texts, &field.data_type).ok()?;
            // Without statistics any count will do, since all rows have the one value.
            let row_counts = UInt64Array::from_iter_values(files.iter().map(|file| file.num_records().unwrap_or(1)));
            let nulls = row_counts.values().iter().enumerate().map(|(at, rows)| rows * u64::from(values.is_null(at)));
            let null_counts = UInt64Array::from_iter_values(nulls);
            return Some(ColumnBounds { min: values.clone(), max: values, null_counts, row_counts });
        }
        let (mut mins, mut maxes, mut nulls, mut rows) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for file in files {
            let stats: Stats<'_> =
                file.stats.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            let member = |members: &Members<'_>| serde_json::from_str::<Value>(members.as_ref()?.get(name)?.get()).ok();
            mins.push(member(&stats.min_values).unwrap_or_default());
            maxes.push(member(&stats.max_values).unwrap_or_default());
            nulls.push(member(&stats.null_count).and_then(|count| count.as_u64()));
            rows.push(stats.num_records);
        }
        let (min, max) = (bounds(&mins, field, Side::Min)?, bounds(&maxes, field, Side::Max)?);
        Some(ColumnBounds { min, max, null_counts: nulls.into(), row_counts: rows.into() })
    }
}

fn bounds(values: &[Value], field: &Field, side: Side) -> Option<ArrayRef> {
    let (values, target) = (values.iter(), arrow_type(&field.data_type));
    let array: ArrayRef = match field.data_type {
        DataType::Binary => return Some(arrow::array::new_null_array(&target, values.len())),
        DataType::String => Arc::new(StringArray::from_iter(values.map(|value| text_bound(value, side)))),
        DataType::Float | DataType::Double => {
            Arc::new(Float64Array::from_iter(values.map(|value| real_bound(value, side))))
        }
        DataType::Decimal { precision, scale } => {
            let bounds = Decimal128Array::from_iter(values.map(|value| decimal_bound(value, scale, side)));
            Arc::new(bounds.null_if_overflow_precision(precision).with_data_type(target.clone()))
        }
        DataType::Date => Arc::new(Date32Array::from_iter(values.map(|value| date_bound(value, side)))),
        DataType::Timestamp | DataType::TimestampNtz => {
            let bounds = TimestampMicrosecondArray::from_iter(values.map(|value| time_bound(value, side)));
            Arc::new(bounds.with_data_type(target.clone()))
        }
        _ => Arc::new(StringArray::from_iter(
            values.map(|value| value.as_str().map_or_else(|| Some(value.to_string()), |text| Some(text.to_owned()))),
        )),
    };
    // What does not parse becomes null.
    cast(&array, &target).ok()
}

/// A maximum may be only the start of the value, with or without a last character that was meant to round it up.
fn text_bound(value: &Value, side: Side) -> Option<String> {
    let text = value.as_str()?;
    Some(match side {
        Side::Min => text.trim_end_matches('\u{FFFD}').to_owned(),
        Side::Max => format!("{}{1}{1}", text.trim_end_matches(['\u{FFFD}', '\u{7F}']), char::MAX),
    })
}

/// Some writers pass over NaN, which sorts above every number, so there is no maximum. A minimum may be the short
/// spelling of a float in a column that has been widened since.
fn real_bound(value: &Value, side: Side) -> Option<f64> {
    value.as_f64().filter(|_| side == Side::Min).map(|min| f64::from((min as f32).next_down()))
}

/// Some writers take decimals through a double.
fn decimal_bound(value: &Value, scale: u8, side: Side) -> Option<i128> {
    let unscaled = value.as_f64().or_else(|| value.as_str()?.parse().ok())? * 10f64.powi(scale.into());
    let error = unscaled.abs() * 1e-14;
    let bound = if side == Side::Min { (unscaled - error).floor() } else { (unscaled + error).ceil() };
    bound.is_finite().then_some(bound as i128)
}

fn date_bound(value: &Value, side: Side) -> Option<i32> {
    let days = parse_date(value.as_str()?.as_bytes())?;
    let slack = if days < FIRST_GREGORIAN_DAY { CALENDAR_SLACK_DAYS } else { 0 };
    Some(if side == Side::Min { days - slack } else { days + slack })
}

/// Writers cut times to the millisecond.
fn time_bound(value: &Value, side: Side) -> Option<i64> {
    let (micros, _) = IsoDateTime::parse(value.as_str()?.as_bytes())?.instant(chrono_tz::UTC)?;
    let slack = if micros < FIRST_AGREED_MICROS { i64::from(CALENDAR_SLACK_DAYS) * 86_400_000_000 } else { 999 };
    Some(if side == Side::Min { micros - slack } else { micros + slack })
}
