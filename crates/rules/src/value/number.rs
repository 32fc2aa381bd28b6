//! A number as it was written, so that no digit is lost before it is validated.

use crate::MAX_DECIMAL_DIGITS;

/// The most significant digits that it takes to name any double.
pub const DOUBLE_DIGITS: u32 = 17;
/// From here on a double skips whole numbers.
const FIRST_INEXACT_INTEGER: u128 = 1 << f64::MANTISSA_DIGITS;
const EXPONENT_CAP: i64 = 1 << 30;

/// A JSON number literal: `significand` times ten to the `exponent`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Number<'a> {
    text: &'a str,
    /// Without trailing zeros. It means nothing past 38 digits.
    significand: u128,
    digits: u32,
    exponent: i64,
    integer_literal: bool,
}

fn split_digits(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| bytes.split_at(count))
}

impl<'a> Number<'a> {
    /// Reads text that is exactly one JSON number.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix('-').unwrap_or(text).as_bytes())?;
        if whole.len() > 1 && whole[0] == b'0' {
            return None;
        }
        let integer_literal = rest.is_empty();
        let (fraction, rest) = rest.strip_prefix(b".").map_or(Some((&[][..], rest)), split_digits)?;
        let written_exponent = match rest {
            [] => 0,
            [b'e' | b'E', b'-', digits @ ..] => -read_exponent(digits)?,
            [b'e' | b'E', b'+', digits @ ..] | [b'e' | b'E', digits @ ..] => read_exponent(digits)?,
            _ => return None,
        };
        let (mut significand, mut digits, mut zeros) = (0u128, 0u32, 0u32);
        for &byte in whole.iter().chain(fraction) {
            if byte == b'0' {
                zeros += u32::from(digits > 0);
                continue;
            }
            digits += zeros + 1;
            if digits <= u32::from(MAX_DECIMAL_DIGITS) {
                let shift = if zeros == 0 { 10 } else { 10u128.pow(zeros + 1) };
                significand = significand * shift + u128::from(byte - b'0');
            }
            zeros = 0;
        }
        let exponent = if digits == 0 { 0 } else { written_exponent - fraction.len() as i64 + i64::from(zeros) };
        Some(Self { text, significand, digits, exponent, integer_literal })
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    /// Whether it was written with no point and no exponent.
    pub fn is_integer_literal(&self) -> bool {
        self.integer_literal
    }

    pub fn significant_digits(&self) -> u32 {
        self.digits
    }

    /// The digits before the point.
    pub fn whole_digits(&self) -> u32 {
        (i64::from(self.digits) + self.exponent).max(0) as u32
    }

    /// The digits after the point, trailing zeros left out.
    pub fn scale(&self) -> u32 {
        (-self.exponent).max(0) as u32
    }

    /// The unscaled value in a decimal of this size, unless that needs rounding.
    pub fn to_decimal(&self, precision: u8, scale: u8) -> Option<i128> {
        if self.scale() > u32::from(scale) || self.whole_digits() > u32::from(precision.saturating_sub(scale)) {
            return None;
        }
        let magnitude = (self.significand * 10u128.pow((self.exponent + i64::from(scale)) as u32)) as i128;
        Some(if self.text.starts_with('-') { -magnitude } else { magnitude })
    }

    /// Whether it was written as a float, and is so large that the float may have been rounded from another integer.
    pub fn is_inexact_float(&self) -> bool {
        let is_large = |integer: i128| integer.unsigned_abs() >= FIRST_INEXACT_INTEGER;
        !self.integer_literal && self.scale() == 0 && self.to_decimal(MAX_DECIMAL_DIGITS, 0).is_none_or(is_large)
    }

    pub fn to_long(&self) -> Option<i64> {
        self.to_decimal(19, 0).filter(|_| !self.is_inexact_float())?.try_into().ok()
    }

    /// The nearest double and whether it reads back the same. An integer literal that does not has none.
    pub fn to_double(&self) -> Option<(f64, bool)> {
        let value: f64 = self.text.parse().ok()?;
        let surely_same = self.digits <= f64::DIGITS && value.is_normal();
        self.nearest(value, || surely_same || self.says(ryu::Buffer::new().format_finite(value)))
    }

    /// As [`Self::to_double`], for a float.
    pub fn to_float(&self) -> Option<(f64, bool)> {
        let value: f32 = self.text.parse().ok()?;
        let surely_same = self.digits <= f32::DIGITS && value.is_normal();
        self.nearest(value.into(), || surely_same || self.says(ryu::Buffer::new().format_finite(value)))
    }

    fn nearest(&self, value: f64, prints_the_same: impl Fn() -> bool) -> Option<(f64, bool)> {
        if !value.is_finite() || (value == 0.0) != (self.digits == 0) {
            return None;
        }
        if self.integer_literal {
            let exact = match self.to_decimal(MAX_DECIMAL_DIGITS, 0) {
                Some(integer) => value as i128 == integer,
                None => format!("{value:.0}") == self.text,
            };
            return exact.then_some((value, true));
        }
        // Some writers print every double with 17 digits, which is as true as the shortest form.
        let at_own_length = || self.says(&format!("{value:.*e}", self.digits.saturating_sub(1) as usize));
        Some((value, prints_the_same() || (self.digits <= u32::from(MAX_DECIMAL_DIGITS) && at_own_length())))
    }

    fn says(&self, other: &str) -> bool {
        Number::parse(other).is_some_and(|other| {
            (other.significand, other.digits, other.exponent) == (self.significand, self.digits, self.exponent)
        })
    }
}

fn read_exponent(bytes: &[u8]) -> Option<i64> {
    let (digits, []) = split_digits(bytes)? else { return None };
    Some(digits.iter().fold(0, |sum, byte| (sum * 10 + i64::from(byte - b'0')).min(EXPONENT_CAP)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number<'_> {
        Number::parse(text).unwrap()
    }

    #[test]
    fn only_json_literals_are_numbers() {
        for text in ["", "-", "042", "+1", "1.", ".5", "1e", "1e+", " 1", "1 ", "0x1", "1,5", "NaN", "--1"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    #[test]
    fn whole_values_are_longs_unless_a_float_may_have_rounded_them() {
        for (text, expected) in [
            ("3.0", Some(3)),
            ("1e3", Some(1000)),
            ("1200e-2", Some(12)),
            ("-0.0e999999999999", Some(0)),
            ("-9223372036854775808", Some(i64::MIN)),
            ("9223372036854775808", None),
            ("8.25", None),
            ("9007199254740991.0", Some(9007199254740991)),
            ("9007199254740992.0", None),
            ("-3.30106E+17", None),
            ("1e999999999999", None),
        ] {
            assert_eq!(number(text).to_long(), expected, "{text}");
        }
    }

    #[test]
    fn decimals_are_never_rounded() {
        assert_eq!(number("19.900").to_decimal(4, 2), Some(1990));
        assert_eq!(number("-0.05").to_decimal(2, 2), Some(-5));
        assert_eq!(number("1.005").to_decimal(10, 2), None);
        assert_eq!(number("100").to_decimal(4, 2), None);
        assert_eq!(number(&"9".repeat(38)).to_decimal(38, 0), Some(10i128.pow(38) - 1));
        assert_eq!(number(&"9".repeat(39)).to_decimal(38, 0), None);
    }

    #[test]
    fn a_float_says_whether_it_reads_back() {
        assert_eq!(number("0.1").to_double(), Some((0.1, true)));
        assert_eq!(number("0.10000000000000001").to_double(), Some((0.1, true)));
        assert_eq!(number("0.1000000000000000000001").to_double(), Some((0.1, false)));
        assert_eq!(number("9007199254740993.0").to_double(), Some((9007199254740992.0, false)));
        assert_eq!(number("16777217.5").to_float(), Some((16777218.0, false)));
        assert_eq!(number("16777217").to_float(), None);
        for text in ["9007199254740993", "1e999", "1e-999"] {
            assert_eq!(number(text).to_double(), None, "{text}");
        }
    }
}
