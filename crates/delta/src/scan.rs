//! Reads a data file back.

use std::{error::Error as StdError, ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, RecordBatchReader, UInt32Array},
    compute::take,
    datatypes::SchemaRef,
    error::ArrowError,
};
use lakegate_error::Result;
use lakegate_formats::{
    columns::{arrow_schema, reshape_to},
    footer::Rebase,
    relabel_to,
};
use lakegate_rules::{DataType, Schema};
use lakegate_store::{FileReader, Store};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder, RowSelection},
    },
    file::metadata::RowGroupMetaData,
};
use roaring::RoaringTreemap;

use crate::{
    AddFile, Metadata, Snapshot,
    footer::read_footer,
    locate,
    mapping::{Assigner, Mapping, stored_id},
    partition,
};

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

impl Snapshot {
    /// Streams a file's rows in this version's schema, partition columns included and deleted rows left out.
    pub fn read_file(&self, file: &AddFile) -> Result<FileBatches> {
        self.read_columns(file, &self.metadata().schema, None)
    }

    /// Like [`Self::read_file`], but reads only the columns at these positions of the schema, in this order, and
    /// only one part of the file if [`Self::split_file`] gave one. With no columns, batches still count their rows.
    pub fn scan_file(
        &self,
        file: &AddFile,
        columns: &[usize],
        row_groups: Option<Range<usize>>,
    ) -> Result<FileBatches> {
        let fields = &self.metadata().schema.fields;
        self.read_columns(file, &Schema::new(columns.iter().map(|&at| fields[at].clone()).collect()), row_groups)
    }

    /// Cuts a file's row groups into runs of about `bytes` on storage, which threads can scan apart.
    pub fn split_file(&self, file: &AddFile, bytes: u64) -> Result<Vec<Range<usize>>> {
        let (mut parts, mut room) = (Vec::<Range<usize>>::new(), 0);
        for (position, group) in self.footer(file)?.metadata().row_groups().iter().enumerate() {
            match parts.last_mut().filter(|_| room > 0) {
                Some(part) => part.end += 1,
                None => {
                    parts.push(position..position + 1);
                    room = bytes;
                }
            }
            room = room.saturating_sub(group.compressed_size() as u64);
        }
        Ok(parts)
    }

    /// How many rows a file adds to the table.
    pub fn count_rows(&self, file: &AddFile) -> Result<u64> {
        Ok(self.stored_rows(file)?.saturating_sub(file.deleted_rows()))
    }

    /// How many rows a file holds, the deleted ones included.
    pub fn stored_rows(&self, file: &AddFile) -> Result<u64> {
        file.num_records().map_or_else(|| Ok(self.footer(file)?.metadata().file_metadata().num_rows() as u64), Ok)
    }

    /// A partition column's value, as the log spells it.
    pub fn partition_text<'a>(&self, file: &'a AddFile, column: &lakegate_rules::Field) -> Option<&'a str> {
        file.partition_value(self.mapping().name(column))
    }

    /// Whether a timestamp partition value of the file names its zone.
    pub fn has_zoned_partition_value(&self, file: &AddFile) -> bool {
        let metadata = self.metadata();
        let fields = metadata.schema.fields.iter();
        let times = fields.filter(|it| it.data_type == DataType::Timestamp);
        let mut partitions = times.filter(|it| partition::is_among(it, &metadata.partition_columns));
        partitions.any(|it| file.partition_value(self.mapping().name(it)).is_some_and(|value| value.ends_with('Z')))
    }

    pub(crate) fn footer(&self, file: &AddFile) -> Result<ArrowReaderMetadata> {
        let (store, path) = locate(self.store(), &file.path)?;
        read_footer(&store.reader(&path)?).map_err(|cause| store.failure("read", &path, &cause))
    }

    /// The same, for columns that are given by their fields.
    pub fn read_columns(
        &self,
        file: &AddFile,
        schema: &Schema,
        row_groups: Option<Range<usize>>,
    ) -> Result<FileBatches> {
        self.read_selected(file, schema, row_groups, Selected::Live)
    }

    pub(crate) fn read_selected(
        &self,
        file: &AddFile,
        schema: &Schema,
        row_groups: Option<Range<usize>>,
        rows: Selected<'_>,
    ) -> Result<FileBatches> {
        self.check_readable()?;
        let partition_columns = &self.metadata().partition_columns;
        FileBatches::open(
            self.store(),
            file,
            Scan { schema, partition_columns, mapping: self.mapping(), row_groups, rows },
        )
    }
}

/// Reads a file that no commit names yet, which was written in `schema` for a table with this metadata.
pub fn read_uncommitted(store: &Store, metadata: &Metadata, schema: &Schema, file: &AddFile) -> Result<FileBatches> {
    let (mut schema, mapping) = (schema.clone(), Mapping::of(metadata));
    if mapping != Mapping::None {
        Assigner::of(metadata).assign(&mut schema);
    }
    let partition_columns = &metadata.partition_columns;
    FileBatches::open(
        store,
        file,
        Scan { schema: &schema, partition_columns, mapping, row_groups: None, rows: Selected::Stored },
    )
}

/// What to read of a file.
pub(crate) struct Scan<'a> {
    pub schema: &'a Schema,
    pub partition_columns: &'a [String],
    pub mapping: Mapping,
    pub row_groups: Option<Range<usize>>,
    pub rows: Selected<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Selected<'a> {
    /// Those that the deletion vector leaves.
    Live,
    Stored,
    At(&'a RoaringTreemap),
}

/// The rows of one file, in the table's schema.
pub struct FileBatches {
    file: FileReader,
    reader: ParquetRecordBatchReader,
    rebase: Option<Rebase>,
    /// The reader's columns under the table's names, where those differ.
    labels: Option<SchemaRef>,
    schema: SchemaRef,
    stored_schema: SchemaRef,
    /// Each partition column's position and its one value, by position.
    partition_values: Vec<(usize, ArrayRef)>,
    pub(crate) deleted: Arc<RoaringTreemap>,
}

impl FileBatches {
    pub(crate) fn open(table: &Store, file: &AddFile, scan: Scan<'_>) -> Result<Self> {
        let (store, path) = locate(table, &file.path)?;
        let (mut stored, mut partition_values) = (Schema::default(), Vec::new());
        for (position, field) in scan.schema.fields.iter().enumerate() {
            if partition::is_among(field, scan.partition_columns) {
                let value = partition::parse_value(file.partition_value(scan.mapping.name(field)), &field.data_type);
                partition_values.push((position, value.map_err(|cause| store.failure("read", &path, &cause))?));
            } else {
                stored.fields.push(field.clone());
            }
        }
        let vector = file.deletion_vector.as_ref().filter(|_| matches!(scan.rows, Selected::Live));
        let deleted = vector.map(|vector| vector.read(table)).transpose()?.unwrap_or_default();
        let file = store.reader(&path)?;
        let (reader, rebase) =
            open_parquet(file.clone(), &Scan { schema: &stored, row_groups: scan.row_groups, ..scan }, &deleted)
                .map_err(|cause| file.failure(&*cause))?;
        let labels = (scan.mapping != Mapping::None).then(|| scan.mapping.logical(reader.schema().fields(), &stored));
        let (schema, stored_schema) = (arrow_schema(scan.schema), arrow_schema(&stored));
        Ok(Self { file, reader, rebase, labels, schema, stored_schema, partition_values, deleted: deleted.into() })
    }

    fn complete(&self, mut stored: RecordBatch) -> Result<RecordBatch, ArrowError> {
        let rows = stored.num_rows();
        if let Some(rebase) = &self.rebase {
            stored = rebase.apply(stored)?;
        }
        if let Some(labels) = &self.labels {
            stored = relabel_to(&stored, labels)?;
        }
        let mut columns = reshape_to(&stored, &self.stored_schema)?.columns().to_vec();
        for (position, value) in &self.partition_values {
            columns.insert(*position, take(value, &UInt32Array::from_value(0, rows), None)?);
        }
        RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )
    }
}

impl Iterator for FileBatches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.reader.next()?.and_then(|stored| self.complete(stored));
        Some(batch.map_err(|cause| self.file.failure(&cause)))
    }
}

fn open_parquet(
    file: FileReader,
    scan: &Scan<'_>,
    deleted: &RoaringTreemap,
) -> Result<(ParquetRecordBatchReader, Option<Rebase>), Box<dyn StdError>> {
    let footer = read_footer(&file)?;
    let (fields, columns, groups) = (footer.schema().fields(), footer.parquet_schema(), footer.metadata().row_groups());
    if scan.mapping == Mapping::Id && fields.iter().all(|field| stored_id(field).is_none()) {
        return Err("the table maps columns by id, and this file has no field ids".into());
    }
    let wanted = scan.mapping.resolve(fields, scan.schema);
    let leaves = (0..columns.num_columns()).filter(|&leaf| wanted[columns.get_column_root_idx(leaf)].is_some());
    let leaves: Vec<_> = leaves.collect();
    let row_bytes = |group: &RowGroupMetaData| {
        leaves.iter().map(|&leaf| group.column(leaf).uncompressed_size()).sum::<i64>() / group.num_rows().max(1)
    };
    let row_bytes = (groups.iter().map(row_bytes).max().unwrap_or(0).max(1) as usize).max(8 * leaves.len());
    let part = scan.row_groups.clone().unwrap_or(0..groups.len());
    let rows_before = |end| {
        let before = groups.get(..end).ok_or("it has too few row groups");
        before.map(|groups| groups.iter().map(|group| group.num_rows() as u64).sum::<u64>())
    };
    let rows = rows_before(part.start)?..rows_before(part.end)?;
    let rebase = Rebase::of(footer.metadata().file_metadata(), leaves.iter().copied());
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer.clone())
        .with_projection(ProjectionMask::leaves(columns, leaves))
        .with_row_groups(part.collect())
        .with_batch_size((BATCH_BYTES / row_bytes).clamp(1, BATCH_ROWS));
    let builder = match scan.rows {
        Selected::At(positions) => builder.with_row_selection(selection(rows, positions, true)),
        _ if deleted.is_empty() => builder,
        _ => builder.with_row_selection(selection(rows, deleted, false)),
    };
    Ok((builder.build()?, rebase))
}

/// Of `rows`, those at `positions` or all the others.
fn selection(rows: Range<u64>, positions: &RoaringTreemap, are_wanted: bool) -> RowSelection {
    let count = rows.end.saturating_sub(rows.start) as usize;
    let mut kept = BooleanBufferBuilder::new(count);
    kept.append_n(count, !are_wanted);
    for row in positions.iter().skip_while(|row| *row < rows.start).take_while(|row| *row < rows.end) {
        kept.set_bit((row - rows.start) as usize, are_wanted);
    }
    RowSelection::from_boolean_buffer(kept.finish())
}
