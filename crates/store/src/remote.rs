//! Streaming to and from an object store, in bounded memory.

use std::{
    collections::VecDeque,
    io, mem,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use lakegate_error::{Result, threads::lock};
use object_store::{GetOptions, GetRange, MultipartUpload, ObjectStoreExt, path::Path};
use tokio::task::JoinHandle;

use crate::root::Root;

/// S3 takes parts of 5 MiB and more, and some servers want all but the last of one size.
const PART_BYTES: usize = 8 << 20;
const BLOCK_BYTES: u64 = 2 << 20;
/// Parquet reads all the columns of a row group side by side, so there must be room for a whole group.
const KEPT_BLOCKS: usize = 32;

/// An object being written. A small one takes one request; a large one sends a part while the next is filled.
#[derive(Debug)]
pub(crate) struct ObjectWriter {
    root: Arc<Root>,
    path: String,
    key: Path,
    part: Vec<u8>,
    size: u64,
    multipart: Option<Box<dyn MultipartUpload>>,
    sending: Option<JoinHandle<object_store::Result<()>>>,
}

impl ObjectWriter {
    pub fn start(root: &Arc<Root>, path: &str) -> Result<Self> {
        let (root, key, path) = (root.clone(), root.key(path)?, path.to_owned());
        Ok(Self { root, path, key, part: Vec::new(), size: 0, multipart: None, sending: None })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.part.len() == PART_BYTES {
            self.root
                .clone()
                .wait(self.send_part())
                .map_err(|cause| io::Error::other(self.root.failure("write", &self.path, &cause)))?;
        }
        let taken = bytes.len().min(PART_BYTES - self.part.len());
        self.part.extend_from_slice(&bytes[..taken]);
        self.size += taken as u64;
        Ok(taken)
    }

    pub fn finish(mut self) -> Result<u64> {
        self.root
            .clone()
            .wait(self.complete())
            .map(|()| self.size)
            .map_err(|cause| self.root.failure("write", &self.path, &cause))
    }

    async fn send_part(&mut self) -> object_store::Result<()> {
        self.part_sent().await?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => none.insert(self.root.objects.put_multipart(&self.key).await?),
        };
        self.sending =
            Some(self.root.storage.runtime.handle().spawn(multipart.put_part(mem::take(&mut self.part).into())));
        Ok(())
    }

    async fn part_sent(&mut self) -> object_store::Result<()> {
        match self.sending.take() {
            Some(sending) => sending.await?,
            None => Ok(()),
        }
    }

    async fn complete(&mut self) -> object_store::Result<()> {
        if self.multipart.is_none() {
            return self.root.objects.put(&self.key, mem::take(&mut self.part).into()).await.map(drop);
        }
        self.send_part().await?;
        self.part_sent().await?;
        if let Some(multipart) = &mut self.multipart {
            multipart.complete().await?;
        }
        self.multipart = None;
        Ok(())
    }
}

impl Drop for ObjectWriter {
    fn drop(&mut self) {
        if let Some(mut multipart) = self.multipart.take() {
            // A part that arrives after the abort would be kept, and billed.
            let _ = self.root.clone().wait(self.part_sent());
            let _ = self.root.wait(multipart.abort());
        }
    }
}

/// An object read in blocks. They count from its end, so that the first request brings the size, a Parquet footer,
/// and all of a small file.
#[derive(Debug)]
pub(crate) struct Blocks {
    root: Arc<Root>,
    path: String,
    pub size: u64,
    /// By number, the most recently used first.
    kept: Mutex<VecDeque<(u64, Bytes)>>,
}

impl Blocks {
    pub fn open(root: &Arc<Root>, path: &str) -> Result<Self> {
        let key = root.key(path)?;
        let tail = root.wait(async {
            let range = match root.backend.takes_suffix_ranges() {
                true => Some(GetRange::Suffix(BLOCK_BYTES)),
                false => root.objects.head(&key).await?.size.checked_sub(BLOCK_BYTES).map(GetRange::Offset),
            };
            let options = GetOptions { range, ..GetOptions::default() };
            let answer = root.objects.get_opts(&key, options).await?;
            Ok::<_, object_store::Error>((answer.meta.size, answer.bytes().await?))
        });
        let (size, tail) = tail.map_err(|cause| root.failure("read", path, &cause))?;
        Ok(Self { root: root.clone(), path: path.into(), size, kept: Mutex::new([(0, tail)].into()) })
    }

    pub fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if position >= self.size {
            return Ok(0);
        }
        let number = (self.size - 1 - position) / BLOCK_BYTES;
        let end = self.size - number * BLOCK_BYTES;
        let start = end.saturating_sub(BLOCK_BYTES);
        let mut kept = lock(&self.kept);
        let block = match kept.iter().position(|(kept, _)| *kept == number).and_then(|at| kept.remove(at)) {
            Some((_, block)) => block,
            None => self.root.get_range(&self.path, start..end).map_err(io::Error::other)?,
        };
        kept.truncate(KEPT_BLOCKS - 1);
        kept.push_front((number, block.clone()));
        io::Read::read(&mut block.get((position - start) as usize..).unwrap_or_default(), buffer)
    }
}
