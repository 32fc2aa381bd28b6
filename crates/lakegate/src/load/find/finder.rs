//! Turning paths, globs and URLs into files.

use std::{
    collections::{BTreeSet, HashSet},
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use lakegate_delta::{DeltaLog, Snapshot};
use lakegate_formats::input::InputFile;
use lakegate_store::Storage;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{
    Downloads, Found, databricks,
    dead_files::{self, MARKERS, delta_table_as_input},
    found::{Object, is_input, unreadable},
    manifests, objects,
};
use crate::{Error, Result, error, ledger::Stamp, load::folders};

/// A file that changed this recently could change again within one tick of the file system's clock.
const RECENTLY_CHANGED: Duration = Duration::from_secs(2);

/// The names of the files that were found and are no input.
pub struct LeftOut {
    pub uncommitted: Vec<Arc<str>>,
    pub hidden_by_databricks: Vec<Arc<str>>,
    pub manifests: Vec<Arc<str>>,
}

struct Finder<'a> {
    found: Vec<Found>,
    downloads: Downloads,
    taken: HashSet<PathBuf>,
    /// Those that an input names by themselves, and not as part of a folder or a glob.
    named: HashSet<PathBuf>,
    /// The input's, which need not be the table's.
    storage: &'a Storage,
    store: &'a DeltaLog,
    table: Option<PathBuf>,
    /// The folders around the files that may have a commit log, and the local ones that were looked at for that.
    roots: BTreeSet<String>,
    visited: HashSet<PathBuf>,
}

/// The files in the order given, each once. Those of a folder or a glob are in order of name.
pub fn find(storage: &Storage, inputs: &[String], store: &DeltaLog) -> Result<(Vec<Found>, Downloads, LeftOut)> {
    let (table, downloads) = (fs::canonicalize(store.location()).ok(), Downloads::default());
    let (found, taken, named, roots, visited) = Default::default();
    let mut finder = Finder { found, downloads, taken, named, storage, store, table, roots, visited };
    inputs.iter().try_for_each(|input| finder.input(input))?;
    let uncommitted = dead_files::leave_out(storage, &mut finder.found, finder.roots)?;
    let hidden_by_databricks = databricks::leave_out(storage, &mut finder.found)?;
    let manifests = manifests::leave_out(&mut finder.found, &finder.named)?;
    Ok((finder.found, finder.downloads, LeftOut { uncommitted, hidden_by_databricks, manifests }))
}

fn inside_new_table(source: &str) -> Error {
    error!(InvalidInput, "{file} is inside the folder that would become the table", file = source)
        .with_hint("give the table a folder of its own, since vacuum deletes the files that it does not know")
}

impl Finder<'_> {
    fn input(&mut self, input: &str) -> Result<()> {
        if input == "-" {
            return self.spool("standard input", io::stdin().lock());
        }
        if let Some((bucket, key)) = self.storage.bucket(input)? {
            let objects = objects::named(&bucket, key, self.store, &mut self.roots)?;
            if let Some(inside) = objects.iter().find(|it| self.store.holds(&*bucket, it.meta.location.as_ref()))
                && Snapshot::latest(self.store)?.is_none()
            {
                return Err(inside_new_table(&inside.url()));
            }
            return objects.into_iter().try_for_each(|object| self.object(key, object));
        }
        let path = Path::new(input);
        if path.exists() {
            return self.path(path, path);
        }
        if let Some(url) = input.contains("://").then(|| url::Url::parse(input).ok()).flatten() {
            if ["http", "https"].contains(&url.scheme()) {
                return self.web(url);
            }
            let refused = || error!(UnsupportedStorage, "cannot load from {scheme}:// URLs", scheme = url.scheme());
            let path = url.to_file_path().ok().filter(|_| url.scheme() == "file").ok_or_else(refused)?;
            return self.path(&path, &path);
        }
        if !input.contains(['*', '?', '[']) {
            return self.path(path, path);
        }
        // A pattern that spells out such a name asks for it.
        let hidden_parts = |path: &Path| path.iter().filter(|part| *part != "." && !is_input(part)).count();
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let mut matched = false;
        for entry in glob::glob_with(input, options).map_err(|cause| unreadable(path, cause))? {
            let entry = entry.map_err(|cause| unreadable(path, cause))?;
            if hidden_parts(&entry) <= hidden_parts(path) && !self.is_in_table(&entry) {
                matched = true;
                self.listed(path, &entry)?;
            }
        }
        if matched { Ok(()) } else { Err(error!(NoSuchFile, "no file matches {input}", input)) }
    }

    fn object(&mut self, input: &str, object: Object) -> Result<()> {
        let (url, size) = (object.url(), object.meta.size);
        self.named.extend((input == object.meta.location.as_ref()).then(|| PathBuf::from(&url)));
        if self.taken.insert(url.clone().into()) {
            let file = InputFile {
                source: url.as_str().into(),
                path: self.downloads.place(self.found.len())?,
                folders: folders::of(Path::new(input), Path::new(object.meta.location.as_ref())),
            };
            let stamp = object.meta.e_tag.as_ref().map(|tag| Stamp(format!("{size}@{}", tag.trim_matches('"'))));
            self.found.push(Found { file, path: Some(url), size, stamp, object: Some(object), spool: None });
        }
        Ok(())
    }

    /// A download is known by its URL without the password and the query, where tokens are.
    fn web(&mut self, url: url::Url) -> Result<()> {
        let source = format!("{}{}", url.origin().ascii_serialization(), url.path());
        if !self.taken.insert(url.as_str().into()) {
            return Ok(());
        }
        let answer = reqwest::blocking::get(url).and_then(reqwest::blocking::Response::error_for_status);
        let answer = answer.map_err(|cause| {
            let cause = cause.without_url();
            let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |&cause| cause.source());
            unreadable(source.as_ref(), causes.last().unwrap_or(&cause))
        })?;
        self.spool(&source, answer)?;
        self.found.last_mut().into_iter().for_each(|found| found.path = Some(source.clone()));
        Ok(())
    }

    fn is_in_table(&self, path: &Path) -> bool {
        self.table.as_ref().is_some_and(|table| fs::canonicalize(path).is_ok_and(|full| full.starts_with(table)))
    }

    /// `input` is the path or glob that led here.
    fn path(&mut self, input: &Path, path: &Path) -> Result<()> {
        let metadata = fs::metadata(path).map_err(|cause| unreadable(path, cause))?;
        if metadata.is_dir() {
            return self.folder(input, path);
        }
        let source = path.to_string_lossy();
        if !metadata.is_file() {
            return self.spool(&source, File::open(path).map_err(|cause| unreadable(path, cause))?);
        }
        let full = fs::canonicalize(path).map_err(|cause| unreadable(path, cause))?;
        if self.table.as_ref().is_some_and(|table| full.starts_with(table) && !table.join("_delta_log").is_dir()) {
            return Err(inside_new_table(&source));
        }
        for folder in full.ancestors().skip(1).take_while(|folder| self.visited.insert(folder.into())) {
            let has_marker = MARKERS.iter().any(|marker| folder.join(marker).is_dir());
            self.roots.extend(folder.to_str().filter(|_| has_marker).map(str::to_owned));
        }
        self.named.extend((input == path).then(|| full.clone()));
        if self.taken.insert(full.clone()) {
            self.found.push(Found {
                path: Some(lakegate_formats::escape_invalid(full.as_os_str().as_encoded_bytes()).into_owned()),
                file: InputFile { folders: folders::of(input, path), source: source.into(), path: full },
                size: metadata.len(),
                stamp: stamp(&metadata),
                object: None,
                spool: None,
            });
        }
        Ok(())
    }

    /// A log may be rotated away between the listing and now. The next load finds it by its new name.
    fn listed(&mut self, input: &Path, path: &Path) -> Result<()> {
        let is_gone = || fs::symlink_metadata(path).is_err_and(|cause| cause.kind() == io::ErrorKind::NotFound);
        self.path(input, path).or_else(|error| if is_gone() { Ok(()) } else { Err(error) })
    }

    fn folder(&mut self, input: &Path, folder: &Path) -> Result<()> {
        let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                // An editor's lock is a link to nowhere, and a temporary file may be gone by now.
                Err(cause) if cause.depth() > 0 && !cause.path().and_then(Path::file_name).is_none_or(is_input) => {
                    continue;
                }
                entry => entry.map_err(|cause| unreadable(folder, cause))?,
            };
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            if entry.depth() > 0 && (!is_input(entry.file_name()) || (is_folder && self.is_in_table(path))) {
                if is_folder {
                    entries.skip_current_dir();
                }
            } else if is_folder && path.join("_delta_log").is_dir() {
                return Err(delta_table_as_input(&path.to_string_lossy()));
            } else if entry.file_type().is_file() {
                self.listed(input, path)?;
            }
        }
        Ok(())
    }

    fn spool(&mut self, source: &str, mut stream: impl Read) -> Result<()> {
        let failed = |cause| Error::storage(format!("copy {source} to a temporary file"), cause);
        let mut spool = NamedTempFile::new().map_err(failed)?;
        let size = io::copy(&mut stream, spool.as_file_mut()).map_err(failed)?;
        let spool = spool.into_temp_path();
        let file = InputFile { source: source.into(), path: spool.to_path_buf(), folders: Vec::new() };
        self.found.push(Found { file, path: None, size, stamp: None, object: None, spool: Some(spool) });
        Ok(())
    }
}

fn stamp(metadata: &fs::Metadata) -> Option<Stamp> {
    // A copy can keep a file's time of modification. It cannot keep the time at which its inode changed.
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        UNIX_EPOCH + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32)
    };
    #[cfg(not(unix))]
    let changed = metadata.modified().ok()?;
    let nanoseconds = changed.duration_since(UNIX_EPOCH).ok()?.as_nanos();
    (changed.elapsed().ok()? > RECENTLY_CHANGED).then(|| Stamp(format!("{}@{nanoseconds}", metadata.len())))
}
