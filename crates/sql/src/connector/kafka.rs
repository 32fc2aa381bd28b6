//! The `kafka` connector.

use chrono::DateTime;
use lakegate::{
    Error, Result,
    stream::{DEFAULT_PIPELINE, Start, StreamOptions},
    write::WriteOptions,
};
use regex::Regex;

use super::{Connector, Feed, Options};

const CLIENT_PREFIX: &str = "properties.";

#[derive(Clone)]
pub struct KafkaSource {
    brokers: String,
    topics: Vec<String>,
    group: Option<String>,
    settings: Vec<(String, String)>,
    pipeline: String,
    start: Start,
    accept_gap: bool,
    /// `'scan.bounded.mode' = 'latest-offset'`
    until_end: bool,
}

pub(super) fn connector(options: &mut Options) -> Result<Connector> {
    let prefix = match (options.choice("format", &["json"])?, options.choice("value.format", &["json"])?) {
        (Some(_), None) => "",
        (None, Some(_)) => "value.",
        _ => return Err(Error::invalid("give one of the options 'format' and 'value.format'")),
    };
    if options.take("topic-pattern").is_some() {
        return Err(Error::unsupported("the option 'topic-pattern' is not supported")
            .with_hint("list the topics: 'topic' = 'a;b'"));
    }
    let group = options.take("properties.group.id");
    let mut source = KafkaSource {
        brokers: options.required("properties.bootstrap.servers")?,
        topics: options.required("topic")?.split(';').map(|topic| topic.trim().to_owned()).collect(),
        start: start(options, group.is_some())?,
        group,
        settings: options.take("properties.sasl.jaas.config").map(|jaas| login(&jaas)).transpose()?.unwrap_or_default(),
        pipeline: options.take("pipeline").filter(|name| !name.trim().is_empty()).unwrap_or(DEFAULT_PIPELINE.into()),
        accept_gap: options.parsed("scan.accept-gap")?.unwrap_or(false),
        until_end: options.choice("scan.bounded.mode", &["unbounded", "latest-offset"])? == Some("latest-offset"),
    };
    let others = options.take_prefixed(CLIENT_PREFIX).into_iter();
    source.settings.extend(others.map(|(key, value)| (key[CLIENT_PREFIX.len()..].to_owned(), value)));
    Ok(Connector::Source(Feed::Kafka(source), options.format(prefix, "json")?))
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
                Error::invalid("the option 'scan.startup.timestamp-millis' needs milliseconds since 1970")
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
            Start::Offsets(offsets.ok_or_else(|| Error::invalid(expected))?)
        }
        _ => Start::Earliest,
    })
}

/// Java's client takes its user and password in a JAAS entry, which librdkafka does not read.
fn login(jaas: &str) -> Result<Vec<(String, String)>> {
    let entries =
        Regex::new(r#"(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;]+))"#).expect("the pattern is fixed");
    let escapes = Regex::new(r"\\(.)").expect("the pattern is fixed");
    let setting = |entry: regex::Captures<'_>| {
        let value = entry.get(2).or(entry.get(3)).or(entry.get(4))?.as_str();
        ["username", "password"]
            .contains(&&entry[1])
            .then(|| (format!("sasl.{}", &entry[1]), escapes.replace_all(value, "$1").into_owned()))
    };
    let settings: Option<Vec<_>> = entries.captures_iter(jaas).map(setting).collect();
    settings.filter(|settings| settings.len() == 2).ok_or_else(|| {
        Error::unsupported(
            "the option 'properties.sasl.jaas.config' is supported with a username and a password, and nothing else",
        )
        .with_hint("give librdkafka's own settings as 'properties.…' options")
    })
}

impl KafkaSource {
    pub fn stream_options(&self, write: WriteOptions) -> StreamOptions {
        let Self { brokers, topics, group, settings, pipeline, start, accept_gap, until_end } = self.clone();
        StreamOptions {
            group,
            settings,
            pipeline,
            start,
            accept_gap,
            until_end,
            ..StreamOptions::new(brokers, topics, write)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jaas_entry_becomes_a_user_and_a_password() {
        let jaas =
            r#"org.apache.kafka.common.security.scram.ScramLoginModule required username='etl' password="a=\"b; c";"#;
        let settings: Vec<_> = login(jaas).unwrap().into_iter().map(|(key, value)| format!("{key} {value}")).collect();
        assert_eq!(settings, ["sasl.username etl", r#"sasl.password a="b; c"#]);
        assert!(!login("Krb5LoginModule required keyTab=\"hush\";").unwrap_err().message.contains("hush"));
    }
}
