//! Writes one Parquet file, in bounded memory.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::Fields};
use lakegate_error::Result;
use lakegate_formats::columns::dense_fields;
use lakegate_store::{Store, Upload};
use parquet::{
    arrow::ArrowSchemaConverter,
    errors::Result as ParquetResult,
    file::{metadata::RowGroupMetaData, properties::WriterProperties, writer::SerializedFileWriter},
};
use uuid::Uuid;

use crate::{
    Metadata,
    footer::footer_keys,
    pages::{ColumnChunk, Compressor, each_leaf},
    statistics::MAX_TEXT_BYTES,
};

/// Each thread holds one row group, so these bound a load's memory.
const ROW_GROUP_BYTES: usize = 16 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// The footer is held until the end, and grows by an entry for each column of each row group.
const MAX_COLUMN_CHUNKS: usize = 20_000;
/// A page ends only between batches, so a longer one is cut.
const BATCH_ROWS: usize = 1 << 15;

/// What a table's properties say of its files.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    file_bytes: usize,
    /// The length to which text is cut in statistics.
    bound_bytes: usize,
}

impl Limits {
    pub fn of(metadata: &Metadata) -> Self {
        let prefix = metadata.property("delta.dataSkippingStringPrefixLength").and_then(|text| text.parse().ok());
        Self {
            file_bytes: metadata.target_file_bytes().try_into().unwrap_or(usize::MAX),
            bound_bytes: prefix.unwrap_or(MAX_TEXT_BYTES).clamp(1, 2 * MAX_TEXT_BYTES),
        }
    }
}

pub(crate) struct DataFile {
    limits: Limits,
    store: Store,
    path: String,
    fields: Fields,
    file: SerializedFileWriter<Upload>,
    compressor: Compressor,
    /// The row group that is being filled.
    columns: Vec<ColumnChunk>,
    rows: usize,
}

/// All its bytes are written, and it is yet to be made durable.
pub(crate) struct EncodedFile {
    pub path: String,
    pub upload: Upload,
    pub row_bytes: u64,
    pub statistics: String,
}

impl DataFile {
    pub fn create(store: &Store, folder: &str, fields: &Fields, limits: Limits) -> Result<Self> {
        let path = format!("{folder}part-{}.zstd.parquet", Uuid::new_v4());
        let failure = |cause| store.failure("write", &path, &cause);
        let fields = dense_fields(fields);
        let columns = ArrowSchemaConverter::new().convert(&arrow::datatypes::Schema::new(fields.clone()));
        let columns = columns.map_err(failure)?.root_schema_ptr();
        let properties = Arc::new(WriterProperties::builder().set_key_value_metadata(footer_keys()).build());
        let file = SerializedFileWriter::new(store.create(&path)?, columns, properties).map_err(failure)?;
        let (compressor, columns) = Default::default();
        Ok(Self { limits, store: store.clone(), path, fields, file, compressor, columns, rows: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        let append = |start| self.append(&batch.slice(start, BATCH_ROWS.min(rows - start)));
        let appended = (0..rows).step_by(BATCH_ROWS).try_for_each(append);
        appended.map_err(|cause| self.store.failure("write", &self.path, &cause))
    }

    pub fn is_full(&self) -> bool {
        let chunks = self.file.flushed_row_groups().len() * self.file.schema_descr().num_columns();
        self.file.bytes_written() >= self.limits.file_bytes || chunks >= MAX_COLUMN_CHUNKS
    }

    pub fn end(mut self, statistics: impl FnOnce(&[RowGroupMetaData]) -> String) -> Result<EncodedFile> {
        let flushed = self.flush_row_group();
        let Self { store, path, file, .. } = self;
        let (statistics, row_bytes) = (statistics(file.flushed_row_groups()), file.bytes_written() as u64);
        let upload = flushed.and_then(|()| file.into_inner()).map_err(|cause| store.failure("write", &path, &cause))?;
        Ok(EncodedFile { upload, row_bytes, path, statistics })
    }

    fn append(&mut self, batch: &RecordBatch) -> ParquetResult<()> {
        if self.rows == 0 {
            self.columns = self.file.schema_descr().columns().iter().cloned().map(ColumnChunk::new).collect();
        }
        self.rows += batch.num_rows();
        let mut columns = self.columns.iter_mut();
        each_leaf(&self.fields, batch, &mut |levels, values| {
            columns.next().expect("the fields gave the columns").add(levels, values, &mut self.compressor)
        })?;
        let is_full = self.rows >= ROW_GROUP_ROWS
            || self.columns.iter().map(ColumnChunk::memory_size).sum::<usize>() >= ROW_GROUP_BYTES
            || self.columns.iter().map(ColumnChunk::size).sum::<usize>() >= self.limits.file_bytes;
        if is_full { self.flush_row_group() } else { Ok(()) }
    }

    fn flush_row_group(&mut self) -> ParquetResult<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for column in self.columns.drain(..) {
            column.append_to(&mut group, rows, self.limits.bound_bytes, &mut self.compressor)?;
        }
        group.close()?;
        Ok(self.file.inner_mut().start_sync()?)
    }
}
