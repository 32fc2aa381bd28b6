//! The settings of Kafka's Java client, which Flink's scripts and `client.properties` files have, as librdkafka's.

use std::sync::LazyLock;

use lakegate::{Result, error};
use regex::{Captures, Regex};

use super::{given::UserSettings, keystore, oidc};

const RENAMED: [(&str, &str); 9] = [
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", oidc::CLIENT_ID),
    ("sasl.oauthbearer.client.credentials.client.secret", oidc::CLIENT_SECRET),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
];

/// How the names start that tune only Java's client or Flink's source, and change nothing in what is read.
const WITHOUT_EFFECT: [&str; 21] = [
    "client.id.prefix",
    "commit.offsets.on.checkpoint",
    "default.api.timeout.ms",
    "exclude.internal.topics",
    "flink.",
    "key.deserializer",
    "key.serializer",
    "max.poll.records",
    "metric.reporters",
    "metrics.",
    "partition.discovery.interval.ms",
    "register.consumer.metrics",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "socket.connection.setup.timeout.max.ms",
    "ssl.keymanager.algorithm",
    "ssl.trustmanager.algorithm",
    "value.deserializer",
    "value.serializer",
];

/// The options of a JAAS entry. Those that start with `oauth.` are Strimzi's.
const JAAS_OPTIONS: [(&str, &str); 9] = [
    ("username", "sasl.username"),
    ("password", "sasl.password"),
    ("clientId", oidc::CLIENT_ID),
    ("clientSecret", oidc::CLIENT_SECRET),
    ("scope", oidc::SCOPE),
    ("oauth.client.id", oidc::CLIENT_ID),
    ("oauth.client.secret", oidc::CLIENT_SECRET),
    ("oauth.scope", oidc::SCOPE),
    ("oauth.token.endpoint.uri", oidc::ENDPOINT),
];
const OIDC_HANDLERS: [&str; 2] = [".OAuthBearerLoginCallbackHandler", ".JaasClientOauthLoginCallbackHandler"];

/// librdkafka's name and value for one setting, unless it has no effect.
pub fn respelled((key, value): &(String, String)) -> Option<(String, String)> {
    let key = RENAMED.iter().find(|(java, _)| java == key).map_or(key.as_str(), |(_, own)| own);
    let value = match (key, value.as_str()) {
        _ if WITHOUT_EFFECT.iter().any(|start| key.starts_with(start)) => return None,
        ("sasl.login.callback.handler.class", class) if OIDC_HANDLERS.iter().any(|it| class.ends_with(it)) => {
            return None;
        }
        // The newest version that the broker has is agreed on, as in Java.
        ("ssl.protocol", _) => return None,
        ("ssl.enabled.protocols", versions) if versions.contains("TLSv1.2") => return None,
        ("socket.receive.buffer.bytes" | "socket.send.buffer.bytes", "-1") => "0".into(),
        ("ssl.endpoint.identification.algorithm", "") => "none".into(),
        ("partition.assignment.strategy", classes) => classes.split(',').map(assignor).collect::<Vec<_>>().join(","),
        ("sasl.mechanism", name) => name.to_ascii_uppercase(),
        _ => value.clone(),
    };
    Some((key.to_owned(), value))
}

fn assignor(class: &str) -> &str {
    match class.trim().rsplit('.').next() {
        Some("RangeAssignor") => "range",
        Some("RoundRobinAssignor") => "roundrobin",
        Some("StickyAssignor" | "CooperativeStickyAssignor") => "cooperative-sticky",
        _ => class,
    }
}

/// Replaces the settings that hold others: the JAAS entry, and the stores of certificates.
pub fn unpack(given: &mut UserSettings) -> Result<()> {
    // Java's default lists one of each kind, and so rebalances eagerly. librdkafka takes only one kind.
    given.retain(|key, value| key != "partition.assignment.strategy" || value != "range,cooperative-sticky");
    if let Some(jaas) = given.remove("sasl.jaas.config") {
        given.extend(login(&jaas)?);
    }
    let trusted = keystore::take_truststore(given)?;
    given.extend(trusted.map(|pem| ("ssl.ca.pem".into(), pem)));
    keystore::unpack_keystore(given)
}

fn login(jaas: &str) -> Result<UserSettings> {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;]+))"#).expect("the pattern is fixed")
    });
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)").expect("the pattern is fixed"));
    let option = |found: Captures<'_>| {
        let value = found.get(2).or(found.get(3)).or(found.get(4)).map_or("", |value| value.as_str());
        (found[1].to_owned(), ESCAPE.replace_all(value, "$1").into_owned())
    };
    let mut options: UserSettings = OPTION.captures_iter(jaas).map(option).collect();
    let mut settings =
        UserSettings::from_iter(keystore::take_truststore(&mut options)?.map(|pem| (oidc::CA_PEM.into(), pem)));
    settings.extend(JAAS_OPTIONS.iter().filter_map(|(java, own)| Some(((*own).to_owned(), options.remove(*java)?))));
    if options.keys().any(|name| name.starts_with("extension_")) {
        return Err(error!(UnsupportedSetting, "SASL extensions (extension_… in sasl.jaas.config) are not supported"));
    }
    if !options.is_empty() || settings.contains_key("sasl.username") != settings.contains_key("sasl.password") {
        // An option's name could be part of a password that was quoted badly.
        return Err(error!(UnsupportedSetting, "the JAAS entry in sasl.jaas.config is not supported")
            .with_hint("it may give a username and a password, or for OIDC a clientId, a clientSecret and a scope"));
    }
    Ok(settings)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(settings: UserSettings) -> Vec<String> {
        settings.into_iter().map(|(key, value)| format!("{key} {value}")).collect()
    }

    #[test]
    fn a_jaas_entry_becomes_a_user_and_a_password() {
        let jaas =
            r#"org.apache.kafka.common.security.scram.ScramLoginModule required username='etl' password="a=\"b; c";"#;
        assert_eq!(lines(login(jaas).unwrap()), [r#"sasl.password a="b; c"#, "sasl.username etl"]);
        assert!(!login("Krb5LoginModule required keyTab=\"hush\";").unwrap_err().to_string().contains("hush"));
    }

    #[test]
    fn javas_names_and_values_become_librdkafkas() {
        let java = [
            ("fetch.max.wait.ms", "900"),
            ("max.poll.records", "500"),
            ("partition.assignment.strategy", "org.apache.kafka.clients.consumer.RoundRobinAssignor"),
            ("receive.buffer.bytes", "-1"),
            ("ssl.endpoint.identification.algorithm", ""),
        ];
        let own = java.iter().filter_map(|&(key, value)| respelled(&(key.into(), value.into()))).collect();
        let expected = [
            "fetch.wait.max.ms 900",
            "partition.assignment.strategy roundrobin",
            "socket.receive.buffer.bytes 0",
            "ssl.endpoint.identification.algorithm none",
        ];
        assert_eq!(lines(own), expected);
    }
}
