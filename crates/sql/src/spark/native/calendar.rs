//! The date and time functions that `datafusion-spark` lacks or gets wrong.
//!
//! Its `trunc` and `date_trunc` fail on an unknown unit, and its `trunc` after the year 2262. Its `to_utc_timestamp` is an
//! hour off around a daylight saving change, and its `from_utc_timestamp` knows fewer spellings of a zone, such as `GMT+8`.
//! Its `date_add` wraps around as Spark's does, which would store a wrong date.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Date32Array, TimestampMicrosecondArray, timezone::Tz},
    compute::try_binary,
    datatypes::{
        DataType::{self, Date32, Int32, Int64, Utf8},
        Date32Type, Int32Type, Int64Type, TimestampMicrosecondType,
    },
    error::ArrowError,
};
use chrono::{Datelike, NaiveDate, Timelike, Utc, Weekday};
use datafusion::{
    common::{exec_datafusion_err, exec_err, plan_err},
    error::Result,
    logical_expr::ScalarUDF,
};
use lakegate_rules::parse_time_zone;

use super::{
    udf::{ReturnType, native, with_pattern},
    zones::{micros_at, timestamp_in, wall_clock, zone_of},
};

/// Those that take a timestamp are given one in `zone`.
pub fn functions(zone: chrono_tz::Tz) -> Vec<ScalarUDF> {
    let (time, date) = (ReturnType::Fixed(timestamp_in(zone)), ReturnType::Fixed(Date32));
    let integers = |types: &[DataType]| match types.iter().all(|it| it.is_integer() || it.is_null()) {
        true => Ok(vec![Int64, Int64]),
        false => plan_err!("a count of time units must be an integer"),
    };
    let time_and_text = |types: &[DataType]| Ok(vec![types[0].clone(), Utf8]);
    vec![
        native("spark_from_units", integers, time.clone(), from_units),
        native("spark_add_days", |_| Ok(vec![Date32, Int32]), date.clone(), add_days),
        native("spark_truncate_date", |_| Ok(vec![Date32, Utf8]), date, truncate_dates),
        native("spark_truncate_time", time_and_text, time.clone(), truncate_times),
        native("spark_from_utc", time_and_text, time.clone(), |args, result| shift(args, result, from_utc)),
        native("spark_to_utc", time_and_text, time, |args, result| shift(args, result, to_utc)),
    ]
}

/// Times from a count of seconds, milliseconds or microseconds, which have 0, 3 and 6 digits.
fn from_units(args: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let [counts, digits] = [0, 1].map(|at| args[at].as_primitive::<Int64Type>());
    let micros = |(count, digits): (i64, i64)| match digits {
        0..=6 if let Some(micros) = count.checked_mul(10_i64.pow(6 - digits as u32)) => Ok(micros),
        _ => exec_err!("{count} with precision {digits} is not a time"),
    };
    let times = counts.iter().zip(digits).map(|(count, digits)| count.zip(digits).map(micros).transpose());
    Ok(Arc::new(times.collect::<Result<TimestampMicrosecondArray>>()?.with_timezone(zone_of(result)?.name())))
}

fn date_of(days: i32) -> Result<NaiveDate, ArrowError> {
    NaiveDate::from_epoch_days(days).ok_or_else(|| ArrowError::ComputeError("the date is out of range".into()))
}

fn add_days(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let add = |date: i32, days| date_of(date.saturating_add(days)).map(|date| date.to_epoch_days());
    let dates: Date32Array =
        try_binary(args[0].as_primitive::<Date32Type>(), args[1].as_primitive::<Int32Type>(), add)?;
    Ok(Arc::new(dates))
}

/// None for a unit that is not a week or longer.
fn start_of(unit: &str, date: NaiveDate) -> Option<NaiveDate> {
    match unit {
        "year" | "yyyy" | "yy" => date.with_ordinal(1),
        "quarter" => date.with_day(1)?.with_month0(date.month0() / 3 * 3),
        "month" | "mm" | "mon" => date.with_day(1),
        "week" => date.week(Weekday::Mon).checked_first_day(),
        _ => None,
    }
}

fn lower_case(unit: &str) -> Result<String> {
    Ok(unit.to_ascii_lowercase())
}

fn truncate_dates(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let dates = with_pattern(args[0].as_primitive::<Date32Type>().iter(), &args[1], lower_case, |days, unit| {
        Ok(start_of(unit, date_of(days)?).map(|date| date.to_epoch_days()))
    });
    Ok(Arc::new(dates?.into_iter().map(Option::flatten).collect::<Date32Array>()))
}

fn truncate_times(args: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let (times, zone) = (args[0].as_primitive::<TimestampMicrosecondType>(), zone_of(result)?);
    let times = with_pattern(times.iter(), &args[1], lower_case, |micros, unit| {
        let clock = wall_clock(micros, zone)?;
        let into_day = i64::from(clock.num_seconds_from_midnight()) * 1_000_000 + i64::from(clock.nanosecond() / 1000);
        let midnight = |date: NaiveDate| micros_at(date.into(), zone);
        Ok(match unit.as_str() {
            "microsecond" => Some(micros),
            "millisecond" => Some(micros - into_day % 1000),
            "second" => Some(micros - into_day % 1_000_000),
            "minute" => Some(micros - into_day % 60_000_000),
            "hour" => Some(micros - into_day % 3_600_000_000),
            "day" | "dd" => Some(midnight(clock.date())),
            longer => start_of(longer, clock.date()).map(midnight),
        })
    });
    let times: TimestampMicrosecondArray = times?.into_iter().map(Option::flatten).collect();
    Ok(Arc::new(times.with_timezone(zone.name())))
}

fn from_utc(micros: i64, zone: Tz) -> Result<i64> {
    Ok(micros_at(wall_clock(micros, zone)?, Utc))
}

fn to_utc(micros: i64, zone: Tz) -> Result<i64> {
    Ok(micros_at(wall_clock(micros, Utc)?, zone))
}

fn shift(args: &[ArrayRef], result: &DataType, by: fn(i64, Tz) -> Result<i64>) -> Result<ArrayRef> {
    let zone = |name: &str| match parse_time_zone(name) {
        Ok(zone) => Ok(zone.name().parse()?),
        // A table's zone cannot be an offset with minutes, and this one can.
        Err(why) => name.parse().map_err(|_| exec_datafusion_err!("{why}")),
    };
    let times = args[0].as_primitive::<TimestampMicrosecondType>().iter();
    let times = with_pattern(times, &args[1], zone, |micros, zone| by(micros, *zone))?;
    Ok(Arc::new(TimestampMicrosecondArray::from(times).with_timezone(zone_of(result)?.name())))
}
