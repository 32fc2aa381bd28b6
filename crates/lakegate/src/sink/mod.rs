//! A sink for a stream processor that checkpoints, such as Flink: many writers, and one commit for each checkpoint.
//!
//! ```text
//! writer → spool of its input ───────────────┐
//!        → files, under the schema of then ──┴→ part → checkpoint → one commit of all parts
//! ```
//!
//! A checkpoint cannot be taken back, so its commit must work whatever has become of the table. The writers' files are
//! used if they still hold, as they nearly always do. Otherwise the commit validates the spools, like any other input.

mod commit;
mod part;
mod progress;
mod request;
mod source;
mod spool;
mod writer;

pub use commit::Committed;
pub use part::SinkPart;
pub use request::{Content, Sink};
pub use writer::SinkWriter;
