//! The casts for which Arrow would give another value than Spark.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int64Array, StringArray, TimestampMicrosecondArray, new_null_array},
    compute::{CastOptions, cast_with_options, concat},
    datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, TimeUnit, TimestampMicrosecondType},
    error::ArrowError,
};
use chrono::{DateTime, NaiveDateTime};
use chrono_tz::Tz;
use datafusion::{common::not_impl_err, error::Result, logical_expr::ScalarUDF};

use super::native::{Returns, as_given, native};

const MICROS: i64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Fail,
    Null,
}

/// The function to call in place of Arrow's cast, if that is not Spark's.
pub fn replacement(from: &DataType, to: &DataType, on_failure: OnFailure) -> Result<Option<ScalarUDF>> {
    let is_time = |data_type: &DataType| matches!(data_type, DataType::Timestamp(..));
    if from.is_nested() && to.is_string() {
        return not_impl_err!("a cast of a struct, an array or a map to a string");
    }
    let differs = (is_time(from) && (to.is_string() || to.is_numeric()))
        || (from.is_numeric() && is_time(to))
        || matches!((from, to), (DataType::Timestamp(_, Some(_)), DataType::Timestamp(_, None)))
        || (from.is_floating() && (to.is_string() || to.is_decimal()))
        || (from.is_decimal() && to.is_floating())
        || (from.is_string() && (to.is_numeric() || to.is_temporal()));
    let returns = Returns::Fixed(to.clone());
    Ok(differs.then(|| match on_failure {
        OnFailure::Fail => native(format!("cast as {to}"), as_given, returns, |given, to| Ok(cast(&given[0], to)?)),
        OnFailure::Null => {
            native(format!("try_cast as {to}"), as_given, returns, |given, to| Ok(try_cast(&given[0], to)?))
        }
    }))
}

fn try_cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast(values, to).or_else(|_| match values.len() / 2 {
        0 => Ok(new_null_array(to, values.len())),
        half => {
            concat(&[&try_cast(&values.slice(0, half), to)?, &try_cast(&values.slice(half, values.len() - half), to)?])
        }
    })
}

pub fn arrow_cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })
}

fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let converted: ArrayRef = match (values.data_type(), to) {
        (DataType::Timestamp(_, zone), _) => {
            let micros = arrow_cast(values, &DataType::Timestamp(TimeUnit::Microsecond, zone.clone()))?;
            from_time(micros.as_primitive(), to)?
        }
        (DataType::Float32, _) => {
            Arc::new(values.as_primitive::<Float32Type>().iter().map(|it| it.map(float_text)).collect::<StringArray>())
        }
        (from, DataType::Timestamp(_, zone)) if from.is_numeric() => {
            let seconds = arrow_cast(values, &DataType::Decimal128(18, 6))?;
            let micros =
                seconds.as_primitive::<Decimal128Type>().unary::<_, TimestampMicrosecondType>(|micros| micros as i64);
            Arc::new(micros.with_timezone_opt(zone.clone()))
        }
        (DataType::Float64, _) => {
            Arc::new(values.as_primitive::<Float64Type>().iter().map(|it| it.map(float_text)).collect::<StringArray>())
        }
        // Arrow divides by a power of ten, which is exact only while both fit a double.
        (DataType::Decimal128(..=15, _), DataType::Float64) => values.clone(),
        _ => {
            let texts = arrow_cast(values, &DataType::Utf8)?;
            // A date is the one that the text shows, whatever time and zone follow it.
            let end = |text: &str| text.find([' ', 'T']).filter(|_| *to == DataType::Date32).unwrap_or(text.len());
            let trimmed =
                texts.as_string::<i32>().iter().map(|text| text.map(str::trim).map(|text| &text[..end(text)]));
            Arc::new(trimmed.collect::<StringArray>())
        }
    };
    arrow_cast(&converted, to)
}

fn from_time(times: &TimestampMicrosecondArray, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if to.is_integer() {
        let seconds: Int64Array = times.unary(|micros| micros.div_euclid(MICROS));
        return Ok(Arc::new(seconds));
    }
    if to.is_numeric() {
        return Ok(Arc::new(times.unary::<_, Decimal128Type>(i128::from).with_precision_and_scale(19, 6)?));
    }
    let zone = zone_of(times.data_type())?;
    let local = times.iter().map(|micros| micros.map(|micros| wall_clock(micros, zone)).transpose());
    Ok(match to.is_string() {
        true => Arc::new(local.map(|time| Ok(time?.map(time_text))).collect::<Result<StringArray, ArrowError>>()?),
        false => {
            let micros = local.map(|time| Ok(time?.map(|time| time.and_utc().timestamp_micros())));
            Arc::new(micros.collect::<Result<TimestampMicrosecondArray, ArrowError>>()?)
        }
    })
}

pub fn zone_of(data_type: &DataType) -> Result<Tz, ArrowError> {
    match data_type {
        DataType::Timestamp(_, Some(zone)) if &**zone != "+00:00" => {
            zone.parse().map_err(|_| ArrowError::CastError(format!("{zone} is not a time zone")))
        }
        _ => Ok(Tz::UTC),
    }
}

pub fn instant(micros: i64, zone: Tz) -> Result<DateTime<Tz>, ArrowError> {
    let instant = DateTime::from_timestamp_micros(micros).map(|instant| instant.with_timezone(&zone));
    instant.ok_or_else(|| ArrowError::CastError(format!("{micros} microseconds from 1970 is out of range")))
}

fn wall_clock(micros: i64, zone: Tz) -> Result<NaiveDateTime, ArrowError> {
    instant(micros, zone).map(|instant| instant.naive_local())
}

fn time_text(time: NaiveDateTime) -> String {
    time.format("%Y-%m-%d %H:%M:%S%.6f").to_string().trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// As Java prints it: `100.0`, `1.0E7`.
fn float_text<F: Into<f64> + Copy + std::fmt::Debug + std::fmt::UpperExp>(value: F) -> String {
    match value.into() {
        wide if wide.is_infinite() => format!("{}Infinity", if wide < 0.0 { "-" } else { "" }),
        wide if wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) => format!("{value:?}"),
        _ => Some(format!("{value:E}"))
            .filter(|text| text.contains('.'))
            .unwrap_or_else(|| format!("{value:E}").replace('E', ".0E")),
    }
}
