//! Validating a value by the type that it had in its source, where its JSON would say something else.

use base64::{Engine, prelude::BASE64_STANDARD};
use lakegate_rules::{
    Conversion, DOUBLE_DIGITS, DataType, Evidence, Number, Reason, Scalar, Stored, TypeSource, ValidValue, Validation,
    ValueRules,
};

use super::{
    Column, ColumnKind, FastPath, RawInput, Restriction, Validator,
    column::SourceType,
    source_types::{BytesTag, in_zone, uuid_text},
};

impl Validator<'_> {
    /// Validates a scalar, unless it changes the type that its column should be inferred as.
    pub fn scalar(
        &mut self,
        column: &mut Column,
        value: Scalar<'_>,
        source: SourceType,
        stated: Option<Evidence>,
        raw: RawInput<'_>,
    ) {
        if self.lacks_connect_schema && self.bare_debezium(column, value, raw) {
            return;
        }
        if let (FastPath::Double, Scalar::Number(number)) = (column.fast_path, value)
            && source != SourceType::Float
            && let Some((double, true)) = number.to_double().filter(|_| number.significant_digits() <= DOUBLE_DIGITS)
        {
            return column.buffer.push_double(double);
        }
        let value = self.non_finite(column, value).unwrap_or(value);
        let by_type = |it: &mut Self, column: &mut Column| {
            source != SourceType::Json && it.typed_scalar(column, value, source, raw)
        };
        let by_inference = |it: &mut Self, column: &mut Column| {
            it.moves_inferred_type(column, stated.unwrap_or_else(|| Evidence::of(value, it.rules.zone)))
        };
        let is_dealt_with = match self.declared {
            Some(_) => by_type(self, column) || by_inference(self, column),
            None => by_inference(self, column) || by_type(self, column),
        };
        if !is_dealt_with {
            self.validate_scalar(column, value, raw);
        }
    }

    fn non_finite(&self, column: &Column, value: Scalar<'_>) -> Option<Scalar<'static>> {
        let (ColumnKind::Scalar(scalar), Scalar::Text(text)) = (&column.kind, value) else { return None };
        let is_float = matches!(scalar.data_type, DataType::Float | DataType::Double) && self.spells_non_finite;
        let value = matches!(text, "NaN" | "Infinity" | "-Infinity").then(|| text.parse().ok())??;
        is_float.then_some(Scalar::NonFinite(value))
    }

    /// An object or an array where the column is something else.
    pub fn container(&mut self, column: &mut Column, raw: RawInput<'_>) {
        if self.tagged_bytes(column, raw) {
            return;
        }
        if matches!(&column.kind, ColumnKind::Scalar(scalar) if scalar.any_kind) {
            let json = self.self_describing(&column.location, raw.text().into_owned());
            self.store_as_text(column, RawInput::Json(&json));
        } else if !self.moves_inferred_type(column, Evidence::any_kind()) {
            self.mismatch(column, None, raw);
        }
    }

    /// A map's key is always text in JSON, whatever its type.
    pub fn map_key<'k>(&self, keys: &Column, key: &'k str, source: SourceType) -> Option<Stored<'k>> {
        let ColumnKind::Scalar(scalar) = &keys.kind else { return None };
        if let Some(stored) = typed_key(source, &scalar.data_type, key) {
            return stored;
        }
        let rules = ValueRules { validation: Validation::Lenient, ..self.rules };
        let valid = rules.validate(&scalar.data_type, Scalar::Text(key))?;
        (valid.conversion != Some(Conversion::Rounded)).then_some(valid.value)
    }

    /// Says whether the value has been dealt with.
    fn typed_scalar(&mut self, column: &mut Column, value: Scalar<'_>, source: SourceType, raw: RawInput<'_>) -> bool {
        let ColumnKind::Scalar(scalar) = &column.kind else { return false };
        let is_exact = scalar.data_type.is_integer() || matches!(scalar.data_type, DataType::Decimal { .. });
        let stored = |value, conversion| ValidValue { value, conversion: Some(conversion) };
        match (source, value, &scalar.data_type) {
            _ if matches!(column.restriction, Restriction::Mismatched(_)) => return false,
            (SourceType::Bytes { is_uuid }, Scalar::Text(base64), _) => match BASE64_STANDARD.decode(base64) {
                Ok(bytes) => self.bytes(column, bytes, is_uuid, raw),
                Err(_) => self.mismatch(column, None, raw),
            },
            (SourceType::Text, Scalar::Text(text), DataType::Binary) if self.rules.is_lenient() => {
                self.store(column, stored(Stored::Bytes(text.into()), Conversion::FromText), raw);
            }
            (_, _, DataType::Binary) => self.mismatch(column, Some(value), raw),
            (SourceType::Time, Scalar::Text(text), DataType::String) => {
                let local = in_zone(text, self.rules.zone);
                self.store(column, stored(Stored::Text(&local), Conversion::ToText), raw);
            }
            (source, Scalar::Number(number), _) if is_exact && has_lost_units(source, number) => {
                self.mismatch(column, Some(value), raw);
            }
            // Its point is no sign of a float, so a whole value is an integer however large it is.
            (SourceType::Decimal, Scalar::Number(number), to) if to.is_integer() && number.scale() == 0 => {
                let whole = number.text().split('.').next().and_then(Number::parse);
                self.validate_scalar(column, whole.map_or(value, Scalar::Number), raw);
            }
            (SourceType::Float, _, DataType::Double)
                if let Some(float) = self.rules.validate(&DataType::Float, value) =>
            {
                self.store(column, float, raw);
            }
            _ => return false,
        }
        true
    }

    /// Takes an object that stands for bytes, and says whether it was one.
    fn tagged_bytes(&mut self, column: &mut Column, raw: RawInput<'_>) -> bool {
        let (SourceType::Tagged, RawInput::Json(json)) = (column.source_type, raw) else { return false };
        let Ok(tag) = serde_json::from_str::<BytesTag>(json) else { return false };
        let Some(bytes) = BASE64_STANDARD.decode(&tag.bytes).ok().filter(|_| json.starts_with('{')) else {
            return false;
        };
        // A column that is being inferred must first become a string of any kind, and then takes the tag itself.
        let takes_text =
            matches!(&column.kind, ColumnKind::Scalar(scalar) if scalar.any_kind) && str::from_utf8(&bytes).is_ok();
        if column.type_source == TypeSource::Values && !takes_text {
            return false;
        }
        self.bytes(column, bytes, tag.uuid.is_some(), raw);
        true
    }

    /// To any column but a binary one, bytes are the text that they spell.
    fn bytes(&mut self, column: &mut Column, bytes: Vec<u8>, is_uuid: bool, raw: RawInput<'_>) {
        if matches!(&column.kind, ColumnKind::Scalar(scalar) if scalar.data_type == DataType::Binary) {
            return self.store(column, ValidValue { value: Stored::Bytes(bytes), conversion: None }, raw);
        }
        match is_uuid.then(|| uuid_text(&bytes)).flatten().or_else(|| String::from_utf8(bytes).ok()) {
            Some(text) => self.validate_scalar(column, Scalar::Text(&text), raw),
            None => self.refuse(column, Reason::BytesNotText {}, raw),
        }
    }
}

/// The key that a map takes, if its type in the source decides that.
fn typed_key(source: SourceType, key_type: &DataType, key: &str) -> Option<Option<Stored<'static>>> {
    let bytes = match (source, key_type) {
        (SourceType::Bytes { .. }, DataType::Binary) => return None,
        (SourceType::Bytes { .. }, _) => {
            let is_text = |bytes: &Vec<u8>| *key_type == DataType::String && str::from_utf8(bytes).is_ok();
            BASE64_STANDARD.decode(key).ok().filter(is_text)
        }
        (SourceType::Text, DataType::Binary) => Some(key.into()),
        _ => return None,
    };
    Some(bytes.map(Stored::Bytes))
}

/// From 2^53 on, or 2^24 for a float, several whole numbers share one value, so it is none of them.
fn has_lost_units(source: SourceType, number: Number<'_>) -> bool {
    let digits = match source {
        SourceType::Float => f32::MANTISSA_DIGITS,
        SourceType::Double => f64::MANTISSA_DIGITS,
        _ => return false,
    };
    number.text().parse().is_ok_and(|value: f64| value.abs() >= (1u64 << digits) as f64)
}
