//! The files that remember deleted keys, for as long as an older change can still come.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray, new_null_array},
    compute::{cast, filter_record_batch},
    datatypes::{DataType, Field, Int64Type, Schema, SchemaRef},
    error::ArrowError,
};
use chrono::{DateTime, TimeDelta, Utc};
use lakegate_delta::AddFile;
use lakegate_store::Upload;
use parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReader},
    basic::Compression,
    file::properties::WriterProperties,
};
use uuid::Uuid;

use super::{
    digest::{Columns, KeyFilter},
    order::{Mark, Order},
    probe::Sequences,
    spill::{Buckets, Sorted},
    versions::{Kind, RowAddress, Version},
};
use crate::{
    Result, Store,
    ledger::DeleteFile,
    rewrite::NewFiles,
    threads::{in_parallel, lock, unshared},
};

const FOLDER: &str = "_lakegate/deletes";
const BATCH_ROWS: usize = 8192;
const ROW_GROUP_ROWS: usize = 128 << 10;
/// Files are merged once this many of the newest are together as large as the one before them.
const MERGED_AT_ONCE: usize = 4;

/// The columns are `order`, `inherits_sequence`, `deleted_at`, and then `key_N` and `sequence_N`.
const FIXED_COLUMNS: usize = 3;

/// How a table's deletes are stored.
pub struct DeleteLayout<'a> {
    store: &'a Store,
    key: &'a Columns,
    sequence: &'a Columns,
    schema: SchemaRef,
}

/// The delete files that one attempt to commit has written. Dropping it deletes them, unless they are kept.
pub struct DeleteFiles(NewFiles);

impl DeleteFiles {
    pub fn new(store: &Store) -> Self {
        Self(NewFiles::new(store))
    }

    pub fn keep(&mut self) {
        self.0.keep();
    }
}

pub struct DeleteWriter<'a> {
    store: &'a Store,
    schema: SchemaRef,
    /// The key and the sequence. One that only copies deletes needs neither.
    columns: Option<[&'a Columns; 2]>,
    open: Mutex<Option<(DeleteFile, ArrowWriter<Upload>)>>,
    now: DateTime<Utc>,
}

impl<'a> DeleteLayout<'a> {
    pub fn new(store: &'a Store, key: &'a Columns, sequence: &'a Columns) -> Self {
        let fixed =
            [("order", DataType::Utf8), ("inherits_sequence", DataType::Boolean), ("deleted_at", DataType::Int64)];
        let mut fields = fixed.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec();
        for (name, columns) in [("key", key), ("sequence", sequence)] {
            let types = columns.arrow.fields().iter().map(|field| field.data_type().clone());
            fields.extend(types.enumerate().map(|(at, data_type)| Field::new(format!("{name}_{at}"), data_type, true)));
        }
        Self { store, key, sequence, schema: Arc::new(Schema::new(fields)) }
    }

    pub fn writer(&'a self) -> DeleteWriter<'a> {
        DeleteWriter {
            store: self.store,
            schema: self.schema.clone(),
            columns: Some([self.key, self.sequence]),
            open: Mutex::default(),
            now: Utc::now(),
        }
    }

    /// Visits a file's batches in the types that the table has now.
    fn read(&self, file: &DeleteFile, mut visit: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let reader = self.store.reader(&file.path)?;
        let batches = ParquetRecordBatchReader::try_new(reader.clone(), BATCH_ROWS);
        let in_todays_types = |stored: RecordBatch| {
            let column = |field: &Arc<Field>| match stored.column_by_name(field.name()) {
                Some(column) => cast(column, field.data_type()),
                None => Ok(new_null_array(field.data_type(), stored.num_rows())),
            };
            RecordBatch::try_new(
                self.schema.clone(),
                self.schema.fields().iter().map(column).collect::<Result<_, _>>()?,
            )
        };
        for batch in batches.map_err(|cause| reader.failure(&cause))? {
            visit(batch.and_then(in_todays_types).map_err(|cause| reader.failure(&cause))?)?;
        }
        Ok(())
    }

    /// Puts the deletes of keys that `filter` may have in `versions`.
    pub fn probe(&self, files: &[DeleteFile], filter: &KeyFilter, versions: &Buckets, threads: usize) -> Result<()> {
        in_parallel(files.iter().zip(0..).collect(), threads, |(file, part)| {
            let (mut first, mut records) = (RowAddress { part, position: 0 }, Sorted::default());
            self.read(file, |batch| {
                let sorted = self.sort(&batch, first, filter, &mut records);
                sorted.map_err(|cause| self.store.failure("read", &file.path, &cause))?;
                first.position += batch.num_rows() as u64;
                versions.add(&mut records)
            })
        })
    }

    fn sort(
        &self,
        batch: &RecordBatch,
        first: RowAddress,
        filter: &KeyFilter,
        records: &mut Sorted,
    ) -> Result<(), ArrowError> {
        let (keys, sequences) = batch.columns()[FIXED_COLUMNS..].split_at(self.key.schema.fields.len());
        let keys = self.key.values_in(&RecordBatch::try_new(self.key.arrow.clone(), keys.to_vec())?)?;
        let sequences = match sequences {
            [] => None,
            columns => Some(Sequences::of(
                self.sequence,
                &RecordBatch::try_new(self.sequence.arrow.clone(), columns.to_vec())?,
            )?),
        };
        let (orders, inherits) = (batch.column(0).as_string::<i32>(), batch.column(1).as_boolean());
        for (row, key) in self.key.digests(&keys)?.into_iter().enumerate() {
            if filter.may_have(key) && keys.is_complete(row) {
                let sequence = sequences.as_ref().and_then(|it| it.get(row));
                let sequence = sequence.map(|mark| Mark { is_inherited: inherits.value(row), ..mark });
                let order = Order { sequence, ..Order::parse(orders.value(row)).0 };
                let address = RowAddress { position: first.position + row as u64, ..first };
                Version { key, kind: Kind::Deleted, address, order, carried: "" }.put(records);
            }
        }
        Ok(())
    }

    /// Forgets the deletes that are older than `retention`, if there is one, and keeps the files few.
    pub fn compact(
        &'a self,
        files: &mut Vec<DeleteFile>,
        retention: Option<Duration>,
        written: &mut DeleteFiles,
    ) -> Result<()> {
        let oldest = retention.and_then(|it| Utc::now().checked_sub_signed(TimeDelta::from_std(it).ok()?));
        let oldest = oldest.unwrap_or(DateTime::<Utc>::MIN_UTC);
        files.retain(|file| file.newest >= oldest);
        let (mut first, mut rows) = (files.len(), 0);
        while first > 0 && (rows == 0 || files[first - 1].rows <= 2 * rows) {
            first -= 1;
            rows += files[first].rows;
        }
        if files.len() - first < MERGED_AT_ONCE {
            return Ok(());
        }
        let writer = self.writer();
        for file in files.drain(first..) {
            self.read(&file, |batch| {
                let times = batch.column(2).as_primitive::<Int64Type>();
                let is_kept = BooleanArray::from_unary(times, |millis| millis >= oldest.timestamp_millis());
                let kept = filter_record_batch(&batch, &is_kept);
                writer.append(&kept.map_err(|cause| self.store.failure("read", &file.path, &cause))?)
            })?;
        }
        files.extend(writer.finish(written)?);
        Ok(())
    }
}

/// Forgets the deletes whose keys have one of these values, or all of them if none is given.
pub fn forget_keys(
    store: &Store,
    files: &mut Vec<DeleteFile>,
    values: &[String],
    written: &mut DeleteFiles,
) -> Result<()> {
    for file in std::mem::take(files).into_iter().filter(|_| !values.is_empty()) {
        let reader = store.reader(&file.path)?;
        let batches =
            ParquetRecordBatchReader::try_new(reader.clone(), BATCH_ROWS).map_err(|cause| reader.failure(&cause))?;
        let schema = arrow::array::RecordBatchReader::schema(&batches);
        let without_values = |batch: RecordBatch| {
            let keys =
                schema.fields().iter().zip(batch.columns()).filter(|(field, _)| field.name().starts_with("key_"));
            let keys = keys.map(|(_, key)| cast(key, &DataType::Utf8)).collect::<Result<Vec<_>, _>>()?;
            let is_kept =
                |row| keys.iter().all(|key| !values.iter().any(|value| value == key.as_string::<i32>().value(row)));
            filter_record_batch(&batch, &(0..batch.num_rows()).map(|row| Some(is_kept(row))).collect())
        };
        let writer =
            DeleteWriter { store, schema: schema.clone(), columns: None, open: Mutex::default(), now: Utc::now() };
        for batch in batches {
            writer.append(&batch.and_then(without_values).map_err(|cause| reader.failure(&cause))?)?;
        }
        files.extend(writer.finish(written)?);
    }
    Ok(())
}

impl DeleteWriter<'_> {
    /// Remembers the keys of these rows, each with its order.
    pub fn write(&self, rows: &RecordBatch, orders: &[Order<'_>]) -> Result<()> {
        let Self { store, schema, columns: Some([key, sequence]), .. } = self else {
            unreachable!("a layout made this writer")
        };
        let batch = || {
            let inherits = |order: &Order<'_>| Some(order.sequence.is_some_and(|mark| mark.is_inherited));
            let mut columns: Vec<ArrayRef> = vec![
                Arc::new(StringArray::from_iter_values(orders.iter().map(Order::text))),
                Arc::new(BooleanArray::from_iter(orders.iter().map(inherits))),
                Arc::new(Int64Array::from_value(self.now.timestamp_millis(), orders.len())),
            ];
            columns.extend(key.values_in(rows)?.arrays);
            if !sequence.is_empty() {
                let sequences = orders.iter().map(|order| order.sequence.map(|mark| mark.value));
                columns.extend(sequence.values_of_sortable(&Vec::from_iter(sequences))?);
            }
            RecordBatch::try_new(schema.clone(), columns)
        };
        self.append(&batch().map_err(|cause| store.failure("write", FOLDER, &cause))?)
    }

    fn append(&self, batch: &RecordBatch) -> Result<()> {
        let Self { store, schema, .. } = self;
        let Some(newest) = arrow::compute::max(batch.column(2).as_primitive::<Int64Type>()) else { return Ok(()) };
        let newest = DateTime::from_timestamp_millis(newest).unwrap_or(self.now);
        let mut open = lock(&self.open);
        let (file, writer) = match &mut *open {
            Some(open) => open,
            none => {
                let path = format!("{FOLDER}/{}.parquet", Uuid::new_v4());
                let properties = WriterProperties::builder()
                    .set_compression(Compression::ZSTD(Default::default()))
                    .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
                let writer = ArrowWriter::try_new(store.create(&path)?, schema.clone(), Some(properties.build()));
                let writer = writer.map_err(|cause| store.failure("write", &path, &cause))?;
                none.insert((DeleteFile { path, rows: 0, newest }, writer))
            }
        };
        (file.rows, file.newest) = (file.rows + batch.num_rows() as u64, file.newest.max(newest));
        writer.write(batch).map_err(|cause| store.failure("write", &file.path, &cause))
    }

    pub fn finish(self, written: &mut DeleteFiles) -> Result<Option<DeleteFile>> {
        let Some((file, writer)) = unshared(self.open) else { return Ok(None) };
        writer.into_inner().map_err(|cause| self.store.failure("write", &file.path, &cause))?.finish()?;
        written.0.extend(vec![AddFile { path: file.path.clone(), ..AddFile::default() }]);
        Ok(Some(file))
    }
}
