//! Tables with a key: which change to each key counts, and the rows that it puts in and takes out.
//!
//! ```text
//! staged changes ───────────┐
//!                           ├→ buckets by key → the newest of each key → new rows, row edits, remembered deletes
//! stored rows, and deletes ─┘
//! ```
//!
//! Every step spills to a temporary file past a fixed size, so memory follows neither the table nor the input.

mod deletes;
mod digest;
mod fill;
mod merge;
mod order;
mod output;
mod probe;
mod resolve;
mod spill;
mod staged;
mod unique;
mod versions;

pub(crate) use deletes::{DeleteFiles, forget_keys};
pub(crate) use merge::{Merge, Merged};
pub(crate) use spill::{BUCKETS, Buckets, Sorted};
pub(crate) use staged::{ChangeBatch, SavedChanges, StagedChanges};
pub(crate) use unique::{check_new_key, check_unique};
pub use versions::RowAddress;
