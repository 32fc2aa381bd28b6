//! Flink's functions of dates and times.
//!
//! Flink reads text leniently, and takes 30 February for another day. Text that starts as a time does and is not
//! exactly one fails the row.

use std::sync::{Arc, LazyLock};

use arrow::{
    array::{ArrayRef, AsArray, Date32Array, Int64Array, TimestampMicrosecondArray},
    datatypes::{
        DataType::{self, Int64, Utf8},
        Int64Type, TimestampMicrosecondType,
    },
    error::ArrowError,
};
use chrono::{Datelike, Months, NaiveDate, TimeZone};
use chrono_tz::Tz;
use datafusion::{error::Result, logical_expr::ScalarUDF};
use regex::Regex;

use super::row_udf::{Argument, Micros, per_row, unsupported_value};
use crate::spark::native::{
    casts::cast,
    time_patterns::{PatternPart, compile_pattern, print, read},
    udf::{ReturnType, as_given, native, with_pattern},
    zones::{instant, zone_of},
};

/// Reads a stored `TIMESTAMP` as the time on the clock of the statement's zone.
pub const LOCAL_TIME: &str = "flink_local_time";

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// From 1902 to 9999, in seconds. Before that, Java's older classes give a zone other offsets.
const ZONED_YEARS: std::ops::Range<i64> = -2_145_916_800..253_402_300_800;
/// Java's older classes count the years before this one in the Julian calendar.
const FIRST_GREGORIAN_YEAR: i32 = 1583;

pub fn functions() -> Vec<ScalarUDF> {
    let parsing = |name, kernel| native(name, |_| Ok(vec![Utf8, Utf8]), ReturnType::Fixed(Micros::TYPE), kernel);
    vec![
        native(LOCAL_TIME, as_given, ReturnType::Fixed(Micros::TYPE), |args, to| Ok(cast(&args[0], to)?)),
        native("flink_latest_second", as_given, ReturnType::Fixed(Int64), latest_seconds),
        per_row!("flink_from_micros", |micros: i64| -> TimestampMicrosecondArray { Ok(Some(micros)) }),
        // Flink divides by a day's length toward zero, and so takes most times before 1970 for the next day's.
        per_row!("flink_since_1970", |time: Micros| -> TimestampMicrosecondArray {
            match time.0 < 0 && time.0 % DAY != 0 {
                true => Err(unsupported_value(format!("{} is before 1970", time.time()?))),
                false => Ok(Some(time.0)),
            }
        }),
        per_row!("flink_truncate_micros", |micros: i64, digits: i64| -> Int64Array {
            match micros.rem_euclid(10_i64.pow(6 - digits as u32)) {
                1.. if micros < 0 && digits < 3 => Err(unsupported_value("a time before 1970 would be rounded up")),
                rest => Ok(Some(micros - rest)),
            }
        }),
        per_row!("flink_floor_time", |time: Micros, seconds: i64| -> TimestampMicrosecondArray {
            Ok(Some(time.0 - time.0.rem_euclid(seconds * SECOND)))
        }),
        per_row!("flink_add_months", |time: Micros, months: i64| -> TimestampMicrosecondArray {
            let (time, count) = (time.time()?, u32::try_from(months.unsigned_abs()).ok().map(Months::new));
            let moved =
                count.and_then(|it| if months < 0 { time.checked_sub_months(it) } else { time.checked_add_months(it) });
            Ok(Some(moved.ok_or_else(|| unsupported_value("a date is out of range"))?.and_utc().timestamp_micros()))
        }),
        per_row!("flink_epoch", |seconds: i64| -> Int64Array {
            match ZONED_YEARS.contains(&seconds) {
                true => Ok(Some(seconds)),
                false => {
                    Err(unsupported_value(format!("{seconds} seconds from 1970 is not in the years 1902 to 9999")))
                }
            }
        }),
        per_row!("flink_read_date", |text: &str| -> Date32Array { read_date(text) }),
        per_row!("flink_read_time", |text: &str| -> TimestampMicrosecondArray { read_time(text) }),
        parsing("flink_parse", |args, _| {
            parse_each(args, |text, parts| parse_exact(text, parts).map_or_else(|| read_time(text), |it| Ok(Some(it))))
        }),
        parsing("flink_parse_start", |args, _| parse_each(args, parse_start)),
    ]
}

/// Null for text that no reading could take for a time.
fn unreadable<T>(text: &str) -> Result<Option<T>> {
    match text.trim_start_matches([' ', '\t', '+', '-']).starts_with(char::is_numeric) {
        true => Err(unsupported_value(format!("'{text}' is not exactly a date or a time of the expected form"))),
        false => Ok(None),
    }
}

fn read_date(text: &str) -> Result<Option<i32>> {
    static DATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})(?: |$)").expect("the pattern is fixed"));
    let Some(parts) = DATE.captures(text) else { return unreadable(text) };
    let [year, month, day] = [1, 2, 3].map(|at| parts[at].parse::<u32>().expect("they are digits"));
    Ok(NaiveDate::from_ymd_opt(year as i32, month, day).map(|date| date.to_epoch_days()))
}

/// `2026-01-05`, or `2026-01-05 08:00:00` with a fraction or without.
fn read_time(text: &str) -> Result<Option<i64>> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^(NNNN)-(NN)-(NN)(?: (NN):(NN):(NN)(?:\.(N{1,6})N{0,3})?)?$";
        Regex::new(&pattern.replace('N', "[0-9]")).expect("the pattern is fixed")
    });
    let Some(parts) = TIME.captures(text) else { return unreadable(text) };
    let number = |at| parts.get(at).map_or(0, |it| it.as_str().parse::<u32>().expect("they are digits"));
    // MySQL writes zeros for no time.
    if number(2) == 0 || number(3) == 0 {
        return Ok(None);
    }
    let micros = number(7) * 10_u32.pow(6 - parts.get(7).map_or(0, |it| it.len() as u32));
    let date = NaiveDate::from_ymd_opt(number(1) as i32, number(2), number(3));
    match date.and_then(|date| date.and_hms_micro_opt(number(4), number(5), number(6), micros)) {
        Some(time) => Ok(Some(time.and_utc().timestamp_micros())),
        None => unreadable(text),
    }
}

fn printed(micros: i64, parts: &[PatternPart]) -> Option<String> {
    instant(micros, Tz::UTC).ok().map(|time| print(time, parts))
}

/// The time that the pattern prints as this very text.
fn parse_exact(text: &str, parts: &[PatternPart]) -> Option<i64> {
    read(text, parts, Tz::UTC).filter(|micros| printed(*micros, parts).as_deref() == Some(text))
}

/// As Java's `SimpleDateFormat`, which does not read what follows the pattern.
fn parse_start(text: &str, parts: &[PatternPart]) -> Result<Option<i64>> {
    let start = || {
        let (start, rest) = text.split_at_checked(printed(0, parts)?.len())?;
        parse_exact(start, parts).filter(|_| rest.starts_with([' ', '.', 'T']))
    };
    match parse_exact(text, parts).or_else(start) {
        Some(micros) if Micros(micros).time()?.year() >= FIRST_GREGORIAN_YEAR => Ok(Some(micros)),
        _ => unreadable(text),
    }
}

fn parse_each(args: &[ArrayRef], parse: fn(&str, &[PatternPart]) -> Result<Option<i64>>) -> Result<ArrayRef> {
    let times = with_pattern(args[0].as_string::<i32>().iter(), &args[1], compile_pattern, |text, it| parse(text, it))?;
    Ok(Arc::new(times.into_iter().map(Option::flatten).collect::<TimestampMicrosecondArray>()))
}

/// Seconds from 1970. Of a time that the clocks showed twice, `UNIX_TIMESTAMP` takes the second.
fn latest_seconds(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let zone = zone_of(args[0].data_type())?;
    let latest = |micros| {
        let time = instant(micros, zone)?;
        Ok::<_, ArrowError>(zone.from_local_datetime(&time.naive_local()).latest().unwrap_or(time).timestamp())
    };
    Ok(Arc::new(args[0].as_primitive::<TimestampMicrosecondType>().try_unary::<_, Int64Type, _>(latest)?))
}
