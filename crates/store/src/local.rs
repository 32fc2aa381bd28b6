//! Streaming to and from local disk, where the object store's asynchronous parts would only add copies.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
    thread::{self, JoinHandle},
};

use lakegate_error::Result;

use crate::root::Root;

const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// A smaller file is synced in less time than is worth a thread.
const EARLY_SYNC_BYTES: u64 = 1 << 20;

/// Those that sort after `start`.
pub(crate) fn names(folder: &Path, start: &str) -> io::Result<Vec<String>> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().ok().filter(|name| name.as_str() > start);
    match fs::read_dir(folder) {
        Ok(entries) => entries.filter_map(|entry| entry.map(name).transpose()).collect(),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(cause) => Err(cause),
    }
}

/// A file being written. It is deleted unless it is finished.
#[derive(Debug)]
pub(crate) struct DiskWriter {
    root: Arc<Root>,
    path: String,
    local_path: PathBuf,
    file: BufWriter<File>,
    size: u64,
    early_sync: Option<JoinHandle<io::Result<()>>>,
    finished: bool,
}

impl DiskWriter {
    pub fn start(root: &Arc<Root>, path: &str, local_path: PathBuf) -> Result<Self> {
        let file = create_with_folders(&local_path).map_err(|cause| root.failure("write", path, &cause))?;
        let file = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        Ok(Self { root: root.clone(), path: path.into(), local_path, file, size: 0, early_sync: None, finished: false })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|taken| self.size += *taken as u64)
    }

    pub fn start_sync(&mut self) -> io::Result<()> {
        if self.size < EARLY_SYNC_BYTES || self.early_sync.as_ref().is_some_and(|sync| !sync.is_finished()) {
            return Ok(());
        }
        self.end_early_sync()?;
        self.file.flush()?;
        let file = self.file.get_ref().try_clone()?;
        self.early_sync = Some(thread::Builder::new().spawn(move || file.sync_data())?);
        Ok(())
    }

    /// The system reports a failed write to one sync only, so a later one that succeeds says nothing of it.
    fn end_early_sync(&mut self) -> io::Result<()> {
        self.early_sync.take().map_or(Ok(()), |sync| sync.join().expect("a sync does not panic"))
    }

    /// Makes the file and its name durable, and returns its size.
    pub fn finish(mut self) -> Result<u64> {
        self.sync().map_err(|cause| self.root.failure("write", &self.path, &cause))?;
        self.finished = true;
        Ok(self.size)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_all()?;
        self.end_early_sync()?;
        sync_parent(&self.local_path)
    }
}

impl Drop for DiskWriter {
    fn drop(&mut self) {
        if !self.finished && fs::remove_file(&self.local_path).is_ok() {
            self.root.remove_empty_folders(&self.path);
        }
    }
}

fn create_with_folders(path: &Path) -> io::Result<File> {
    let mut outcome = File::create_new(path);
    // Another writer's clean-up may remove a folder again while it is still empty.
    for _ in 0..3 {
        if outcome.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound) {
            outcome = create_parent(path).and_then(|()| File::create_new(path));
        }
    }
    outcome
}

fn create_parent(path: &Path) -> io::Result<()> {
    let Some(folder) = path.parent().filter(|folder| !folder.is_dir()) else { return Ok(()) };
    create_parent(folder)?;
    match fs::create_dir(folder) {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(cause),
        _ => sync_parent(folder),
    }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}
