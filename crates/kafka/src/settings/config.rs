//! The client's configuration, from the stream's options.

use std::{sync::Arc, time::Duration};

use lakegate::{Code, Error, Result};
use rdkafka::{ClientConfig, config::RDKafkaLogLevel};

use super::{Oidc, given::UserSettings, java};
use crate::{KafkaOptions, Start, options::Reset};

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
    ("socket.keepalive.enable", "true"),
    // This is how a group learns of new partitions.
    ("topic.metadata.refresh.interval.ms", "5000"),
];

/// A fetch is decompressed whole, so this bounds the memory. A larger message still comes, alone.
const FETCH_BYTES: u64 = 2 << 20;

/// Kafka's own default. Before 3.8, a broker abandons a read from tiered storage that takes longer than the wait.
const FETCH_WAIT_MILLIS: u64 = 500;

const MECHANISMS: [&str; 4] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"];

#[derive(Clone)]
pub struct Settings {
    pub config: ClientConfig,
    pub brokers: String,
    pub group: Option<String>,
    /// Where a start at the group's offsets begins in a partition that has none.
    pub reset: Reset,
    /// How long a broker may keep a fetch, and so the requests behind it.
    pub fetch_wait: Duration,
    pub oidc: Option<Arc<Oidc>>,
    pub secrets: Secrets,
    /// The user's keys that have no effect.
    pub ignored: Vec<String>,
}

impl Settings {
    pub fn of(options: &KafkaOptions) -> Result<Self> {
        options.validate()?;
        let mut given: UserSettings = options.settings.iter().filter_map(java::respelled).collect();
        let takes_tokens = mechanism(&given)? == Some("OAUTHBEARER");
        java::unpack(&mut given)?;
        let all = options.settings.iter().map(|(key, value)| (key, value)).chain(&given);
        let secret = all.filter(|(key, value)| is_secret(key) && !value.is_empty());
        let secrets = Secrets(secret.map(|(_, value)| value.clone()).collect());
        let oidc = takes_tokens.then(|| Oidc::take(&mut given).map(Arc::new)).transpose()?;

        if let Some(reset) = given.remove("topic.auto.offset.reset") {
            given.insert("auto.offset.reset".into(), reset);
        }
        let reset = (options.start == Start::Group).then(|| given.remove("auto.offset.reset")).flatten();
        let reset = reset.map_or(Ok(Reset::Earliest), |text| text.parse())?;
        let is_overruled = |(key, own): &(&str, &str)| given.get(*key).is_some_and(|value| value != own);
        let ignored = FIXED.into_iter().filter(is_overruled).map(|(key, _)| key.to_owned()).collect();
        let group = options.group.clone().or(given.get("group.id").cloned());
        let number = |key: &str| given.get(key).and_then(|text| text.parse::<u64>().ok());
        let fetch_wait = Duration::from_millis(number("fetch.wait.max.ms").unwrap_or(FETCH_WAIT_MILLIS));

        let mut config = ClientConfig::new();
        // librdkafka refuses a fetch that is smaller than `message.max.bytes`, which otherwise binds only a producer.
        let fetch_bytes =
            number("fetch.max.bytes").unwrap_or(FETCH_BYTES.max(number("message.max.bytes").unwrap_or(0)));
        config.set("fetch.max.bytes", fetch_bytes.to_string());
        config.set("message.max.bytes", fetch_bytes.min(1_000_000).to_string());
        let users = given.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        for (key, value) in DEFAULTS.into_iter().chain(users).chain(FIXED) {
            config.set(key, value);
        }
        // librdkafka wants a group's name even from a consumer that joins none.
        config.set("group.id", group.as_deref().unwrap_or("lakegate")).set("bootstrap.servers", &options.brokers);
        let level = if given.contains_key("debug") { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning };
        config.set_log_level(level);
        Ok(Self { config, brokers: options.brokers.clone(), group, reset, fetch_wait, oidc, secrets, ignored })
    }

    pub fn with(&self, changes: &[(&str, &str)]) -> Self {
        let mut changed = self.clone();
        changed.config.extend(changes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
        changed
    }
}

/// The SASL mechanism, if the protocol has one.
fn mechanism(given: &UserSettings) -> Result<Option<&str>> {
    if !given.get("security.protocol").is_some_and(|protocol| protocol.to_ascii_lowercase().starts_with("sasl")) {
        return Ok(None);
    }
    let problem = match given.get("sasl.mechanism").map(String::as_str) {
        Some(name) if MECHANISMS.contains(&name) => return Ok(Some(name)),
        Some("GSSAPI") => "the SASL mechanism GSSAPI (Kerberos) is not built in".into(),
        Some(name) => format!("the SASL mechanism {name} is not built in"),
        None => "no sasl.mechanism is given, and Kafka's default, GSSAPI (Kerberos), is not built in".into(),
    };
    Err(Error::new(Code::UnsupportedSetting, problem)
        .with_hint(format!("sasl.mechanism takes {}", MECHANISMS.join(", "))))
}

fn is_secret(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    ["pass", "secret", "jaas", "key.pem", "keystore.key", "oauthbearer.config", "user.info"]
        .iter()
        .any(|word| key.contains(word))
}

#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Every text from librdkafka passes through here.
    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
