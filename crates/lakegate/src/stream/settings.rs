//! librdkafka's settings: ours, the user's, and which of those are secret.

use rdkafka::{ClientConfig, config::RDKafkaLogLevel};

use super::StreamOptions;
use crate::{Error, Result};

/// The positions are the table's. With any other values, Kafka would skip an expired offset or store its own.
const FIXED: [(&str, &str); 4] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
];
const DEFAULTS: [(&str, &str); 5] = [
    ("client.id", "lakegate"),
    ("queued.max.messages.kbytes", "16384"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("socket.keepalive.enable", "true"),
];
/// A fetch is unpacked whole, so this bounds the memory. A larger message still comes, alone.
const FETCH_BYTES: u64 = 2 << 20;

pub struct Settings {
    pub config: ClientConfig,
    pub group: Option<String>,
    pub secrets: Secrets,
    /// The user's keys that have no effect.
    pub ignored: Vec<String>,
}

impl Settings {
    pub fn of(options: &StreamOptions) -> Result<Self> {
        check_names(options)?;
        let (mut config, mut ignored) = (ClientConfig::new(), Vec::new());
        for (key, value) in DEFAULTS {
            config.set(key, value);
        }
        for (key, value) in &options.settings {
            let key = key.strip_prefix("topic.").filter(|key| *key == FIXED[0].0).unwrap_or(key);
            ignored.extend(FIXED.iter().any(|fixed| fixed.0 == key && fixed.1 != value).then(|| key.to_owned()));
            config.set(key, value);
        }
        for (key, value) in FIXED {
            config.set(key, value);
        }
        if config.get("fetch.max.bytes").is_none() {
            // librdkafka refuses a fetch that is smaller than this setting.
            let message_bytes = config.get("message.max.bytes").and_then(|bytes| bytes.parse().ok());
            config.set("fetch.max.bytes", FETCH_BYTES.max(message_bytes.unwrap_or(0)).to_string());
        }
        let group = options.group.clone().or(config.get("group.id").map(String::from));
        // librdkafka wants a group's name even from a consumer that joins none.
        config.set("group.id", group.as_deref().unwrap_or("lakegate")).set("bootstrap.servers", &options.brokers);
        let level = if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning };
        config.set_log_level(level);
        let secret = options.settings.iter().filter(|(key, value)| is_secret(key) && !value.is_empty());
        Ok(Self { config, group, ignored, secrets: Secrets(secret.map(|(_, value)| value.clone()).collect()) })
    }
}

fn check_names(options: &StreamOptions) -> Result<()> {
    if options.brokers.trim().is_empty() || options.brokers.contains('@') {
        return Err(Error::invalid("brokers are given as host:port, separated by commas")
            .with_hint("a user and password go in the settings sasl.username and sasl.password"));
    }
    let is_legal = |topic: &str| {
        (1..250).contains(&topic.len()) && topic.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it))
    };
    match options.topics.iter().find(|topic| !is_legal(topic)) {
        Some(topic) => Err(Error::invalid(format!("'{topic}' is not a topic's name"))
            .with_hint("a name has letters, digits, dots, underscores and hyphens; patterns are not supported")),
        None if options.topics.is_empty() => Err(Error::invalid("a stream needs a topic")),
        None => Ok(()),
    }
}

fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["pass", "secret", "jaas", "key.pem", "oauthbearer.config", "user.info"].iter().any(|word| key.contains(word))
}

#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Every text from librdkafka passes through here.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
