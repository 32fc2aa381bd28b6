//! One input file.

use std::{ffi::OsStr, path::Path, sync::Arc};

use lakegate_formats::input::{InputFile, checked_schema, read_batches};
use lakegate_rules::Schema;
use lakegate_store::{Bucket, ObjectMeta, Storage};
use tempfile::TempPath;

use crate::{Error, Store, error, ledger::Stamp};

pub struct Found {
    pub file: InputFile,
    /// What the ledger knows it by. A stream has no such path.
    pub path: Option<String>,
    pub size: u64,
    pub stamp: Option<Stamp>,
    /// Set if the file is on disk only once [`super::Downloads::fetch`] has put it there.
    pub object: Option<Object>,
    /// The copy of a stream or a download.
    pub(super) spool: Option<TempPath>,
}

pub(super) fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    error!(NoSuchFile, "cannot read {file}: {cause}", file = path.display(), cause)
}

pub fn is_input(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    // Excel marks a workbook that is open with a file whose name starts with `~$`.
    !(name.starts_with(b".") || name.starts_with(b"~$") || name.starts_with(b"_") || name.ends_with(b".tmp"))
}

/// Above this size, a Parquet object's schema is read from its footer alone.
const FOOTER_ONLY_BYTES: u64 = 4 << 20;

pub struct Object {
    pub bucket: Arc<dyn Bucket>,
    pub meta: ObjectMeta,
}

impl Object {
    pub fn url(&self) -> String {
        self.bucket.url(self.meta.location.as_ref())
    }

    /// None if the object is better downloaded, which also names whatever is wrong with it.
    pub fn parquet_schema(&self, storage: &Storage) -> Option<Schema> {
        let store = Store::open(storage, &self.bucket.url("")).ok().filter(|_| self.meta.size > FOOTER_ONLY_BYTES)?;
        let (batches, _) = read_batches(store.reader(self.meta.location.as_ref()).ok()?).ok()?;
        checked_schema(&arrow::array::RecordBatchReader::schema(&batches)).ok()
    }
}
