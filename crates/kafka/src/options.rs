//! What a stream is asked to do.

use std::{
    collections::BTreeMap,
    str::FromStr,
    sync::{Arc, atomic::AtomicBool},
};

use chrono::{DateTime, Utc};
use lakegate::{At, Error, OptionName, Result, error, stream::Batching, write::WriteOptions};
use lakegate_formats::{Declared, Query, changes::ChangeSyntax};

const DEFAULT_MAX_TABLES: usize = 200;
const DEFAULT_PIPELINE: &str = "default";

/// What to read. It has no `Debug`, since the settings hold passwords.
#[derive(Clone, Default)]
pub struct KafkaOptions {
    pub brokers: String,
    pub topics: Vec<String>,
    /// More topics, now and later: those whose whole name it matches.
    pub topic_pattern: Option<regex::Regex>,
    /// How many tables a location with placeholders may stand for.
    pub max_tables: Option<usize>,
    /// Processes in one group share the partitions. With none, this process reads them all.
    pub group: Option<String>,
    /// For the Kafka client, under librdkafka's names or Java's.
    pub settings: Vec<(String, String)>,
    /// The name under which the table keeps the positions. It is not the group's, so that a new group repeats nothing.
    pub pipeline: Option<String>,
    /// For a topic that has no stored position.
    pub start: Start,
    /// Go on although records are gone from Kafka.
    pub accept_gap: bool,
    pub kafka_columns: bool,
}

impl KafkaOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        if self.brokers.trim().is_empty() || self.brokers.contains('@') {
            return Err(error!(InvalidKafkaSettings, "brokers are given as host:port, separated by commas")
                .with_hint("a user and password go in the settings sasl.username and sasl.password"));
        }
        let is_legal = |topic: &str| {
            (1..250).contains(&topic.len())
                && topic.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
        };
        match self.topics.iter().find(|topic| !is_legal(topic)) {
            Some(topic) => {
                Err(error!(InvalidKafkaSettings, "'{topic}' is not a topic's name", topic).with_hint(lakegate::text!(
                    "a name has letters, digits, dots, underscores and hyphens; a pattern goes in {option}",
                    option = lakegate::OptionName::of("topic_pattern")
                )))
            }
            None if self.topics.is_empty() && self.topic_pattern.is_none() => {
                Err(error!(InvalidKafkaSettings, "a stream needs a topic"))
            }
            None => Ok(()),
        }
    }

    pub fn max_tables(&self) -> usize {
        self.max_tables.unwrap_or(DEFAULT_MAX_TABLES)
    }

    pub fn pipeline(&self) -> &str {
        self.pipeline.as_deref().unwrap_or(DEFAULT_PIPELINE)
    }
}

/// All that a stream runs with. A [`StreamRequest`](crate::StreamRequest) or a SQL statement gives it.
#[derive(Clone)]
pub struct StreamOptions {
    pub kafka: KafkaOptions,
    pub batching: Batching,
    pub schemas: SchemaOptions,
    /// Set if the messages are change events.
    pub changes: Option<ChangeSyntax>,
    /// The columns that the producer promises to send, or that the query gives.
    pub declared: Option<Declared>,
    /// What turns records into rows. It is stored with those that are quarantined.
    pub query: Option<Arc<Query>>,
    pub lineage: bool,
    /// Set it to have the stream commit what it has read, and end.
    pub stop: Arc<AtomicBool>,
    pub write: WriteOptions,
}

/// How the messages' values are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Json,
    Avro,
    Protobuf,
    /// Change events, from Kafka Connect's converter.
    ConnectAvro,
}

/// Where the messages' schemas come from.
#[derive(Clone, Default)]
pub struct SchemaOptions {
    pub encoding: Encoding,
    pub registry: Option<String>,
    /// A file with the schema of every message.
    pub descriptor: Option<String>,
    /// Which of that file's Protobuf messages it is.
    pub message: Option<String>,
}

impl SchemaOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        let (registry, descriptor) = (OptionName::Registry, OptionName::Descriptor);
        Err(match (self.encoding, &self.registry, &self.descriptor) {
            (_, Some(_), Some(_)) => error!(InvalidOption, "{registry} excludes {descriptor}", registry, descriptor),
            (Encoding::Json | Encoding::ConnectAvro, _, Some(_)) => {
                error!(InvalidOption, "{descriptor} is for avro and protobuf", descriptor)
            }
            (Encoding::Avro | Encoding::Protobuf, None, None) => {
                error!(InvalidOption, "this format needs {registry} or {descriptor}", registry, descriptor)
            }
            (Encoding::ConnectAvro, None, _) => error!(InvalidOption, "this format needs {registry}", registry),
            (encoding, _, file) if self.message.is_some() && (encoding != Encoding::Protobuf || file.is_none()) => {
                error!(
                    InvalidOption,
                    "{message} needs protobuf and {descriptor}",
                    message = OptionName::Message,
                    descriptor
                )
            }
            _ => return Ok(()),
        })
    }
}

impl StreamOptions {
    pub fn new(kafka: KafkaOptions, batching: Batching, write: WriteOptions) -> Self {
        Self {
            kafka,
            batching,
            schemas: SchemaOptions::default(),
            changes: None,
            declared: None,
            query: None,
            lineage: false,
            stop: Arc::default(),
            write,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Earliest,
    Latest,
    /// The offsets that the group committed to Kafka. Where it has none, `auto.offset.reset` decides.
    Group,
    Time(DateTime<Utc>),
    /// By partition number. Other partitions begin at their earliest.
    Offsets(BTreeMap<i32, i64>),
    /// As Flink's `specific-offsets`: other partitions begin at the group's offsets, and else at their earliest.
    OffsetsOrGroup(BTreeMap<i32, i64>),
}

/// The values of `auto.offset.reset`.
#[derive(Debug, Clone, Copy)]
pub enum Reset {
    Earliest,
    Latest,
    Refuse,
}

impl FromStr for Reset {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "earliest" | "smallest" | "beginning" => Ok(Self::Earliest),
            "latest" | "largest" | "end" => Ok(Self::Latest),
            "none" | "error" => Ok(Self::Refuse),
            _ => Err(error!(InvalidKafkaSettings, "auto.offset.reset takes earliest, latest or none")),
        }
    }
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pair = |pair: &str| {
            let (partition, offset) = pair.split_once('=')?;
            Some((partition.trim().parse().ok()?, offset.trim().parse().ok().filter(|offset| *offset >= 0)?))
        };
        Ok(match (text.to_ascii_lowercase().as_str(), text.parse()) {
            ("earliest", _) => Self::Earliest,
            ("latest", _) => Self::Latest,
            ("group", _) => Self::Group,
            (_, Ok(At::Time(time))) if time.timestamp_millis() >= 0 => Self::Time(time),
            _ => Self::Offsets(text.split(',').map(pair).collect::<Option<_>>().ok_or(
                "expected earliest, latest, group, a time such as 2026-01-05T08:00:00+08:00, or offsets as in 0=15,1=20",
            )?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_a_word_a_time_or_offsets() {
        assert_eq!("Latest".parse(), Ok(Start::Latest));
        assert_eq!("1970-01-01T08:00:01+08:00".parse(), Ok(Start::Time(DateTime::from_timestamp(1, 0).unwrap())));
        assert_eq!("0=15, 2=0".parse(), Ok(Start::Offsets([(0, 15), (2, 0)].into())));
        assert!(["15", "0=-2", "yesterday", ""].iter().all(|text| text.parse::<Start>().is_err()));
    }
}
