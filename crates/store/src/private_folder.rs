//! A folder of the caller's own files, which lies elsewhere in a bucket than on disk.

use std::borrow::Cow;

/// Callers always name its files under `name`. Both places are read, since a folder may be older than the move, or
/// have been copied between disk and a bucket.
#[derive(Debug)]
pub struct PrivateFolder {
    pub name: &'static str,
    /// Where a bucket has it: inside another folder, under a name that sorts before `0`.
    pub relocated: &'static str,
    /// Only these subfolders are relocated.
    pub durable: &'static [&'static str],
    /// The file that tests put-if-absent. It stays, so that later probes take one request.
    pub probe_file: &'static str,
}

impl PrivateFolder {
    /// Whether the path has two places.
    pub(crate) fn relocates(&self, path: &str) -> bool {
        self.below(path, self.name).is_some()
    }

    pub(crate) fn relocated_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        self.below(path, self.name).map_or(path.into(), |rest| format!("{}{rest}", self.relocated).into())
    }

    /// The path by which callers know a stored file, if that is another.
    pub(crate) fn known_path(&self, stored: &str) -> Option<String> {
        self.below(stored, self.relocated).map(|rest| format!("{}{rest}", self.name))
    }

    /// For the folder that the relocated files are in, a name that sorts after them and before the folder's own.
    pub(crate) fn past_relocated(&self, folder: &str) -> Option<String> {
        let name = folder.rsplit('/').next()?;
        Some(format!("{folder}{}0", self.relocated.strip_prefix(name).filter(|rest| rest.starts_with('/'))?))
    }

    /// What follows `root`, if the path is `root` itself or in one of its durable subfolders.
    fn below<'a>(&self, path: &'a str, root: &str) -> Option<&'a str> {
        let rest = path.strip_prefix(root)?;
        let durable = || rest.strip_prefix('/')?.split('/').next().filter(|name| self.durable.contains(name));
        (rest.is_empty() || durable().is_some()).then_some(rest)
    }
}
