//! The copies on disk of the objects that are being read.

use std::{
    collections::VecDeque,
    fs::{self, File},
    path::{Path, PathBuf},
    thread,
};

use tempfile::TempDir;

use super::{Found, found::Object};
use crate::{Error, Result};

/// Copies are kept up to this size in all, since a write may read its input twice. One object may be larger.
const KEPT_BYTES: u64 = 512 << 20;

/// Small objects come several at a time, because each mostly waits for its first byte.
const AHEAD_BYTES: u64 = 64 << 20;

const AHEAD_OBJECTS: usize = 16;

/// The folder that holds copies of objects.
#[derive(Default)]
pub struct Downloads {
    folder: Option<TempDir>,
    /// Oldest first, with their sizes.
    kept: VecDeque<(PathBuf, u64)>,
    kept_bytes: u64,
}

impl Downloads {
    /// Where the input with this number is once it has been fetched.
    pub fn place(&mut self, number: usize) -> Result<PathBuf> {
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(TempDir::new().map_err(|cause| Error::storage("make a temporary folder", cause))?),
        };
        Ok(folder.path().join(number.to_string()))
    }

    /// Puts `wanted` on disk if it is an object, and with it some of those that will be read `later`.
    pub fn fetch<'a>(&mut self, wanted: &'a Found, later: impl Iterator<Item = &'a Found>) -> Result<()> {
        let absent = |found: &'a Found| Some((found.object.as_ref()?, &*found.file.path)).filter(|it| !it.1.exists());
        let Some(first) = absent(wanted) else { return Ok(()) };
        let (mut batch, mut bytes) = (vec![first], wanted.size);
        for (object, path) in later.take(AHEAD_OBJECTS - 1).filter_map(absent) {
            if bytes + object.meta.size > AHEAD_BYTES {
                break;
            }
            bytes += object.meta.size;
            batch.push((object, path));
        }
        while self.kept_bytes + bytes > KEPT_BYTES
            && let Some((path, size)) = self.kept.pop_front()
        {
            self.kept_bytes -= size;
            let _ = fs::remove_file(path);
        }
        self.kept.extend(batch.iter().map(|(object, path)| (path.to_path_buf(), object.meta.size)));
        self.kept_bytes += bytes;
        thread::scope(|scope| {
            let copies: Vec<_> = batch.iter().map(|(object, path)| scope.spawn(|| download(object, path))).collect();
            copies.into_iter().try_for_each(|copy| copy.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }
}

fn download(object: &Object, path: &Path) -> Result<()> {
    let file = File::create(path);
    let mut file = file.map_err(|cause| Error::storage(format!("copy {} to a temporary file", object.url()), cause))?;
    object.bucket.download(&object.meta, &mut file).inspect_err(|_| _ = fs::remove_file(path))
}
