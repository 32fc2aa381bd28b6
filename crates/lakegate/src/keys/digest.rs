//! Keys as numbers of one size, and a filter that tells quickly which keys a write does not touch.

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    buffer::NullBuffer,
    datatypes::{DataType, Int32Type, Int64Type, SchemaRef},
    error::ArrowError,
    row::{RowConverter, Rows, SortField},
};
use lakegate_formats::columns::{arrow_schema, reshape_to};
use lakegate_rules::{Field, FieldPath, Schema};
use xxhash_rust::xxh3::xxh3_128_with_seed;

const FILTER_BITS_FOR_EACH_KEY: u64 = 32;
const MOST_FILTER_BYTES: u64 = 16 << 20;

/// The key columns or the sequence columns of a table.
pub struct Columns {
    pub schema: Schema,
    pub arrow: SchemaRef,
    converter: RowConverter,
    /// It is random, so that no input can be made to collide.
    seed: u64,
}

/// The values of [`Columns`] in one batch.
pub struct Values {
    pub arrays: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
}

impl Values {
    /// Whether every column has a value in this row.
    pub fn is_complete(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }
}

impl Columns {
    pub fn new(table: &Schema, names: &[FieldPath]) -> Result<Self, ArrowError> {
        let fields = names.iter().filter_map(|name| table.field_at(name));
        let schema = Schema::new(fields.map(|field| Field { nullable: true, ..field.clone() }).collect());
        let arrow = arrow_schema(&schema);
        let sorted = arrow.fields().iter().map(|field| SortField::new(field.data_type().clone()));
        Ok(Self { converter: RowConverter::new(sorted.collect())?, schema, arrow, seed: rand::random() })
    }

    pub fn is_empty(&self) -> bool {
        self.schema.fields.is_empty()
    }

    /// The batch may lack a column, or have it in a narrower type.
    pub fn values_in(&self, batch: &RecordBatch) -> Result<Values, ArrowError> {
        let arrays = if self.is_empty() { Vec::new() } else { reshape_to(batch, &self.arrow)?.columns().to_vec() };
        let nulls = arrays.iter().fold(None, |nulls, array| NullBuffer::union(nulls.as_ref(), array.nulls()));
        Ok(Values { arrays, nulls })
    }

    /// Bytes that sort as the values do. None if there are no columns.
    pub fn sortable(&self, values: &Values) -> Result<Option<Rows>, ArrowError> {
        (!self.is_empty()).then(|| self.converter.convert_columns(&values.arrays)).transpose()
    }

    /// The values that gave these bytes, and nulls where there are none.
    pub fn values_of_sortable(&self, rows: &[Option<&[u8]>]) -> Result<Vec<ArrayRef>, ArrowError> {
        let null = |field: &arrow::datatypes::FieldRef| arrow::array::new_null_array(field.data_type(), 1);
        let nulls = self.converter.convert_columns(&Vec::from_iter(self.arrow.fields().iter().map(null)))?;
        let parser = self.converter.parser();
        self.converter.convert_rows(rows.iter().map(|row| row.map_or_else(|| nulls.row(0), |row| parser.parse(row))))
    }

    /// A number for each row's key. An integer is kept whole in it, and any other key is hashed to 128 bits.
    pub fn digests(&self, values: &Values) -> Result<Vec<u128>, ArrowError> {
        let of_integer = |value: i64| {
            let product = u128::from(value as u64 ^ self.seed) * 0x9E37_79B9_7F4A_7C15;
            let mixed = ((product >> 64) as u64 ^ product as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
            u128::from(mixed ^ (mixed >> 32)) << 64 | u128::from(value as u64)
        };
        let of_bytes = |bytes: &[u8]| xxh3_128_with_seed(bytes, self.seed);
        Ok(match &values.arrays[..] {
            [array] if *array.data_type() == DataType::Int64 => {
                array.as_primitive::<Int64Type>().values().iter().map(|value| of_integer(*value)).collect()
            }
            [array] if *array.data_type() == DataType::Int32 => {
                array.as_primitive::<Int32Type>().values().iter().map(|value| of_integer((*value).into())).collect()
            }
            [array] if let Some(texts) = array.as_string_opt::<i32>() => {
                texts.iter().map(|text| of_bytes(text.unwrap_or_default().as_bytes())).collect()
            }
            arrays => self.converter.convert_columns(arrays)?.iter().map(|row| of_bytes(row.data())).collect(),
        })
    }
}

/// A Bloom filter with each key's bits in one word.
pub struct KeyFilter(Vec<AtomicU64>);

impl KeyFilter {
    pub fn for_keys(count: u64) -> Self {
        let words = (count * FILTER_BITS_FOR_EACH_KEY / 64).clamp(1024, MOST_FILTER_BYTES / 8).next_power_of_two();
        Self((0..words).map(|_| AtomicU64::new(0)).collect())
    }

    pub fn add(&self, digest: u128) {
        let (word, bits) = self.place(digest);
        word.fetch_or(bits, Ordering::Relaxed);
    }

    #[inline]
    pub fn may_have(&self, digest: u128) -> bool {
        let (word, bits) = self.place(digest);
        word.load(Ordering::Relaxed) & bits == bits
    }

    #[inline]
    fn place(&self, digest: u128) -> (&AtomicU64, u64) {
        let hash = (digest >> 64) as u64;
        let bits = [0, 6, 12, 18].into_iter().fold(0, |bits, shift| bits | 1 << ((hash >> shift) & 63));
        (&self.0[(hash >> 24) as usize & (self.0.len() - 1)], bits)
    }
}
