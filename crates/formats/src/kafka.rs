//! What a record from Kafka has besides its value.

use std::sync::Arc;

use lakegate_rules::DataType;
use serde::{Deserialize, Serialize};

/// A key is binary, as in Spark, because nothing makes it text.
pub const KAFKA_COLUMNS: [(&str, DataType); 5] = [
    ("_topic", DataType::String),
    ("_partition", DataType::Integer),
    ("_offset", DataType::Long),
    ("_key", DataType::Binary),
    ("_timestamp", DataType::Timestamp),
];

/// The last millisecond of the year 9999.
const LATEST_MILLIS: i64 = 253_402_300_799_999;

/// The partition that an input's records came from. Their lines are their offsets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KafkaOrigin {
    pub topic: Arc<str>,
    pub partition: i32,
    /// Whether each row gets the [`KAFKA_COLUMNS`].
    pub columns: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Envelope {
    pub key: Option<Vec<u8>>,
    /// Milliseconds.
    pub timestamp: Option<i64>,
}

impl Envelope {
    /// A producer may put any number there, and readers fail on a time past the year 9999.
    pub(crate) fn micros(&self) -> Option<i64> {
        self.timestamp.filter(|millis| (0..=LATEST_MILLIS).contains(millis)).map(|millis| millis * 1000)
    }
}

/// Names the framing that Schema Registry's serializers put before a value: a zero, and the schema's id.
pub(crate) fn registry_header(record: &[u8]) -> Option<String> {
    let &[0, a, b, c, d, ..] = record else { return None };
    let id = u32::from_be_bytes([a, b, c, d]);
    Some(format!("starts with a Schema Registry header (schema id {id}), and only plain JSON is read"))
}
