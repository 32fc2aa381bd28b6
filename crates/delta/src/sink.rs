//! Turns batches from many threads into the data files of one commit.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use arrow::{array::RecordBatch, compute::concat_batches, error::ArrowError};
use chrono::Utc;
use lakegate_error::{
    Code, Error, Result, error,
    threads::{in_parallel, lock},
};
use lakegate_formats::columns::{arrow_schema, arrow_type, reshape_to};
use lakegate_rules::{DataType, Field, Schema};
use lakegate_store::{Store, Upload};
use rand::distr::{Alphanumeric, SampleString};

use crate::{
    AddFile, FileBatches, Metadata, column_id,
    data_file::{DataFile, Limits},
    location::encode_uri,
    mapping::{Assigner, Mapping},
    partition::{self, Layout, Values},
    required::mark_required,
    scan::{Scan, Selected},
    spill::{MEMORY_BYTES, Piece, Run, Spill},
    statistics::{self, Indexed},
};

/// A partition with more Arrow data than this fills several files anyway, so threads share it.
const TASK_BYTES: usize = 512 << 20;
/// Small pieces are joined up to this size, which encodes faster and shows what the columns hold.
const JOINED_BYTES: usize = 1 << 20;
/// An object store's writer holds a small file in memory until it is stored.
const WAITING_BYTES: u64 = 16 << 20;
const DEFAULT_PREFIX_LENGTH: usize = 2;

/// The files are deleted again unless [`Self::finish`] succeeds.
pub struct FileSink(Arc<Shared>);

struct Shared {
    store: Store,
    partition_columns: Vec<String>,
    has_zoned_partitions: bool,
    /// It ends with a slash unless it is empty.
    folder: String,
    /// A random prefix replaces the folders of partitions.
    random_prefix_length: Option<usize>,
    mapping: Mapping,
    assigner: Assigner,
    limits: Limits,
    indexed: Indexed,
    encoded: Mutex<Vec<Encoded>>,
    written: Mutex<Vec<(AddFile, Arc<Schema>)>>,
    spill: Spill,
    unfinished_writers: AtomicUsize,
}

/// A file that is yet to be made durable. Until then its size leaves out the footer.
struct Encoded {
    upload: Upload,
    add: AddFile,
    schema: Arc<Schema>,
}

/// One thread's way into a [`FileSink`].
pub struct FileWriter {
    shared: Arc<Shared>,
    is_within_partition: bool,
    /// `None` until the first rows come.
    current: Option<(Arc<Schema>, Target)>,
}

enum Target {
    Files(Box<Series>),
    OnePartition(Layout, Box<Series>),
    Partitions(Layout, Run),
}

impl FileSink {
    /// Takes the partition columns and the properties from `metadata`. Schemas come with the batches.
    /// With `zoned_partitions`, timestamp partition values name their zone.
    pub fn new(store: &Store, metadata: &Metadata, zoned_partitions: bool) -> Self {
        Self(Arc::new(Shared::new(store, metadata, zoned_partitions, String::new(), MEMORY_BYTES)))
    }

    #[cfg(test)]
    pub(crate) fn with_memory(store: &Store, metadata: &Metadata, memory: usize) -> Self {
        Self(Arc::new(Shared::new(store, metadata, false, String::new(), memory)))
    }

    pub(crate) fn in_folder(store: &Store, metadata: &Metadata, zoned_partitions: bool, folder: &str) -> Self {
        Self(Arc::new(Shared::new(store, metadata, zoned_partitions, format!("{folder}/"), MEMORY_BYTES)))
    }

    pub fn writer(&self) -> FileWriter {
        FileWriter { shared: self.0.clone(), is_within_partition: false, current: None }
    }

    /// For rows that all have the partition values of the first, and so need no sorting.
    pub fn partition_writer(&self) -> FileWriter {
        FileWriter { is_within_partition: true, ..self.writer() }
    }

    /// Like [`Self::finish`], but with no rows it gives one file of none.
    pub(crate) fn finish_with_a_file(self, schema: &Schema, threads: usize) -> Result<Vec<AddFile>> {
        let shared = self.0.clone();
        let files = self.finish(schema, threads)?;
        if !files.is_empty() {
            return Ok(files);
        }
        let mut series = shared.series(&shared.mapped(schema), vec![None; shared.partition_columns.len()])?;
        series.write(&shared, RecordBatch::new_empty(arrow_schema(&series.schema)))?;
        series.close(&shared)?;
        Self(shared).finish(schema, threads)
    }

    /// Call it once every writer has finished. Each file that it returns is readable under `final_schema`.
    pub fn finish(self, final_schema: &Schema, threads: usize) -> Result<Vec<AddFile>> {
        let shared = &*self.0;
        let final_schema = &shared.mapped(final_schema);
        if shared.unfinished_writers.load(Ordering::SeqCst) > 0 {
            return Err(Error::cannot(
                Code::Internal,
                format!("write to {}", shared.store.location()),
                "a writer did not finish",
            ));
        }
        shared.store_encoded()?;
        if shared.partition_columns.is_empty() {
            shared.rewrite_outdated(final_schema, threads)?;
        } else {
            shared.write_partitions(final_schema, threads)?;
        }
        shared.store_encoded()?;
        let mut files: Vec<_> = lock(&shared.written).drain(..).map(|(file, _)| file).collect();
        // A new table's columns get their spelling from the input, and other readers match these keys exactly.
        for file in &mut files {
            let spelled = |name: String| final_schema.field(&name).map_or(name, |field| field.name.clone());
            let values = std::mem::take(&mut file.partition_values);
            file.partition_values = values.into_iter().map(|(name, value)| (spelled(name), value)).collect();
        }
        files.sort_by(|a, b| a.partition_values.cmp(&b.partition_values));
        Ok(files)
    }
}

impl FileWriter {
    /// `batch` has the Arrow form of `schema`, partition columns included. The schema may differ from call to call.
    pub fn write(&mut self, schema: &Arc<Schema>, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let shared = &*self.shared;
        let (_, target) = match &mut self.current {
            Some(current) if current.0 == *schema => current,
            current => {
                shared.unfinished_writers.fetch_add(1, Ordering::SeqCst);
                current.take().map_or(Ok(()), |(_, target)| shared.close(target))?;
                current
                    .insert((schema.clone(), shared.open(schema, Some(&batch).filter(|_| self.is_within_partition))?))
            }
        };
        match target {
            Target::Files(series) => series.write(shared, batch),
            Target::OnePartition(layout, series) => {
                series.write(shared, batch.project(&layout.stored_positions).map_err(|cause| shared.failure(cause))?)
            }
            Target::Partitions(layout, run) => {
                let keys = layout.partition_positions.iter();
                let (fields, keys): (Vec<_>, Vec<_>) =
                    keys.map(|&position| (&schema.fields[position], batch.column(position).clone())).unzip();
                let stored = batch.project(&layout.stored_positions).map_err(|cause| shared.failure(cause))?;
                run.push(stored, &fields, &keys)?;
                if run.is_full() { shared.spill.add(std::mem::take(run)) } else { Ok(()) }
            }
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.current.take().map_or(Ok(()), |(_, target)| self.shared.close(target))
    }
}

impl Shared {
    fn new(store: &Store, metadata: &Metadata, has_zoned_partitions: bool, folder: String, memory: usize) -> Self {
        let prefix_length = metadata.property("delta.randomPrefixLength").and_then(|text| text.parse::<usize>().ok());
        let prefix_length = prefix_length.unwrap_or(DEFAULT_PREFIX_LENGTH).clamp(1, partition::MAX_NAME_BYTES);
        Self {
            store: store.clone(),
            partition_columns: metadata.partition_columns.clone(),
            has_zoned_partitions,
            folder,
            random_prefix_length: metadata.is_enabled("delta.randomizeFilePrefixes").then_some(prefix_length),
            mapping: Mapping::of(metadata),
            assigner: Assigner::of(metadata),
            limits: Limits::of(metadata),
            indexed: Indexed::of(metadata),
            encoded: Mutex::default(),
            written: Mutex::default(),
            spill: Spill::new(memory),
            unfinished_writers: AtomicUsize::new(0),
        }
    }

    /// The schema with the ids and physical names that a commit would give its new fields.
    fn mapped(&self, schema: &Schema) -> Schema {
        let mut schema = schema.clone();
        if self.mapping != Mapping::None {
            self.assigner.assign(&mut schema);
        }
        schema
    }

    fn series(&self, mapped: &Schema, mut values: Values) -> Result<Series> {
        let Layout { partition_positions, stored, .. } = Layout::new(mapped, &self.partition_columns)?;
        let name = |(&at, listed): (&usize, &String)| match self.mapping {
            Mapping::None => listed.clone(),
            mapping => mapping.name(&mapped.fields[at]).to_owned(),
        };
        let columns = partition_positions.iter().zip(&self.partition_columns).map(name).collect();
        for (value, &at) in values.iter_mut().zip(&partition_positions) {
            if self.has_zoned_partitions && mapped.fields[at].data_type == DataType::Timestamp {
                *value = value.as_deref().map(partition::zoned);
            }
        }
        Ok(Series { schema: Arc::new(stored), columns, values, file: None })
    }

    /// The first row of `partition` gives the partition values of all.
    fn open(&self, schema: &Schema, partition: Option<&RecordBatch>) -> Result<Target> {
        let layout = Layout::new(schema, &self.partition_columns)?;
        if layout.stored_positions.is_empty() {
            Err(error!(InvalidSchema, "a table needs a column that is not a partition column"))
        } else if self.partition_columns.is_empty() {
            Ok(Target::Files(Box::new(self.series(&self.mapped(schema), Values::new())?)))
        } else if let Some(batch) = partition {
            let value = |&at: &usize| partition::format_value(&schema.fields[at], batch.column(at), 0);
            let values = layout.partition_positions.iter().map(value).collect::<Result<_>>()?;
            Ok(Target::OnePartition(layout, Box::new(self.series(&self.mapped(schema), values)?)))
        } else {
            Ok(Target::Partitions(layout, Run::default()))
        }
    }

    fn close(&self, target: Target) -> Result<()> {
        match target {
            Target::Files(mut series) | Target::OnePartition(_, mut series) => series.close(self)?,
            Target::Partitions(_, run) => self.spill.add(run)?,
        }
        self.unfinished_writers.fetch_sub(1, Ordering::SeqCst);
        Ok(())
    }

    fn write_partitions(&self, schema: &Schema, threads: usize) -> Result<()> {
        let partitions = self.spill.take_partitions();
        if partitions.is_empty() {
            return Ok(());
        }
        let target = arrow_schema(&Layout::new(schema, &self.partition_columns)?.stored);
        let tasks =
            partitions.iter().flat_map(|(values, pieces)| split(pieces, TASK_BYTES).map(move |part| (values, part)));
        in_parallel(tasks.collect(), threads, |(values, pieces)| {
            let mut series = self.series(schema, values.clone())?;
            for pieces in split(pieces, JOINED_BYTES) {
                let read = |piece| reshape_to(&self.spill.read(piece)?, &target).map_err(|cause| self.failure(cause));
                let batches = pieces.iter().map(read).collect::<Result<Vec<_>>>()?;
                series.write(self, concat_batches(&target, &batches).map_err(|cause| self.failure(cause))?)?;
            }
            series.close(self)
        })
    }

    /// Files wait for storage together, since one at a time would leave the threads idle.
    fn add_encoded(&self, file: Encoded) -> Result<()> {
        let mut encoded = lock(&self.encoded);
        encoded.push(file);
        let bytes: u64 = encoded.iter().map(|file| file.add.size).sum();
        let is_full = encoded.len() >= self.store.calls_at_once() || bytes >= WAITING_BYTES;
        drop(encoded);
        if is_full { self.store_encoded() } else { Ok(()) }
    }

    fn store_encoded(&self) -> Result<()> {
        let files = std::mem::take(&mut *lock(&self.encoded));
        in_parallel(files, self.store.calls_at_once(), |Encoded { upload, add, schema }| {
            let add = AddFile { size: upload.finish()?, modification_time: Utc::now().timestamp_millis(), ..add };
            lock(&self.written).push((add, schema));
            Ok(())
        })
    }

    fn rewrite_outdated(&self, schema: &Schema, threads: usize) -> Result<()> {
        let mut outdated = lock(&self.written).clone();
        outdated.retain(|(_, written)| !reads_as(written, schema) || self.indexed.misses(written, schema));
        let target = arrow_schema(schema);
        in_parallel(outdated, threads, |(file, written)| {
            let mut series = self.series(schema, Values::new())?;
            let scan = Scan {
                schema: &written,
                partition_columns: &[],
                mapping: self.mapping,
                row_groups: None,
                rows: Selected::Live,
            };
            for batch in FileBatches::open(&self.store, &file, scan)? {
                series.write(self, reshape_to(&batch?, &target).map_err(|cause| self.failure(cause))?)?;
            }
            series.close(self)?;
            lock(&self.written).retain(|(other, _)| other.path != file.path);
            delete_files(&self.store, &[file]);
            Ok(())
        })
    }

    fn failure(&self, cause: ArrowError) -> Error {
        Error::storage(format!("write to {}", self.store.location()), cause)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        delete_files(&self.store, &lock(&self.written).drain(..).map(|(file, _)| file).collect::<Vec<_>>());
    }
}

/// Deletes files that no commit names. What cannot be deleted now is left to vacuum.
pub fn delete_files(store: &Store, files: &[AddFile]) {
    for path in files.iter().filter_map(|file| file.store_path().ok()) {
        if store.delete(&path).is_ok() {
            store.remove_empty_folders(&path);
        }
    }
}

/// Files of one schema and one partition, each started when the one before is full.
struct Series {
    schema: Arc<Schema>,
    /// The physical names of the partition columns.
    columns: Vec<String>,
    values: Values,
    file: Option<DataFile>,
}

impl Series {
    fn write(&mut self, shared: &Shared, batch: RecordBatch) -> Result<()> {
        let batch = mark_required(batch, &self.schema).and_then(|batch| shared.mapping.physical(batch, &self.schema));
        let batch = batch.map_err(|cause| shared.failure(cause))?;
        let folder = || match shared.random_prefix_length {
            Some(length) => format!("{}{}/", shared.folder, Alphanumeric.sample_string(&mut rand::rng(), length)),
            None => shared.folder.clone() + &partition::folder(&self.columns, &self.values),
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => {
                none.insert(DataFile::create(&shared.store, &folder(), batch.schema_ref().fields(), shared.limits)?)
            }
        };
        file.write(&batch)?;
        if file.is_full() { self.close(shared) } else { Ok(()) }
    }

    fn close(&mut self, shared: &Shared) -> Result<()> {
        let Some(file) = self.file.take() else { return Ok(()) };
        let file = file.end(|row_groups| statistics::to_json(&self.schema, row_groups, &shared.indexed))?;
        let add = AddFile {
            path: encode_uri(&file.path),
            partition_values: self.columns.iter().cloned().zip(self.values.clone()).collect(),
            size: file.row_bytes,
            data_change: true,
            stats: Some(file.statistics),
            ..AddFile::default()
        };
        shared.add_encoded(Encoded { upload: file.upload, add, schema: self.schema.clone() })
    }
}

/// Whether every reader can read a file of the `written` schema in a table of the other.
pub fn reads_as(written: &Schema, table: &Schema) -> bool {
    fn type_reads_as(written: &DataType, table: &DataType) -> bool {
        match (written, table) {
            (DataType::Struct(written), DataType::Struct(table)) => reads_as(written, table),
            (DataType::Array { element: written, .. }, DataType::Array { element: table, .. }) => {
                type_reads_as(written, table)
            }
            // In a map's values, delta-rs cannot fill in a missing field.
            (DataType::Map { key, value, .. }, DataType::Map { key: table_key, value: table_value, .. }) => {
                arrow_type(written) == arrow_type(table)
                    && type_reads_as(key, table_key)
                    && type_reads_as(value, table_value)
            }
            _ => arrow_type(written) == arrow_type(table),
        }
    }
    written.fields.iter().enumerate().all(|(position, field)| {
        let found = table.fields.get(position).into_iter().chain(&table.fields).find(|other| other.name == field.name);
        found.is_some_and(|other: &Field| {
            column_id(field) == column_id(other) && type_reads_as(&field.data_type, &other.data_type)
        })
    })
}

/// Groups of consecutive pieces, each within `limit` bytes unless it is a single piece.
fn split(pieces: &[Piece], limit: usize) -> impl Iterator<Item = &[Piece]> {
    let mut bytes = 0;
    pieces.chunk_by(move |previous, next| {
        bytes += previous.bytes;
        let fits = bytes + next.bytes <= limit;
        if !fits {
            bytes = 0;
        }
        fits
    })
}
