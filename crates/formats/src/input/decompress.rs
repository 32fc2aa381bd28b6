//! A file's bytes, decompressed and fingerprinted as they are read.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use lakegate_error::text;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{InputError, OpenFile};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// Parallel zstd writers start with a frame that decoders skip.
const ZSTD_SKIPPED_FRAME: &[u8] = &[0x50, 0x2a, 0x4d, 0x18];
const BUFFER_BYTES: usize = 32 << 10;

/// Counts the bytes read from storage, for whoever shows progress.
#[derive(Debug, Clone, Default)]
pub struct Progress(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    bytes: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    pub fn bytes(&self) -> u64 {
        self.0.bytes.load(Ordering::Relaxed)
    }

    pub fn total(&self) -> u64 {
        self.0.total.load(Ordering::Relaxed)
    }

    pub fn add(&self, bytes: u64) {
        self.0.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn start(&self, total: u64) {
        self.0.bytes.store(0, Ordering::Relaxed);
        self.0.total.store(total, Ordering::Relaxed);
    }
}

/// Content, by its length and its 128-bit XXH3 hash.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint {
    pub bytes: u64,
    pub hash: String,
}

impl Fingerprint {
    /// That of the part with this name.
    pub(super) fn with_part(self, name: &str) -> Self {
        Self {
            hash: format!("{:032x}", xxhash_rust::xxh3::xxh3_128(format!("{}{name}", self.hash).as_bytes())),
            ..self
        }
    }
}

struct Counting<R>(R, Progress);

impl<R: Read> Read for Counting<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.add(count as u64))
    }
}

pub struct Decompressed {
    stream: Box<dyn Read + Send>,
    compressed: bool,
    hasher: Xxh3,
    bytes: u64,
}

impl Decompressed {
    /// The first bytes say whether the file is compressed, whatever its name.
    pub fn open(path: &Path, progress: &Progress) -> io::Result<Self> {
        Self::of(BufReader::with_capacity(BUFFER_BYTES, Counting(File::open(path)?, progress.clone())))
    }

    pub fn of_open(file: &OpenFile, progress: &Progress) -> io::Result<Self> {
        let whole = Self::of(BufReader::with_capacity(BUFFER_BYTES, Counting(file.clone(), progress.clone())))?;
        Ok(Self { stream: Box::new(whole.stream.take(file.content_limit)), ..whole })
    }

    /// Bytes that are taken as they are, whatever they start with.
    pub(super) fn plain(bytes: Bytes) -> Self {
        Self { stream: Box::new(io::Cursor::new(bytes)), compressed: false, hasher: Xxh3::new(), bytes: 0 }
    }

    pub fn of(mut file: impl BufRead + Send + 'static) -> io::Result<Self> {
        let start = file.fill_buf()?;
        let (gzip, zstd) =
            (start.starts_with(GZIP_MAGIC), start.starts_with(ZSTD_MAGIC) || start.starts_with(ZSTD_SKIPPED_FRAME));
        let stream: Box<dyn Read + Send> = match (gzip, zstd) {
            (true, _) => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            (_, true) => Box::new(zstd::Decoder::with_buffer(file)?),
            _ => Box::new(file),
        };
        Ok(Self { stream, compressed: gzip || zstd, hasher: Xxh3::new(), bytes: 0 })
    }

    pub fn is_compressed(&self) -> bool {
        self.compressed
    }

    /// Of all that has been read.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint { bytes: self.bytes, hash: format!("{:032x}", self.hasher.digest128()) }
    }

    /// Reads on to `length` bytes, or to the end, keeping nothing.
    pub fn pass_to(&mut self, length: u64) -> io::Result<()> {
        let wanted = length.saturating_sub(self.bytes);
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES * 4, self.take(wanted)), &mut io::sink()).map(drop)
    }
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer).map_err(|error| match error.raw_os_error() {
            None if self.compressed => io::Error::other(InputError::Unreadable(text!(
                "the archive is cut off or damaged ({error}); load it again once it is complete"
            ))),
            _ => error,
        })?;
        self.hasher.update(&buffer[..count]);
        self.bytes += count as u64;
        Ok(count)
    }
}

/// The fingerprints of a file's first `lengths` bytes, which must rise. They stop at the file's end.
pub fn fingerprints(file: &OpenFile, lengths: &[u64]) -> Result<Vec<Fingerprint>, InputError> {
    let mut file = Decompressed::of_open(file, &Progress::default())?;
    let mut found = Vec::new();
    for &length in lengths {
        file.pass_to(length)?;
        found.push(file.fingerprint());
    }
    Ok(found)
}
