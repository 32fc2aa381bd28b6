//! Bytes that move to a temporary file once there are too many.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    sync::Mutex,
};

use crate::{Cause, Error, Result, threads::lock};

pub const BUCKETS: usize = 256;
const MOST_BYTES_IN_MEMORY: usize = 16 << 20;

pub fn spill_failure(cause: impl Into<Cause>) -> Error {
    Error::storage(format!("sort changes by key in {}", std::env::temp_dir().display()), cause)
        .with_hint("set TMPDIR to a folder with room for the uncompressed input")
}

/// It is made when it is first written to.
#[derive(Default)]
pub struct SpillFile(Mutex<Option<File>>);

impl SpillFile {
    pub fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| start..start + bytes.len() as u64)
        })
    }

    /// Adds these bytes of the file to `out`.
    pub fn read(&self, range: &Range<u64>, out: &mut Vec<u8>) -> Result<()> {
        out.reserve((range.end - range.start) as usize);
        self.with_file(|file| {
            file.seek(SeekFrom::Start(range.start))?;
            file.take(range.end - range.start).read_to_end(out).map(drop)
        })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        match &mut *lock(&self.0) {
            Some(file) => work(file),
            none => tempfile::tempfile().and_then(|file| work(none.insert(file))),
        }
        .map_err(spill_failure)
    }
}

/// One thread's records on their way into [`Buckets`].
pub struct Sorted(pub Vec<Vec<u8>>);

impl Default for Sorted {
    fn default() -> Self {
        Self(vec![Vec::new(); BUCKETS])
    }
}

/// Records in a fixed number of buckets, each of which is later read whole.
#[derive(Default)]
pub struct Buckets {
    file: SpillFile,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    in_memory: Sorted,
    bytes: usize,
    /// For each spill, where each bucket went.
    spills: Vec<Vec<Range<u64>>>,
}

impl Buckets {
    /// Empties `records`.
    pub fn add(&self, records: &mut Sorted) -> Result<()> {
        let content = &mut *lock(&self.content);
        for (bucket, more) in content.in_memory.0.iter_mut().zip(&mut records.0) {
            content.bytes += more.len();
            bucket.append(more);
        }
        if content.bytes > MOST_BYTES_IN_MEMORY {
            let Sorted(buckets) = std::mem::take(&mut content.in_memory);
            content.spills.push(buckets.iter().map(|bucket| self.file.append(bucket)).collect::<Result<_>>()?);
            content.bytes = 0;
        }
        Ok(())
    }

    pub fn read(&self, bucket: usize) -> Result<Vec<u8>> {
        let content = lock(&self.content);
        let spilled: Vec<_> = content.spills.iter().map(|spill| spill[bucket].clone()).collect();
        let mut bytes = content.in_memory.0[bucket].clone();
        drop(content);
        spilled.iter().try_for_each(|range| self.file.read(range, &mut bytes)).map(|()| bytes)
    }
}
