//! A Delta table: its log, its commits and its data files. Nothing here knows about policies.

mod actions;
mod checkpoint;
mod commit;
mod data_file;
mod encoding;
mod history;
mod log;
mod metadata;
mod partition;
mod protocol;
mod required;
mod scan;
mod sink;
mod snapshot;
mod spill;
mod statistics;
#[cfg(test)]
mod tests;

pub use actions::AddFile;
pub use commit::{Attempt, Commit, Removal, commit, may_have_committed};
pub use history::{LogEntry, commit_written_at, log_entries, log_entry, version_at};
pub use metadata::Metadata;
pub use protocol::Protocol;
pub use scan::FileBatches;
pub(crate) use sink::in_parallel;
pub use sink::{FileSink, FileWriter, delete_files};
pub use snapshot::Snapshot;
pub(crate) use snapshot::no_table;
