//! Debezium's values where no schema says what they are. Only their column can, and not always.

use base64::{Engine, prelude::BASE64_STANDARD};
use lakegate_rules::{DataType, EpochUnit, Reason, Scalar, TypeSource};

use super::{Column, ColumnKind, RawInput, Validator};
use crate::{Value, value::wall_clock};

impl Validator<'_> {
    /// Says whether the value has been dealt with. None is rescued, since it would later be read as plain JSON.
    pub(super) fn bare_debezium(&mut self, column: &mut Column, value: Scalar<'_>, raw: RawInput<'_>) -> bool {
        let (ColumnKind::Scalar(scalar), false) = (&column.kind, column.type_source == TypeSource::Values) else {
            return false;
        };
        let time = match (value, &scalar.data_type) {
            (Scalar::Number(days), DataType::Date) => days.to_long().and_then(|it| it.try_into().ok()).map(Value::Date),
            // Debezium writes an instant as text, so a number is a wall clock.
            (Scalar::Number(count), DataType::Timestamp | DataType::TimestampNtz) => {
                let digits = self.rules.epoch_unit.map(|unit| match unit {
                    EpochUnit::Seconds => 0,
                    EpochUnit::Millis => 3,
                    EpochUnit::Micros => 6,
                });
                let time = count.to_long().zip(digits).and_then(|(count, digits)| wall_clock(count, digits));
                if time.is_none() {
                    self.without_rescue(|validator| validator.validate_scalar(column, value, raw));
                    return true;
                }
                time
            }
            // Even `1234` is base64.
            (Scalar::Text(text), to)
                if (matches!(to, DataType::Decimal { .. })
                    || (to.is_number() && self.rules.as_number(to, value).is_some()))
                    && BASE64_STANDARD.decode(text).is_ok_and(|bytes| !bytes.is_empty()) =>
            {
                self.without_rescue(|validator| validator.refuse(column, Reason::DecimalWithoutSchema {}, raw));
                return true;
            }
            _ => None,
        };
        time.map(|time| self.validate_scalar(column, Scalar::Text(&time.text()), raw)).is_some()
    }
}
