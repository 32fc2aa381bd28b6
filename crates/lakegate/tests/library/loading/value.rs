//! Values as the tests see them. Nothing here calls the code that fits or prints them.

use std::fmt;

use arrow::{
    array::{Array, AsArray},
    datatypes::{DataType, TimestampMicrosecondType},
    util::display::array_value_to_string,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{DateTime, NaiveDate, NaiveDateTime};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// JSON that keeps its digits, the order of its keys, and keys that repeat.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            members.push((key, Value::parse(raw.get())));
        }
        Ok(members)
    }
}

impl Value {
    pub fn parse(json: &str) -> Self {
        match json.as_bytes()[0] {
            b'n' => Self::Null,
            b't' | b'f' => Self::Bool(json == "true"),
            b'"' => Self::Text(serde_json::from_str(json).unwrap()),
            b'{' => Self::Object(serde_json::Deserializer::from_str(json).deserialize_map(Members).unwrap()),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json).unwrap();
                Self::List(items.iter().map(|item| Self::parse(item.get())).collect())
            }
            _ => Self::Number(json.to_owned()),
        }
    }

    pub fn stored(array: &dyn Array, row: usize) -> Self {
        let all = |items: &dyn Array| (0..items.len()).map(|at| Self::stored(items, at)).collect::<Vec<_>>();
        let shown = || array_value_to_string(array, row).unwrap();
        match array.data_type() {
            _ if array.is_null(row) => Self::Null,
            DataType::Boolean => Self::Bool(array.as_boolean().value(row)),
            DataType::Binary => Self::Text(BASE64_STANDARD.encode(array.as_binary::<i32>().value(row))),
            DataType::Timestamp(..) => {
                let micros = array.as_primitive::<TimestampMicrosecondType>().value(row);
                Self::Text(DateTime::from_timestamp_micros(micros).unwrap().to_rfc3339())
            }
            DataType::List(_) => Self::List(all(&array.as_list::<i32>().value(row))),
            DataType::Map(..) => {
                let entries = array.as_map().value(row);
                let keys = all(entries.column(0)).into_iter().map(|key| key.bare());
                Self::Object(keys.zip(all(entries.column(1))).collect())
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Self::Object(members.map(|(field, values)| (field.name().clone(), Self::stored(values, row))).collect())
            }
            other if other.is_numeric() => Self::Number(shown()),
            _ => Self::Text(shown()),
        }
    }

    /// Text without its quotes, and anything else as compact JSON.
    pub fn bare(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { self.to_string() }
    }

    pub fn members(&self) -> &[(String, Value)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn get(&self, name: &str) -> &Value {
        self.members().iter().find(|(key, _)| key == name).map_or(&Self::Null, |(_, value)| value)
    }

    /// Whether it is made of `null`, `[]` and `{}` alone.
    pub fn is_hollow(&self) -> bool {
        match self {
            Self::Null => true,
            Self::List(items) => items.iter().all(Self::is_hollow),
            Self::Object(members) => members.iter().all(|(_, value)| value.is_hollow()),
            _ => false,
        }
    }
}

/// Compact JSON, or with `{:#}`, JSON over several lines.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gap, space) = if out.alternate() { ("\n  ", " ") } else { ("", "") };
        let inner = |value: &Value| if gap.is_empty() { value.to_string() } else { format!("{value:#}") };
        let quoted = |text: &str| serde_json::to_string(text).unwrap();
        match self {
            Self::Null => write!(out, "null"),
            Self::Bool(truth) => write!(out, "{truth}"),
            Self::Number(digits) => write!(out, "{digits}"),
            Self::Text(text) => write!(out, "{}", quoted(text)),
            Self::List(items) => write!(out, "[{}]", items.iter().map(inner).collect::<Vec<_>>().join(",")),
            Self::Object(members) => {
                let member = |(key, value): &(String, Value)| format!("{gap}{}:{space}{}", quoted(key), inner(value));
                write!(out, "{{{}{gap}}}", members.iter().map(member).collect::<Vec<_>>().join(","))
            }
        }
    }
}

/// A number's sign, its significant digits and their power of ten, which are equal only for equal numbers.
pub fn exactly(text: &str) -> Option<(bool, String, i64)> {
    serde_json::from_str::<&RawValue>(text).ok().filter(|_| text.parse::<f64>().is_ok())?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.trim_start_matches('-').split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{}{fraction}", whole.trim_start_matches('-'));
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    let power = exponent.parse::<i64>().ok()? - fraction.len() as i64 + zeros as i64;
    Some(match digits.trim_matches('0') {
        "" => (false, String::new(), 0),
        significant => (text.starts_with('-'), significant.to_owned(), power),
    })
}

/// Nanoseconds since 1970. Text with no offset is in UTC.
pub fn instant(text: &str) -> Option<i64> {
    let text = text.replacen(' ', "T", 1);
    let naive = DateTime::parse_from_rfc3339(&text).map(|time| time.naive_utc()).or(text.parse::<NaiveDateTime>());
    naive.or(text.parse::<NaiveDate>().map(Into::into)).ok()?.and_utc().timestamp_nanos_opt()
}
