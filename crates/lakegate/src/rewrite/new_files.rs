//! Data files that are deleted unless a commit names them.

use lakegate_delta::{AddFile, delete_files};

use crate::Store;

/// Data files that no commit names yet. Dropping this deletes them, unless [`Self::keep`] was called.
pub struct NewFiles {
    store: Store,
    files: Vec<AddFile>,
    kept: bool,
}

impl NewFiles {
    pub fn new(store: &Store) -> Self {
        Self { store: store.clone(), files: Vec::new(), kept: false }
    }

    pub fn extend(&mut self, files: Vec<AddFile>) {
        self.files.extend(files);
    }

    pub fn all(&self) -> &[AddFile] {
        &self.files
    }

    /// Call it once a commit names the files, or may.
    pub fn keep(&mut self) {
        self.kept = true;
    }
}

impl Drop for NewFiles {
    fn drop(&mut self) {
        if !self.kept {
            delete_files(&self.store, &self.files);
        }
    }
}
