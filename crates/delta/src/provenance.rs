//! Which files the log's commits account for.

use std::collections::HashSet;

use lakegate_error::Result;

use crate::{
    Snapshot,
    actions::FileAction,
    canonical_path,
    log::{actions_in, commit_path, required},
};

/// Paths as [`canonical_path`] spells them.
#[derive(Default)]
pub struct LoggedFiles {
    pub added: HashSet<String>,
    pub removed: HashSet<String>,
}

impl Snapshot {
    /// What the commits from `first` up to this version name.
    pub fn files_logged_from(&self, first: u64) -> Result<LoggedFiles> {
        let mut logged = LoggedFiles::default();
        for path in (first..=self.version()).map(commit_path) {
            for action in actions_in::<FileAction>(self.store(), &path, &required(self.store(), &path)?) {
                let FileAction { add, remove, .. } = action?;
                logged.added.extend(add.map(|file| canonical_path(&file.path)));
                logged.removed.extend(remove.map(|file| canonical_path(&file.path)));
            }
        }
        Ok(logged)
    }
}
