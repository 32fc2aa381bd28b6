//! What a head keeps of its commit, so that a repair can make the commit again if another writer overwrites it.

use lakegate_delta::{AddFile, Commit};
use serde::{Deserialize, Serialize};

/// One of lakegate's commits, and the head that it named.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub version: u64,
    pub head: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CommitRecord {
    /// lakegate's commit before this one.
    pub follows: Option<Link>,
    /// False if it only moved rows to other files.
    pub changes_rows: bool,
    /// Without their bounds, which are values of the table's.
    pub added: Vec<AddFile>,
    pub removed: Vec<String>,
}

impl CommitRecord {
    pub fn of(commit: &Commit, follows: Option<Link>) -> Self {
        let brief = |file: &AddFile| AddFile {
            path: file.path.clone(),
            partition_values: file.partition_values.clone(),
            stats: file.num_records().map(|count| format!(r#"{{"numRecords":{count}}}"#)),
            size: file.size,
            modification_time: file.modification_time,
            deletion_vector: file.deletion_vector.clone(),
            ..AddFile::default()
        };
        let Commit { adds, removes, .. } = commit;
        Self {
            follows,
            changes_rows: adds.iter().any(|it| it.data_change) || removes.iter().any(|it| it.data_change),
            added: adds.iter().map(brief).collect(),
            removed: removes.iter().map(|removal| removal.file.path.clone()).collect(),
        }
    }
}
