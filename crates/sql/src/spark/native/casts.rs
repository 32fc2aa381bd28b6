//! The casts for which Arrow would give another value than Spark.

use std::sync::{Arc, LazyLock};

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BooleanArray, Date32Array, Int64Array, ListArray, StringArray,
        TimestampMicrosecondArray, new_null_array,
    },
    compute::{CastOptions, cast_with_options, concat},
    datatypes::{
        DataType::{self, Boolean, Date32, Decimal128, Float32, Float64, List, Timestamp, Utf8},
        Date32Type, Decimal128Type, Float32Type, Float64Type, TimeUnit, TimestampMicrosecondType,
    },
    error::ArrowError,
};
use chrono::{DateTime, NaiveDate, NaiveDateTime};
use chrono_tz::Tz;
use datafusion::{
    common::{not_impl_err, plan_err},
    error::Result,
    logical_expr::ScalarUDF,
};
use lakegate_rules::{IsoDateTime, parse_time_zone};
use regex::Regex;

use super::{
    udf::{ReturnType, as_given, native},
    zones::{micros_at, wall_clock, zone_of},
};

const MICROS: i64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Fail,
    Null,
}

/// The function to call in place of Arrow's cast, if that is not Spark's.
pub fn replacement(from: &DataType, to: &DataType, on_failure: OnFailure) -> Result<Option<ScalarUDF>> {
    check(from, to)?;
    let return_type = ReturnType::Fixed(to.clone());
    Ok(differs(from, to).then(|| match on_failure {
        OnFailure::Fail => native(format!("cast as {to}"), as_given, return_type, |args, to| Ok(cast(&args[0], to)?)),
        OnFailure::Null => {
            native(format!("try_cast as {to}"), as_given, return_type, |args, to| Ok(try_cast(&args[0], to)?))
        }
    }))
}

fn check(from: &DataType, to: &DataType) -> Result<()> {
    match (from, to) {
        (List(from), List(to)) => check(from.data_type(), to.data_type()),
        _ if from.is_nested() && to.is_string() => not_impl_err!("a cast of a struct, an array or a map to a string"),
        _ if from.is_numeric() && to.is_binary() => plan_err!("a number has no bytes; cast it to STRING first"),
        // Arrow would take 20260105 for a count of days.
        (number, Date32) | (Date32, number) if number.is_numeric() => {
            plan_err!("a date is not a number; use to_date(n, 'yyyyMMdd'), date_format or datediff")
        }
        _ => Ok(()),
    }
}

fn differs(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (List(from), List(to)) => differs(from.data_type(), to.data_type()),
        (Timestamp(_, from), Timestamp(_, to)) => from.is_some() != to.is_some(),
        (Timestamp(..), _) => to.is_string() || to.is_numeric(),
        (_, Timestamp(..)) => from.is_numeric() || from.is_string() || *from == Date32,
        _ if from.is_floating() => to.is_string() || to.is_decimal(),
        _ if from.is_decimal() => to.is_floating(),
        _ => from.is_string() && (to.is_numeric() || matches!(to, Date32 | Boolean)),
    }
}

pub fn try_cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast(values, to).or_else(|_| match values.len() / 2 {
        0 => Ok(new_null_array(to, values.len())),
        half => {
            concat(&[&try_cast(&values.slice(0, half), to)?, &try_cast(&values.slice(half, values.len() - half), to)?])
        }
    })
}

/// It rounds a decimal half up, as Spark does, and fails on a value that is out of range.
pub fn arrow_cast(values: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// Any cast, with Spark's result.
pub fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let converted: ArrayRef = match (values.data_type(), to) {
        (from, _) if !differs(from, to) => values.clone(),
        (List(_), List(item)) => {
            let (_, offsets, _, nulls) = values.as_list::<i32>().clone().into_parts();
            // A slice shares the elements of other rows, which must not fail it.
            let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
            let elements = values.as_list::<i32>().values().slice(first as usize, (last - first) as usize);
            let offsets = arrow::buffer::OffsetBuffer::from_lengths(offsets.lengths());
            Arc::new(ListArray::try_new(item.clone(), offsets, cast(&elements, item.data_type())?, nulls)?)
        }
        (Timestamp(_, None) | Date32, Timestamp(_, name)) => {
            let (clocks, zone) = (arrow_cast(values, &Timestamp(TimeUnit::Microsecond, None))?, zone_of(to)?);
            let instant = |micros| Ok::<_, ArrowError>(micros_at(wall_clock(micros, Tz::UTC)?, zone));
            let instants: TimestampMicrosecondArray =
                clocks.as_primitive::<TimestampMicrosecondType>().try_unary(instant)?;
            Arc::new(instants.with_timezone_opt(name.clone()))
        }
        (Timestamp(_, zone), _) => {
            from_time(arrow_cast(values, &Timestamp(TimeUnit::Microsecond, zone.clone()))?.as_primitive(), to)?
        }
        (from, Timestamp(_, zone)) if from.is_numeric() => {
            Arc::new(from_seconds(values)?.with_timezone_opt(zone.clone()))
        }
        (Float32, _) => {
            Arc::new(values.as_primitive::<Float32Type>().iter().map(|it| it.map(float_text)).collect::<StringArray>())
        }
        (Float64, _) => {
            Arc::new(values.as_primitive::<Float64Type>().iter().map(|it| it.map(float_text)).collect::<StringArray>())
        }
        // Arrow divides by a power of ten, which is exact only while both fit a double.
        (Decimal128(..=15, _), Float64) => values.clone(),
        _ => from_text(arrow_cast(values, &Utf8)?.as_string(), to)?,
    };
    arrow_cast(&converted, to)
}

/// Digits past the microsecond are cut, where a cast would round them.
fn from_seconds(seconds: &ArrayRef) -> Result<TimestampMicrosecondArray, ArrowError> {
    let micros = match *seconds.data_type() {
        Float32 | Float64 => {
            let floats = arrow_cast(seconds, &Float64)?;
            let micros = floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| it * MICROS as f64);
            arrow_cast(&arrow_cast(&micros, &DataType::Int64)?, &Decimal128(18, 0))?
        }
        Decimal128(_, scale @ 7..) => {
            let unit = 10_i128.pow(scale as u32 - 6);
            let micros = seconds.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(|it| it / unit);
            arrow_cast(&micros.with_precision_and_scale(38, 0)?, &Decimal128(18, 0))?
        }
        _ => arrow_cast(seconds, &Decimal128(18, 6))?,
    };
    Ok(micros.as_primitive::<Decimal128Type>().unary(|micros| micros as i64))
}

fn from_text(texts: &StringArray, to: &DataType) -> Result<ArrayRef, ArrowError> {
    fn each<T, A: FromIterator<Option<T>>>(
        texts: &StringArray,
        kind: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<A, ArrowError> {
        let one =
            |text: &str| read(text.trim()).ok_or_else(|| ArrowError::CastError(format!("'{text}' is not {kind}")));
        texts.iter().map(|text| text.map(one).transpose()).collect()
    }
    Ok(match to {
        Boolean => {
            Arc::new(each::<_, BooleanArray>(texts, "true or false", |text| match &*text.to_ascii_lowercase() {
                "t" | "true" | "y" | "yes" | "1" => Some(true),
                "f" | "false" | "n" | "no" | "0" => Some(false),
                _ => None,
            })?)
        }
        // A date is the one that the text shows, whatever time and zone follow it.
        Date32 => Arc::new(each::<_, Date32Array>(texts, "a date", |text| {
            Some(Date32Type::from_naive_date(read_time(text.split([' ', 'T']).next()?)?.0.date()))
        })?),
        Timestamp(_, name) => {
            let zone = zone_of(to)?;
            let micros = each::<_, TimestampMicrosecondArray>(texts, "a time", |text| match read_time(text)? {
                (clock, Some(_)) if name.is_none() => Some(micros_at(clock, Tz::UTC)),
                (clock, Some(Zone::Offset(seconds))) => Some(micros_at(clock, Tz::UTC) - i64::from(seconds) * MICROS),
                (clock, Some(Zone::Named(own))) => Some(micros_at(clock, own)),
                (clock, None) => Some(micros_at(clock, zone)),
            });
            Arc::new(micros?.with_timezone_opt(name.clone()))
        }
        _ => Arc::new(texts.iter().map(|text| text.map(str::trim)).collect::<StringArray>()),
    })
}

enum Zone {
    Offset(i32),
    Named(Tz),
}

/// ISO 8601, or Spark's looser forms: `2026-1`, `2026-1-5 8:00`, `2026-01-05 08:00:00 Asia/Shanghai`.
fn read_time(text: &str) -> Option<(NaiveDateTime, Option<Zone>)> {
    static LOOSE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^([+-]?N{4,6})(?:-(NN?)(?:-(NN?)(?:[ T](NN?)(?::(NN?)(?::(NN?)(?:\.(N*))? ?(.+)?)?)?)?)?)?$";
        Regex::new(&pattern.replace('N', "[0-9]")).expect("the pattern is fixed")
    });
    if let Some(IsoDateTime { local_micros, offset_seconds, .. }) = IsoDateTime::parse(text.as_bytes()) {
        return Some((DateTime::from_timestamp_micros(local_micros)?.naive_utc(), offset_seconds.map(Zone::Offset)));
    }
    let parts = LOOSE.captures(text)?;
    let number = |at, absent| parts.get(at).map_or(Some(absent), |digits| digits.as_str().parse().ok());
    let micros = format!("{:0<6.6}", parts.get(7).map_or("", |digits| digits.as_str())).parse().ok()?;
    let date = NaiveDate::from_ymd_opt(parts[1].parse().ok()?, number(2, 1)?, number(3, 1)?)?;
    let clock = date.and_hms_micro_opt(number(4, 0)?, number(5, 0)?, number(6, 0)?, micros)?;
    let Some(zone) = parts.get(8).map(|zone| zone.as_str()) else { return Some((clock, None)) };
    let offset = zone.parse::<chrono::FixedOffset>().map(|offset| Zone::Offset(offset.local_minus_utc()));
    Some((clock, Some(offset.or_else(|_| parse_time_zone(zone).map(Zone::Named)).ok()?)))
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

fn time_text(time: NaiveDateTime) -> String {
    time.format("%Y-%m-%d %H:%M:%S%.6f").to_string().trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// As Java prints it: `100.0`, `1.0E7`.
fn float_text<F>(value: F) -> String
where
    F: Into<f64> + Copy + PartialEq + std::str::FromStr + std::fmt::Debug + std::fmt::UpperExp,
{
    let wide: f64 = value.into();
    if wide.is_infinite() {
        return format!("{}Infinity", if wide < 0.0 { "-" } else { "" });
    }
    let is_plain = wide.is_nan() || wide == 0.0 || (1e-3..1e7).contains(&wide.abs());
    let shortest = if is_plain { format!("{value:?}") } else { format!("{value:E}") };
    let Some((_, fraction)) = shortest.split_once('.') else { return shortest.replace('E', ".0E") };
    // Of two last digits that are equally near, Java takes the even one. Only a short binary fraction has two.
    let digits = fraction.find('E').unwrap_or(fraction.len());
    let even = || if is_plain { format!("{value:.digits$?}") } else { format!("{value:.digits$E}") };
    let may_tie = wide.fract() != 0.0 && (wide * f64::from(1 << 30)).fract() == 0.0;
    may_tie.then(even).filter(|text| text.parse().ok() == Some(value)).unwrap_or(shortest)
}
