//! Plain Delta Lake: the log, checkpoints, commits, scans and data files. Nothing here knows of a policy or a ledger.
//!
//! A [`DeltaLog`] is where a table is, a [`Snapshot`] is one version of it, and [`commit`] adds the next.

mod actions;
mod change_feed;
mod checkpoint;
mod checkpoint_writer;
mod clean_up;
mod commit;
mod data_changes;
mod data_file;
mod deletion_vector;
mod deletion_vector_writer;
mod delta_log;
mod domains;
mod evolution;
mod feature_names;
mod files;
mod footer;
mod foreign;
mod history;
mod listing;
mod location;
mod log;
mod mapping;
mod metadata;
mod pages;
mod partition;
mod pending_commit;
mod positions;
mod protocol;
mod provenance;
mod required;
mod rewritten;
mod row_tracking;
mod scan;
mod sink;
mod skipping;
mod snapshot;
mod spill;
mod statistics;
mod stored_metadata;
mod table_state;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub use actions::AddFile;
pub use change_feed::{CHANGE_FOLDER, ChangeFeed};
pub use clean_up::start_log_at;
pub use commit::{CommitOutcome, UNCOMMITTED_GRACE, check_not_vacuumed, commit};
pub use data_changes::DataChanges;
pub use deletion_vector::DeletionVector;
pub use deletion_vector_writer::write_deletion_vectors;
pub use delta_log::{DeltaLog, SnapshotCache};
pub use evolution::check_metadata;
pub use files::{FileEntry, Totals};
pub use foreign::ForeignCommit;
pub use history::{LogEntry, commit_written_at, log_entry, log_entry_with_files, newest_first, version_at};
pub use listing::earliest_version;
pub use location::{canonical_path, locate, relative_path};
pub use log::FOLDER as LOG_FOLDER;
pub use mapping::{MAX_ID as LAST_COLUMN_ID, MODE as MAPPING_MODE, column_id, forget_mapping};
pub use metadata::Metadata;
pub use pending_commit::{Commit, Removal};
pub use positions::RowGroup;
pub use protocol::{Protocol, TYPE_CHANGES};
pub use provenance::LoggedFiles;
pub use rewritten::{ChangeType, Rewritten};
pub use row_tracking::Copier;
pub use scan::{FileBatches, read_uncommitted};
pub use sink::{FileSink, FileWriter, delete_files, reads_as};
pub use skipping::ColumnBounds;
pub use snapshot::{Snapshot, no_table};
