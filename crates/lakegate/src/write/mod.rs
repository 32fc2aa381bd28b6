//! The one write path, which every front end uses.
//!
//! ```text
//! source → chunks → validate, in parallel → files and findings      (stage)
//!                                         → verdict → one commit    (commit)
//! ```
//!
//! A writer that loses the commit to another looks at the table again. It commits the same files if they still hold,
//! and otherwise stages anew.

mod advice;
mod attempts;
mod batches;
mod changes;
mod commit;
mod coverage;
mod cut_rows;
mod errors;
mod events;
mod job;
mod key_checks;
mod manifests;
mod operation;
mod options;
mod pass;
mod prepared;
mod propose;
mod query;
mod query_changes;
mod rebase;
mod recent;
mod removals;
mod replace;
mod report;
mod reporting;
mod restage;
mod run;
mod source;
mod source_table;
mod stage;
mod supersede;
mod target;
mod writer;

pub use crate::keys::RowAddress;
pub use advice::spark_name_warning;
pub(crate) use batches::typed_input;
pub use batches::{BatchStream, Batches};
pub(crate) use coverage::{Coverage, Covered};
pub(crate) use errors::input_error;
pub use job::{Job, JobPlan, Part};
pub use operation::{EditedRows, Operation};
pub use options::WriteOptions;
pub(crate) use prepared::delete_all;
pub use prepared::{PreparedCommit, Sequence};
pub use query::{SourceValidator, source_rules};
pub use recent::Recent;
pub(crate) use replace::MatchingRows;
pub use report::{ConversionCount, Outcome, Report};
pub(crate) use run::write_to;
pub use run::{dry_run, write};
pub use source::{Checkpoint, CutLine, Description, Plan, Reading, Source, SourceReader};
pub use writer::Writer;
