//! Writing a table's files again, a batch at a time.

mod constraint_check;
mod conversion;
mod dropped;
mod evolved;
mod misfits;
mod new_files;
mod pause;
mod repairs;
mod rescued;
mod rewrites;
mod row_edits;
mod scan;

pub(crate) use constraint_check::ConstraintCheck;
pub(crate) use conversion::Conversion;
pub(crate) use dropped::DropCounter;
pub(crate) use evolved::{evolved_metadata, follow_statistics_columns};
pub(crate) use misfits::{Misfits, Quarantining};
pub use new_files::NewFiles;
pub(crate) use pause::CompactionPause;
pub(crate) use rescued::may_have_rescued_values;
pub use rescued::move_rescued_values;
pub(crate) use rewrites::cannot_rewrite;
pub use rewrites::{Rewrite, Rewrites, Transform};
pub(crate) use row_edits::{EditedFiles, Editing, RowEdits};
pub(crate) use scan::{FileScan, Memo, answers_for, retry_catching_up};
