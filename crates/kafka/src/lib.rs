//! Kafka to Delta, exactly once.
//!
//! Each partition's position is in the ledger, in the same commit as its records. A batch is committed only if the table's
//! position is still where the batch starts. That one check covers a crash, a rebalance, a paused process that wakes,
//! a commit whose outcome is unknown and a restore, so Kafka's consumer groups only share out the work.

mod batch;
mod client;
mod gaps;
mod job;
mod many;
mod marks;
mod options;
mod partition;
mod positions;
mod reader;
mod request;
mod router;
mod schemas;
mod settings;
mod source;
mod stalled_partitions;
mod start;
mod table_names;
mod topic_checker;
mod watermarks;

pub use many::{StreamedTable, stream_many};
pub use options::{Encoding, KafkaOptions, SchemaOptions, Start, StreamOptions};
use partition::Partition;
pub use request::StreamRequest;
pub use router::Observers;
pub use settings::settings_in;
pub use source::stream;
pub use table_names::is_template;
