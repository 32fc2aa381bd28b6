//! The typed values in which a decoder describes a record.

use std::{borrow::Cow, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, NaiveDate};
use lakegate_rules::Evidence;

/// A value that is no struct, list or map.
#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// An unsigned integer past this range is a decimal with scale 0.
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: i128,
        scale: u8,
    },
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Bytes that a string column takes in a UUID's usual spelling.
    Uuid([u8; 16]),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since 1970 in UTC.
    Timestamp(i64),
    /// The same for a wall-clock time, which has no zone.
    TimestampNtz(i64),
}

impl Value<'_> {
    pub(crate) fn is_finite_number(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Float(_) | Self::Double(_) | Self::Decimal { .. })
            && self.non_finite().is_none()
    }

    /// NaN or an infinity.
    pub(crate) fn non_finite(&self) -> Option<f64> {
        match *self {
            Self::Float(float) if !float.is_finite() => Some(float.into()),
            Self::Double(double) if !double.is_finite() => Some(double),
            _ => None,
        }
    }

    pub(crate) fn text(&self) -> Cow<'_, str> {
        if let Self::Text(text) = self { Cow::Borrowed(text) } else { Cow::Owned(self.to_string()) }
    }
}

/// Text that loses nothing: the shortest digits of a float, ISO 8601 for a time, and base64 for bytes.
impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            _ if let Some(float) = self.non_finite() => out.write_str(if float.is_nan() {
                "NaN"
            } else if float < 0.0 {
                "-Infinity"
            } else {
                "Infinity"
            }),
            Self::Null => out.write_str("null"),
            Self::Boolean(truth) => write!(out, "{truth}"),
            Self::Integer(integer) => write!(out, "{integer}"),
            Self::Float(float) => out.write_str(ryu::Buffer::new().format_finite(float)),
            Self::Double(double) => out.write_str(ryu::Buffer::new().format_finite(double)),
            Self::Decimal { unscaled, scale: 0 } => write!(out, "{unscaled}"),
            Self::Decimal { unscaled, scale } => {
                let digits = format!("{:01$}", unscaled.unsigned_abs(), usize::from(scale) + 1);
                let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
                write!(out, "{}{whole}.{fraction}", if unscaled < 0 { "-" } else { "" })
            }
            Self::Text(ref text) => out.write_str(text),
            Self::Bytes(ref bytes) => out.write_str(&BASE64_STANDARD.encode(bytes)),
            Self::Uuid(bytes) => out.write_str(&BASE64_STANDARD.encode(bytes)),
            Self::Date(days) => match NaiveDate::from_epoch_days(days) {
                Some(date) => write!(out, "{date}"),
                None => write!(out, "{days} days from 1970"),
            },
            Self::Timestamp(micros) | Self::TimestampNtz(micros) => match DateTime::from_timestamp_micros(micros) {
                Some(time) if matches!(self, Self::Timestamp(_)) => write!(out, "{:?}Z", time.naive_utc()),
                Some(time) => write!(out, "{:?}", time.naive_utc()),
                None => write!(out, "{micros} microseconds from 1970"),
            },
        }
    }
}

/// Takes a nested value piece by piece.
pub trait ValueWriter<'a> {
    fn value(&mut self, value: Value<'a>);

    /// Comes before each value of a map.
    fn key(&mut self, key: Value<'a>);

    /// Comes before each value of a struct. A field that is left out is null.
    fn field(&mut self, name: &'a str) {
        self.key(Value::Text(name.into()));
    }

    fn begin_struct(&mut self);

    fn end_struct(&mut self);

    fn begin_list(&mut self);

    fn end_list(&mut self);

    /// Whether keys are field names or data is for the column to say, so a map is kept as a struct is.
    fn begin_map(&mut self) {
        self.begin_struct();
    }

    fn end_map(&mut self) {
        self.end_struct();
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Container {
    /// A struct or a map.
    Object,
    List,
}

impl Container {
    #[inline(always)]
    pub fn brackets(self) -> [u8; 2] {
        if self == Self::Object { *b"{}" } else { *b"[]" }
    }
}

#[derive(Debug, Clone)]
pub enum Event<'a> {
    Value(Value<'a>),
    Key(Value<'a>),
    Begin(Container),
    End(Container),
}

/// One record, which is one struct. It is filled through [`ValueWriter`].
#[derive(Debug, Clone, Default)]
pub struct Record<'a> {
    pub(crate) events: Vec<Event<'a>>,
    /// By event, as far as any has one.
    pub(crate) stated: Vec<Option<Stated<'a>>>,
}

/// What a record's own schema says of a value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stated<'a> {
    /// It gives a new column its type, in place of the value.
    pub evidence: Evidence,
    /// The text that the value was decoded from, which a string column keeps.
    pub text: Option<&'a str>,
}

impl<'a> Record<'a> {
    pub(crate) fn with_stated_types(fields: usize) -> Self {
        Self { events: Vec::with_capacity(2 * fields + 2), stated: Vec::with_capacity(2 * fields + 2) }
    }

    #[inline]
    pub(crate) fn stated_value(&mut self, value: Value<'a>, stated: Stated<'a>) {
        self.stated.resize(self.events.len(), None);
        self.stated.push(Some(stated));
        self.value(value);
    }

    /// Empties it for the next record, and keeps its memory.
    pub fn clear(&mut self) {
        self.events.clear();
        self.stated.clear();
    }

    /// At least the length of its JSON.
    pub(crate) fn most_json_bytes(&self) -> usize {
        const LONGEST_ESCAPE: usize = 6;
        const LONGEST_OTHER_VALUE: usize = 64;
        let length = |event: &Event<'_>| match event {
            Event::Value(Value::Text(text)) | Event::Key(Value::Text(text)) => text.len(),
            Event::Value(Value::Bytes(bytes)) | Event::Key(Value::Bytes(bytes)) => bytes.len(),
            _ => 0,
        };
        self.events.iter().map(length).sum::<usize>() * LONGEST_ESCAPE + self.events.len() * LONGEST_OTHER_VALUE
    }
}

impl<'a> ValueWriter<'a> for Record<'a> {
    #[inline]
    fn value(&mut self, value: Value<'a>) {
        self.events.push(Event::Value(value));
    }

    #[inline]
    fn key(&mut self, key: Value<'a>) {
        self.events.push(Event::Key(key));
    }

    #[inline]
    fn begin_struct(&mut self) {
        self.events.push(Event::Begin(Container::Object));
    }

    #[inline]
    fn end_struct(&mut self) {
        self.events.push(Event::End(Container::Object));
    }

    #[inline]
    fn begin_list(&mut self) {
        self.events.push(Event::Begin(Container::List));
    }

    #[inline]
    fn end_list(&mut self) {
        self.events.push(Event::End(Container::List));
    }
}

/// A count of a second's `digits`-th decimal place since 1970. Nanoseconds that a timestamp would lose are text,
/// so that their rounding is counted.
pub fn wall_clock(count: i64, digits: u32) -> Option<Value<'static>> {
    Some(match digits.checked_sub(6).map(|finer| 10i64.pow(finer)) {
        None => Value::TimestampNtz(count.checked_mul(10i64.pow(6 - digits))?),
        Some(unit) if count % unit == 0 => Value::TimestampNtz(count / unit),
        Some(_) => Value::Text(format!("{:?}", DateTime::from_timestamp_nanos(count).naive_utc()).into()),
    })
}

/// The same for a count in UTC.
pub fn instant(count: i64, digits: u32) -> Option<Value<'static>> {
    Some(match wall_clock(count, digits)? {
        Value::TimestampNtz(micros) => Value::Timestamp(micros),
        text => Value::Text(format!("{text}Z").into()),
    })
}

/// MySQL's time can be negative, or longer than a day.
pub fn time_of_day(count: i64, digits: u32) -> String {
    let (sign, unit) = (if count < 0 { "-" } else { "" }, 10u64.pow(digits));
    let (seconds, fraction) = (count.unsigned_abs() / unit, count.unsigned_abs() % unit);
    let fraction = format!(".{fraction:00$}", digits as usize);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
