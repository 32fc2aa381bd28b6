//! Tells a topic from another by the same name. The table keeps a mark of each partition's last record, and Kafka must
//! still have that record there, or none. A topic's id would do too, but rdkafka has no safe call that gives it.

use std::collections::BTreeMap;

use lakegate::ledger::Mark;
use rdkafka::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Partition;

pub type Marks = BTreeMap<Partition, Mark>;

/// Whether each marked record is the same in Kafka. One that retention or compaction has removed is left out.
pub type Matches = BTreeMap<Partition, bool>;

pub fn mark_of(message: &impl Message) -> Mark {
    let time = message.timestamp().to_millis().unwrap_or_default() as u64;
    let parts = [message.key(), message.payload()];
    let hash = parts.into_iter().flatten().fold(time, |seed, part| xxh3_64_with_seed(part, seed));
    Mark { offset: message.offset(), hash: hash as i64 & Mark::HASH_MASK }
}
