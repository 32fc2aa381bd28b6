//! Kafka to Delta, exactly once.
//!
//! Each partition's position is in the ledger, in the same commit as its records. A batch is committed only if the table's
//! position is still where the batch starts. That one check covers a crash, a rebalance, a paused process that wakes,
//! a commit in doubt and a restore, so Kafka's consumer groups only share out the work.

mod batch;
mod client;
mod gaps;
mod hooks;
mod job;
mod marks;
mod options;
mod partition;
mod positions;
mod reader;
mod running;
mod settings;
mod stalled_partitions;
mod start;
mod topic_checker;
mod totals;
mod watermarks;

pub use hooks::{Event, Hooks, Progress};
pub use options::{Start, StreamOptions};
pub use partition::Partition;
pub use running::stream;
pub use totals::StreamReport;
