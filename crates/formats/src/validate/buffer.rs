//! One column's values as they arrive, with a way to take the last ones back.

use std::{mem, ops::Range, sync::Arc};

use arrow::{
    array::{
        ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, Decimal128Array, Float64Array, Int64Array,
        PrimitiveArray, StringArray, TimestampMicrosecondArray,
    },
    buffer::{Buffer, NullBuffer, OffsetBuffer, ScalarBuffer},
    datatypes::{ArrowPrimitiveType, Date32Type, Float32Type, Int8Type, Int16Type, Int32Type},
    error::ArrowError,
};
use lakegate_rules::{DataType, Stored};

use crate::columns::arrow_type;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// Every fixed-width type but decimal; floats as a double's bits.
    Words,
    Decimals,
    /// Offsets, into `bytes` or into an array's items.
    Spans,
    /// Only which rows are null.
    Presence,
}

/// Rows that a record does not mention cost nothing until a later row, or the end, pads them with nulls.
#[derive(Debug)]
pub struct ColumnBuffer {
    pub len: usize,
    words: Vec<i64>,
    /// Where each row ends, after a leading 0.
    ends: Vec<i32>,
    pub bytes: Vec<u8>,
    decimals: Vec<i128>,
    nulls: Vec<Range<usize>>,
    storage: Storage,
}

impl Storage {
    pub fn of_scalar(data_type: &DataType) -> Self {
        match data_type {
            DataType::String | DataType::Binary => Self::Spans,
            DataType::Decimal { .. } => Self::Decimals,
            _ => Self::Words,
        }
    }
}

/// Takes the values, and leaves room for as many again.
fn take_refilling<T>(values: &mut Vec<T>) -> Vec<T> {
    mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}

impl ColumnBuffer {
    pub fn new(storage: Storage) -> Self {
        let (words, bytes, decimals, nulls) = Default::default();
        Self { len: 0, words, ends: vec![0], bytes, decimals, nulls, storage }
    }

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

    pub fn pad_to(&mut self, len: usize) {
        if len <= self.len {
            return;
        }
        match self.nulls.last_mut() {
            Some(run) if run.end == self.len => run.end = len,
            _ => self.nulls.push(self.len..len),
        }
        match self.storage {
            Storage::Words => self.words.resize(len, 0),
            Storage::Decimals => self.decimals.resize(len, 0),
            Storage::Spans => self.ends.resize(len + 1, self.last_end() as i32),
            Storage::Presence => {}
        }
        self.len = len;
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.words.truncate(len);
        self.decimals.truncate(len);
        self.ends.truncate(len + 1);
        self.bytes.truncate(self.last_end());
        while self.nulls.pop_if(|run| run.start >= len).is_some() {}
        if let Some(run) = self.nulls.last_mut() {
            run.end = run.end.min(len);
        }
    }

    /// Ends the batch: says which of its rows are null, and starts the next.
    pub fn take_nulls(&mut self) -> Option<NullBuffer> {
        let len = mem::take(&mut self.len);
        if self.nulls.is_empty() {
            return None;
        }
        let mut valid = BooleanBufferBuilder::new(len);
        for run in self.nulls.drain(..) {
            valid.append_n(run.start - valid.len(), true);
            valid.append_n(run.len(), false);
        }
        valid.append_n(len - valid.len(), true);
        Some(NullBuffer::new(valid.finish()))
    }

    pub fn take_offsets(&mut self) -> OffsetBuffer<i32> {
        let offsets = OffsetBuffer::new(take_refilling(&mut self.ends).into());
        self.ends.push(0);
        offsets
    }

    pub fn take_scalars(&mut self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        let nulls = self.take_nulls();
        Ok(match data_type {
            DataType::Boolean => Arc::new(BooleanArray::new(self.words.drain(..).map(|w| w != 0).collect(), nulls)),
            DataType::Byte => self.narrowed::<Int8Type>(nulls, |word| word as i8),
            DataType::Short => self.narrowed::<Int16Type>(nulls, |word| word as i16),
            DataType::Integer => self.narrowed::<Int32Type>(nulls, |word| word as i32),
            DataType::Date => self.narrowed::<Date32Type>(nulls, |word| word as i32),
            DataType::Float => self.narrowed::<Float32Type>(nulls, |word| f64::from_bits(word as u64) as f32),
            DataType::Long => Arc::new(Int64Array::new(take_refilling(&mut self.words).into(), nulls)),
            DataType::Double => {
                let bits = Buffer::from_vec(take_refilling(&mut self.words));
                Arc::new(Float64Array::new(ScalarBuffer::from(bits), nulls))
            }
            DataType::Timestamp | DataType::TimestampNtz => {
                let micros = TimestampMicrosecondArray::new(take_refilling(&mut self.words).into(), nulls);
                Arc::new(micros.with_data_type(arrow_type(data_type)))
            }
            DataType::Decimal { .. } => {
                let unscaled = Decimal128Array::new(take_refilling(&mut self.decimals).into(), nulls);
                Arc::new(unscaled.with_data_type(arrow_type(data_type)))
            }
            DataType::Binary => {
                Arc::new(BinaryArray::try_new(self.take_offsets(), take_refilling(&mut self.bytes).into(), nulls)?)
            }
            _ => Arc::new(StringArray::try_new(self.take_offsets(), take_refilling(&mut self.bytes).into(), nulls)?),
        })
    }

    fn narrowed<T: ArrowPrimitiveType>(&mut self, nulls: Option<NullBuffer>, narrow: fn(i64) -> T::Native) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(self.words.drain(..).map(narrow).collect(), nulls))
    }
}
