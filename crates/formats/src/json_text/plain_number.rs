//! The numbers that nearly all data contains, read in one pass with no allocation.

const POWERS_OF_TEN: [f64; 16] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
const WHOLE_POWERS_OF_TEN: [i64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
const ONES: u64 = u64::from_ne_bytes([1; 8]);

/// A JSON number of at most 18 digits with no exponent.
#[derive(Debug, Clone, Copy)]
pub struct PlainNumber {
    magnitude: i64,
    negative: bool,
    digits: usize,
    scale: usize,
    /// Its length in bytes.
    pub length: usize,
}

/// The number whose digits are the bytes of `digits`, the lowest byte first.
#[inline(always)]
fn eight_digits(digits: u64) -> i64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64
}

#[inline(always)]
fn add_digits(bytes: &[u8], mut at: usize, sum: &mut i64) -> usize {
    // The first eight at once, since how many digits a number has is hard to predict.
    if let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let digits = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        let others = (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES * 0x80);
        let count = others.trailing_zeros() / 8;
        let value = eight_digits(digits.unbounded_shl(64 - 8 * count));
        *sum = sum.wrapping_mul(WHOLE_POWERS_OF_TEN[count as usize]).wrapping_add(value);
        at += count as usize;
        if count < 8 {
            return at;
        }
    }
    while let Some(digit) = bytes.get(at).map(|byte| byte.wrapping_sub(b'0')).filter(|&digit| digit < 10) {
        *sum = sum.wrapping_mul(10).wrapping_add(digit.into());
        at += 1;
    }
    at
}

impl PlainNumber {
    /// Reads the number that `bytes` starts with.
    #[inline(always)]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let negative = bytes.first() == Some(&b'-');
        let (start, mut magnitude, mut scale) = (usize::from(negative), 0, 0);
        let mut length = add_digits(bytes, start, &mut magnitude);
        let whole = length - start;
        if whole == 0 || (whole > 1 && bytes[start] == b'0') {
            return None;
        }
        if bytes.get(length) == Some(&b'.') {
            let end = add_digits(bytes, length + 1, &mut magnitude);
            (scale, length) = (end - length - 1, end);
            if scale == 0 {
                return None;
            }
        }
        let has_exponent = bytes.get(length).is_some_and(|byte| byte | 0x20 == b'e');
        (whole + scale <= 18 && !has_exponent).then_some(Self {
            magnitude,
            negative,
            digits: whole + scale,
            scale,
            length,
        })
    }

    #[inline(always)]
    fn signed(self) -> i64 {
        std::hint::select_unpredictable(self.negative, -self.magnitude, self.magnitude)
    }

    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        (self.scale == 0).then(|| self.signed())
    }

    /// Both operands are exact up to 15 digits, so the quotient is the nearest double.
    #[inline(always)]
    pub fn double(self) -> Option<f64> {
        let magnitude = (self.digits <= 15).then(|| self.magnitude as f64 / POWERS_OF_TEN[self.scale])?;
        Some(f64::from_bits(magnitude.to_bits() | u64::from(self.negative) << 63))
    }

    #[inline]
    pub fn decimal(self, precision: u8, scale: u8) -> Option<i128> {
        let shift = usize::from(scale).checked_sub(self.scale)?;
        (self.digits + shift <= precision.into()).then(|| i128::from(self.signed()) * 10i128.pow(shift as u32))
    }
}

#[cfg(test)]
mod tests {
    use lakegate_rules::Number;
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_rules() {
        let mut rng = StdRng::seed_from_u64(2);
        let mut taken = 0;
        for _ in 0..50_000 {
            let alphabet = b"01234567890123456789012345678900.-e";
            let text: String = (0..rng.random_range(1..21))
                .map(|_| char::from(alphabet[rng.random_range(0..alphabet.len())]))
                .collect();
            let followed = format!("{text}{}", &",9é/:000"[..[0, 1, 2, 9][rng.random_range(0..4)]]);
            let Some(plain) = PlainNumber::parse(followed.as_bytes()).filter(|plain| plain.length == text.len()) else {
                continue;
            };
            let number = Number::parse(&text).unwrap();
            assert!(plain.integer().is_none_or(|value| number.to_long() == Some(value)), "{text}");
            assert!(plain.double().is_none_or(|value| number.to_double() == Some((value, true))), "{text}");
            assert!(plain.decimal(12, 3).is_none_or(|value| number.to_decimal(12, 3) == Some(value)), "{text}");
            taken += 1;
        }
        assert!(taken > 10_000);
    }
}
