//! The files that keep quarantined records: one Parquet file for each source in a write.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Seek},
    sync::{Arc, LazyLock},
};

use arrow::{
    array::{Array, ArrayRef, AsArray, Int64Array, LargeBinaryArray, RecordBatch, StringArray, UInt64Array},
    datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, UInt64Type},
};
use chrono::{DateTime, Utc};
use lakegate_error::threads::in_parallel;
use lakegate_formats::{
    Input, InvalidRecord, KafkaMetadata, RecordBytes,
    input::{Fingerprint, read_batches},
};
use lakegate_rules::{FieldPath, RequiredChange, RequiredChangeKind, StatedReason, ViolationKind, Waiting};
use lakegate_store::Upload;
use parquet::{
    arrow::ArrowWriter,
    basic::Compression,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        reader::ChunkReader,
    },
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::QUARANTINE_FOLDER;
use crate::{Cause, Result, Store};

const ROW_GROUP_BYTES: usize = 8 << 20;
const FLUSHED_BYTES: usize = 1 << 20;
const MOST_FAULTS: usize = 256;

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        Field::new("number", DataType::UInt64, false),
        Field::new("line", DataType::UInt64, false),
        Field::new("faults", DataType::Utf8, false),
        Field::new("record", DataType::LargeBinary, false),
        Field::new("record_file", DataType::Utf8, true),
        Field::new("key", DataType::LargeBinary, true),
        Field::new("timestamp", DataType::Int64, true),
        // Only in a table with a key.
        Field::new("arrival", DataType::UInt64, true),
    ]))
});
const COLUMNS_WITHOUT_KEY: usize = 7;

/// The records that one write quarantined from one source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QuarantinedBatch {
    /// 0 until the ledger has it.
    pub number: u64,
    pub file: String,
    /// The files of records that are past the size limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub record_files: Vec<String>,
    pub records: u64,
    #[serde(rename = "held_at")]
    pub quarantined_at: DateTime<Utc>,
    /// How to read the records again.
    pub input: Arc<Input>,
    pub origin: Option<SourceFile>,
    pub waiting: Waiting,
    /// How many records have a fault of each kind. Ledger format 1 did not count them.
    #[serde(default)]
    pub kinds: BTreeMap<ViolationKind, u64>,
    /// What its records count their arrival from.
    #[serde(default)]
    pub first_arrival: u64,
}

/// The loaded file that records came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: String,
    pub content: Fingerprint,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct StoredFault {
    pub kind: ViolationKind,
    pub path: Option<Arc<FieldPath>>,
    #[serde(flatten)]
    pub reason: StatedReason,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub need: Option<RequiredChangeKind>,
}

#[derive(Debug, Clone)]
pub struct QuarantinedRecord {
    /// From 1 in its batch. It stays when others leave.
    pub number: u64,
    pub line: u64,
    pub faults: Vec<StoredFault>,
    /// The record, or only its start if it has a file of its own.
    pub bytes: Vec<u8>,
    pub record_file: Option<String>,
    pub envelope: KafkaMetadata,
    /// Its place among the changes to a table with a key.
    pub arrival: Option<u64>,
}

impl QuarantinedRecord {
    pub fn waits(&self) -> Vec<RequiredChange> {
        RequiredChange::of(self.faults.iter().map(|fault| (&fault.path, fault.need)))
    }

    /// Counts it once under each kind of fault that it has.
    pub(crate) fn count_in(&self, kinds: &mut BTreeMap<ViolationKind, u64>) {
        let has = |kind: &ViolationKind| self.faults.iter().any(|fault| fault.kind == *kind);
        ViolationKind::ALL.into_iter().filter(has).for_each(|kind| *kinds.entry(kind).or_default() += 1);
    }

    /// All of the record, in a temporary file, if it has a file of its own.
    pub fn spool(&self, store: &Store) -> Result<Option<File>> {
        let Some(path) = &self.record_file else { return Ok(None) };
        let reader = store.reader(path)?;
        let copy = || -> io::Result<File> {
            let mut file = tempfile::tempfile()?;
            zstd::stream::copy_decode(reader.get_read(0)?, &mut file)?;
            file.rewind().map(|()| file)
        };
        copy().map(Some).map_err(|cause| store.failure("read", path, &cause))
    }
}

impl QuarantinedBatch {
    pub fn files(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.file).chain(&self.record_files)
    }

    /// Fails if vacuum took a file of this batch, which no commit names yet, for an abandoned one.
    pub(crate) fn check_not_vacuumed(&self, store: &Store) -> Result<()> {
        self.files().try_for_each(|path| {
            lakegate_delta::check_not_vacuumed(store, path, self.quarantined_at.timestamp_millis())
        })
    }

    pub fn record_id(&self, record: &QuarantinedRecord) -> String {
        format!("{}-{}", self.number, record.number)
    }

    /// Streams the records, in the order of their source.
    pub fn read(&self, store: &Store) -> Result<impl Iterator<Item = Result<QuarantinedRecord>> + Send + use<>> {
        let file = store.reader(&self.file)?;
        let (batches, _) = read_batches(file.clone()).map_err(|cause| file.failure(&cause))?;
        Ok(batches.flat_map(move |batch| {
            let records = batch.map_err(Cause::from).and_then(|batch| Ok(decode(&batch)?));
            match records {
                Ok(records) => records.into_iter().map(Ok).collect(),
                Err(cause) => vec![Err(file.failure(&*cause))],
            }
        }))
    }
}

fn decode(batch: &RecordBatch) -> Result<Vec<QuarantinedRecord>, String> {
    let fields = &batch.schema_ref().fields()[..];
    if fields.len() < COLUMNS_WITHOUT_KEY || !SCHEMA.fields().starts_with(fields) {
        return Err("it does not have the columns of quarantined records".into());
    }
    let [numbers, lines] = [0, 1].map(|column| batch.column(column).as_primitive::<UInt64Type>());
    let [faults, files] = [2, 4].map(|column| batch.column(column).as_string::<i32>());
    let (keys, timestamps) = (batch.column(5).as_binary::<i64>(), batch.column(6).as_primitive::<Int64Type>());
    let arrivals = batch.columns().get(COLUMNS_WITHOUT_KEY).map(|column| column.as_primitive::<UInt64Type>());
    let record = |(row, record_file): (usize, Option<&str>)| {
        Ok(QuarantinedRecord {
            number: numbers.value(row),
            line: lines.value(row),
            faults: serde_json::from_str(faults.value(row)).map_err(|cause| cause.to_string())?,
            bytes: batch.column(3).as_binary::<i64>().value(row).to_vec(),
            record_file: record_file.map(str::to_owned),
            arrival: arrivals.filter(|arrivals| arrivals.is_valid(row)).map(|arrivals| arrivals.value(row)),
            envelope: KafkaMetadata {
                key: keys.is_valid(row).then(|| keys.value(row).to_vec()),
                timestamp: timestamps.is_valid(row).then(|| timestamps.value(row)),
            },
        })
    };
    files.iter().enumerate().map(record).collect()
}

/// Writes quarantined records as they come. Dropping it deletes them, unless [`Self::keep`] was called.
pub struct QuarantineFiles {
    store: Store,
    open: Option<OpenBatch>,
    /// Files that are yet to be made durable, with their sizes. Many small ones then wait for storage together.
    ended: Vec<(Upload, usize)>,
    batches: Vec<QuarantinedBatch>,
    written: Vec<String>,
}

struct OpenBatch {
    batch: QuarantinedBatch,
    schema: SchemaRef,
    writer: ArrowWriter<Upload>,
    pending: Vec<QuarantinedRecord>,
    pending_bytes: usize,
}

impl QuarantineFiles {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), open: None, ended: Vec::new(), batches: Vec::new(), written: Vec::new() }
    }

    /// Adds a record that a write has just quarantined.
    pub fn quarantine(
        &mut self,
        input: &Arc<Input>,
        InvalidRecord { line, faults, bytes, .. }: InvalidRecord,
        envelope: KafkaMetadata,
        arrival: Option<u64>,
    ) -> Result<()> {
        let (bytes, record_file) = match bytes {
            RecordBytes::Inline(bytes) => (bytes, None),
            RecordBytes::Spooled(file) => (faults[0].value.clone().into_bytes(), Some(self.store_whole(&file)?)),
        };
        let stored = |it: lakegate_rules::Fault| StoredFault {
            kind: it.kind,
            path: it.path,
            reason: it.reason.into(),
            need: it.required_change,
        };
        let faults = faults.into_iter().take(MOST_FAULTS).map(stored).collect();
        self.push(input, QuarantinedRecord { number: 0, line, faults, bytes, record_file, envelope, arrival })
    }

    /// Adds a record, and numbers it unless it has a number. Another `input` starts another batch.
    pub fn push(&mut self, input: &Arc<Input>, mut record: QuarantinedRecord) -> Result<()> {
        if self.open.as_ref().is_some_and(|open| open.batch.input.id != input.id) {
            self.end_batch()?;
            let bytes: usize = self.ended.iter().map(|(_, bytes)| bytes).sum();
            if self.ended.len() >= self.store.calls_at_once() || bytes >= ROW_GROUP_BYTES {
                self.close()?;
            }
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => none.insert(OpenBatch::create(&self.store, input, record.arrival.is_some())?),
        };
        open.batch.records += 1;
        open.batch.waiting.add(&record.waits(), 1);
        record.count_in(&mut open.batch.kinds);
        open.batch.record_files.extend(record.record_file.clone());
        record.number = if record.number == 0 { open.batch.records } else { record.number };
        open.pending_bytes += record.bytes.len() + 200 * record.faults.len();
        open.pending.push(record);
        if open.pending_bytes >= FLUSHED_BYTES { open.flush(&self.store) } else { Ok(()) }
    }

    fn store_whole(&mut self, mut file: &File) -> Result<String> {
        let path = format!("{QUARANTINE_FOLDER}{}.zst", Uuid::new_v4());
        let mut upload = self.store.create(&path)?;
        let copied = file.rewind().and_then(|()| zstd::stream::copy_encode(file, &mut upload, 1));
        copied.map_err(|cause| self.store.failure("write", &path, &cause))?;
        upload.finish()?;
        self.written.push(path.clone());
        Ok(path)
    }

    /// Finishes every batch's file.
    pub fn close(&mut self) -> Result<()> {
        self.end_batch()?;
        in_parallel(std::mem::take(&mut self.ended), self.store.calls_at_once(), |(upload, _)| {
            upload.finish().map(drop)
        })
    }

    fn end_batch(&mut self) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.flush(&self.store)?;
        let OpenBatch { batch, writer, .. } = open;
        let bytes = writer.bytes_written() + writer.in_progress_size();
        self.ended
            .push((writer.into_inner().map_err(|cause| self.store.failure("write", &batch.file, &cause))?, bytes));
        self.written.push(batch.file.clone());
        self.batches.push(batch);
        Ok(())
    }

    /// Takes over the batches that another process wrote.
    pub fn adopt(&mut self, batches: Vec<QuarantinedBatch>) {
        self.written.extend(batches.iter().flat_map(QuarantinedBatch::files).cloned());
        self.batches.extend(batches);
    }

    /// The finished batches.
    pub fn batches(&self) -> &[QuarantinedBatch] {
        &self.batches
    }

    /// Call it once a commit names the batches, or may.
    pub fn keep(&mut self) {
        self.written.clear();
    }
}

impl Drop for QuarantineFiles {
    fn drop(&mut self) {
        (self.open, self.ended) = (None, Vec::new());
        for path in self.written.iter().filter(|path| self.store.delete(path).is_ok()) {
            self.store.remove_empty_folders(path);
        }
    }
}

impl OpenBatch {
    fn create(store: &Store, input: &Arc<Input>, has_arrivals: bool) -> Result<Self> {
        let columns = if has_arrivals { SCHEMA.fields().len() } else { COLUMNS_WITHOUT_KEY };
        let schema = Arc::new(Schema::new(&SCHEMA.fields()[..columns]));
        let file = format!("{QUARANTINE_FOLDER}{}.parquet", Uuid::new_v4());
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .build();
        let writer = ArrowWriter::try_new(store.create(&file)?, schema.clone(), Some(properties));
        let writer = writer.map_err(|cause| store.failure("write", &file, &cause))?;
        let (record_files, waiting, kinds) = Default::default();
        let (quarantined_at, input) = (Utc::now(), input.clone());
        let batch = QuarantinedBatch {
            number: 0,
            file,
            record_files,
            records: 0,
            quarantined_at,
            input,
            origin: None,
            waiting,
            kinds,
            first_arrival: 0,
        };
        Ok(Self { batch, schema, writer, pending: Vec::new(), pending_bytes: 0 })
    }

    fn flush(&mut self, store: &Store) -> Result<()> {
        let records = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        let faults = |record: &QuarantinedRecord| serde_json::to_string(&record.faults).expect("faults are plain data");
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(UInt64Array::from_iter_values(records.iter().map(|record| record.number))),
            Arc::new(UInt64Array::from_iter_values(records.iter().map(|record| record.line))),
            Arc::new(StringArray::from_iter_values(records.iter().map(faults))),
            Arc::new(LargeBinaryArray::from_iter_values(records.iter().map(|record| &record.bytes))),
            Arc::new(StringArray::from_iter(records.iter().map(|record| record.record_file.as_deref()))),
            Arc::new(LargeBinaryArray::from_iter(records.iter().map(|record| record.envelope.key.as_deref()))),
            Arc::new(Int64Array::from_iter(records.iter().map(|record| record.envelope.timestamp))),
            Arc::new(UInt64Array::from_iter(records.iter().map(|record| record.arrival))),
        ];
        columns.truncate(self.schema.fields().len());
        let write = || -> parquet::errors::Result<()> {
            self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)?;
            if self.writer.memory_size() >= ROW_GROUP_BYTES { self.writer.flush() } else { Ok(()) }
        };
        write().map_err(|cause| store.failure("write", &self.batch.file, &cause))
    }
}

#[cfg(test)]
mod tests {
    use lakegate_delta::UNCOMMITTED_GRACE;

    use crate::{
        Actor, Table,
        load::{Files, LoadOptions},
        write::{WriteOptions, write},
    };

    #[test]
    fn a_slow_writes_batch_is_refused_once_its_file_is_gone() {
        let ((_table_folder, store), input) = (crate::testing::temporary(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&input, "{\"id\":1}\nbroken\n").unwrap();
        let mut files = Files::find(&[input.path().display().to_string()], &store, LoadOptions::default()).unwrap();
        let on_violation = Some(lakegate_rules::OnViolation::Quarantine);
        write(&store, &mut files, &WriteOptions { on_violation, ..WriteOptions::new(Actor::named("job")) }).unwrap();
        let mut batch = Table::open(&store).unwrap().ledger.quarantined_batches(&store).unwrap().remove(0);
        batch.quarantined_at -= UNCOMMITTED_GRACE * 2;
        batch.check_not_vacuumed(&store).unwrap();
        store.delete(&batch.file).unwrap();
        assert_eq!(batch.check_not_vacuumed(&store).unwrap_err().code(), crate::Code::StagedFilesLost);
    }
}
