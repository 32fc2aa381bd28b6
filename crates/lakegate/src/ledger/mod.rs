//! What lakegate remembers about a table beside its rows: loaded files, quarantined records, proposals and decisions.
//!
//! It lives in immutable files under `_lakegate/`. Each commit names the ledger's new head in a `txn` action, so the
//! ledger changes in the same atomic step as the data and outlives the log's clean-up.

mod commit_record;
mod consumer;
mod decision;
mod folder;
pub(crate) mod format_1;
mod head;
mod job_run;
mod key_index;
mod keys;
mod loaded;
mod loads;
mod proposal;
mod quarantine_files;
mod receipts;
mod segment;
mod sorted_map;
mod state;
mod streams;
mod undo;

pub(crate) use commit_record::CommitRecord;
pub use commit_record::Link;
pub use consumer::{Consumer, ConsumerKind};
pub use decision::{Actor, Decision, Governed};
pub use folder::{HEADS_FOLDER, LEDGER_TXN, head_path};
pub(crate) use folder::{
    LEDGER_FOLDER, PRIVATE_FOLDER, PROBE_FILE, QUARANTINE_FOLDER, SEGMENTS_FOLDER, SPOOL_FOLDER, STAGED_CHANGES_FOLDER,
};
pub use head::{head_among, head_at, head_of};
pub use job_run::{Following, InputVersion, JobRun};
pub use key_index::KeyIndex;
pub use keys::{DeleteFile, KeyState};
pub use loaded::{Forgotten, Loaded, LoadedContent, Stamp};
pub(crate) use proposal::{ALTER_OPERATION, APPROVE_OPERATION};
pub use proposal::{Closing, DroppedValues, Proposal, ProposalExample, ProposalState, Request};
pub use quarantine_files::{QuarantineFiles, QuarantinedBatch, QuarantinedRecord, SourceFile, StoredFault};
pub use receipts::{Receipt, Receipts};
pub use state::{Intake, Ledger};
pub use streams::{Mark, Pipeline, Position, Streams, Topic};
