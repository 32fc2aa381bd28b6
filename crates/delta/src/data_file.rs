//! Writes one Parquet file, in bounded memory.

use std::sync::Arc;

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use lakegate_error::Result;
use lakegate_store::{Store, Upload};
use parquet::{
    arrow::{
        ArrowSchemaConverter,
        arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves},
    },
    errors::Result as ParquetResult,
    file::{metadata::RowGroupMetaData, statistics::Statistics, writer::SerializedFileWriter},
};
use uuid::Uuid;

use crate::{Metadata, encoding, statistics::MAX_TEXT_BYTES};

/// Each thread holds one row group, so these bound a load's memory: once encoded, and while still in Arrow.
const ROW_GROUP_BYTES: usize = 16 << 20;
const WAITING_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// The footer is held until the end, and grows by an entry for each column of each row group.
const MAX_COLUMN_CHUNKS: usize = 20_000;
/// A column that is being encoded holds a compressor of about half a megabyte. In a table wider than this,
/// batches wait until their row group is full, and the columns are then encoded one after another.
const MAX_COLUMNS_AT_ONCE: usize = 48;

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
    full_bytes: usize,
    store: Store,
    path: String,
    schema: SchemaRef,
    file: SerializedFileWriter<Upload>,
    factory: ArrowRowGroupWriterFactory,
    group: RowGroup,
}

#[derive(Default)]
struct RowGroup {
    columns: Vec<ArrowColumnWriter>,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
    rows: usize,
}

pub(crate) struct FinishedFile {
    pub path: String,
    pub size: u64,
    pub statistics: String,
}

impl DataFile {
    /// `sample` gives the schema and guides the encodings. It is not written.
    pub fn create(store: &Store, folder: &str, sample: &RecordBatch, limits: Limits) -> Result<Self> {
        let path = format!("{folder}part-{}.zstd.parquet", Uuid::new_v4());
        let failure = |cause| store.failure("write", &path, &cause);
        let columns = ArrowSchemaConverter::new().convert(sample.schema_ref()).map_err(failure)?;
        let properties = Arc::new(encoding::properties(&columns, sample, limits.bound_bytes));
        let file = SerializedFileWriter::new(store.create(&path)?, columns.root_schema_ptr(), properties);
        let file = file.map_err(failure)?;
        let factory = ArrowRowGroupWriterFactory::try_new(&file, sample.schema()).map_err(failure)?;
        let (full_bytes, group) = (limits.file_bytes, RowGroup::default());
        Ok(Self { full_bytes, store: store.clone(), path, schema: sample.schema(), file, factory, group })
    }

    pub fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.append(batch).map_err(|cause| self.store.failure("write", &self.path, &cause))
    }

    pub fn is_full(&self) -> bool {
        let chunks = self.file.flushed_row_groups().len() * self.file.schema_descr().num_columns();
        self.file.bytes_written() >= self.full_bytes || chunks >= MAX_COLUMN_CHUNKS
    }

    pub fn finish(mut self, statistics: impl FnOnce(&[RowGroupMetaData]) -> String) -> Result<FinishedFile> {
        let flushed = self.flush_row_group();
        let Self { store, path, file, .. } = self;
        let statistics = statistics(file.flushed_row_groups());
        let upload = flushed.and_then(|()| file.into_inner()).map_err(|cause| store.failure("write", &path, &cause))?;
        Ok(FinishedFile { size: upload.finish()?, path, statistics })
    }

    fn append(&mut self, batch: RecordBatch) -> ParquetResult<()> {
        self.group.rows += batch.num_rows();
        if self.file.schema_descr().num_columns() > MAX_COLUMNS_AT_ONCE {
            self.group.waiting_bytes += batch.get_array_memory_size();
            self.group.waiting.push(batch);
        } else {
            self.open_columns()?;
            let mut columns = self.group.columns.iter_mut();
            for (field, array) in self.schema.fields().iter().zip(batch.columns()) {
                for (leaf, column) in compute_leaves(field, array)?.iter().zip(&mut columns) {
                    column.write(leaf)?;
                }
            }
        }
        let RowGroup { columns, waiting_bytes, rows, .. } = &self.group;
        let bytes = columns.iter().map(ArrowColumnWriter::memory_size).sum::<usize>();
        let encoded = waiting_bytes + columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum::<usize>();
        if bytes >= ROW_GROUP_BYTES
            || *waiting_bytes >= WAITING_BYTES
            || encoded >= self.full_bytes
            || *rows >= ROW_GROUP_ROWS
        {
            self.flush_row_group()
        } else {
            Ok(())
        }
    }

    fn open_columns(&mut self) -> ParquetResult<()> {
        if self.group.columns.is_empty() {
            self.group.columns = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        Ok(())
    }

    fn flush_row_group(&mut self) -> ParquetResult<()> {
        if self.group.rows == 0 {
            return Ok(());
        }
        self.open_columns()?;
        let RowGroup { columns, waiting, .. } = std::mem::take(&mut self.group);
        let mut columns = columns.into_iter();
        let mut group = self.file.next_row_group()?;
        for (position, field) in self.schema.fields().iter().enumerate().filter(|_| !waiting.is_empty()) {
            let batches = waiting.iter().map(|batch| compute_leaves(field, batch.column(position)));
            let batches = batches.collect::<ParquetResult<Vec<_>>>()?;
            for (leaf, mut column) in (0..batches[0].len()).zip(&mut columns) {
                batches.iter().try_for_each(|leaves| column.write(&leaves[leaf]))?;
                close(column)?.append_to_row_group(&mut group)?;
            }
        }
        for column in columns {
            close(column)?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
    }
}

/// Parquet's bounds pass over NaN. Readers that sort it above every number would skip its rows by them.
fn close(column: ArrowColumnWriter) -> ParquetResult<ArrowColumnChunk> {
    let mut chunk = column.close()?;
    let metadata = &mut chunk.close_mut().metadata;
    let unbounded = match metadata.statistics().filter(|it| it.nan_count_opt().is_some_and(|count| count > 0)) {
        Some(it @ Statistics::Float(_)) => Statistics::float(None, None, None, it.null_count_opt(), false),
        Some(it @ Statistics::Double(_)) => Statistics::double(None, None, None, it.null_count_opt(), false),
        _ => return Ok(chunk),
    };
    *metadata = metadata.clone().into_builder().set_statistics(unbounded).build()?;
    Ok(chunk)
}
