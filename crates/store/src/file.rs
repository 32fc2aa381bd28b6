//! One file as a stream, wherever it is stored.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use lakegate_error::{Result, threads::lock};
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
            Writer::Disk(writer) => writer.file.write(bytes),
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
    content: Arc<Content>,
    size: u64,
    position: u64,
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
        Ok(Self { content: Arc::new(content), size, position: 0 })
    }

    fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &*self.content {
            Content::Disk(file) => {
                let mut file = lock(file);
                file.seek(SeekFrom::Start(self.position))?;
                file.read(buffer)?
            }
            Content::Object(blocks) => blocks.read_at(self.position, buffer)?,
        };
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
