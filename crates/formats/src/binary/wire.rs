//! The numbers and strings that Avro and Protobuf are made of.

use arrow::datatypes::{DataType, Field, i256};

use crate::Value;

/// Why bytes are no record of their schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

impl Malformed {
    pub const CUT: Self = Self("it is cut short");
    pub(super) const OUT_OF_RANGE: Self = Self("a number is out of range");
    pub(super) const TOO_DEEP: Self = Self("it is nested too deeply");
}

/// The bytes that are left to read.
#[derive(Debug, Clone, Copy)]
pub struct Wire<'a>(pub &'a [u8]);

impl<'a> Wire<'a> {
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u64, Malformed> {
        if let [byte @ 0..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok((*byte).into());
        }
        let mut number = 0;
        for (at, &byte) in self.0.iter().enumerate().take(10) {
            number |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return if at == 9 && byte > 1 { Err(Malformed::OUT_OF_RANGE) } else { Ok(number) };
            }
        }
        Err(if self.0.len() < 10 { Malformed::CUT } else { Malformed::OUT_OF_RANGE })
    }

    #[inline(always)]
    pub fn zigzag(&mut self) -> Result<i64, Malformed> {
        self.varint().map(unzigzag)
    }

    #[inline(always)]
    pub fn take(&mut self, length: u64) -> Result<&'a [u8], Malformed> {
        usize::try_from(length).ok().and_then(|length| self.0.split_off(..length)).ok_or(Malformed::CUT)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(Malformed::CUT)?;
        self.0 = rest;
        Ok(*taken)
    }
}

#[inline(always)]
pub(super) fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

#[inline(always)]
pub(super) fn text(bytes: &[u8]) -> Result<Value<'_>, Malformed> {
    str::from_utf8(bytes).map(|text| Value::Text(text.into())).map_err(|_| Malformed("a string is not UTF-8"))
}

/// A big-endian two's complement number, with `scale` of its digits after the point. One past 128 bits is text.
pub(super) fn decimal(bytes: &[u8], scale: i64) -> Result<Value<'static>, Malformed> {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 };
    let mut wide = [sign; 32];
    wide[32usize.checked_sub(bytes.len()).ok_or(Malformed::OUT_OF_RANGE)?..].copy_from_slice(bytes);
    let unscaled = i256::from_be_bytes(wide);
    Ok(match (unscaled.to_i128(), u8::try_from(scale)) {
        (Some(unscaled), Ok(scale)) => Value::Decimal { unscaled, scale },
        (Some(unscaled), _) if let Some(unscaled) = whole(unscaled, scale) => Value::Decimal { unscaled, scale: 0 },
        (None, Ok(scale @ 1..)) => {
            let digits = format!("{:0>1$}", unscaled.to_string().trim_start_matches('-'), usize::from(scale) + 1);
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
            Value::Text(format!("{}{whole}.{fraction}", if sign == 0 { "" } else { "-" }).into())
        }
        (None, Ok(_)) => Value::Text(unscaled.to_string().into()),
        _ => return Err(Malformed::OUT_OF_RANGE),
    })
}

fn whole(unscaled: i128, negative_scale: i64) -> Option<i128> {
    unscaled.checked_mul(10i128.checked_pow(negative_scale.checked_neg()?.try_into().ok()?)?)
}

/// The column for decimals of this size. Delta has none past 38 digits, so those are text.
pub(super) fn decimal_type(precision: u32, scale: u32) -> DataType {
    match precision {
        1..=38 if scale <= precision => DataType::Decimal128(precision as u8, scale as i8),
        _ => DataType::Utf8,
    }
}

pub(super) fn map_type(key: DataType, value: Field) -> DataType {
    let key = Field::new("key", key, false);
    Field::new_map("", "entries", key, value, false, true).data_type().clone()
}
