//! One column's values as they arrive, with a way to take the last ones back.

use std::{mem, ops::Range, sync::Arc};

use arrow::{
    array::{
        ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int32Array, Int64Array, PrimitiveArray,
        RunArray, StringArray, TimestampMicrosecondArray,
    },
    buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer},
    datatypes::{ArrowPrimitiveType, Date32Type, Float32Type, Int8Type, Int16Type, Int32Type},
    error::ArrowError,
};
use lakegate_rules::{DataType, Stored};

use crate::columns::arrow_type;

/// A column is sparse if it has this many rows for each value, and for itself.
const SPARSE_ROWS: usize = 32;

/// It holds only the values. Rows that a record does not mention cost nothing until a later row, or the end, notes
/// them as a run of nulls.
#[derive(Debug)]
pub struct ColumnBuffer {
    pub len: usize,
    /// Every fixed-width type but decimal; floats as a double's bits.
    words: Vec<i64>,
    /// Where each value ends, in `bytes` or in an array's items, after a leading 0.
    ends: Vec<i32>,
    pub bytes: Vec<u8>,
    decimals: Vec<i128>,
    nulls: Vec<Range<usize>>,
    null_count: usize,
}

impl Default for ColumnBuffer {
    fn default() -> Self {
        let (words, bytes, decimals, nulls) = Default::default();
        Self { len: 0, words, ends: vec![0], bytes, decimals, nulls, null_count: 0 }
    }
}

/// Takes the values, and leaves room for as many again.
fn take_refilling<T>(values: &mut Vec<T>) -> Vec<T> {
    mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}

/// Takes the values, each in its row, with zero in the others.
fn take_spread<T: Copy + Default>(values: &mut Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return take_refilling(values) };
    let mut rows = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values.drain(..)).for_each(|(row, value)| rows[row] = value);
    rows
}

impl ColumnBuffer {
    #[inline(always)]
    pub fn push_word(&mut self, word: i64) {
        self.words.push(word);
        self.len += 1;
    }

    #[inline(always)]
    pub fn push_double(&mut self, value: f64) {
        self.push_word(value.to_bits() as i64);
    }

    #[inline]
    pub fn push_decimal(&mut self, unscaled: i128) {
        self.decimals.push(unscaled);
        self.len += 1;
    }

    #[inline(always)]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.push_end(self.bytes.len());
    }

    /// Pushes the first `length` bytes. Copying a whole block and cutting it is faster than copying a short value.
    #[inline(always)]
    pub fn push_start_of(&mut self, bytes: &[u8], length: usize) {
        let end = self.bytes.len() + length;
        match bytes.first_chunk::<48>() {
            Some(block) if length <= block.len() => self.bytes.extend_from_slice(block),
            _ => self.bytes.extend_from_slice(&bytes[..length]),
        }
        self.bytes.truncate(end);
        self.push_end(end);
    }

    /// Ends a row at this offset. A chunk and a record are far below 2 GiB together.
    #[inline(always)]
    pub fn push_end(&mut self, end: usize) {
        self.ends.push(end as i32);
        self.len += 1;
    }

    pub fn push(&mut self, value: &Stored<'_>) {
        match value {
            Stored::Integer(word) => self.push_word(*word),
            Stored::Float(value) => self.push_double(*value),
            Stored::Decimal(unscaled) => self.push_decimal(*unscaled),
            Stored::Text(text) => self.push_bytes(text.as_bytes()),
            Stored::Bytes(bytes) => self.push_bytes(bytes),
        }
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.pad_to(self.len + 1);
    }

    #[inline]
    pub fn last_end(&self) -> usize {
        self.ends[self.ends.len() - 1] as usize
    }

    #[inline(always)]
    pub fn pad_to(&mut self, len: usize) {
        if len <= self.len {
            return;
        }
        match self.nulls.last_mut() {
            Some(run) if run.end == self.len => run.end = len,
            _ => self.nulls.push(self.len..len),
        }
        self.null_count += len - self.len;
        self.len = len;
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        while let Some(run) = self.nulls.pop_if(|run| run.end > len) {
            self.null_count -= run.end - run.start.max(len);
            self.nulls.extend((run.start < len).then_some(run.start..len));
        }
        let values = self.len - self.null_count;
        self.words.truncate(values);
        self.decimals.truncate(values);
        self.ends.truncate(values + 1);
        self.bytes.truncate(self.last_end());
    }

    /// Replaces the values of a column of text. `write` is given them all, and adds the bytes and the end of each.
    pub fn rewrite_text(&mut self, write: impl FnOnce(&[&str], &mut Vec<u8>, &mut Vec<i32>)) {
        let bytes = mem::take(&mut self.bytes);
        let text = crate::valid_prefix(&bytes);
        let values = Vec::from_iter(self.ends.array_windows().map(|&[start, end]| &text[start as usize..end as usize]));
        self.ends.truncate(1);
        write(&values, &mut self.bytes, &mut self.ends);
    }

    /// Ends the batch: says which of its rows are null, and starts the next.
    pub fn take_nulls(&mut self) -> Option<NullBuffer> {
        let len = mem::take(&mut self.len);
        if mem::take(&mut self.null_count) == 0 {
            return None;
        }
        let mut valid = vec![u64::MAX; len.div_ceil(64)];
        for Range { start, end } in self.nulls.drain(..) {
            let (head, tail) = (u64::MAX << (start % 64), u64::MAX >> (63 - (end - 1) % 64));
            match &mut valid[start / 64..=(end - 1) / 64] {
                [first, between @ .., last] => {
                    between.fill(0);
                    (*first, *last) = (*first & !head, *last & !tail);
                }
                only => only[0] &= !(head & tail),
            }
        }
        Some(NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(valid), 0, len)))
    }

    pub fn take_offsets(&mut self, nulls: Option<&NullBuffer>) -> OffsetBuffer<i32> {
        let mut ends = take_refilling(&mut self.ends);
        self.ends.push(0);
        if let Some(nulls) = nulls {
            let (mut spread, mut values) = (vec![0; nulls.len() + 1], 0);
            for (end, is_valid) in spread[1..].iter_mut().zip(nulls) {
                values += usize::from(is_valid);
                *end = ends[values];
            }
            ends = spread;
        }
        OffsetBuffer::new(ends.into())
    }

    pub fn is_sparse(&self) -> bool {
        (self.len - self.null_count + 1) * SPARSE_ROWS <= self.len
    }

    /// Like [`Self::take_scalars`], with one entry for each run of nulls.
    pub fn take_runs(&mut self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let (mut run_ends, mut row) = (Vec::new(), 0);
        for run in &mut self.nulls {
            run_ends.extend((row + 1..=run.start).chain([run.end]).map(|end| end as i32));
            (row, *run) = (run.end, run_ends.len() - 1..run_ends.len());
        }
        run_ends.extend((row + 1..=self.len).map(|end| end as i32));
        (self.len, self.null_count) = (run_ends.len(), self.nulls.len());
        Ok(Arc::new(RunArray::try_new(&Int32Array::from(run_ends), &self.take_scalars(data_type)?)?))
    }

    pub fn take_scalars(&mut self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let nulls = self.take_nulls();
        let mut words = || take_spread(&mut self.words, nulls.as_ref());
        Ok(match data_type {
            DataType::Boolean => {
                let words = words();
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(words.len(), |row| words[row] != 0), nulls))
            }
            DataType::Byte => narrowed::<Int8Type>(&words(), nulls, |word| word as i8),
            DataType::Short => narrowed::<Int16Type>(&words(), nulls, |word| word as i16),
            DataType::Integer => narrowed::<Int32Type>(&words(), nulls, |word| word as i32),
            DataType::Date => narrowed::<Date32Type>(&words(), nulls, |word| word as i32),
            DataType::Float => narrowed::<Float32Type>(&words(), nulls, |word| f64::from_bits(word as u64) as f32),
            DataType::Long => Arc::new(Int64Array::new(words().into(), nulls)),
            DataType::Double => Arc::new(Float64Array::new(ScalarBuffer::from(Buffer::from_vec(words())), nulls)),
            DataType::Timestamp | DataType::TimestampNtz => {
                Arc::new(TimestampMicrosecondArray::new(words().into(), nulls).with_data_type(arrow_type(data_type)))
            }
            DataType::Decimal { .. } => {
                let unscaled = Decimal128Array::new(take_spread(&mut self.decimals, nulls.as_ref()).into(), nulls);
                Arc::new(unscaled.with_data_type(arrow_type(data_type)))
            }
            _ => {
                let (offsets, bytes) = (self.take_offsets(nulls.as_ref()), take_refilling(&mut self.bytes).into());
                match data_type {
                    DataType::Binary => Arc::new(BinaryArray::try_new(offsets, bytes, nulls)?),
                    _ => Arc::new(string_array(BinaryArray::try_new(offsets, bytes, nulls)?)?),
                }
            }
        })
    }
}

/// Arrow's own check takes several times as long on text that is not ASCII.
#[expect(unsafe_code)]
fn string_array(values: BinaryArray) -> Result<StringArray, ArrowError> {
    let (offsets, bytes, nulls) = values.into_parts();
    let is_whole = |text: &str| offsets.iter().all(|&end| text.is_char_boundary(end as usize));
    if !(bytes.is_ascii() || simdutf8::basic::from_utf8(&bytes).is_ok_and(is_whole)) {
        return StringArray::try_new(offsets, bytes, nulls);
    }
    // SAFETY: the parts come from a valid array of bytes, and each value is UTF-8.
    Ok(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
}

fn narrowed<T: ArrowPrimitiveType>(
    words: &[i64],
    nulls: Option<NullBuffer>,
    narrow: impl Fn(i64) -> T::Native,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(words.iter().copied().map(narrow).collect(), nulls))
}
