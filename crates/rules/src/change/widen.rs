//! Which types store every value of which others.

use crate::DataType;

impl DataType {
    /// The digits before the point of an exact number type. Delta reserves 10 for up to an integer, 20 for a long.
    pub fn whole_digits(&self) -> Option<u8> {
        match self {
            Self::Byte | Self::Short | Self::Integer => Some(10),
            Self::Long => Some(20),
            Self::Decimal { precision, scale } => Some(precision.saturating_sub(*scale)),
            _ => None,
        }
    }

    /// Whether `wider` is another type, and stores every value of this one.
    pub fn widens_to(&self, wider: &Self) -> bool {
        use DataType::*;
        match (self, wider) {
            (Byte, Short) | (Byte | Short, Integer) | (Byte | Short | Integer, Long) => true,
            (Byte | Short | Integer | Float, Double) => true,
            (Decimal { scale, .. }, Decimal { scale: wider_scale, .. }) => {
                self != wider && wider_scale >= scale && wider.whole_digits() >= self.whole_digits()
            }
            (_, Decimal { .. }) => self.is_integer() && wider.whole_digits() >= self.whole_digits(),
            _ => false,
        }
    }

    /// Whether input declared as this scalar type may fill `column`.
    pub fn is_assignable_to(&self, column: &Self) -> bool {
        let largest_digits = match self {
            Self::Byte => Some(3),
            Self::Short => Some(5),
            Self::Long => Some(19),
            _ => None,
        };
        self == column
            || self.widens_to(column)
            || matches!((self, column), (Self::TimestampNtz, Self::Timestamp) | (Self::Byte | Self::Short, Self::Float))
            || matches!(column, Self::Decimal { .. })
                && largest_digits.is_some_and(|n| column.whole_digits() >= Some(n))
    }

    /// Whether this column takes the usual values of a field that was inferred as `inferred`, though that is another type.
    pub fn takes_inferred(&self, inferred: &Self) -> bool {
        use DataType::*;
        matches!((self, inferred), (String, Date | Timestamp) | (Timestamp, Date) | (Double | Decimal { .. }, Long))
    }

    /// The type that `self` must widen to in order to take input declared as `declared`.
    pub fn widened_for(&self, declared: &Self) -> Option<Self> {
        let scale = |data_type: &Self| if let Self::Decimal { scale, .. } = data_type { *scale } else { 0 };
        let decimal = || {
            let scale = scale(self).max(scale(declared));
            let precision = self.whole_digits()?.max(declared.whole_digits()?) + scale;
            (precision <= crate::MAX_DECIMAL_DIGITS).then_some(Self::Decimal { precision, scale })
        };
        let candidates = [Some(declared.clone()), Some(Self::Double), decimal()];
        candidates.into_iter().flatten().find(|wider| self.widens_to(wider) && declared.is_assignable_to(wider))
    }
}

#[cfg(test)]
mod tests {
    use crate::parse_type;

    #[test]
    fn widening_keeps_every_value() {
        for (from, to, widens) in [
            ("tinyint", "bigint", true),
            ("int", "double", true),
            ("bigint", "double", false),
            ("int", "float", false),
            ("bigint", "int", false),
            ("bigint", "decimal(20,0)", true),
            ("int", "decimal(11,2)", false),
            ("decimal(10,2)", "decimal(11,3)", true),
            ("decimal(10,2)", "decimal(10,3)", false),
            ("int", "string", false),
        ] {
            assert_eq!(parse_type(from).unwrap().widens_to(&parse_type(to).unwrap()), widens, "{from} to {to}");
        }
    }

    #[test]
    fn two_types_meet_in_one_that_holds_both() {
        for (column, declared, expected) in [
            ("int", "float", Some("double")),
            ("decimal(10,2)", "decimal(10,4)", Some("decimal(12,4)")),
            ("bigint", "double", None),
        ] {
            let wider = parse_type(column).unwrap().widened_for(&parse_type(declared).unwrap());
            assert_eq!(wider.map(|wider| wider.to_string()).as_deref(), expected);
        }
    }
}
