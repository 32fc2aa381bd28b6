//! Flink's types.

use std::fmt;

use lakegate_rules::{DataType, MAX_DECIMAL_DIGITS, TimeType, parse_definition};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Type {
    Null,
    Boolean,
    /// Of this many bits.
    Integer(u32),
    Decimal(u8, u8),
    Float,
    Double,
    Text,
    Bytes,
    Date,
    /// With this many digits of a second's fraction.
    Time(TimestampKind, u32),
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Row(Vec<(String, Type)>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampKind {
    /// `TIMESTAMP`
    Zoneless,
    /// A column's `TIMESTAMP`, which Delta keeps as an instant.
    Stored,
    /// `TIMESTAMP_LTZ`
    Instant,
}

impl Type {
    pub const INT: Self = Self::Integer(32);
    pub const BIGINT: Self = Self::Integer(64);

    /// A definition of another type says nothing of this one's timestamps.
    pub fn of_column(data_type: &DataType, definition: Option<&String>) -> Self {
        let parsed = definition.and_then(|text| parse_definition(text).ok());
        let times = parsed.filter(|(field, _)| data_type.is_scalar() || field.data_type == *data_type);
        Self::of(data_type, &mut times.into_iter().flat_map(|(_, times)| times))
    }

    pub fn of(data_type: &DataType, times: &mut dyn Iterator<Item = TimeType>) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Byte => Self::Integer(8),
            DataType::Short => Self::Integer(16),
            DataType::Integer => Self::INT,
            DataType::Long => Self::BIGINT,
            DataType::Float => Self::Float,
            DataType::Double => Self::Double,
            DataType::Decimal { precision, scale } => Self::Decimal(*precision, *scale),
            DataType::String => Self::Text,
            DataType::Binary => Self::Bytes,
            DataType::Date => Self::Date,
            DataType::Timestamp => match times.next() {
                Some(TimeType { is_instant: false, digits }) => Self::Time(TimestampKind::Stored, digits),
                written => Self::Time(TimestampKind::Instant, written.map_or(6, |it| it.digits)),
            },
            DataType::TimestampNtz => Self::Time(TimestampKind::Zoneless, times.next().map_or(6, |it| it.digits)),
            DataType::Array { element, .. } => Self::Array(Self::of(element, times).into()),
            DataType::Map { key, value, .. } => Self::Map(Self::of(key, times).into(), Self::of(value, times).into()),
            DataType::Struct(schema) => {
                Self::Row(schema.fields.iter().map(|it| (it.name.clone(), Self::of(&it.data_type, times))).collect())
            }
        }
    }

    /// The precision and scale of the decimal that holds this type, if it is exact.
    pub fn exact(&self) -> Option<(u8, u8)> {
        match *self {
            Self::Integer(bits) => Some(((1_u64 << (bits - 1)).ilog10() as u8 + 1, 0)),
            Self::Decimal(precision, scale) => Some((precision, scale)),
            _ => None,
        }
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_number(&self) -> bool {
        self.is_floating() || self.exact().is_some()
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Row(_))
    }

    /// The type that Flink gives a choice between the two, unless that one loses digits.
    pub fn common(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Self::Null, only) | (only, Self::Null) => only.clone(),
            (Self::Integer(own), Self::Integer(other)) => Self::Integer(*own.max(other)),
            (Self::Double, exact) | (exact, Self::Double) => exact.exact().map(|_| Self::Double)?,
            (Self::Float, Self::Decimal(..)) | (Self::Decimal(..), Self::Float) => Self::Double,
            (Self::Float, Self::Integer(_)) | (Self::Integer(_), Self::Float) => Self::Float,
            (Self::Time(own, digits), Self::Time(other, more)) if own == other => Self::Time(*own, *digits.max(more)),
            _ => {
                let ((p1, s1), (p2, s2)) = self.exact().zip(other.exact())?;
                let precision = (p1 - s1).max(p2 - s2) + s1.max(s2);
                (precision <= MAX_DECIMAL_DIGITS).then_some(Self::Decimal(precision, s1.max(s2)))?
            }
        })
    }

    /// The name that a cast gives the planner.
    pub fn planned(&self) -> String {
        match self {
            Self::Time(TimestampKind::Zoneless, _) => "TIMESTAMP_NTZ".into(),
            Self::Time(..) => "TIMESTAMP".into(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Null => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::Integer(8) => "TINYINT",
            Self::Integer(16) => "SMALLINT",
            Self::Integer(32) => "INT",
            Self::Integer(_) => "BIGINT",
            Self::Decimal(precision, scale) => return write!(out, "DECIMAL({precision}, {scale})"),
            Self::Float => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Text => "STRING",
            Self::Bytes => "BYTES",
            Self::Date => "DATE",
            Self::Time(TimestampKind::Instant, digits) => return write!(out, "TIMESTAMP_LTZ({digits})"),
            Self::Time(_, digits) => return write!(out, "TIMESTAMP({digits})"),
            Self::Array(element) => return write!(out, "ARRAY<{element}>"),
            Self::Map(key, value) => return write!(out, "MAP<{key}, {value}>"),
            Self::Row(_) => "ROW",
        })
    }
}
