//! A Parquet file as Arrow batches that keep every value.

use std::{slice::Iter, sync::Arc};

use arrow::{
    array::{RecordBatchIterator, RecordBatchReader},
    datatypes::{DataType as ArrowType, Field, FieldRef, Schema as ArrowSchema, SchemaRef, TimeUnit},
    error::ArrowError,
};
use parquet::{
    arrow::ARROW_SCHEMA_META_KEY,
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    basic::{LogicalType, Type as PhysicalType},
    errors::ParquetError,
    file::metadata::ColumnChunkMetaData,
    file::reader::ChunkReader,
    schema::types::{ColumnDescPtr, SchemaDescriptor},
};

use super::{int96, pandas_index::RangeIndex};
use crate::{
    columns::{as_uuid, child_fields, with_child_fields},
    footer::{Rebase, load_footer, value_of},
};

const BATCH_BYTES: i64 = 4 << 20;
/// In an older file a dictionary makes long values look short, so the rows are bounded too.
const BATCH_ROWS: i64 = 8192;
const BATCH_CELLS: i64 = 2 << 20;

/// A file's batches, of a few megabytes each, with what was converted in reading them.
pub struct Batches {
    pub schema: SchemaRef,
    pub rows: u64,
    pub each: Box<dyn Iterator<Item = Result<int96::Decoded, ArrowError>> + Send>,
}

/// A file's batches, of a few megabytes each, and its row count.
pub fn read_batches<R: ChunkReader + 'static>(
    file: R,
) -> Result<(Box<dyn RecordBatchReader + Send>, u64), ParquetError> {
    let Batches { schema, rows, each } = open_batches(file)?;
    Ok((Box::new(RecordBatchIterator::new(each.map(|batch| Ok(batch?.0)), schema)), rows))
}

pub fn open_batches<R: ChunkReader + 'static>(file: R) -> Result<Batches, ParquetError> {
    let mut metadata = load_footer(&file, ArrowReaderOptions::new())?;
    let footer = metadata.metadata().file_metadata().clone();
    let (columns, is_from_arrow) =
        (footer.schema_descr().columns(), value_of(&footer, ARROW_SCHEMA_META_KEY).is_some());
    let decoded_type = |column: &ColumnDescPtr| int96::decoded_type(column.self_type(), is_from_arrow);
    if columns.iter().any(|column| decoded_type(column).is_some()) {
        let plain = int96::as_bytes(&metadata.parquet_schema().root_schema_ptr(), is_from_arrow)?;
        let options = ArrowReaderOptions::new().with_parquet_schema(Arc::new(SchemaDescriptor::new(plain)));
        metadata = load_footer(&file, options)?;
    }
    let decoded = with_leaves(metadata.schema(), columns, &|leaf, column| match decoded_type(column) {
        Some(data_type) => leaf.with_data_type(data_type),
        None if column.logical_type_ref() == Some(&LogicalType::Uuid) => as_uuid(leaf),
        None => leaf,
    });
    let (rebase, mut index) = (Rebase::of(&footer, 0..columns.len()), RangeIndex::of(&footer));
    let schema = index.as_ref().map_or_else(|| decoded.clone(), |index| index.add_field(&decoded));
    let (rows, leaves) = (footer.num_rows(), columns.len() as i64);
    // A dictionary's values take their room once in the file, and in a batch once for each row.
    let decoded_bytes = |column: &ColumnChunkMetaData| {
        column.uncompressed_size().max(column.unencoded_byte_array_data_bytes().unwrap_or(0))
    };
    let bytes = metadata
        .metadata()
        .row_groups()
        .iter()
        .flat_map(|group| group.columns())
        .map(decoded_bytes)
        .fold(0, i64::saturating_add);
    let batch_rows = (BATCH_BYTES / (bytes / rows.max(1)).max(1)).min(BATCH_CELLS / leaves.max(1)).clamp(1, BATCH_ROWS);
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let each = builder.with_batch_size(batch_rows as usize).build()?.map(move |batch| {
        let (mut batch, rounded) = int96::decode(batch?, &decoded)?;
        if let Some(rebase) = &rebase {
            batch = rebase.apply(batch)?;
        }
        if let Some(index) = &mut index {
            batch = index.add_column(batch)?;
        }
        Ok((batch, rounded))
    });
    Ok(Batches { schema, rows: rows.max(0) as u64, each: Box::new(each) })
}

/// Spark and Hive keep instants as INT96. Read as nanoseconds, those outside the years 1677 to 2262 would wrap around.
pub fn int96_as_micros(
    footer: ArrowReaderMetadata,
    options: ArrowReaderOptions,
    zone: Option<&str>,
) -> Result<ArrowReaderMetadata, ParquetError> {
    let is_int96 = |column: &ColumnDescPtr| column.physical_type() == PhysicalType::INT96;
    let columns = footer.parquet_schema().columns();
    if !columns.iter().any(is_int96) {
        return Ok(footer);
    }
    let instant = ArrowType::Timestamp(TimeUnit::Microsecond, zone.map(Arc::from));
    let schema = with_leaves(footer.schema(), columns, &|leaf, column| {
        if is_int96(column) { leaf.with_data_type(instant.clone()) } else { leaf }
    });
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options.with_schema(schema))
}

/// Changes the field that one of Parquet's columns is read as.
type ChangeLeaf<'a> = dyn Fn(Field, &ColumnDescPtr) -> Field + 'a;

fn with_leaves(schema: &ArrowSchema, columns: &[ColumnDescPtr], change: &ChangeLeaf<'_>) -> SchemaRef {
    let fields = changed_fields(schema.fields(), &mut columns.iter(), change);
    Arc::new(ArrowSchema::new_with_metadata(fields, schema.metadata().clone()))
}

fn changed_fields(
    fields: &[FieldRef],
    columns: &mut Iter<'_, ColumnDescPtr>,
    change: &ChangeLeaf<'_>,
) -> Vec<FieldRef> {
    let changed = |field: &FieldRef| match child_fields(field.data_type()) {
        [] => columns.next().map_or_else(|| field.clone(), |column| Arc::new(change(Field::clone(field), column))),
        children => {
            let data_type = with_child_fields(field.data_type(), changed_fields(children, columns, change));
            Arc::new(Field::clone(field).with_data_type(data_type))
        }
    };
    fields.iter().map(changed).collect()
}
