//! What a field's values have shown, and the type that follows from it.
//!
//! Evidence only grows, and the order of merging does not matter. That is why chunks and threads cannot change a type.

use chrono_tz::Tz;

use super::{IsoDateTime, Number, Scalar, number::DOUBLE_DIGITS};
use crate::{Ambiguity, DataType, MAX_DECIMAL_DIGITS};

const BOOLEAN: u16 = 1;
const INTEGER: u16 = 1 << 1;
const FRACTION: u16 = 1 << 2;
const NON_FINITE: u16 = 1 << 3;
const DATE: u16 = 1 << 4;
const TIMESTAMP: u16 = 1 << 5;
const TEXT: u16 = 1 << 6;
/// An empty cell, or a word for null.
const BLANK: u16 = 1 << 7;
/// Only a record's own schema says that a value is one of these two.
const DECIMAL: u16 = 1 << 8;
const BYTES: u16 = 1 << 9;
const NUMBERS: u16 = INTEGER | FRACTION | DECIMAL;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Evidence {
    kinds: u16,
    /// Whether a string column would have to store some value as its JSON.
    not_text: bool,
    /// How many bytes the widest number takes.
    width: u8,
    past_long: bool,
    past_double: bool,
    has_inexact_float: bool,
    whole_digits: u32,
    scale: u32,
    /// The option that would say what ambiguous cells mean.
    ambiguity: Option<Ambiguity>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inferred {
    pub data_type: DataType,
    pub any_kind: bool,
    /// The option that would give this string column a better type.
    pub ambiguity: Option<Ambiguity>,
}

impl Evidence {
    fn kind(kinds: u16) -> Self {
        Self { kinds, ..Self::default() }
    }

    pub fn text() -> Self {
        Self::kind(TEXT)
    }

    pub fn blank() -> Self {
        Self::kind(BLANK)
    }

    /// Values of several kinds, a container among them.
    pub fn any_kind() -> Self {
        Self { not_text: true, ..Self::text() }
    }

    pub fn ambiguous(ambiguity: Ambiguity) -> Self {
        Self { ambiguity: Some(ambiguity), ..Self::default() }
    }

    pub fn of(value: Scalar<'_>, zone: Tz) -> Self {
        match value {
            Scalar::Bool(_) => Self { not_text: true, ..Self::kind(BOOLEAN) },
            Scalar::NonFinite(_) => Self { not_text: true, ..Self::kind(NON_FINITE) },
            Scalar::Number(number) => Self::of_number(number),
            Scalar::Text(text) => Self::kind(match IsoDateTime::parse(text.as_bytes()) {
                Some(date_time) if date_time.rounded || date_time.instant(zone).is_none() => TEXT,
                Some(date_time) if date_time.has_time => TIMESTAMP,
                Some(_) => DATE,
                None => TEXT,
            }),
        }
    }

    pub fn of_number(number: Number<'_>) -> Self {
        let keeps_integers = |(_, same): (f64, bool)| same || number.scale() > 0;
        Self {
            not_text: true,
            width: 8,
            past_long: number.to_long().is_none(),
            past_double: number.significant_digits() > DOUBLE_DIGITS || !number.to_double().is_some_and(keeps_integers),
            has_inexact_float: number.is_inexact_float(),
            whole_digits: number.whole_digits(),
            scale: number.scale(),
            ..Self::kind(if number.is_integer_literal() { INTEGER } else { FRACTION })
        }
    }

    /// A value whose record says that it has this type.
    pub fn of_type(data_type: &DataType) -> Self {
        let whole_digits = data_type.whole_digits().unwrap_or(0).into();
        let number = |kinds, width| Self { not_text: true, width, whole_digits, ..Self::kind(kinds) };
        match *data_type {
            DataType::Boolean => Self { not_text: true, ..Self::kind(BOOLEAN) },
            DataType::Byte => number(INTEGER, 1),
            DataType::Short => number(INTEGER, 2),
            DataType::Integer => number(INTEGER, 4),
            DataType::Long => number(INTEGER, 8),
            DataType::Float => number(FRACTION, 4),
            DataType::Double => number(FRACTION, 8),
            DataType::Decimal { scale, .. } => Self::of_decimal(whole_digits, scale.into()),
            DataType::Date => Self::kind(DATE),
            DataType::Timestamp | DataType::TimestampNtz => Self::kind(TIMESTAMP),
            DataType::Binary => Self::kind(BYTES),
            _ => Self::text(),
        }
    }

    /// The same for a decimal, which may have more digits than a column can.
    pub fn of_decimal(whole_digits: u32, scale: u32) -> Self {
        let past_double = whole_digits.saturating_add(scale) > DOUBLE_DIGITS;
        Self { not_text: true, past_double, whole_digits, scale, ..Self::kind(DECIMAL) }
    }

    /// The same evidence from a cell, which a string column stores as it is.
    pub fn in_cell(self) -> Self {
        Self { not_text: false, ..self }
    }

    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self {
            kinds: self.kinds | other.kinds,
            not_text: self.not_text | other.not_text,
            width: self.width.max(other.width),
            past_long: self.past_long | other.past_long,
            past_double: self.past_double | other.past_double,
            has_inexact_float: self.has_inexact_float | other.has_inexact_float,
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
            ambiguity: self.ambiguity.max(other.ambiguity),
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it contains more than empty cells.
    pub fn has_values(&self) -> bool {
        self.kinds & !BLANK != 0 || self.ambiguity.is_some()
    }

    pub fn has_numbers(&self) -> bool {
        self.kinds & NUMBERS != 0
    }

    /// Whether no further text can change what is inferred.
    pub fn is_certainly_text(&self) -> bool {
        self.kinds & TEXT != 0
    }

    /// The type of a new column with these values.
    pub fn infer(&self) -> Inferred {
        let typed = match self.kinds & !BLANK {
            _ if self.ambiguity.is_some() => None,
            // A cell that says `inf` may be a word.
            NON_FINITE if self.not_text => Some(DataType::Double),
            0 | NON_FINITE => None,
            BOOLEAN => Some(DataType::Boolean),
            BYTES => Some(DataType::Binary),
            INTEGER if self.past_long => self.decimal(0),
            INTEGER => Some(match self.width {
                1 => DataType::Byte,
                2 => DataType::Short,
                4 => DataType::Integer,
                _ => DataType::Long,
            }),
            kinds if kinds & !INTEGER == DECIMAL => self.decimal(0).map(|_| DataType::Decimal {
                precision: (self.whole_digits + self.scale).max(1) as u8,
                scale: self.scale as u8,
            }),
            kinds if kinds & !NON_FINITE == FRACTION && self.width == 4 => Some(DataType::Float),
            DATE => Some(DataType::Date),
            kinds if kinds & !(DATE | TIMESTAMP) == 0 => Some(DataType::Timestamp),
            kinds if kinds & !(NUMBERS | NON_FINITE) == 0 && !self.past_double => Some(DataType::Double),
            kinds if kinds & !NUMBERS == 0 => self.decimal(0),
            _ => None,
        };
        Inferred {
            any_kind: typed.is_none() && self.not_text,
            data_type: typed.unwrap_or(DataType::String),
            ambiguity: self.ambiguity.filter(|_| !self.is_certainly_text()),
        }
    }

    /// The widest decimal at the scale that these numbers need, if `whole_digits` also fit before its point.
    fn decimal(&self, whole_digits: u32) -> Option<DataType> {
        let needed = self.whole_digits.max(whole_digits).saturating_add(self.scale);
        (needed <= MAX_DECIMAL_DIGITS.into())
            .then_some(DataType::Decimal { precision: MAX_DECIMAL_DIGITS, scale: self.scale as u8 })
    }

    pub fn fits_double(&self) -> bool {
        !self.past_double
    }

    /// The wider type that these numbers ask of `column`, which does not store them.
    pub fn widen(&self, column: &DataType) -> Option<DataType> {
        let double = || self.fits_double().then_some(DataType::Double);
        match *column {
            DataType::Byte | DataType::Short | DataType::Integer => match self.scale {
                _ if self.has_inexact_float => double(),
                0 if !self.past_long => Some(DataType::Long),
                0 => self.decimal(0).or_else(double),
                _ => double().or_else(|| self.decimal(column.whole_digits()?.into())),
            },
            DataType::Long if self.scale == 0 && !self.has_inexact_float => self.decimal(0),
            DataType::Float => double(),
            DataType::Decimal { precision, scale } => {
                let whole_digits = self.whole_digits.max((precision - scale).into());
                let scale = self.scale.max(scale.into());
                let precision = whole_digits.saturating_add(scale);
                (precision <= MAX_DECIMAL_DIGITS.into())
                    .then_some(DataType::Decimal { precision: precision as u8, scale: scale as u8 })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(values: &str) -> Evidence {
        let scalar = |text| Number::parse(text).map_or(Scalar::Text(text), Scalar::Number);
        values.split(' ').map(|text| Evidence::of(scalar(text), Tz::UTC)).fold(Evidence::default(), Evidence::with)
    }

    #[test]
    fn inference_loses_no_digit() {
        for (values, expected, any_kind) in [
            ("1 2", "long", false),
            ("1 2.0", "double", false),
            ("1 18446744073709551615", "decimal(38,0)", false),
            ("9007199254740993 0.25", "decimal(38,2)", false),
            ("0.123456789012345678", "decimal(38,18)", false),
            ("1e300", "double", false),
            ("1e999", "string", true),
            ("123456789012345678901234567890123456789", "string", true),
            ("2026-01-05", "date", false),
            ("2026-01-05 2026-01-05T01:00", "timestamp", false),
            ("2026-01-05 soon", "string", false),
            ("1776 Up", "string", true),
        ] {
            let inferred = evidence(values).infer();
            assert_eq!((inferred.data_type.to_string().as_str(), inferred.any_kind), (expected, any_kind), "{values}");
        }
    }

    #[test]
    fn numbers_ask_for_a_type_that_keeps_the_old_ones() {
        let money = DataType::Decimal { precision: 6, scale: 2 };
        for (column, values, expected) in [
            (DataType::Byte, "300", Some("long")),
            (DataType::Integer, "3000000000 0.5", Some("double")),
            (DataType::Integer, "9007199254740993 0.5", Some("decimal(38,1)")),
            (DataType::Long, "100000000000000000000", Some("decimal(38,0)")),
            (DataType::Long, "1e20", None),
            (DataType::Integer, "1e20", Some("double")),
            (DataType::Long, "0.5", None),
            (DataType::Float, "16777217", Some("double")),
            (money.clone(), "1.005", Some("decimal(7,3)")),
            (money, "1e37", None),
        ] {
            assert_eq!(evidence(values).widen(&column).map(|wider| wider.to_string()).as_deref(), expected, "{values}");
        }
    }
}
