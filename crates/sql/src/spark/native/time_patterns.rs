//! Times printed and read by one of Java's patterns, such as `yyyy-MM-dd HH:mm`.

use std::{fmt::Write, ops::RangeInclusive, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, StringArray, TimestampMicrosecondArray},
    datatypes::{
        DataType::{self, Utf8},
        TimestampMicrosecondType,
    },
};
use chrono::{
    DateTime, Offset, Timelike,
    format::{Parsed, StrftimeItems, parse, parse_and_remainder},
};
use chrono_tz::Tz;
use datafusion::{
    common::{exec_datafusion_err, exec_err, not_impl_err},
    error::Result,
    logical_expr::ScalarUDF,
};

use super::{
    casts::cast,
    udf::{ReturnType, native, with_pattern},
    zones::{instant, micros_at, timestamp_in, zone_of},
};

pub fn functions(zone: Tz) -> Vec<ScalarUDF> {
    let text_or_time =
        |types: &[DataType]| Ok(vec![if types[0].is_temporal() { types[0].clone() } else { Utf8 }, Utf8]);
    let time = ReturnType::Fixed(timestamp_in(zone));
    vec![
        native("spark_format_time", |types| Ok(vec![types[0].clone(), Utf8]), ReturnType::Fixed(Utf8), format_times),
        native("spark_parse_time", text_or_time, time.clone(), |args, result| {
            parse_times(args, result, |text| exec_err!("'{text}' is not a time in the given pattern"))
        }),
        native("spark_try_parse_time", text_or_time, time, |args, result| parse_times(args, result, |_| Ok(None))),
    ]
}

pub enum PatternPart {
    Literal(String),
    /// By its spelling for strftime, with how many digits it may be read from.
    Number(&'static str, RangeInclusive<usize>),
    /// A name or an offset, by its spelling for strftime.
    Word(&'static str),
    /// This many digits of a second's fraction.
    Fraction(usize),
    /// `+08:00`, or `Z` for none.
    OffsetOrZ,
}

pub fn compile_pattern(pattern: &str) -> Result<Vec<PatternPart>> {
    let (mut parts, mut rest) = (Vec::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let mut length = rest.len() - rest.trim_start_matches(first).len();
        let number = move |bare, padded| PatternPart::Number(if length == 1 { bare } else { padded }, length..=2);
        parts.push(match (first, length) {
            ('\'', _) => {
                let unclosed = || exec_datafusion_err!("a quote in {pattern} is never closed");
                length = 2 + rest[1..].find('\'').ok_or_else(unclosed)?;
                PatternPart::Literal(if length == 2 { "'" } else { &rest[1..length - 1] }.into())
            }
            ('y', 1 | 4) => PatternPart::Number("%Y", length..=4),
            ('y', 2) => PatternPart::Number("%y", 2..=2),
            ('M', 1..=2) => number("%-m", "%m"),
            ('M', 3) => PatternPart::Word("%b"),
            ('M', 4) => PatternPart::Word("%B"),
            ('d', 1..=2) => number("%-d", "%d"),
            ('H', 1..=2) => number("%-H", "%H"),
            ('h', 1..=2) => number("%-I", "%I"),
            ('m', 1..=2) => number("%-M", "%M"),
            ('s', 1..=2) => number("%-S", "%S"),
            ('S', 1..=9) => PatternPart::Fraction(length),
            ('E', 1..=3) => PatternPart::Word("%a"),
            ('E', 4) => PatternPart::Word("%A"),
            ('a', 1) => PatternPart::Word("%p"),
            ('Z', 1..=3) => PatternPart::Word("%z"),
            ('x', 3) => PatternPart::Word("%:z"),
            ('X', 3) => PatternPart::OffsetOrZ,
            _ if first.is_ascii_alphabetic() || "[]".contains(first) => {
                return not_impl_err!("{} in the pattern {pattern}", &rest[..length]);
            }
            _ => PatternPart::Literal(rest[..length].into()),
        });
        rest = &rest[length..];
    }
    Ok(parts)
}

pub fn print(time: DateTime<Tz>, parts: &[PatternPart]) -> String {
    let mut text = String::new();
    for part in parts {
        let _ = match part {
            PatternPart::Literal(literal) => text.write_str(literal),
            PatternPart::Number(format, _) | PatternPart::Word(format) => time.format(format).write_to(&mut text),
            PatternPart::Fraction(digits) => text.write_str(&format!("{:09}", time.nanosecond())[..*digits]),
            PatternPart::OffsetOrZ if time.offset().fix().local_minus_utc() == 0 => text.write_str("Z"),
            PatternPart::OffsetOrZ => time.format("%:z").write_to(&mut text),
        };
    }
    text
}

/// chrono alone would take `26` for a `yyyy`, and the year to be 26.
fn take_digits<'a>(text: &'a str, count: &RangeInclusive<usize>) -> Option<(&'a str, &'a str)> {
    let length = text.bytes().take(*count.end()).take_while(u8::is_ascii_digit).count();
    count.contains(&length).then(|| text.split_at(length))
}

pub fn read(mut text: &str, parts: &[PatternPart], zone: Tz) -> Option<i64> {
    let mut parsed = Parsed::new();
    for part in parts {
        text = match part {
            PatternPart::Literal(literal) => {
                text.split_at_checked(literal.len()).filter(|(start, _)| start.eq_ignore_ascii_case(literal))?.1
            }
            PatternPart::Number(format, count) => {
                let (digits, rest) = take_digits(text, count)?;
                parse(&mut parsed, digits, StrftimeItems::new(format)).ok().map(|()| rest)?
            }
            PatternPart::Word(format) => parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?,
            PatternPart::Fraction(most) => {
                let (digits, rest) = take_digits(text, &(1..=*most))?;
                parsed.set_nanosecond(format!("{digits:0<9}").parse().ok()?).ok().map(|()| rest)?
            }
            PatternPart::OffsetOrZ => parse_and_remainder(&mut parsed, text, StrftimeItems::new("%#z")).ok()?,
        };
    }
    if !text.is_empty() || parsed.second() == Some(60) {
        return None;
    }
    // What the pattern leaves out is the start of its period. Setting a field that was read changes nothing.
    let _ = parsed.set_year(parsed.year_mod_100().map_or(1970, |year| 2000 + i64::from(year)));
    let _ = (parsed.set_month(1), parsed.set_day(1), parsed.set_minute(0), parsed.set_second(0));
    let _ = (parsed.set_ampm(false), parsed.set_hour12(12));
    Some(match parsed.offset() {
        Some(_) => parsed.to_datetime().ok()?.timestamp_micros(),
        None => micros_at(parsed.to_naive_datetime_with_offset(0).ok()?, zone),
    })
}

fn format_times(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let (times, zone) = (args[0].as_primitive::<TimestampMicrosecondType>(), zone_of(args[0].data_type())?);
    let texts =
        with_pattern(times.iter(), &args[1], compile_pattern, |micros, parts| Ok(print(instant(micros, zone)?, parts)));
    Ok(Arc::new(StringArray::from(texts?)))
}

/// A value that is a date or a time already needs no pattern.
fn parse_times(args: &[ArrayRef], result: &DataType, unreadable: fn(&str) -> Result<Option<i64>>) -> Result<ArrayRef> {
    let (Some(texts), zone) = (args[0].as_string_opt::<i32>(), zone_of(result)?) else {
        return Ok(cast(&args[0], result)?);
    };
    let times = with_pattern(texts.iter(), &args[1], compile_pattern, |text, parts| {
        read(text, parts, zone).map_or_else(|| unreadable(text), |micros| Ok(Some(micros)))
    });
    let times: TimestampMicrosecondArray = times?.into_iter().map(Option::flatten).collect();
    Ok(Arc::new(times.with_timezone(zone.name())))
}
