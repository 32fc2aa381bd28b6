//! The values of a page, in the encoding that suits their column.

use arrow::{
    array::{Array, AsArray, BooleanBufferBuilder},
    buffer::{Buffer, OffsetBuffer, ScalarBuffer},
    datatypes::{DataType, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, ToByteSlice},
};
use parquet::{
    basic::{Encoding, Type},
    errors::{ParquetError, Result},
    schema::types::ColumnDescriptor,
};

use super::{
    bounds::Bounds,
    dictionary::{Dictionary, SAMPLE},
    packing::{bit_width, first_bytes, write_deltas, write_hybrid},
};

const WORD: usize = size_of::<u128>();

/// A leaf's values, none of them null, in Parquet's physical type.
pub(super) enum Values {
    Booleans(arrow::buffer::BooleanBuffer),
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Float(ScalarBuffer<f32>),
    Double(ScalarBuffer<f64>),
    /// With the number of bytes that each is stored in.
    Decimals(ScalarBuffer<i128>, usize),
    Bytes(OffsetBuffer<i32>, Buffer),
}

impl Values {
    pub fn of(array: &dyn Array, column: &ColumnDescriptor) -> Result<Self> {
        let native = || {
            let data = array.to_data();
            (data.buffers()[0].clone(), data.offset())
        };
        Ok(match array.data_type() {
            DataType::Boolean => Self::Booleans(array.as_boolean().values().clone()),
            DataType::Int8 => {
                Self::Int32(array.as_primitive::<Int8Type>().values().iter().map(|&it| i32::from(it)).collect())
            }
            DataType::Int16 => {
                Self::Int32(array.as_primitive::<Int16Type>().values().iter().map(|&it| i32::from(it)).collect())
            }
            DataType::Int32 | DataType::Date32 => {
                let (buffer, offset) = native();
                Self::Int32(ScalarBuffer::new(buffer, offset, array.len()))
            }
            DataType::Int64 | DataType::Timestamp(..) => {
                let (buffer, offset) = native();
                Self::Int64(ScalarBuffer::new(buffer, offset, array.len()))
            }
            DataType::Float32 => Self::Float(array.as_primitive::<Float32Type>().values().clone()),
            DataType::Float64 => Self::Double(array.as_primitive::<Float64Type>().values().clone()),
            DataType::Decimal128(..) => {
                let unscaled = array.as_primitive::<Decimal128Type>().values();
                match column.physical_type() {
                    Type::INT32 => Self::Int32(unscaled.iter().map(|&value| value as i32).collect()),
                    Type::INT64 => Self::Int64(unscaled.iter().map(|&value| value as i64).collect()),
                    _ => Self::Decimals(unscaled.clone(), column.type_length() as usize),
                }
            }
            DataType::Utf8 => {
                let text = array.as_string::<i32>();
                Self::Bytes(text.offsets().clone(), text.values().clone())
            }
            DataType::Binary => {
                let bytes = array.as_binary::<i32>();
                Self::Bytes(bytes.offsets().clone(), bytes.values().clone())
            }
            other => return Err(ParquetError::General(format!("{other} is no type of a table"))),
        })
    }

    /// Adds the indices of the first `count` values. It stops with None at one for which the dictionary has no room.
    fn index(&self, count: usize, dictionary: &mut Dictionary, indices: &mut Vec<u16>) -> Option<()> {
        #[inline(always)]
        fn each<T>(
            values: impl Iterator<Item = T>,
            out: &mut [u16],
            mut index: impl FnMut(T) -> Option<u16>,
        ) -> Option<()> {
            out.iter_mut().zip(values).try_for_each(|(slot, value)| index(value).map(|index| *slot = index))
        }
        let start = indices.len();
        indices.resize(start + count, 0);
        let out = &mut indices[start..];
        let mut word = |bits: u64, size: usize| {
            dictionary.index_of_short(bits.into(), |page| page.extend_from_slice(&bits.to_le_bytes()[..size]))
        };
        let done = match self {
            Self::Booleans(_) => None,
            Self::Int32(values) => each(values.iter(), out, |&value| word(value as u64, 4)),
            Self::Int64(values) => each(values.iter(), out, |&value| word(value as u64, 8)),
            Self::Float(values) => each(values.iter(), out, |value| word(value.to_bits().into(), 4)),
            Self::Double(values) => each(values.iter(), out, |value| word(value.to_bits(), 8)),
            Self::Decimals(values, size) => each(values.iter(), out, |&value| {
                dictionary.index_of_short(value as u128, |page| write_decimal(value, *size, page))
            }),
            Self::Bytes(offsets, bytes) => each(spans(offsets, bytes), out, |(rest, length)| {
                let write = |page: &mut Vec<u8>| write_bytes(rest, length, page);
                if length < WORD {
                    dictionary.index_of_short(short_key(rest, length), write)
                } else {
                    dictionary.index_of_long(&rest[..length], write)
                }
            }),
        };
        indices.truncate(start + done.map_or(0, |()| count));
        done
    }
}

/// Each value as the bytes from its start on, and its length. What follows it lets a short value be read in one step.
fn spans<'a>(offsets: &'a [i32], bytes: &'a [u8]) -> impl Iterator<Item = (&'a [u8], usize)> {
    offsets.array_windows().map(|&[start, end]| (&bytes[start as usize..], (end - start) as usize))
}

#[inline(always)]
fn short_key(rest: &[u8], length: usize) -> u128 {
    // A bit after the last byte tells a value from the same one with NULs after it.
    let end = 1 << (8 * length);
    u128::from_le_bytes(first_bytes(rest)) & (end - 1) | end
}

#[inline(always)]
fn write_bytes(rest: &[u8], length: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(length as u32).to_le_bytes());
    match rest.first_chunk::<64>() {
        Some(block) if length <= block.len() => {
            out.extend_from_slice(block);
            out.truncate(out.len() - block.len() + length);
        }
        _ => out.extend_from_slice(&rest[..length]),
    }
}

fn write_decimal(unscaled: i128, size: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&unscaled.to_be_bytes()[WORD - size..]);
}

/// The values of one column chunk, a page at a time.
pub(super) struct ValueEncoder {
    /// None until there are values to choose by.
    encoding: Option<Encoding>,
    /// What takes the place of a dictionary.
    fallback: Encoding,
    is_32_bit: bool,
    pub dictionary: Dictionary,
    pub bounds: Bounds,
    indices: Vec<u16>,
    integers: Vec<i64>,
    booleans: BooleanBufferBuilder,
    plain: Vec<u8>,
}

impl ValueEncoder {
    pub fn new(column: &ColumnDescriptor) -> Self {
        Self {
            encoding: (column.physical_type() == Type::BOOLEAN).then_some(Encoding::PLAIN),
            fallback: Encoding::PLAIN,
            is_32_bit: column.physical_type() == Type::INT32,
            dictionary: Dictionary::default(),
            bounds: Bounds::default(),
            indices: Vec::new(),
            integers: Vec::new(),
            booleans: BooleanBufferBuilder::new(0),
            plain: Vec::new(),
        }
    }

    /// The bytes that wait for the page's end.
    pub fn page_size(&self) -> usize {
        size_of_val(&*self.indices) + size_of_val(&*self.integers) + self.booleans.len() / 8 + self.plain.len()
    }

    /// It adds nothing and returns false if the dictionary is full. The page must then end, and the next does without.
    pub fn add(&mut self, array: &dyn Array, column: &ColumnDescriptor) -> Result<bool> {
        if array.is_empty() {
            return Ok(true);
        }
        // Ids and times lie close together, so packing their differences leaves zstd little to do. Text stays plain:
        // Spark 3.5.6 and 4.0.0 read DELTA_LENGTH_BYTE_ARRAY as garbage (SPARK-52240).
        if matches!(array.data_type(), DataType::Int32 | DataType::Int64 | DataType::Timestamp(..)) {
            self.fallback = Encoding::DELTA_BINARY_PACKED;
        }
        let values = Values::of(array, column)?;
        let encoding = *self.encoding.get_or_insert_with(|| {
            let (mut trial, sample) = (Dictionary::default(), array.len().min(SAMPLE));
            let is_text = matches!(values, Values::Bytes(..));
            let indexed = values.index(sample, &mut trial, &mut Vec::new());
            let Some(len) = indexed.and_then(|()| trial.expected_len(sample, is_text)) else { return self.fallback };
            self.dictionary = trial.with_room_for(len);
            Encoding::RLE_DICTIONARY
        });
        match (encoding, &values) {
            (Encoding::RLE_DICTIONARY, _) => {
                let known = self.dictionary.page.len();
                if values.index(array.len(), &mut self.dictionary, &mut self.indices).is_none() {
                    return Ok(false);
                } else if let Values::Bytes(..) = values {
                    self.bounds.add_bytes(plain_entries(&self.dictionary.page[known..]));
                    return Ok(true);
                }
            }
            (Encoding::DELTA_BINARY_PACKED, Values::Int32(values)) => {
                self.integers.extend(values.iter().map(|&it| i64::from(it)))
            }
            (Encoding::DELTA_BINARY_PACKED, Values::Int64(values)) => self.integers.extend_from_slice(values),
            (_, Values::Booleans(values)) => self.booleans.append_buffer(values),
            (_, Values::Int32(values)) => self.plain.extend_from_slice(values.to_byte_slice()),
            (_, Values::Int64(values)) => self.plain.extend_from_slice(values.to_byte_slice()),
            (_, Values::Float(values)) => self.plain.extend_from_slice(values.to_byte_slice()),
            (_, Values::Double(values)) => self.plain.extend_from_slice(values.to_byte_slice()),
            (_, Values::Decimals(values, size)) => {
                values.iter().for_each(|&it| write_decimal(it, *size, &mut self.plain))
            }
            (_, Values::Bytes(offsets, bytes)) => {
                spans(offsets, bytes).for_each(|(rest, length)| write_bytes(rest, length, &mut self.plain));
            }
        }
        match &values {
            Values::Booleans(values) => {
                let set = values.count_set_bits();
                self.bounds.add_whole(&[set == values.len(), set > 0]);
            }
            Values::Int32(values) => self.bounds.add_whole(values),
            Values::Int64(values) => self.bounds.add_whole(values),
            Values::Decimals(values, _) => self.bounds.add_whole(values),
            Values::Float(values) => self.bounds.add_real(values),
            Values::Double(values) => self.bounds.add_real(values),
            Values::Bytes(offsets, bytes) => self.bounds.add_bytes(spans(offsets, bytes)),
        }
        Ok(true)
    }

    pub fn give_up_dictionary(&mut self) {
        self.encoding = Some(self.fallback);
    }

    /// Ends the page, and says how its values are encoded.
    pub fn write_page(&mut self, is_last: bool, out: &mut Vec<u8>) -> Encoding {
        // Pages with a dictionary come before any without, as in every other writer's files.
        match *self.encoding.get_or_insert(if is_last { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY }) {
            Encoding::RLE_DICTIONARY => {
                let largest = (self.dictionary.len().max(2) - 1) as u16;
                out.push(bit_width(largest.into()) as u8);
                write_hybrid(&self.indices, largest, out);
                self.indices.clear();
                Encoding::RLE_DICTIONARY
            }
            Encoding::DELTA_BINARY_PACKED if !self.integers.is_empty() => {
                write_deltas(&self.integers, self.is_32_bit, out);
                self.integers.clear();
                Encoding::DELTA_BINARY_PACKED
            }
            _ => {
                out.extend_from_slice(self.booleans.finish().values());
                out.append(&mut self.plain);
                Encoding::PLAIN
            }
        }
    }
}

fn plain_entries(mut page: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    std::iter::from_fn(move || {
        let (length, rest) = page.split_first_chunk()?;
        let length = u32::from_le_bytes(*length) as usize;
        page = &rest[length..];
        Some((rest, length))
    })
}
