//! One file as a stream, wherever it is stored.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex, OnceLock},
};

use bytes::Bytes;
use lakegate_error::{Error, Result, threads::lock};
use parquet::file::reader::{ChunkReader, Length};

use crate::{
    local::DiskWriter,
    remote::{Blocks, ObjectWriter},
    root::Root,
};

/// A file being written. It is deleted unless it is finished.
#[derive(Debug)]
pub struct Upload(Writer);

#[derive(Debug)]
enum Writer {
    Disk(DiskWriter),
    Object(ObjectWriter),
}

impl Upload {
    pub(crate) fn start(root: &Arc<Root>, path: &str) -> Result<Self> {
        Ok(Self(match root.local_path(path)? {
            Some(local_path) => Writer::Disk(DiskWriter::start(root, path, local_path)?),
            None => Writer::Object(ObjectWriter::start(root, path)?),
        }))
    }

    /// Lets a disk store what is written so far while the caller goes on, so that [`Self::finish`] waits less.
    pub fn start_sync(&mut self) -> io::Result<()> {
        if let Writer::Disk(writer) = &mut self.0 { writer.start_sync() } else { Ok(()) }
    }

    /// Makes the file and its name durable, and returns its size.
    pub fn finish(self) -> Result<u64> {
        match self.0 {
            Writer::Disk(writer) => writer.finish(),
            Writer::Object(writer) => writer.finish(),
        }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Writer::Disk(writer) => writer.write(bytes),
            Writer::Object(writer) => writer.write(bytes),
        }
    }

    /// Nothing reads the file before it is finished.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads the parts of a file that Parquet asks for. Clones can read at the same time.
#[derive(Debug, Clone)]
pub struct FileReader {
    file: Arc<OpenFile>,
    size: u64,
    position: u64,
}

#[derive(Debug)]
struct OpenFile {
    root: Arc<Root>,
    path: String,
    content: Content,
    /// Arrow's reader passes a cause on as text, in which an outage looks like damage.
    first_failure: OnceLock<Error>,
}

#[derive(Debug)]
enum Content {
    Disk(Mutex<File>),
    Object(Blocks),
}

impl FileReader {
    pub(crate) fn open(root: &Arc<Root>, path: &str) -> Result<Self> {
        let (size, content) = match root.local_path(path)? {
            Some(local_path) => File::open(local_path)
                .and_then(|file| Ok((file.metadata()?.len(), Content::Disk(file.into()))))
                .map_err(|cause| root.failure("read", path, &cause))?,
            None => Blocks::open(root, path).map(|blocks| (blocks.size, Content::Object(blocks)))?,
        };
        let file = OpenFile { root: root.clone(), path: path.to_owned(), content, first_failure: OnceLock::new() };
        Ok(Self { file: Arc::new(file), size, position: 0 })
    }

    /// Why decoding this file failed with `cause`: a read that failed, or else damage.
    pub fn failure(&self, cause: &(dyn std::error::Error + 'static)) -> Error {
        let OpenFile { root, path, first_failure, .. } = &*self.file;
        first_failure.get().cloned().unwrap_or_else(|| root.failure("read", path, cause))
    }

    fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.file.content {
            Content::Disk(file) => {
                let mut file = lock(file);
                file.seek(SeekFrom::Start(self.position)).and_then(|_| file.read(buffer))
            }
            Content::Object(blocks) => blocks.read_at(self.position, buffer),
        };
        let count = count.inspect_err(|cause| drop(self.file.first_failure.set(self.failure(cause))))?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for FileReader {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for FileReader {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        // A damaged footer can ask for any length, so it is checked before memory is taken.
        if start.saturating_add(length as u64) > self.size {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
