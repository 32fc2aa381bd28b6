//! The functions that DataFusion lacks, most of which take one of Java's patterns.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int64Array, ListBuilder, StringArray, StringBuilder, TimestampMicrosecondArray},
    datatypes::{DataType, Int64Type, TimeUnit, TimestampMicrosecondType},
};
use chrono::format::{Parsed, StrftimeItems};
use chrono_tz::Tz;
use datafusion::{
    common::{exec_datafusion_err, exec_err, not_impl_err, plan_err},
    error::Result,
    logical_expr::ScalarUDF,
};
use regex::Regex;

use super::{
    casts::{instant, zone_of},
    native::{Returns, as_given, native},
};

pub fn functions(zone: Tz) -> impl Iterator<Item = Arc<ScalarUDF>> {
    use DataType::{Int64, Utf8};
    let time = Returns::Fixed(DataType::Timestamp(TimeUnit::Microsecond, Some(zone.name().into())));
    let integers = |types: &[DataType]| match types.iter().all(|it| it.is_integer() || it.is_null()) {
        true => Ok(vec![Int64, Int64]),
        false => plan_err!("a count of time units must be an integer"),
    };
    [
        native("spark_format_time", |types| Ok(vec![types[0].clone(), Utf8]), Returns::Fixed(Utf8), format_time),
        native("spark_parse_time", |_| Ok(vec![Utf8, Utf8]), time.clone(), parse_time),
        native("spark_from_units", integers, time, from_units),
        native("spark_regexp_extract", |_| Ok(vec![Utf8, Utf8, Int64]), Returns::Fixed(Utf8), extract),
        native("spark_split", |_| Ok(vec![Utf8, Utf8]), Returns::Fixed(DataType::new_list(Utf8, true)), split),
        native("spark_size", as_given, Returns::Fixed(Int64), size),
    ]
    .into_iter()
    .map(Arc::new)
}

/// Maps each value that has a pattern. A pattern is compiled once for as long as it repeats.
pub fn with_pattern<V, P, T>(
    values: impl Iterator<Item = Option<V>>,
    patterns: &ArrayRef,
    compile: impl Fn(&str) -> Result<P>,
    apply: impl Fn(V, &P) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    let mut latest: Option<(&str, P)> = None;
    let mut one = |value, pattern| {
        let compiled = match latest.take().filter(|(text, _)| *text == pattern) {
            Some(same) => same,
            None => (pattern, compile(pattern)?),
        };
        apply(value, &latest.insert(compiled).1)
    };
    let pairs = values.zip(patterns.as_string::<i32>()).map(|(value, pattern)| value.zip(pattern));
    pairs.map(|pair| pair.map(|(value, pattern)| one(value, pattern)).transpose()).collect()
}

/// Java's `yyyy-MM-dd HH:mm` as strftime's `%Y-%m-%d %H:%M`.
fn strftime(pattern: &str) -> Result<String> {
    let (mut format, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let mut length = rest.len() - rest.trim_start_matches(first).len();
        let piece = match (first, length) {
            ('\'', _) => {
                length = 2 + rest[1..]
                    .find('\'')
                    .ok_or_else(|| exec_datafusion_err!("a quote in {pattern} is never closed"))?;
                if length == 2 { "'" } else { &rest[1..length - 1].replace('%', "%%") }
            }
            ('y', 2) => "%y",
            ('y', 1 | 4) => "%Y",
            ('M', 1..=4) => ["%-m", "%m", "%b", "%B"][length - 1],
            ('d', 1..=2) => ["%-d", "%d"][length - 1],
            ('H', 1..=2) => ["%-H", "%H"][length - 1],
            ('h', 1..=2) => ["%-I", "%I"][length - 1],
            ('m', 1..=2) => ["%-M", "%M"][length - 1],
            ('s', 1..=2) => ["%-S", "%S"][length - 1],
            ('S', 3) => "%3f",
            ('S', 6) => "%6f",
            ('E', 1..=3) => "%a",
            ('E', 4) => "%A",
            ('a', 1) => "%p",
            ('Z', 1..=3) => "%z",
            ('x', 3) => "%:z",
            _ if first.is_ascii_alphabetic() || "[]".contains(first) => {
                return not_impl_err!("{} in the pattern {pattern}", &rest[..length]);
            }
            _ => &rest[..length].replace('%', "%%"),
        };
        format += piece;
        rest = &rest[length..];
    }
    Ok(format)
}

fn format_time(given: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (times, zone) = (given[0].as_primitive::<TimestampMicrosecondType>(), zone_of(given[0].data_type())?);
    let texts = with_pattern(times.iter(), &given[1], strftime, |micros, format| {
        Ok(instant(micros, zone)?.format(format).to_string())
    });
    Ok(Arc::new(StringArray::from(texts?)))
}

fn parse_time(given: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let zone = zone_of(result)?;
    let read = |text: &str, format: &str| {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        // What the pattern leaves out is the start of its period. Setting a field that was read changes nothing.
        let _ = (parsed.set_month(1), parsed.set_day(1), parsed.set_minute(0), parsed.set_second(0));
        let _ = (parsed.set_ampm(false), parsed.set_hour12(12));
        if let Some(year) = parsed.year_mod_100() {
            parsed.set_year(2000 + i64::from(year)).ok()?;
        }
        Some(match parsed.offset() {
            Some(_) => parsed.to_datetime().ok()?.timestamp_micros(),
            None => {
                parsed.to_naive_datetime_with_offset(0).ok()?.and_local_timezone(zone).earliest()?.timestamp_micros()
            }
        })
    };
    let times = with_pattern(given[0].as_string::<i32>().iter(), &given[1], strftime, |text, format| {
        read(text, format).ok_or_else(|| exec_datafusion_err!("'{text}' is not a time in the given pattern"))
    });
    Ok(Arc::new(TimestampMicrosecondArray::from(times?).with_timezone(zone.name())))
}

/// Times from a count of seconds, milliseconds or microseconds, which have 0, 3 and 6 digits.
fn from_units(given: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let [counts, digits] = [0, 1].map(|at| given[at].as_primitive::<Int64Type>());
    let micros = |(count, digits): (i64, i64)| match digits {
        0..=6 if let Some(micros) = count.checked_mul(10_i64.pow(6 - digits as u32)) => Ok(micros),
        _ => exec_err!("{count} with precision {digits} is not a time"),
    };
    let times = counts.iter().zip(digits).map(|(count, digits)| count.zip(digits).map(micros).transpose());
    Ok(Arc::new(times.collect::<Result<TimestampMicrosecondArray>>()?.with_timezone(zone_of(result)?.name())))
}

fn regex(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|_| exec_datafusion_err!("{pattern} is not a regular expression that lakegate reads"))
}

fn extract(given: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let groups = given[2].as_primitive::<Int64Type>();
    let values = given[0].as_string::<i32>().iter().zip(groups).map(|(text, group)| text.zip(group));
    let found = with_pattern(values, &given[1], regex, |(text, group), regex| match usize::try_from(group) {
        Ok(group) if group < regex.captures_len() => {
            Ok(regex.captures(text).and_then(|it| it.get(group)).map_or("", |it| it.as_str()))
        }
        _ => exec_err!("{regex} has no group {group}"),
    });
    Ok(Arc::new(StringArray::from(found?)))
}

fn split(given: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let pieces =
        with_pattern(given[0].as_string::<i32>().iter(), &given[1], regex, |text, regex| match regex.is_match("") {
            true => not_impl_err!("split at a pattern that matches nothing"),
            false => Ok(regex.split(text).map(Some).collect::<Vec<_>>()),
        });
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend(pieces?);
    Ok(Arc::new(lists.finish()))
}

fn size(given: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let offsets = match given[0].data_type() {
        DataType::List(_) => given[0].as_list::<i32>().offsets(),
        DataType::Map(..) => given[0].as_map().offsets(),
        other => return exec_err!("size takes an array or a map, not {other}"),
    };
    Ok(Arc::new(Int64Array::new(offsets.lengths().map(|length| length as i64).collect(), given[0].nulls().cloned())))
}
