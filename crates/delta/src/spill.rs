//! Sorts rows by partition in bounded memory, so that each partition can be written as one file.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use arrow::{
    array::{ArrayRef, RecordBatch},
    compute::interleave_record_batch,
    error::ArrowError,
    ipc::{
        MetadataVersion,
        reader::StreamReader,
        writer::{IpcWriteOptions, StreamWriter},
    },
    row::{RowConverter, SortField},
};
use lakegate_error::{Error, Result, threads::lock};
use lakegate_rules::Field;

use crate::partition::{self, Values};

/// What one thread gathers before it sorts it away.
const RUN_BYTES: usize = 32 << 20;
/// What all threads together may leave in memory, so that a small load touches no temporary file.
pub(crate) const MEMORY_BYTES: usize = 32 << 20;

/// A batch's position in its run, and a row's in the batch.
type RowIndex = (usize, usize);

/// Some rows of one partition.
pub(crate) struct Piece {
    pub bytes: usize,
    place: Place,
}

/// It is small, since a large load has one on disk for each partition of each run.
enum Place {
    Memory(Box<(Arc<[RecordBatch]>, Vec<RowIndex>)>),
    Disk { offset: u64 },
}

/// The sorted rows of all threads.
pub(crate) struct Spill {
    partitions: Mutex<BTreeMap<Values, Vec<Piece>>>,
    file: Mutex<Option<File>>,
    free_memory: AtomicUsize,
}

/// One thread's rows since it last sorted some away. They share a schema.
#[derive(Default)]
pub(crate) struct Run {
    batches: Vec<RecordBatch>,
    /// The positions in `partitions`, by Arrow's row encoding of the partition columns.
    positions: HashMap<Box<[u8]>, usize>,
    partitions: Vec<(Values, Vec<RowIndex>)>,
    bytes: usize,
}

impl Run {
    /// `stored` holds the columns that go into files, and `keys` the others, which `fields` describe.
    pub fn push(&mut self, stored: RecordBatch, fields: &[&Field], keys: &[ArrayRef]) -> Result<()> {
        let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect());
        let encoded = converter.and_then(|converter| converter.convert_columns(keys)).map_err(sort_failure)?;
        let mut previous = None;
        for (row, key) in encoded.iter().enumerate() {
            // Input often comes grouped, which spares the look-up.
            let repeated = previous.filter(|(previous, _)| *previous == key).map(|(_, position)| position);
            let position = match repeated.or_else(|| self.positions.get(key.data()).copied()) {
                Some(position) => position,
                None => {
                    let values = fields.iter().zip(keys).map(|(field, key)| partition::format_value(field, key, row));
                    self.partitions.push((values.collect::<Result<_>>()?, Vec::new()));
                    self.positions.insert(key.data().into(), self.partitions.len() - 1);
                    self.partitions.len() - 1
                }
            };
            self.partitions[position].1.push((self.batches.len(), row));
            previous = Some((key, position));
        }
        self.bytes += stored.get_array_memory_size() + stored.num_rows() * size_of::<RowIndex>();
        self.batches.push(stored);
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= RUN_BYTES
    }
}

impl Spill {
    pub fn new(memory: usize) -> Self {
        Self { partitions: Mutex::default(), file: Mutex::default(), free_memory: memory.into() }
    }

    pub fn add(&self, run: Run) -> Result<()> {
        let take_memory = |free: usize| free.checked_sub(run.bytes);
        let stays_in_memory = self.free_memory.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_memory).is_ok();
        let row_bytes = run.bytes / run.batches.iter().map(RecordBatch::num_rows).sum::<usize>().max(1);
        let batches: Arc<[RecordBatch]> = run.batches.into();
        for (values, rows) in run.partitions {
            let piece = if stays_in_memory {
                Piece { bytes: rows.len() * row_bytes, place: Place::Memory(Box::new((batches.clone(), rows))) }
            } else {
                self.write(&gather(&batches, &rows)?).map_err(sort_failure)?
            };
            lock(&self.partitions).entry(values).or_default().push(piece);
        }
        Ok(())
    }

    pub fn take_partitions(&self) -> BTreeMap<Values, Vec<Piece>> {
        std::mem::take(&mut lock(&self.partitions))
    }

    pub fn read(&self, piece: &Piece) -> Result<RecordBatch> {
        match &piece.place {
            Place::Memory(in_memory) => gather(&in_memory.0, &in_memory.1),
            Place::Disk { offset } => self.read_at(*offset, piece.bytes).map_err(sort_failure),
        }
    }

    fn write(&self, batch: &RecordBatch) -> Result<Piece, ArrowError> {
        let tight = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
        let mut stream = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), tight)?;
        stream.write(batch)?;
        let bytes = stream.into_inner()?;
        let offset = self.with_file(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(&bytes).map(|()| offset)
        })?;
        Ok(Piece { bytes: bytes.len(), place: Place::Disk { offset } })
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<RecordBatch, ArrowError> {
        let mut bytes = vec![0; length];
        self.with_file(|file| file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)))?;
        let batch = StreamReader::try_new(bytes.as_slice(), None)?.next();
        batch.ok_or_else(|| ArrowError::IpcError("a batch is missing".into()))?
    }

    fn with_file<T>(&self, action: impl FnOnce(&mut File) -> std::io::Result<T>) -> std::io::Result<T> {
        match &mut *lock(&self.file) {
            Some(file) => action(file),
            none => action(none.insert(tempfile::tempfile()?)),
        }
    }
}

fn gather(run: &[RecordBatch], rows: &[RowIndex]) -> Result<RecordBatch> {
    interleave_record_batch(&run.iter().collect::<Vec<_>>(), rows).map_err(sort_failure)
}

fn sort_failure(cause: ArrowError) -> Error {
    Error::storage(format!("sort rows by partition in {}", std::env::temp_dir().display()), cause)
        .with_hint("set TMPDIR to a folder with room for the uncompressed input")
}
