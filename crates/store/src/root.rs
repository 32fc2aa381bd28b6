//! Where a store's folder is: how its paths become keys, and its failures messages.

use std::{borrow::Cow, fmt, io, ops::Range, path::PathBuf, sync::Arc};

use bytes::Bytes;
use lakegate_error::{Error, Result};
use object_store::{ObjectStore, ObjectStoreExt, path::Path};

use crate::{Backend, Storage, runtime};

#[derive(Clone)]
pub(crate) struct Root {
    pub storage: Storage,
    pub location: String,
    pub backend: Arc<dyn Backend>,
    pub objects: Arc<dyn ObjectStore>,
    pub prefix: Path,
    /// Whether the private folder's files are in their relocated place.
    pub is_relocated: bool,
}

/// A client's own form would show its settings.
impl fmt::Debug for Root {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(formatter)
    }
}

impl Root {
    fn stored_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        self.storage
            .private_folder
            .filter(|_| self.is_relocated)
            .map_or(path.into(), |folder| folder.relocated_path(path))
    }

    /// A file's name as messages show it.
    pub fn describe(&self, path: &str) -> String {
        format!("{}/{}", self.location.trim_end_matches('/'), self.stored_path(path))
    }

    /// Part of a file. The range must start inside it, and is cut at its end.
    pub fn get_range(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        self.wait(self.objects.get_range(&self.key(path)?, range)).map_err(|cause| self.failure("read", path, &cause))
    }

    /// Removes the folders that deleting `path` left empty, so that a refused load leaves no trace.
    pub fn remove_empty_folders(&self, path: &str) {
        let (Ok(Some(file)), Some(root)) = (self.local_path(path), self.backend.local_folder()) else { return };
        for folder in file.ancestors().skip(1).take_while(|folder| folder.starts_with(&root.path)) {
            if (folder == root.path && root.existed) || std::fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }

    /// `verb` completes "cannot ... FILE".
    pub fn failure(&self, verb: &str, path: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
        let doing = format!("{verb} {}", self.describe(path));
        let causes = std::iter::successors(Some(cause), |cause| cause.source());
        for cause in causes.clone().filter(|_| !self.is_on_disk()) {
            let cause =
                cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref).map_or(cause, |inner| inner as _);
            if let Some(error) = cause.downcast_ref::<Error>() {
                return error.clone();
            } else if let Some(error) = cause.downcast_ref() {
                return self.backend.explain(doing, error);
            }
        }
        let io = causes.filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
        match io.map(|io| (io, io.kind())) {
            Some((io, kind)) if verb != "read" || (io.raw_os_error().is_some() && kind != io::ErrorKind::NotFound) => {
                Error::storage(doing, io::Error::new(kind, io.to_string()))
            }
            Some((io, _)) => Error::damaged(doing, io.to_string()),
            None if verb == "read" => Error::damaged(doing, cause.to_string()),
            None => Error::storage(doing, cause.to_string()),
        }
    }

    pub fn if_found<T>(&self, verb: &str, path: &str, outcome: object_store::Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(found) => Ok(Some(found)),
            Err(cause) if self.backend.is_missing_object(&cause) => Ok(None),
            Err(cause) => Err(self.failure(verb, path, &cause)),
        }
    }

    /// Parsing refuses `..`, so no path in a log leads out of the table.
    fn relative(&self, path: &str) -> Result<Path> {
        Path::parse(self.stored_path(path)).map_err(|cause| self.failure("use", path, &cause))
    }

    pub fn key(&self, path: &str) -> Result<Path> {
        Ok(self.prefix.parts().chain(self.relative(path)?.parts()).collect())
    }

    pub fn local_path(&self, path: &str) -> Result<Option<PathBuf>> {
        let Some(folder) = self.backend.local_folder() else { return Ok(None) };
        Ok(Some(folder.path.join(self.relative(path)?.as_ref())))
    }

    pub fn is_on_disk(&self) -> bool {
        self.backend.local_folder().is_some()
    }

    /// Outside a Tokio runtime the local store works on the calling thread, so none is started for it.
    pub fn wait<F: Future>(&self, future: F) -> F::Output {
        if self.is_on_disk() { runtime::block_on(future) } else { self.storage.runtime.wait(future) }
    }
}
