//! The micro-batch driver. It reads from a [`StreamSource`], and commits what has gathered when a batch is due.
//!
//! The source keeps its position in the table's ledger, in the same commit as its records. So a batch can be written
//! again after any failure, even one whose outcome is unknown, and is committed once.

mod driver;
mod events;
mod options;
mod source;
#[cfg(test)]
mod tests;
mod totals;

pub use driver::{START_TIMEOUT, run};
pub use events::{Event, EventLog, Observer, Progress};
pub use options::Batching;
pub use source::{Pending, StreamSource, Written};
pub use totals::StreamReport;
