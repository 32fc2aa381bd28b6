//! The files of one table. Every call blocks, and paths are relative to the table and not escaped.

mod local;

use std::{io, path::PathBuf, sync::Arc};

use bytes::Bytes;
use chrono::{DateTime, Utc};
// Outside a Tokio runtime the local store works on the calling thread, so none is started.
use futures::{TryStreamExt, executor::block_on};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, local::LocalFileSystem, path::Path};

pub use local::{FileReader, Upload};

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Store(Arc<Root>);

#[derive(Debug)]
struct Root {
    location: String,
    objects: Box<dyn ObjectStore>,
    prefix: Path,
    folder: PathBuf,
    folder_existed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredFile {
    pub path: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
}

impl Store {
    /// Takes a path or a `file:` URL, and creates nothing.
    pub fn open(location: &str) -> Result<Self> {
        let folder = local::resolve(location)?;
        let prefix = Path::from_absolute_path(&folder)
            .map_err(|cause| Error::invalid(format!("{location} cannot be a table's location: {cause}")))?;
        let objects = Box::new(LocalFileSystem::new().with_fsync(true));
        Ok(Self(Arc::new(Root { location: location.into(), objects, prefix, folder_existed: folder.exists(), folder })))
    }

    /// The location as it was given.
    pub fn location(&self) -> &str {
        &self.0.location
    }

    /// A file's name as messages show it.
    pub fn describe(&self, path: &str) -> String {
        format!("{}/{path}", self.location().trim_end_matches('/'))
    }

    pub fn get(&self, path: &str) -> Result<Option<Bytes>> {
        let key = self.key(path)?;
        self.if_found("read", path, block_on(async { self.0.objects.get(&key).await?.bytes().await }))
    }

    /// Writes or replaces a file, atomically and durably.
    pub fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        let outcome = block_on(self.0.objects.put(&self.key(path)?, bytes.into()));
        outcome.map(drop).map_err(|cause| self.failure("write", path, &cause))
    }

    /// Like [`Self::put`], but changes nothing and answers `false` if the file exists.
    pub fn put_if_absent(&self, path: &str, bytes: Bytes) -> Result<bool> {
        match block_on(self.0.objects.put_opts(&self.key(path)?, bytes.into(), PutMode::Create.into())) {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(cause) => Err(self.failure("write", path, &cause)),
        }
    }

    /// A file that is already gone counts as deleted.
    pub fn delete(&self, path: &str) -> Result<()> {
        self.if_found("delete", path, block_on(self.0.objects.delete(&self.key(path)?))).map(drop)
    }

    pub fn size(&self, path: &str) -> Result<Option<u64>> {
        Ok(self.stat(path)?.map(|file| file.size))
    }

    pub fn stat(&self, path: &str) -> Result<Option<StoredFile>> {
        let found = self.if_found("read", path, block_on(self.0.objects.head(&self.key(path)?)))?;
        Ok(found.map(|object| self.stored_file(object)))
    }

    /// Every file below a folder, at any depth, sorted by path. The table's own folder is `""`.
    pub fn list(&self, prefix: &str) -> Result<Vec<StoredFile>> {
        let listing = self.0.objects.list(Some(&self.key(prefix)?)).map_ok(|object| self.stored_file(object));
        let mut files: Vec<_> = self.if_found("list", prefix, block_on(listing.try_collect()))?.unwrap_or_default();
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// The names directly in a folder, in no order. It is far cheaper than [`Self::list`] on a long log.
    pub fn names(&self, folder: &str) -> Result<Vec<String>> {
        local::names(&self.local_path(folder)?).map_err(|cause| self.failure("list", folder, &cause))
    }

    /// The names of the folders directly in a folder, in no order.
    pub fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let listing =
            self.if_found("list", folder, block_on(self.0.objects.list_with_delimiter(Some(&self.key(folder)?))))?;
        let folders = listing.into_iter().flat_map(|listing| listing.common_prefixes);
        Ok(folders.filter_map(|path| path.filename().map(str::to_owned)).collect())
    }

    /// Starts a file that does not exist yet. It may be seen unfinished, so nothing should name it before then.
    pub fn create(&self, path: &str) -> Result<Upload> {
        Upload::start(self, path)
    }

    pub fn reader(&self, path: &str) -> Result<FileReader> {
        FileReader::open(&self.local_path(path)?).map_err(|cause| self.failure("read", path, &cause))
    }

    /// Removes the folders that deleting `path` left empty, so that a refused load leaves no trace.
    pub(crate) fn remove_empty_folders(&self, path: &str) {
        let Ok(file) = self.local_path(path) else { return };
        let Root { folder: root, folder_existed, .. } = &*self.0;
        for folder in file.ancestors().skip(1).take_while(|folder| folder.starts_with(root)) {
            if (folder == root && *folder_existed) || std::fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }

    /// `verb` completes "cannot ... FILE".
    pub(crate) fn failure(&self, verb: &str, path: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
        let doing = format!("{verb} {}", self.describe(path));
        let causes = std::iter::successors(Some(cause), |cause| cause.source());
        match causes.filter_map(|cause| cause.downcast_ref::<io::Error>()).last() {
            Some(cause) if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                Error::storage(doing, format!("the disk is full: {cause}")).with_hint("free some space and try again")
            }
            Some(cause) => Error::storage(doing, cause),
            None => Error::storage(doing, cause),
        }
    }

    fn if_found<T>(&self, verb: &str, path: &str, outcome: object_store::Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.failure(verb, path, &cause)),
        }
    }

    /// Parsing refuses `..`, so no path in a log leads out of the table.
    fn relative(&self, path: &str) -> Result<Path> {
        Path::parse(path).map_err(|cause| self.failure("use", path, &cause))
    }

    fn key(&self, path: &str) -> Result<Path> {
        Ok(self.0.prefix.parts().chain(self.relative(path)?.parts()).collect())
    }

    fn local_path(&self, path: &str) -> Result<PathBuf> {
        Ok(self.0.folder.join(self.relative(path)?.as_ref()))
    }

    fn stored_file(&self, object: ObjectMeta) -> StoredFile {
        let path = object.location.parts().skip(self.0.prefix.parts().count()).collect::<Path>().into();
        StoredFile { path, size: object.size, modified: object.last_modified }
    }
}

#[cfg(test)]
pub(crate) fn temporary() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&format!("{}/订单 50%25 #1", folder.path().display())).unwrap();
    (folder, store)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn names_reach_the_disk_as_they_are() {
        let (folder, store) = temporary();
        assert!(store.list("").unwrap().is_empty() && folder.path().read_dir().unwrap().next().is_none());

        store.put("x=a%2Fb/one", "1".into()).unwrap();
        let mut upload = store.create("x=a%2Fb/two").unwrap();
        upload.write_all(b"22").unwrap();
        assert_eq!(upload.finish().unwrap(), 2);

        assert!(folder.path().join("订单 50%25 #1/x=a%2Fb/one").exists());
        let listed: Vec<_> = store.list("").unwrap().into_iter().map(|file| (file.path, file.size)).collect();
        assert_eq!(listed, [("x=a%2Fb/one".into(), 1), ("x=a%2Fb/two".into(), 2)]);
    }

    #[test]
    fn the_first_put_if_absent_wins() {
        let (_folder, store) = temporary();
        assert!(store.put_if_absent("a", "first".into()).unwrap());
        assert!(!store.put_if_absent("a", "second".into()).unwrap());
        assert_eq!(store.get("a").unwrap().unwrap(), "first");
    }

    #[test]
    fn an_unfinished_upload_leaves_nothing() {
        let (folder, store) = temporary();
        store.create("a/b").unwrap().write_all(b"half").unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn no_path_leads_out_of_the_table() {
        let (_folder, store) = temporary();
        assert!(store.put("../a", "1".into()).is_err() && store.create("../a").is_err());
    }

    #[test]
    fn a_full_disk_is_named() {
        let (_folder, store) = temporary();
        let cause = parquet::errors::ParquetError::from(io::Error::from(io::ErrorKind::StorageFull));
        assert!(store.failure("write", "a", &cause).message.contains("the disk is full"));
    }

    #[test]
    fn other_schemes_are_unsupported() {
        assert_eq!(Store::open("hdfs://lake/t").unwrap_err().kind, ErrorKind::Unsupported);
    }
}
