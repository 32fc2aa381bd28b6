//! Reads a data file back.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch, UInt32Array},
    compute::take,
    datatypes::{self as arrow_types, DataType as Arrow, FieldRef, SchemaRef, TimeUnit},
    error::ArrowError,
};
use lakegate_formats::columns::{arrow_schema, reshape_to};
use lakegate_rules::{Schema, fold};
use parquet::{
    arrow::arrow_reader::{
        ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
    },
    basic::Type as PhysicalType,
};

use super::{AddFile, partition};
use crate::{Result, Store, store::FileReader};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

/// The rows of one file, in the table's schema.
pub struct FileBatches {
    store: Store,
    path: String,
    reader: ParquetRecordBatchReader,
    schema: SchemaRef,
    stored_schema: SchemaRef,
    /// Each partition column's position and its one value, by position.
    partition_values: Vec<(usize, ArrayRef)>,
}

impl FileBatches {
    pub(super) fn open(store: &Store, file: &AddFile, schema: &Schema, partition_columns: &[String]) -> Result<Self> {
        let path = file.store_path()?;
        let reader = open_parquet(store.reader(&path)?).map_err(|cause| store.failure("read", &path, &cause))?;
        let layout = partition::Layout::new(schema, partition_columns)?;
        let mut partition_values = Vec::new();
        for &position in &layout.partition_positions {
            let field = &schema.fields[position];
            let text = file.partition_values.iter().find(|(name, _)| fold(name) == fold(&field.name));
            let value = partition::parse_value(text.and_then(|(_, text)| text.as_deref()), &field.data_type);
            partition_values.push((position, value.map_err(|cause| store.failure("read", &path, &cause))?));
        }
        partition_values.sort_unstable_by_key(|(position, _)| *position);
        let (schema, stored_schema) = (arrow_schema(schema), arrow_schema(&layout.stored));
        Ok(Self { store: store.clone(), path, reader, schema, stored_schema, partition_values })
    }

    fn complete(&self, stored: &RecordBatch) -> Result<RecordBatch, ArrowError> {
        let mut columns = reshape_to(stored, &self.stored_schema)?.columns().to_vec();
        for (position, value) in &self.partition_values {
            columns.insert(*position, take(value, &UInt32Array::from_value(0, stored.num_rows()), None)?);
        }
        RecordBatch::try_new(self.schema.clone(), columns)
    }
}

impl Iterator for FileBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.reader.next()?.and_then(|stored| self.complete(&stored));
        Some(batch.map_err(|cause| self.store.failure("read", &self.path, &cause)))
    }
}

fn open_parquet(file: FileReader) -> parquet::errors::Result<ParquetRecordBatchReader> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let mut footer = ArrowReaderMetadata::load(&file, options.clone())?;
    let mut is_int96 = footer.parquet_schema().columns().iter().map(|leaf| leaf.physical_type() == PhysicalType::INT96);
    if is_int96.clone().any(|is_int96| is_int96) {
        let fields: Vec<_> =
            footer.schema().fields().iter().map(|field| int96_as_micros(field, &mut is_int96)).collect();
        let options = options.with_schema(Arc::new(arrow_types::Schema::new(fields)));
        footer = ArrowReaderMetadata::try_new(footer.metadata().clone(), options)?;
    }
    let row_bytes =
        footer.metadata().row_groups().iter().map(|group| group.total_byte_size() / group.num_rows().max(1));
    let row_bytes = (row_bytes.max().unwrap_or(0).max(1) as usize).max(8 * footer.parquet_schema().num_columns());
    let batch_rows = (BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS);
    ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer).with_batch_size(batch_rows).build()
}

/// Spark's INT96 is read as nanoseconds by default, which wrap around outside the years 1677 to 2262.
fn int96_as_micros(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(|field| int96_as_micros(field, is_int96)).collect()),
        Arrow::List(item) => Arrow::List(int96_as_micros(item, is_int96)),
        Arrow::Map(entries, sorted) => Arrow::Map(int96_as_micros(entries, is_int96), *sorted),
        _ if is_int96.next() == Some(true) => Arrow::Timestamp(TimeUnit::Microsecond, None),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
