//! The `kafka` connector.

use chrono::DateTime;
use lakegate::{Code, Error, Result, error, stream::Batching, write::WriteOptions};
use lakegate_formats::{
    JsonForm,
    changes::{ChangeFormat, ChangeSyntax},
};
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
    pub(super) changes: Option<ChangeSyntax>,
    /// `'scan.bounded.mode' = 'latest-offset'`
    until_end: bool,
}

/// `is_upsert` is for `upsert-kafka`.
pub(super) fn source(options: &mut Options, is_upsert: bool) -> Result<(KafkaSource, Option<OnViolation>)> {
    let formats = [&["json"][..], if is_upsert { &[] } else { &ChangeFormat::NAMES }].concat();
    let (prefix, format) = match (options.choice("format", &formats)?, options.choice("value.format", &formats)?) {
        (Some(format), None) => ("", format),
        (None, Some(format)) => ("value.", format),
        _ => return Err(error!(InvalidStatement, "give one of the options 'format' and 'value.format'")),
    };
    if options.take("topic-pattern").is_some() {
        return Err(error!(UnsupportedSql, "the option 'topic-pattern' is not supported")
            .with_hint("list the topics: 'topic' = 'a;b'"));
    }
    let changes = if is_upsert {
        options
            .choice("key.format", &["json"])?
            .ok_or_else(|| error!(InvalidStatement, "the option 'key.format' is missing"))?;
        options.choice("key.fields-prefix", &[""])?;
        options.choice("value.fields-include", &["ALL", "EXCEPT_KEY"])?;
        Some(ChangeSyntax::new(ChangeFormat::Upsert, JsonForm::Lines, None))
    } else {
        // With all the columns in the value, none is read from the key.
        options.choice("value.fields-include", &["ALL"])?;
        let syntax =
            |it| Ok::<_, Error>(ChangeSyntax::new(it, JsonForm::Lines, options.source_tables(prefix, format)?));
        ChangeFormat::of_name(format).map(syntax).transpose()?
    };
    options.ignore(&IGNORED_PREFIXES);
    let group = options.take("properties.group.id");
    let mut kafka = KafkaOptions {
        brokers: options.required("properties.bootstrap.servers")?,
        topics: options.required("topic")?.split(';').map(|topic| topic.trim().to_owned()).collect(),
        start: start(options, group.is_some() && !is_upsert)?,
        group,
        pipeline: options.take("pipeline").filter(|name| !name.trim().is_empty()),
        accept_gap: options.parsed("scan.accept-gap")?.unwrap_or(false),
        ..KafkaOptions::default()
    };
    let until_end = options.choice("scan.bounded.mode", &["unbounded", "latest-offset"])? == Some("latest-offset");
    let others = options.take_prefixed(CLIENT_PREFIX).into_iter();
    kafka.settings.extend(others.map(|(key, value)| (key[CLIENT_PREFIX.len()..].to_owned(), value)));
    Ok((KafkaSource { kafka, changes, until_end }, options.format(prefix, format)?))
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
        let batching = Batching { until_end: self.until_end, ..Batching::default() };
        StreamOptions { changes: self.changes.clone(), ..StreamOptions::new(self.kafka.clone(), batching, write) }
    }
}
