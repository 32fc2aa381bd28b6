//! One fixed length of one open file, which stays the same while the file grows or is renamed.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};

use crate::Folders;

/// A file that was emptied and has grown back is told by this many of the last bytes.
const ENDING_BYTES: u64 = 1024;

/// A file that can be read more than once.
#[derive(Debug, Clone)]
pub struct InputFile {
    /// The name that reports and quarantined records give it. Its ending suggests the format.
    pub source: Arc<str>,
    pub path: PathBuf,
    pub folders: Folders,
}

/// What the file system says of a file, and a rename does not change. Times are nanoseconds since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileIdentity {
    pub inode: Option<u64>,
    pub created: Option<u64>,
    pub modified: u64,
}

impl FileIdentity {
    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok();
        #[cfg(unix)]
        let inode = Some(std::os::unix::fs::MetadataExt::ino(metadata));
        #[cfg(not(unix))]
        let inode = None;
        let [created, modified] = [metadata.created(), metadata.modified()].map(|time| time.ok().and_then(nanoseconds));
        Self { inode, created, modified: modified.unwrap_or(0) }
    }

    /// An inode alone names no file, since the next new file gets that of a deleted one.
    pub fn id(&self) -> Option<(u64, u64)> {
        self.inode.zip(self.created)
    }
}

#[derive(Debug, Clone)]
pub struct OpenFile {
    file: Arc<Mutex<File>>,
    length: u64,
    ending: Arc<[u8]>,
    /// Where reading stops, in bytes after decompression.
    pub(super) content_limit: u64,
    position: u64,
}

fn truncated() -> io::Error {
    io::Error::other("it was truncated or rewritten while it was read")
}

impl OpenFile {
    /// The first `length` bytes of `file`.
    pub fn new(file: File, length: u64) -> io::Result<Self> {
        let file = Arc::new(Mutex::new(file));
        let opened = Self { file, length, ending: Arc::default(), content_limit: u64::MAX, position: 0 };
        Ok(Self { ending: opened.read_ending()?.into(), ..opened })
    }

    /// The file as it was when it had only this much content.
    pub fn cut_to(&self, content_bytes: u64) -> Self {
        Self { content_limit: content_bytes, ..self.clone() }
    }

    /// Its first `length` stored bytes. Reading them to their end notices a rewrite, as it does for the whole.
    pub fn shortened(&self, length: u64) -> io::Result<Self> {
        let shorter = Self { length, ..self.clone() };
        let ending = shorter.read_ending()?.into();
        if self.is_intact() { Ok(Self { ending, ..shorter }) } else { Err(truncated()) }
    }

    /// Whether the file still has the bytes that it was opened with.
    pub fn is_intact(&self) -> bool {
        self.read_ending().is_ok_and(|ending| *ending == *self.ending)
    }

    fn read_ending(&self) -> io::Result<Vec<u8>> {
        self.last_bytes(ENDING_BYTES).map(|(_, ending)| ending)
    }

    /// At most `count` bytes, as they are stored, and where they start.
    pub(super) fn last_bytes(&self, count: u64) -> io::Result<(u64, Vec<u8>)> {
        let position = self.length.saturating_sub(count);
        let mut bytes = vec![0; (self.length - position) as usize];
        Self { position, ..self.clone() }.read_exact(&mut bytes).map(|()| (position, bytes))
    }
}

/// Each clone reads on from its own position.
impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.length - self.position).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return if self.is_intact() { Ok(0) } else { Err(truncated()) };
        }
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(&mut buffer[..wanted])?;
        self.position += count as u64;
        if count == 0 { Err(truncated()) } else { Ok(count) }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use super::*;

    #[test]
    fn it_outlasts_growth_and_a_rename_and_notices_a_rewrite() {
        let folder = tempfile::tempdir().unwrap();
        let [path, rotated] = ["a", "b"].map(|name| folder.path().join(name));
        fs::write(&path, "one\n").unwrap();
        let file = OpenFile::new(File::open(&path).unwrap(), 4).unwrap();
        File::options().append(true).open(&path).unwrap().write_all(b"two\n").unwrap();
        fs::rename(&path, &rotated).unwrap();
        assert_eq!(io::read_to_string(file.clone()).unwrap(), "one\n");
        let start = file.shortened(2).unwrap();
        assert_eq!(io::read_to_string(start.clone()).unwrap(), "on");
        for content in ["", "three\n"] {
            fs::write(&rotated, content).unwrap();
            assert!(file.shortened(2).is_err() && io::read_to_string(start.clone()).is_err());
            assert!(!file.is_intact() && io::read_to_string(file.clone()).is_err());
        }
    }
}
