//! Whether one value is valid for one column, and what is stored if it does.

use base64::Engine;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{IsoDateTime, Number, parse_date};
use crate::{DataType, EpochUnit, Policy, Validation};

/// A value that is neither null nor a container.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar<'a> {
    Bool(bool),
    Number(Number<'a>),
    /// NaN or an infinity, which CSV and Parquet can say and JSON cannot.
    NonFinite(f64),
    Text(&'a str),
}

/// A value as its column keeps it. Dates are days and timestamps microseconds.
#[derive(Debug, Clone, PartialEq)]
pub enum Stored<'a> {
    Integer(i64),
    Float(f64),
    Decimal(i128),
    Text(&'a str),
    Bytes(Vec<u8>),
}

/// A way in which what is stored differs from what was written. Each one is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conversion {
    FromText,
    ToText,
    Rounded,
    RepeatedHour,
    NullWord,
    EmptyPartition,
    Ignored,
    Undeclared,
}

impl Conversion {
    pub fn describe(self) -> &'static str {
        match self {
            Self::FromText => "read from text",
            Self::ToText => "stored as text",
            Self::Rounded => "rounded to the column's digits",
            Self::RepeatedHour => "read as the first of an hour that daylight saving repeats",
            Self::NullWord => "read as null",
            Self::EmptyPartition => "empty, which Delta stores as a null partition",
            Self::Ignored => "left out on purpose",
            Self::Undeclared => "left out, as the source does not declare the field",
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ValidValue<'a> {
    pub value: Stored<'a>,
    pub conversion: Option<Conversion>,
}

/// The part of a policy that bears on single values.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ValueRules {
    pub validation: Validation,
    pub zone: Tz,
    pub epoch_unit: Option<EpochUnit>,
}

impl<'a> Stored<'a> {
    /// Bytes that are equal exactly when two values of one column are.
    pub fn identity(&self) -> Vec<u8> {
        match self {
            Self::Integer(word) => word.to_le_bytes().into(),
            Self::Float(value) => value.to_le_bytes().into(),
            Self::Decimal(unscaled) => unscaled.to_le_bytes().into(),
            Self::Text(text) => text.as_bytes().into(),
            Self::Bytes(bytes) => bytes.clone(),
        }
    }

    fn unchanged(self) -> ValidValue<'a> {
        ValidValue { value: self, conversion: None }
    }

    fn counted_if(self, changed: bool, conversion: Conversion) -> ValidValue<'a> {
        ValidValue { value: self, conversion: changed.then_some(conversion) }
    }
}

impl ValueRules {
    pub fn of(policy: &Policy) -> Self {
        Self { validation: policy.validation, zone: policy.time_zone, epoch_unit: policy.epoch_unit }
    }

    pub fn is_lenient(&self) -> bool {
        self.validation == Validation::Lenient
    }

    pub fn validate<'a>(&self, column: &DataType, value: Scalar<'a>) -> Option<ValidValue<'a>> {
        self.validate_strictly(column, value).or_else(|| self.is_lenient().then(|| self.convert(column, value))?)
    }

    /// The value as a number column reads it: text is a number for a decimal, or for a lenient table.
    pub fn as_number<'a>(&self, column: &DataType, value: Scalar<'a>) -> Option<Number<'a>> {
        match value {
            Scalar::Number(number) => Some(number),
            Scalar::Text(text) if self.is_lenient() || matches!(column, DataType::Decimal { .. }) => {
                Number::parse(text)
            }
            _ => None,
        }
    }

    fn validate_strictly<'a>(&self, column: &DataType, value: Scalar<'a>) -> Option<ValidValue<'a>> {
        use DataType as T;
        let stored = match (column, value) {
            (_, Scalar::Number(number)) => return self.validate_number(column, number),
            (T::Decimal { .. }, Scalar::Text(text)) => return self.validate_number(column, Number::parse(text)?),
            (T::Timestamp | T::TimestampNtz, Scalar::Text(text)) => return self.validate_time(column, text),
            (T::Boolean, Scalar::Bool(truth)) => Stored::Integer(truth.into()),
            (T::Float | T::Double, Scalar::NonFinite(value)) => Stored::Float(value),
            (T::String, Scalar::Text(text)) => Stored::Text(text),
            (T::Date, Scalar::Text(text)) => Stored::Integer(parse_date(text.as_bytes())?.into()),
            (T::Binary, Scalar::Text(text)) => Stored::Bytes(base64::prelude::BASE64_STANDARD.decode(text).ok()?),
            _ => return None,
        };
        Some(stored.unchanged())
    }

    fn validate_number<'a>(&self, column: &DataType, number: Number<'_>) -> Option<ValidValue<'a>> {
        let float = |(value, same): (f64, bool)| Stored::Float(value).counted_if(!same, Conversion::Rounded);
        let integer = match *column {
            DataType::Byte => i8::try_from(number.to_long()?).ok()?.into(),
            DataType::Short => i16::try_from(number.to_long()?).ok()?.into(),
            DataType::Integer => i32::try_from(number.to_long()?).ok()?.into(),
            DataType::Long => number.to_long()?,
            DataType::Float => return number.to_float().map(float),
            DataType::Double => return number.to_double().map(float),
            DataType::Decimal { precision, scale } => {
                return Some(Stored::Decimal(number.to_decimal(precision, scale)?).unchanged());
            }
            DataType::Timestamp => return self.validate_epoch(number),
            _ => return None,
        };
        Some(Stored::Integer(integer).unchanged())
    }

    fn validate_epoch<'a>(&self, number: Number<'_>) -> Option<ValidValue<'a>> {
        // Finer digits are read too, so that dropping them can be counted.
        const EXTRA_DIGITS: u8 = 12;
        let digits_to_micros = match self.epoch_unit? {
            EpochUnit::Seconds => 6,
            EpochUnit::Millis => 3,
            EpochUnit::Micros => 0,
        };
        let (fine, unit) = (number.to_decimal(38, digits_to_micros + EXTRA_DIGITS)?, 10i128.pow(EXTRA_DIGITS.into()));
        let micros = i64::try_from(fine.div_euclid(unit)).ok().filter(|&micros| IsoDateTime::is_readable(micros))?;
        Some(Stored::Integer(micros).counted_if(fine % unit != 0, Conversion::Rounded))
    }

    fn validate_time<'a>(&self, column: &DataType, text: &str) -> Option<ValidValue<'a>> {
        let date_time = IsoDateTime::parse(text.as_bytes())?;
        let (micros, repeated) = match column {
            DataType::Timestamp => date_time.instant(self.zone)?,
            _ if date_time.offset_seconds.is_none() => (date_time.local_micros, false),
            _ => return None,
        };
        let conversion = if repeated { Conversion::RepeatedHour } else { Conversion::Rounded };
        Some(Stored::Integer(micros).counted_if(repeated || date_time.rounded, conversion))
    }

    fn convert<'a>(&self, column: &DataType, value: Scalar<'a>) -> Option<ValidValue<'a>> {
        let (value, conversion) = match (column, value) {
            (DataType::String, Scalar::Number(number)) => (Stored::Text(number.text()), Conversion::ToText),
            (DataType::String, Scalar::Bool(true)) => (Stored::Text("true"), Conversion::ToText),
            (DataType::String, Scalar::Bool(false)) => (Stored::Text("false"), Conversion::ToText),
            (DataType::Boolean, Scalar::Text(text)) => {
                (Stored::Integer(text.parse::<bool>().ok()?.into()), Conversion::FromText)
            }
            (_, Scalar::Text(text)) => {
                let ValidValue { value, conversion } = self.validate_number(column, Number::parse(text)?)?;
                (value, conversion.unwrap_or(Conversion::FromText))
            }
            _ => return None,
        };
        Some(ValidValue { value, conversion: Some(conversion) })
    }
}

#[cfg(test)]
mod tests {
    use super::{Conversion::*, Stored::*, *};

    fn validate(validation: Validation, column: DataType, literal: &str) -> Option<(Stored<'_>, Option<Conversion>)> {
        let value = match literal.strip_prefix('"') {
            Some(text) => Scalar::Text(text.trim_end_matches('"')),
            None => Number::parse(literal).map_or(Scalar::Bool(literal == "true"), Scalar::Number),
        };
        let rules = ValueRules { validation, zone: Tz::Asia__Shanghai, epoch_unit: Some(EpochUnit::Seconds) };
        rules.validate(&column, value).map(|valid| (valid.value, valid.conversion))
    }

    #[test]
    fn strict_takes_only_what_loses_nothing() {
        let money = DataType::Decimal { precision: 6, scale: 2 };
        for (column, literal, expected) in [
            (DataType::Byte, "-128", Some((Integer(-128), None))),
            (DataType::Byte, "128", None),
            (DataType::Long, "8.25", None),
            (DataType::Long, "\"42\"", None),
            (DataType::Float, "0.123456789012", Some((Float(0.12345679f32.into()), Some(Rounded)))),
            (money, "\"19.9\"", Some((Decimal(1990), None))),
            (DataType::String, "5", None),
            (DataType::Binary, "\"aGk=\"", Some((Bytes(b"hi".to_vec()), None))),
            (DataType::Date, "\"1970-01-02T00:00\"", None),
            (DataType::Timestamp, "\"1970-01-01 08:00:01\"", Some((Integer(1_000_000), None))),
            (DataType::Timestamp, "1.0000005", Some((Integer(1_000_000), Some(Rounded)))),
            (DataType::Timestamp, "1767225600000", None),
            (DataType::TimestampNtz, "\"1970-01-01T00:00Z\"", None),
        ] {
            assert_eq!(validate(Validation::Strict, column, literal), expected, "{literal}");
        }
    }

    #[test]
    fn lenient_counts_what_it_converts() {
        for (column, literal, expected) in [
            (DataType::Long, "\"42\"", Some((Integer(42), Some(FromText)))),
            (DataType::Long, "\"042\"", None),
            (DataType::Long, "true", None),
            (DataType::Boolean, "\"true\"", Some((Integer(1), Some(FromText)))),
            (DataType::Boolean, "1", None),
            (DataType::String, "1.50", Some((Text("1.50"), Some(ToText)))),
        ] {
            assert_eq!(validate(Validation::Lenient, column, literal), expected, "{literal}");
        }
    }
}
