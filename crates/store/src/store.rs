//! The files of one folder. Every call blocks, and paths are relative to the folder and not escaped.

use std::{borrow::Cow, ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use futures::{TryStreamExt, future};
use lakegate_error::{Error, Result, error, threads::in_parallel};
use object_store::{ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, path::Path};

use crate::{Backend, Bucket, FileReader, Storage, Upload, backend::Custom, disk::Disk, local, odd_keys, root::Root};

#[derive(Debug, Clone)]
pub struct Store(Arc<Root>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoredFile {
    pub path: String,
    pub size: u64,
    pub modified: DateTime<Utc>,
}

impl Store {
    /// Takes a path, a `file:` URL or a cloud's URL, and creates nothing.
    pub fn open(storage: &Storage, location: &str) -> Result<Self> {
        let unusable = |cause: object_store::path::Error| {
            error!(InvalidLocation, "{table} cannot be a table's location: {cause}", table = location, cause)
        };
        let (prefix, backend): (_, Arc<dyn Backend>) = match storage.bucket(location)? {
            Some((bucket, key)) => (Path::parse(key).map_err(unusable)?, bucket),
            None => {
                let disk = Disk::at(location)?;
                (Path::from_absolute_path(&disk.0.path).map_err(unusable)?, Arc::new(disk))
            }
        };
        Ok(Self::new(storage, location, backend, prefix))
    }

    /// The root of `objects`, which must honour put-if-absent. `name` is what messages call it.
    /// Every call goes through `objects`, and its `Generic` errors count as transient.
    pub fn over(storage: &Storage, objects: Arc<dyn ObjectStore>, name: &str) -> Self {
        Self::new(storage, name, Arc::new(Custom(objects)), Path::default())
    }

    fn new(storage: &Storage, location: &str, backend: Arc<dyn Backend>, prefix: Path) -> Self {
        let (objects, is_relocated) = (backend.objects(), backend.as_bucket().is_some());
        Self(Arc::new(Root {
            storage: storage.clone(),
            location: location.into(),
            backend,
            objects,
            prefix,
            is_relocated,
        }))
    }

    pub fn storage(&self) -> &Storage {
        &self.0.storage
    }

    /// A file's name as messages show it.
    pub fn describe(&self, path: &str) -> String {
        self.0.describe(path)
    }

    /// The location as it was given.
    pub fn location(&self) -> &str {
        &self.0.location
    }

    pub fn get(&self, path: &str) -> Result<Option<Bytes>> {
        self.find(path, |store| {
            let key = store.0.key(path)?;
            store.0.if_found("read", path, store.0.wait(async { store.0.objects.get(&key).await?.bytes().await }))
        })
    }

    /// Writes or replaces a file, atomically and durably.
    pub fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        let outcome = self.0.wait(self.0.objects.put(&self.0.key(path)?, bytes.into()));
        outcome.map(drop).map_err(|cause| self.failure("write", path, &cause))
    }

    /// Like [`Self::put`], but changes nothing and answers `false` if the file exists. A request that was retried
    /// can find its own first try, and one that ends as unavailable may still take effect.
    pub fn put_if_absent(&self, path: &str, bytes: Bytes) -> Result<bool> {
        self.0.backend.probe_once(&|| self.probe())?;
        self.put_new(path, bytes)
    }

    fn put_new(&self, path: &str, bytes: Bytes) -> Result<bool> {
        let (objects, mode) = self
            .0
            .backend
            .creating_objects()
            .map_or((&*self.0.objects, PutMode::Create), |own| (own, PutMode::Overwrite));
        match self.0.wait(objects.put_opts(&self.0.key(path)?, bytes.into(), mode.into())) {
            Ok(_) => Ok(true),
            Err(cause @ object_store::Error::AlreadyExists { .. })
                if !self.0.backend.is_conflict(&cause) || self.size(path)?.is_some() =>
            {
                Ok(false)
            }
            Err(cause) => Err(self.failure("write", path, &cause)),
        }
    }

    /// Some servers ignore the condition, and there two writers would overwrite each other's commits.
    fn probe(&self) -> Result<()> {
        let file = self.0.storage.private_folder.map_or(".put-if-absent", |folder| folder.probe_file);
        let put = || self.put_new(file, "This file tests that the server refuses to overwrite it.\n".into());
        if !(put()? && put()?) {
            return Ok(());
        }
        let _ = self.delete(file);
        let cause = "the server ignores put-if-absent, so one commit could overwrite another";
        Err(error!(UnsupportedStorage, "cannot write to {table}: {cause}", table = self.location(), cause)
            .with_hint(self.0.backend.put_if_absent_hint()))
    }

    /// A file that is already gone counts as deleted.
    pub fn delete(&self, path: &str) -> Result<()> {
        // A crash in a put leaves `NAME#1` on disk, which the object store refuses to name.
        if let Some(staged) = self.0.local_path(path)?.filter(|_| path.contains('#')) {
            let removed =
                std::fs::remove_file(staged).err().filter(|cause| cause.kind() != std::io::ErrorKind::NotFound);
            return removed.map_or(Ok(()), |cause| Err(self.failure("delete", path, &cause)));
        }
        self.places(path).try_for_each(|store| {
            store.0.if_found("delete", path, store.0.wait(store.0.objects.delete(&store.0.key(path)?))).map(drop)
        })
    }

    pub fn size(&self, path: &str) -> Result<Option<u64>> {
        Ok(self.stat(path)?.map(|file| file.size))
    }

    pub fn stat(&self, path: &str) -> Result<Option<StoredFile>> {
        self.find(path, |store| store.stat_here(path))
    }

    fn stat_here(&self, path: &str) -> Result<Option<StoredFile>> {
        let found = self.0.if_found("read", path, self.0.wait(self.0.objects.head(&self.0.key(path)?)))?;
        Ok(found.map(|object| self.stored_file(object)))
    }

    /// Every file below a folder, at any depth, sorted by path. The table's own folder is `""`.
    /// A key that no table could name, such as one with `//`, is left out.
    pub fn list(&self, prefix: &str) -> Result<Vec<StoredFile>> {
        let mut files = Vec::new();
        for store in self.places(prefix) {
            files.append(&mut store.list_here(prefix)?);
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        Ok(files)
    }

    fn list_here(&self, prefix: &str) -> Result<Vec<StoredFile>> {
        let listing = self.0.objects.list(Some(&self.0.key(prefix)?));
        let listing = listing.try_filter(|object| future::ready(!odd_keys::is_marked(&object.location)));
        let listing = listing.map_ok(|object| self.stored_file(object));
        Ok(self.0.if_found("list", prefix, self.0.wait(listing.try_collect()))?.unwrap_or_default())
    }

    /// The names directly in a folder, in no order. It is far cheaper than [`Self::list`] on a long log.
    pub fn names(&self, folder: &str) -> Result<Vec<String>> {
        let mut names = self.names_here(folder)?;
        for store in self.places(folder).skip(1) {
            names.append(&mut store.names_here(folder)?);
            names.sort_unstable();
            names.dedup();
        }
        Ok(names)
    }

    fn names_here(&self, folder: &str) -> Result<Vec<String>> {
        if let Some(local_path) = self.0.local_path(folder)? {
            return local::names(&local_path, "").map_err(|cause| self.failure("list", folder, &cause));
        }
        let files_and_folders =
            |it: ListResult| it.objects.into_iter().map(|file| file.location).chain(it.common_prefixes);
        Ok(last_names(self.children(folder)?.into_iter().flat_map(files_and_folders)))
    }

    /// The names of a folder's files that sort after `start`, in no order. An object store lists no earlier one.
    pub fn names_after(&self, folder: &str, start: &str) -> Result<Vec<String>> {
        if let Some(local_path) = self.0.local_path(folder)? {
            return local::names(&local_path, start).map_err(|cause| self.failure("list", folder, &cause));
        }
        let (key, offset) = (self.0.key(folder)?, self.0.key(&format!("{folder}/{start}"))?);
        let listing = self.0.objects.list_with_offset(Some(&key), &offset).map_ok(|object| object.location);
        let paths: Vec<_> = self.0.if_found("list", folder, self.0.wait(listing.try_collect()))?.unwrap_or_default();
        Ok(last_names(paths.into_iter().filter(|path| path.parts().count() == offset.parts().count())))
    }

    /// Whether there is such a folder. It costs the same however much lies in it or beside it.
    pub fn has_folder(&self, folder: &str) -> Result<bool> {
        if let Some(local_path) = self.0.local_path(folder)? {
            return Ok(local_path.is_dir());
        }
        let key = self.0.key(folder)?;
        // Relocated private files alone do not make the folder that they are in.
        let mut listing = match self.0.storage.private_folder.and_then(|private| private.past_relocated(folder)) {
            Some(offset) => self.0.objects.list_with_offset(Some(&key), &self.0.key(&offset)?),
            None => self.0.objects.list(Some(&key)),
        };
        let first = self.0.wait(listing.try_next());
        Ok(self.0.if_found("list", folder, first)?.flatten().is_some())
    }

    /// The names of the folders directly in a folder, in no order.
    pub fn folders(&self, folder: &str) -> Result<Vec<String>> {
        Ok(last_names(self.children(folder)?.into_iter().flat_map(|listing| listing.common_prefixes)))
    }

    fn children(&self, folder: &str) -> Result<Option<ListResult>> {
        self.0.if_found("list", folder, self.0.wait(self.0.objects.list_with_delimiter(Some(&self.0.key(folder)?))))
    }

    /// Starts a file that does not exist yet. It may be seen unfinished, so nothing should name it before then.
    pub fn create(&self, path: &str) -> Result<Upload> {
        self.0.backend.probe_once(&|| self.probe())?;
        Upload::start(&self.0, path)
    }

    pub fn reader(&self, path: &str) -> Result<FileReader> {
        FileReader::open(&self.0, path).or_else(|error| match self.places(path).nth(1) {
            Some(other) if matches!(other.stat_here(path), Ok(Some(_))) => FileReader::open(&other.0, path),
            _ => Err(error),
        })
    }

    /// Part of a file. The range must start inside it, and is cut at its end.
    pub fn get_range(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        self.0.get_range(path, range)
    }

    /// A URL from which anyone can `GET` the file until it expires, if the backend has such URLs.
    pub fn signed_url(&self, path: &str, expiry: Duration) -> Result<Option<String>> {
        self.0
            .backend
            .signed_url(&self.0.key(path)?, expiry)
            .map_err(|cause| self.failure("sign a link to", path, &cause))
    }

    /// Whether a key lies in this store's folder.
    pub fn holds(&self, bucket: &dyn Bucket, key: &str) -> bool {
        self.0.backend.as_bucket().is_some_and(|own| own.url("") == bucket.url(""))
            && key.strip_prefix(self.0.prefix.as_ref()).is_some_and(|rest| rest.starts_with('/') || rest == key)
    }

    /// Whether the way to a file passes a symbolic link, so that it may lie outside the folder.
    pub fn is_behind_link(&self, path: &str) -> bool {
        let (Ok(Some(file)), Some(root)) = (self.0.local_path(path), self.0.backend.local_folder()) else {
            return false;
        };
        file.ancestors().take_while(|step| *step != root.path).any(std::path::Path::is_symlink)
    }

    /// Removes the folders that deleting `path` left empty.
    pub fn remove_empty_folders(&self, path: &str) {
        self.0.remove_empty_folders(path);
    }

    /// `verb` completes "cannot ... FILE".
    pub fn failure(&self, verb: &str, path: &str, cause: &(dyn std::error::Error + 'static)) -> Error {
        self.0.failure(verb, path, cause)
    }

    pub fn is_on_disk(&self) -> bool {
        self.0.is_on_disk()
    }

    /// How many calls to have under way where they only wait on storage.
    pub fn calls_at_once(&self) -> usize {
        self.0.backend.calls_at_once()
    }

    /// What `read` gives for each item, in their order. In a bucket, several are read at once, as far ahead as that takes.
    pub fn read_each<I: Send, T: Send, R: Fn(I) -> T + Sync, Items: IntoIterator<Item = I>>(
        &self,
        items: Items,
        read: R,
    ) -> impl Iterator<Item = T> + use<I, T, R, Items> {
        // On disk a file is read in less time than a thread takes to start.
        let (mut items, at_once) = (items.into_iter(), if self.is_on_disk() { 1 } else { self.calls_at_once() });
        let next_run = move || {
            let run = Vec::from_iter(items.by_ref().take(at_once));
            let mut found = Vec::from_iter(run.iter().map(|_| None));
            let _ = in_parallel(run.into_iter().zip(&mut found).collect(), at_once, |(item, found)| {
                *found = Some(read(item));
                Ok(())
            });
            (!found.is_empty()).then_some(found)
        };
        std::iter::from_fn(next_run).flatten().flatten()
    }

    /// The private files that belong in the relocated place, and are not there yet.
    pub fn misplaced_private_files(&self) -> Result<Vec<String>> {
        let Some(folder) = self.0.storage.private_folder.filter(|_| self.0.is_relocated) else { return Ok(Vec::new()) };
        let paths = self.with_other_place().list_here(folder.name)?.into_iter().map(|file| file.path);
        Ok(paths.filter(|path| folder.relocates(path)).collect())
    }

    /// Moves one of [`Self::misplaced_private_files`]. It is always in one place at least.
    pub fn relocate_private_file(&self, path: &str) -> Result<()> {
        let (from, to) = (self.with_other_place().0.key(path)?, self.0.key(path)?);
        self.0.if_found("move", path, self.0.wait(self.0.objects.rename(&from, &to))).map(drop)
    }

    /// This store, and for a private file then the same store with the private folder in its other place.
    fn places(&self, path: &str) -> impl Iterator<Item = Cow<'_, Self>> {
        let folder = self.0.storage.private_folder.filter(|folder| folder.relocates(path));
        std::iter::once(Cow::Borrowed(self)).chain(folder.map(|_| Cow::Owned(self.with_other_place())))
    }

    /// What `look` finds in the first place that has the file.
    fn find<T>(&self, path: &str, look: impl Fn(&Self) -> Result<Option<T>>) -> Result<Option<T>> {
        self.places(path).find_map(|store| look(&store).transpose()).transpose()
    }

    fn with_other_place(&self) -> Self {
        Self(Arc::new(Root { is_relocated: !self.0.is_relocated, ..Root::clone(&self.0) }))
    }

    fn stored_file(&self, object: ObjectMeta) -> StoredFile {
        let stored: String = object.location.parts().skip(self.0.prefix.parts().count()).collect::<Path>().into();
        let path = self.0.storage.private_folder.and_then(|folder| folder.known_path(&stored)).unwrap_or(stored);
        StoredFile { path, size: object.size, modified: object.last_modified }
    }
}

fn last_names(paths: impl Iterator<Item = Path>) -> Vec<String> {
    paths.filter(|path| !odd_keys::is_marked(path)).filter_map(|path| path.filename().map(str::to_owned)).collect()
}
