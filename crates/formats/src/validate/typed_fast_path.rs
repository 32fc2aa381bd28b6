//! The typed values that a column stores exactly, and so takes with no conversion to count.

use chrono_tz::Tz;
use lakegate_rules::{DataType, IsoDateTime, Stored};

use super::{Column, ColumnKind, Restriction};
use crate::Value;

const MICROS_PER_DAY: i64 = 86_400_000_000;

impl Column {
    /// Stores the value if that takes no decision.
    #[inline]
    pub(super) fn push_typed(&mut self, value: &Value<'_>, zone: Tz) -> Option<()> {
        let (ColumnKind::Scalar(scalar), true) = (&self.kind, self.takes_typed_values) else { return None };
        match &self.restriction {
            Restriction::None => {}
            Restriction::Narrower(declared) => drop(exactly(value, declared, zone)?),
            _ => return None,
        }
        let bytes: &[u8] = match (value, &scalar.data_type) {
            (Value::Text(text), DataType::String) => text.as_bytes(),
            (Value::Bytes(bytes), DataType::String) => str::from_utf8(bytes).ok()?.as_bytes(),
            (Value::Bytes(bytes), DataType::Binary) => bytes,
            (Value::Uuid(bytes), DataType::Binary) => bytes,
            (_, data_type) => return exactly(value, data_type, zone).map(|stored| self.buffer.push(&stored)),
        };
        (!(self.empty_is_null && bytes.is_empty())).then(|| self.buffer.push_bytes(bytes))
    }
}

/// What a column of a fixed-width type stores for the value.
#[inline]
fn exactly(value: &Value<'_>, column: &DataType, zone: Tz) -> Option<Stored<'static>> {
    let readable = |micros: i64| IsoDateTime::is_readable(micros).then_some(micros);
    Some(match (value, column) {
        (&Value::Boolean(truth), DataType::Boolean) => Stored::Integer(truth.into()),
        (&Value::Integer(integer), DataType::Long) => Stored::Integer(integer),
        (&Value::Integer(integer), DataType::Integer) => Stored::Integer(i32::try_from(integer).ok()?.into()),
        (&Value::Integer(integer), DataType::Short) => Stored::Integer(i16::try_from(integer).ok()?.into()),
        (&Value::Integer(integer), DataType::Byte) => Stored::Integer(i8::try_from(integer).ok()?.into()),
        (&Value::Integer(integer), DataType::Double) => Stored::Float(i32::try_from(integer).ok()?.into()),
        (&Value::Integer(integer), &DataType::Decimal { precision, scale }) => {
            rescaled(integer.into(), scale, precision)?
        }
        (&Value::Decimal { unscaled, scale: own_scale }, &DataType::Decimal { precision, scale }) => {
            rescaled(unscaled, scale.checked_sub(own_scale)?, precision)?
        }
        (&Value::Float(float), DataType::Float | DataType::Double) if float.is_finite() => Stored::Float(float.into()),
        (&Value::Double(double), DataType::Double) if double.is_finite() => Stored::Float(double),
        (&Value::Date(days), DataType::Date) => {
            readable(i64::from(days).saturating_mul(MICROS_PER_DAY)).map(|_| Stored::Integer(days.into()))?
        }
        (&Value::Timestamp(micros), DataType::Timestamp) | (&Value::TimestampNtz(micros), DataType::TimestampNtz) => {
            Stored::Integer(readable(micros)?)
        }
        (&Value::TimestampNtz(micros), DataType::Timestamp) => {
            let local =
                IsoDateTime { local_micros: readable(micros)?, offset_seconds: None, has_time: true, rounded: false };
            let (micros, is_repeated) = local.instant(zone)?;
            (!is_repeated).then_some(Stored::Integer(micros))?
        }
        _ => return None,
    })
}

#[inline]
fn rescaled(unscaled: i128, more_digits: u8, precision: u8) -> Option<Stored<'static>> {
    let unscaled = unscaled.checked_mul(10i128.checked_pow(more_digits.into())?)?;
    (unscaled.unsigned_abs() < 10u128.checked_pow(precision.into())?).then_some(Stored::Decimal(unscaled))
}
