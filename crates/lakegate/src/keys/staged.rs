//! Valid changes, kept until the commit decides which of them count.

use std::{
    io::Write,
    ops::Range,
    sync::{Arc, Mutex},
};

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, RecordBatch, StringArray, UInt64Array},
    datatypes::{Decimal128Type, Field, Schema, UInt64Type},
    error::ArrowError,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use lakegate_formats::RowChange;
use parquet::file::reader::ChunkReader;
use serde::{Deserialize, Serialize};

use super::{
    order::{Carried, Mark, Order},
    spill::{SpillFile, spill_failure},
    versions::RowAddress,
};
use crate::{Result, Store, threads::lock};

const MOST_BYTES_IN_MEMORY: usize = 32 << 20;
/// The columns that follow a batch's own.
const MARKS: usize = 4;

/// Batches in the order of their input.
#[derive(Default)]
pub struct StagedChanges {
    file: SpillFile,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    batches: Vec<Slot>,
    bytes: usize,
    summary: Summary,
}

#[derive(Clone)]
enum Slot {
    Reserved,
    InMemory(RecordBatch),
    Spilled(Range<u64>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Summary {
    pub rows: u64,
    pub has_positions: bool,
    /// Whether a change lacks the value of a column.
    pub has_gaps: bool,
    /// Whether arrivals are those of an earlier write, and not counted from this one's start.
    pub is_replay: bool,
    pub truncates: Vec<Truncate>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Truncate {
    /// The batch and the row that it comes before.
    pub before: (u32, u64),
    pub position: Option<u128>,
    pub arrival: u64,
}

/// Rows, and for each what kind of change it is.
pub struct ChangeBatch {
    pub rows: RecordBatch,
    marks: Vec<ArrayRef>,
}

/// Staged changes as a file of the table, for another process to commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SavedChanges {
    pub path: String,
    batches: Vec<Range<u64>>,
    summary: Summary,
}

impl ChangeBatch {
    /// `changes` may end early, and the remaining rows are then plain upserts.
    pub fn new(rows: RecordBatch, changes: &[RowChange], arrivals: Vec<u64>) -> Self {
        let each = || (0..rows.num_rows()).map(|row| changes.get(row));
        let carried = |change: &RowChange| {
            let columns: Carried = change.unavailable.iter().map(|column| (column.clone(), None)).collect();
            (!columns.is_empty()).then(|| serde_json::json!(columns).to_string())
        };
        let marks: Vec<ArrayRef> = vec![
            Arc::new(BooleanArray::from_iter(each().map(|it| Some(it.is_some_and(|change| change.is_delete))))),
            Arc::new(UInt64Array::from(arrivals)),
            Arc::new(Decimal128Array::from_iter(each().map(|it| it?.position.map(u128::cast_signed)))),
            Arc::new(StringArray::from_iter(each().map(|it| carried(it?)))),
        ];
        Self { rows, marks }
    }

    /// For each row, whether it is a delete, its order without the sequence, and the columns that it lacks.
    pub fn marks(&self, first_arrival: u64) -> impl Iterator<Item = (bool, Order<'_>, &str)> {
        let (deletes, arrivals) = (self.marks[0].as_boolean(), self.marks[1].as_primitive::<UInt64Type>());
        let (positions, carried) = (self.marks[2].as_primitive::<Decimal128Type>(), self.marks[3].as_string::<i32>());
        (0..self.rows.num_rows()).map(move |row| {
            let position = positions.is_valid(row).then(|| Mark::own(positions.value(row).cast_unsigned()));
            let order = Order { sequence: None, position, arrival: first_arrival + arrivals.value(row) };
            (deletes.value(row), order, carried.value(row))
        })
    }

    fn joined(&self) -> Result<RecordBatch, ArrowError> {
        let marks = self.marks.iter().map(|mark| Arc::new(Field::new("", mark.data_type().clone(), true)));
        let fields: Vec<_> = self.rows.schema_ref().fields().iter().cloned().chain(marks).collect();
        RecordBatch::try_new(Arc::new(Schema::new(fields)), [self.rows.columns(), &self.marks].concat())
    }

    fn split(joined: &RecordBatch) -> Result<Self, ArrowError> {
        let own = joined.num_columns() - MARKS;
        Ok(Self { rows: joined.project(&Vec::from_iter(0..own))?, marks: joined.columns()[own..].to_vec() })
    }
}

impl StagedChanges {
    /// Takes the next place, so that a batch can be put there out of its turn.
    pub fn reserve(&self) -> u32 {
        let batches = &mut lock(&self.content).batches;
        batches.push(Slot::Reserved);
        batches.len() as u32 - 1
    }

    pub fn put(&self, place: u32, batch: &ChangeBatch) -> Result<()> {
        let (joined, rows) = (batch.joined().map_err(spill_failure)?, batch.rows.num_rows());
        let mut content = lock(&self.content);
        content.summary.rows += rows as u64;
        content.summary.has_positions |= batch.marks[2].null_count() < rows;
        content.summary.has_gaps |= batch.marks[3].null_count() < rows;
        content.bytes += joined.get_array_memory_size();
        let stays = content.bytes <= MOST_BYTES_IN_MEMORY;
        drop(content);
        let slot = if stays { Slot::InMemory(joined) } else { Slot::Spilled(self.file.append(&encode(&joined)?)?) };
        lock(&self.content).batches[place as usize] = slot;
        Ok(())
    }

    pub fn push(&self, batch: &ChangeBatch) -> Result<u32> {
        let place = self.reserve();
        self.put(place, batch).map(|()| place)
    }

    pub fn truncate(&self, before: RowAddress, position: Option<u128>, arrival: u64) {
        let before = (before.part, before.position);
        lock(&self.content).summary.truncates.push(Truncate { before, position, arrival });
    }

    pub fn mark_as_replay(&self) {
        lock(&self.content).summary.is_replay = true;
    }

    pub fn is_replay(&self) -> bool {
        lock(&self.content).summary.is_replay
    }

    pub fn summary(&self) -> Summary {
        lock(&self.content).summary.clone()
    }

    pub fn batch_count(&self) -> u32 {
        lock(&self.content).batches.len() as u32
    }

    pub fn get(&self, place: u32) -> Result<ChangeBatch> {
        let slot = lock(&self.content).batches[place as usize].clone();
        match slot {
            Slot::InMemory(joined) => ChangeBatch::split(&joined).map_err(spill_failure),
            Slot::Spilled(range) => {
                let mut bytes = Vec::new();
                self.file.read(&range, &mut bytes)?;
                decode(&bytes).map_err(spill_failure)
            }
            Slot::Reserved => unreachable!("staging ends only when every batch is in its place"),
        }
    }

    pub fn save(&self, store: &Store, path: String) -> Result<SavedChanges> {
        let (mut upload, mut batches, mut end) = (store.create(&path)?, Vec::new(), 0);
        for place in 0..self.batch_count() {
            let bytes = encode(&self.get(place)?.joined().map_err(spill_failure)?)?;
            upload.write_all(&bytes).map_err(|cause| store.failure("write", &path, &cause))?;
            batches.push(end..end + bytes.len() as u64);
            end += bytes.len() as u64;
        }
        upload.finish().map(|_| SavedChanges { path, batches, summary: self.summary() })
    }

    /// Adds the changes of a task, before whose first this many records of the write were quarantined.
    pub fn load(&self, store: &Store, saved: &SavedChanges, quarantined_before: u64) -> Result<()> {
        let (file, first) = (store.reader(&saved.path)?, self.batch_count());
        for range in &saved.batches {
            let bytes = file.get_bytes(range.start, (range.end - range.start) as usize);
            let mut batch =
                decode(&bytes.map_err(|cause| file.failure(&cause))?).map_err(|cause| file.failure(&cause))?;
            let arrivals = batch.marks[1].as_primitive::<UInt64Type>();
            batch.marks[1] = Arc::new(arrivals.unary::<_, UInt64Type>(|arrival| quarantined_before + arrival));
            self.push(&batch)?;
        }
        for &Truncate { before: (part, row), position, arrival } in &saved.summary.truncates {
            self.truncate(RowAddress { part: first + part, position: row }, position, quarantined_before + arrival);
        }
        Ok(())
    }
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(spill_failure)?;
    writer.write(batch).and_then(|()| writer.into_inner()).map_err(spill_failure)
}

fn decode(bytes: &[u8]) -> Result<ChangeBatch, ArrowError> {
    let batch = StreamReader::try_new(bytes, None)?.next();
    ChangeBatch::split(&batch.unwrap_or_else(|| Err(ArrowError::IpcError("it has no batch".into())))?)
}
