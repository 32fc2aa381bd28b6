//! The files by which each commit changed a table's rows.

use std::collections::BTreeMap;

use lakegate_error::Result;
use lakegate_store::Store;

use crate::{
    AddFile, LogEntry, Snapshot,
    actions::{FileAction, RemoveFile},
    log::{actions_in, commit_path},
    newest_first,
};

/// One commit, without the files that only store the same rows differently.
#[derive(Debug)]
pub struct DataChanges {
    pub entry: LogEntry,
    pub added: Vec<AddFile>,
    /// They have no statistics, and their writer may have left out their partition values.
    pub removed: Vec<AddFile>,
}

impl DataChanges {
    pub fn changes_rows(&self) -> bool {
        !(self.added.is_empty() && self.removed.is_empty())
    }

    fn of(store: &Store, version: u64) -> Result<Option<Self>> {
        let (path, mut added, mut removed) = (commit_path(version), Vec::new(), Vec::new());
        let Some(content) = store.get(&path)? else { return Ok(None) };
        for action in actions_in(store, &path, &content) {
            let FileAction { add, remove, .. } = action?;
            added.extend(add.filter(|file| file.data_change));
            removed.extend(remove.filter(|file| file.data_change).map(as_added));
        }
        Ok(LogEntry::parse(store, version, &content)?.map(|entry| Self { entry, added, removed }))
    }
}

fn as_added(RemoveFile { path, partition_values, size, deletion_vector, .. }: RemoveFile) -> AddFile {
    let partition_values: BTreeMap<_, _> = partition_values.unwrap_or_default();
    AddFile { path, partition_values, size: size.unwrap_or(0), deletion_vector, ..AddFile::default() }
}

impl Snapshot {
    /// The commits after `earlier` up to this version, oldest first. None if the log no longer has them all.
    pub fn data_changes_since(&self, earlier: u64) -> Result<Option<Vec<DataChanges>>> {
        let mut commits =
            newest_first(self.store(), earlier + 1..=self.version(), DataChanges::of).collect::<Result<Vec<_>>>()?;
        commits.reverse();
        Ok((Some(commits.len() as u64) == self.version().checked_sub(earlier)).then_some(commits))
    }
}
