//! Flink's connectors: the options of `WITH (…)`.
//!
//! Options may hold passwords. No message shows the value of one that could, and no type here has `Debug`.

mod files;
#[cfg(feature = "kafka")]
mod kafka;
mod options;

use lakegate::{Result, error};
use lakegate_rules::{OnViolation, Schema};

pub use files::{FileSource, Relabelled};
#[cfg(feature = "kafka")]
pub use kafka::KafkaSource;
use options::Options;

/// How the options of a source start that are about writing to it, or about how Flink runs.
const IGNORED_PREFIXES: [&str; 7] = [
    "auto-compaction",
    "compaction.",
    "partition.time-extractor.",
    "scan.parallelism",
    "scan.watermark.",
    "sink.",
    "source.report-statistics",
];

pub enum Connector {
    Delta { path: String, properties: Vec<(String, String)> },
    Source(SourceKind, Option<OnViolation>),
}

#[derive(Clone)]
pub enum SourceKind {
    Files(Box<FileSource>),
    #[cfg(feature = "kafka")]
    Kafka(Box<KafkaSource>),
}

impl SourceKind {
    pub fn has_changes(&self) -> bool {
        match self {
            Self::Files(files) => files.has_changes(),
            #[cfg(feature = "kafka")]
            Self::Kafka(kafka) => kafka.changes.is_some(),
        }
    }
}

#[derive(Clone)]
pub struct SourceTable {
    pub columns: Schema,
    pub kind: SourceKind,
    /// What the format's `ignore-parse-errors` asks for.
    pub on_violation: Option<OnViolation>,
}

impl Connector {
    pub fn new(given: Vec<(String, String)>) -> Result<Self> {
        let repeats = |(at, (key, _)): &(usize, &(String, String))| {
            given[..*at].iter().any(|(other, _)| other.eq_ignore_ascii_case(key))
        };
        if let Some((_, (key, _))) = given.iter().enumerate().find(repeats) {
            return Err(error!(InvalidStatement, "the option '{key}' is given twice", key));
        }
        let mut options = Options(given);
        let connector = match options.choice("connector", &["delta", "filesystem", "kafka", "upsert-kafka"])? {
            Some("delta") => {
                let properties = [options.take_prefixed("delta."), options.take_prefixed("lakegate.")].concat();
                Self::Delta { path: options.required("table-path")?, properties }
            }
            Some("filesystem") => {
                options.choice("partition.default-name", &["__DEFAULT_PARTITION__", "__HIVE_DEFAULT_PARTITION__"])?;
                let (files, on_violation) = files::source(&mut options)?;
                Self::Source(SourceKind::Files(Box::new(files)), on_violation)
            }
            #[cfg(feature = "kafka")]
            Some(name) => {
                let (kafka, on_violation) = kafka::source(&mut options, name == "upsert-kafka")?;
                Self::Source(SourceKind::Kafka(Box::new(kafka)), on_violation)
            }
            #[cfg(not(feature = "kafka"))]
            Some(_) => return Err(error!(NotBuiltIn, "this build of lakegate does not have the kafka connector")),
            None => return Err(error!(InvalidStatement, "the option 'connector' is missing")),
        };
        if connector.is_source() {
            options.ignore(&IGNORED_PREFIXES);
        }
        let Some((key, _)) = options.0.first() else { return Ok(connector) };
        let is_credential = key.starts_with("fs.s3") || key.starts_with("s3.");
        let hint = is_credential.then_some("S3 is set up by the AWS_* environment variables");
        Err(error!(UnsupportedSql, "the option '{key}' is not supported", key).with_hint_if(hint))
    }

    pub fn is_source(&self) -> bool {
        matches!(self, Self::Source(..))
    }
}
