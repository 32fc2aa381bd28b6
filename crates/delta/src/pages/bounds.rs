//! The least and the greatest value of a column chunk, as Parquet's statistics.

use parquet::{
    basic::{ConvertedType, Type},
    data_type::ByteArray,
    file::statistics::{Statistics, ValueStatistics},
    schema::types::ColumnDescriptor,
};

use super::packing::first_bytes;

/// A column uses the one of these that its type calls for.
#[derive(Default)]
pub(super) struct Bounds {
    whole: Option<(i128, i128)>,
    real: Option<(f64, f64)>,
    has_nan: bool,
    bytes: Option<(Vec<u8>, Vec<u8>)>,
}

impl Bounds {
    pub fn add_whole<T: Copy + Ord + Into<i128>>(&mut self, values: &[T]) {
        let Some(&first) = values.first() else { return };
        let (min, max) = values.iter().fold((first, first), |(min, max), &value| (min.min(value), max.max(value)));
        let (min, max) = (min.into(), max.into());
        self.whole = Some(self.whole.map_or((min, max), |known| (known.0.min(min), known.1.max(max))));
    }

    pub fn add_real<T: Copy + Into<f64>>(&mut self, values: &[T]) {
        let Some(&first) = values.first() else { return };
        let (mut min, mut max) = self.real.unwrap_or((first.into(), first.into()));
        for value in values.iter().map(|&value| value.into()) {
            (min, max) = (if value < min { value } else { min }, if value > max { value } else { max });
            self.has_nan |= value.is_nan();
        }
        self.real = Some((min, max));
    }

    /// Each value is given as the bytes from its start on, and its length.
    pub fn add_bytes<'a>(&mut self, values: impl Iterator<Item = (&'a [u8], usize)>) {
        // The first bytes, as a number, settle most comparisons.
        let mut values = values.map(|(rest, length)| (start_of(rest, length), &rest[..length]));
        let Some(first) = values.next() else { return };
        let (mut min, mut max) = (first, first);
        for value in values {
            if value.0 <= min.0 && value < min {
                min = value;
            } else if value.0 >= max.0 && value > max {
                max = value;
            }
        }
        let known = self.bytes.get_or_insert_with(|| (first.1.into(), first.1.into()));
        if min.1 < &known.0[..] {
            min.1.clone_into(&mut known.0);
        }
        if max.1 > &known.1[..] {
            max.1.clone_into(&mut known.1);
        }
    }

    /// Text and bytes are cut to `most_bytes`, and a maximum that was cut is rounded up.
    pub fn statistics(self, column: &ColumnDescriptor, nulls: u64, most_bytes: usize) -> Statistics {
        fn of<B, T>(bounds: Option<(B, B)>, nulls: u64, convert: impl Fn(B) -> T) -> ValueStatistics<T> {
            let (min, max) = bounds.map(|(min, max)| (convert(min), convert(max))).unzip();
            ValueStatistics::new(min, max, None, Some(nulls), false)
        }
        // Readers that sort NaN above every number would skip its rows by bounds that pass over it.
        let real = self.real.filter(|_| !self.has_nan);
        // Either zero stands for both.
        let real = real.map(|(min, max)| (if min == 0.0 { -0.0 } else { min }, max + 0.0));
        let (nans, is_signed) = ((!self.has_nan).then_some(0), column.sort_order().is_signed());
        match column.physical_type() {
            Type::BOOLEAN => of(self.whole, nulls, |value| value != 0).into(),
            Type::INT32 => of(self.whole, nulls, |it| it as i32).with_backwards_compatible_min_max(is_signed).into(),
            Type::INT64 => of(self.whole, nulls, |it| it as i64).with_backwards_compatible_min_max(is_signed).into(),
            Type::FLOAT => of(real, nulls, |value| value as f32).with_nan_count(nans).into(),
            Type::DOUBLE => of(real, nulls, |value| value).with_nan_count(nans).into(),
            Type::FIXED_LEN_BYTE_ARRAY | Type::INT96 => {
                let spare = size_of::<i128>() - column.type_length() as usize;
                Statistics::FixedLenByteArray(of(self.whole, nulls, |it| it.to_be_bytes()[spare..].to_vec().into()))
            }
            Type::BYTE_ARRAY => {
                let Some((min, max)) = self.bytes else { return of(self.bytes, nulls, ByteArray::from).into() };
                let is_text = column.converted_type() == ConvertedType::UTF8;
                let (low, high) = (cut(&min, most_bytes, is_text), cut(&max, most_bytes, is_text));
                let high = (high.len() < max.len()).then(|| rounded_up(high, is_text)).flatten();
                let (is_min_exact, is_max_exact) = (low.len() == min.len(), high.is_none());
                let statistics = of(Some((low.to_vec(), high.unwrap_or(max))), nulls, ByteArray::from);
                statistics.with_min_is_exact(is_min_exact).with_max_is_exact(is_max_exact).into()
            }
        }
    }
}

#[inline(always)]
fn start_of(rest: &[u8], length: usize) -> u64 {
    u64::from_be_bytes(first_bytes(rest)) & !u64::MAX.unbounded_shr(8 * length.min(8) as u32)
}

fn cut(value: &[u8], most_bytes: usize, is_text: bool) -> &[u8] {
    let start = &value[..value.len().min(most_bytes)];
    if is_text { start.utf8_chunks().next().map_or(start, |chunk| chunk.valid().as_bytes()) } else { start }
}

/// A value above all that start with `start`, if there is one that is no longer.
fn rounded_up(start: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if !is_text {
        let last = start.iter().rposition(|&byte| byte < u8::MAX)?;
        return Some([&start[..last], &[start[last] + 1]].concat());
    }
    let text = str::from_utf8(start).ok()?;
    text.char_indices().rev().find_map(|(at, letter)| {
        let next = char::from_u32(u32::from(letter) + 1).filter(|next| next.len_utf8() == letter.len_utf8())?;
        Some(format!("{}{next}", &text[..at]).into_bytes())
    })
}
