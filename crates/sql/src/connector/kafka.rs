//! The `kafka` connector.

use chrono::DateTime;
use lakegate::{Code, Error, Result, error, stream::Batching, write::WriteOptions};
use lakegate_kafka::{KafkaOptions, Start, StreamOptions};
use lakegate_rules::OnViolation;

use super::options::Options;

const CLIENT_PREFIX: &str = "properties.";
/// How the options start that change nothing in what is read. New partitions and replaced topics are always found.
const IGNORED_PREFIXES: [&str; 3] =
    ["scan.topic-partition-discovery.interval", "scan.topic-integrity-check.enabled", "key."];

#[derive(Clone)]
pub struct KafkaSource {
    kafka: KafkaOptions,
    /// `'scan.bounded.mode' = 'latest-offset'`
    until_end: bool,
}

pub(super) fn source(options: &mut Options) -> Result<(KafkaSource, Option<OnViolation>)> {
    let prefix = match (options.choice("format", &["json"])?, options.choice("value.format", &["json"])?) {
        (Some(_), None) => "",
        (None, Some(_)) => "value.",
        _ => return Err(error!(InvalidStatement, "give one of the options 'format' and 'value.format'")),
    };
    if options.take("topic-pattern").is_some() {
        return Err(error!(UnsupportedSql, "the option 'topic-pattern' is not supported")
            .with_hint("list the topics: 'topic' = 'a;b'"));
    }
    // With all the columns in the value, none is read from the key.
    options.choice("value.fields-include", &["ALL"])?;
    options.ignore(&IGNORED_PREFIXES);
    let group = options.take("properties.group.id");
    let mut kafka = KafkaOptions {
        brokers: options.required("properties.bootstrap.servers")?,
        topics: options.required("topic")?.split(';').map(|topic| topic.trim().to_owned()).collect(),
        start: start(options, group.is_some())?,
        group,
        settings: Vec::new(),
        pipeline: options.take("pipeline").filter(|name| !name.trim().is_empty()),
        accept_gap: options.parsed("scan.accept-gap")?.unwrap_or(false),
        kafka_columns: false,
    };
    let until_end = options.choice("scan.bounded.mode", &["unbounded", "latest-offset"])? == Some("latest-offset");
    let others = options.take_prefixed(CLIENT_PREFIX).into_iter();
    kafka.settings.extend(others.map(|(key, value)| (key[CLIENT_PREFIX.len()..].to_owned(), value)));
    Ok((KafkaSource { kafka, until_end }, options.format(prefix, "json")?))
}

fn start(options: &mut Options, has_group: bool) -> Result<Start> {
    let modes = ["earliest-offset", "latest-offset", "group-offsets", "timestamp", "specific-offsets"];
    Ok(match options.choice("scan.startup.mode", &modes)? {
        Some("latest-offset") => Start::Latest,
        Some("group-offsets") => Start::Group,
        None if has_group => Start::Group,
        Some("timestamp") => {
            let time = options
                .parsed("scan.startup.timestamp-millis")?
                .filter(|millis| *millis >= 0)
                .and_then(DateTime::from_timestamp_millis);
            Start::Time(time.ok_or_else(|| {
                error!(InvalidStatement, "the option 'scan.startup.timestamp-millis' needs milliseconds since 1970")
            })?)
        }
        Some("specific-offsets") => {
            let entry = |entry: &str| {
                let (partition, offset) = entry.trim().strip_prefix("partition:")?.split_once(",offset:")?;
                Some((partition.parse().ok()?, offset.parse().ok().filter(|offset| *offset >= 0)?))
            };
            let offsets =
                options.required("scan.startup.specific-offsets")?.split(';').map(entry).collect::<Option<_>>();
            let expected =
                "the option 'scan.startup.specific-offsets' takes partition:0,offset:42;partition:1,offset:300";
            Start::OffsetsOrGroup(offsets.ok_or_else(|| Error::new(Code::InvalidStatement, expected))?)
        }
        _ => Start::Earliest,
    })
}

impl KafkaSource {
    pub fn stream_options(&self, write: WriteOptions) -> StreamOptions {
        StreamOptions::new(self.kafka.clone(), Batching { until_end: self.until_end, ..Batching::default() }, write)
    }
}
