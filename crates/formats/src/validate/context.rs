//! What validation knows of an input, whatever its format.

use std::sync::Arc;

use lakegate_rules::{DataType, Schema};
use serde::{Deserialize, Serialize};

/// Where a row came from, its line there, and when it was loaded.
pub const LINEAGE_COLUMNS: [(&str, DataType); 3] =
    [("_source", DataType::String), ("_line", DataType::Long), ("_loaded_at", DataType::Timestamp)];

/// A key is binary, as in Spark, because nothing makes it text.
pub const KAFKA_COLUMNS: [(&str, DataType); 5] = [
    ("_topic", DataType::String),
    ("_partition", DataType::Integer),
    ("_offset", DataType::Long),
    ("_key", DataType::Binary),
    ("_timestamp", DataType::Timestamp),
];

/// Marks a declared column whose type is only the table's of the day. If that is widened, more of its values are valid.
pub const BY_VALUE_KEY: &str = "lakegate.byValue";

/// The schema that a writer sends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub schema: Schema,
    /// Whether the input itself carries these types, as Parquet does.
    pub typed: bool,
}

/// The partition that an input's records came from. Their lines are their offsets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KafkaPartition {
    pub topic: Arc<str>,
    pub partition: i32,
    /// Whether each row gets the [`KAFKA_COLUMNS`].
    pub columns: bool,
}

/// The keys and values of the `key=value` folders that a file is in. Each record has them as fields.
pub type Folders = Vec<(String, Option<String>)>;

/// The parts of an [`Input`](crate::Input) that apply to each of its records.
#[derive(Clone, Copy)]
pub struct InputContext<'a> {
    pub source: &'a Arc<str>,
    pub declared: Option<&'a Declared>,
    pub lineage: bool,
    pub kafka: Option<&'a KafkaPartition>,
    pub folders: &'a Folders,
    pub date_formats: &'a [String],
    pub delete_where: Option<&'a str>,
}
