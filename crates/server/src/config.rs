//! The server's configuration file. It names the variables that hold secrets, and holds none itself.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    path::{Path, PathBuf},
    time::Duration,
};

use lakegate::{Result, error, text};
use lakegate_alerts::{Destination, Format, Language};
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use crate::warehouse::{TableName, TablePattern};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: String,
    pub warehouse: String,
    pub limits: Limits,
    pub tokens: Vec<TokenConfig>,
    pub alerts: Vec<AlertConfig>,
    pub watch: WatchConfig,
    pub shares: Vec<ShareConfig>,
    pub sharing: SharingConfig,
    /// Where the file is. The paths in it start from here.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8080".into(),
            warehouse: ".".into(),
            limits: Limits::default(),
            tokens: Vec::new(),
            alerts: Vec::new(),
            watch: WatchConfig::default(),
            shares: Vec::new(),
            sharing: SharingConfig::default(),
            folder: PathBuf::new(),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// One body, both as it is sent and once it is unpacked.
    #[serde(deserialize_with = "size")]
    pub max_body: u64,
    /// All the bodies that are in memory at once.
    #[serde(deserialize_with = "size")]
    pub max_buffered: u64,
    pub max_open_requests: usize,
    pub max_connections: usize,
    /// How long a client may take to send its headers, to send its body, or to take the next part of an answer.
    #[serde(deserialize_with = "duration")]
    pub client_timeout: Duration,
    /// The least time between a table's commits, in which posts gather. More gives fewer, larger files.
    #[serde(deserialize_with = "duration")]
    pub commit_interval: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_body: 64 << 20,
            max_buffered: 512 << 20,
            max_open_requests: 256,
            max_connections: 768,
            client_timeout: Duration::from_secs(30),
            commit_interval: Duration::from_millis(10),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenConfig {
    pub name: String,
    pub secret_env: String,
    #[serde(default)]
    pub roles: Vec<Role>,
    #[serde(default)]
    pub tables: Vec<TablePattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShareConfig {
    pub name: String,
    pub tables: Vec<TableName>,
    /// The names of the tokens that may read it.
    pub tokens: Vec<String>,
    /// The columns that recipients rely on: a column list, or `@file`.
    #[serde(default)]
    pub schemas: BTreeMap<TableName, String>,
    /// Whether earlier versions may be read too, as they may by default.
    pub history: Option<bool>,
}

impl Config {
    /// Reads `text`, which is the content of the file at `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let invalid = |cause: String| error!(InvalidConfiguration, "{file}{cause}", file = path.display(), cause);
        // The parser's own message quotes the line, which may be a secret that was put where none belongs.
        let mut config: Self = toml::from_str(text).map_err(|cause| {
            let line = cause.span().map(|span| format!(":{}", text[..span.start].matches('\n').count() + 1));
            invalid(format!("{}: {}", line.unwrap_or_default(), cause.message()))
        })?;
        config.check().map_err(|cause| invalid(format!(": {cause}")))?;
        config.folder = path.parent().unwrap_or(Path::new("")).to_owned();
        if !config.warehouse.contains("://") {
            config.warehouse = config.folder.join(&config.warehouse).display().to_string();
        }
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        check_names("token", self.tokens.iter().map(|token| &token.name))?;
        check_names("share", self.shares.iter().map(|share| &share.name))?;
        if let Some(token) = self.tokens.iter().find(|token| !token.roles.is_empty() && token.tables.is_empty()) {
            return Err(format!("the token {} has roles but no tables; for all, write tables = [\"*\"]", token.name));
        }
        for ShareConfig { name, tables, tokens, schemas, .. } in &self.shares {
            if let Some(token) = tokens.iter().find(|name| self.tokens.iter().all(|token| token.name != **name)) {
                return Err(format!("the share {name} names the token {token}, which is not under [[tokens]]"));
            }
            if let Some(table) = schemas.keys().find(|table| !tables.contains(table)) {
                return Err(format!("the share {name} has a schema for {table}, which is not among its tables"));
            }
        }
        let Limits { max_body, max_buffered, max_open_requests, max_connections, client_timeout, .. } = self.limits;
        if max_body == 0 || max_open_requests == 0 || max_connections == 0 || client_timeout.is_zero() {
            return Err("every limit must be more than 0".into());
        }
        if max_buffered < max_body.saturating_mul(2) {
            return Err("limits.max_buffered must be at least twice max_body, for a body and its unpacked form".into());
        }
        Ok(())
    }
}

fn check_names<'a>(noun: &str, mut names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = HashSet::new();
    names.try_for_each(|name| match name.trim() {
        "" => Err(format!("a {noun} has an empty name")),
        _ if !seen.insert(name) => Err(format!("two {noun}s are named {name}")),
        _ => Ok(()),
    })
}

/// The value of the variable that the configuration names. `owner` completes "the secret of ...".
pub fn secret(variable: &str, owner: &str) -> Result<String> {
    // What is not a variable's name may be the secret itself, so it is not repeated.
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    if variable.is_empty() || !variable.chars().all(is_name) {
        return Err(error!(InvalidConfiguration, "{owner} must name an environment variable that holds its secret"));
    }
    let value = std::env::var(variable).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        error!(InvalidConfiguration, "the environment variable {variable} is not set")
            .with_hint(format!("set it to the secret of {owner}"))
    })
}

fn size<'de, D: Deserializer<'de>>(given: D) -> Result<u64, D::Error> {
    let text = match toml::Value::deserialize(given)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    lakegate_rules::parse_size(&text).map_err(D::Error::custom)
}

pub fn duration<'de, D: Deserializer<'de>>(given: D) -> Result<Duration, D::Error> {
    let time = toml::Value::deserialize(given)?.as_str().and_then(lakegate_rules::parse_duration);
    time.ok_or_else(|| D::Error::custom("expected a time such as \"30s\" or \"5m\""))
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlertConfig {
    /// It also names the destination in the log and in metrics.
    pub url_env: String,
    pub format: Option<Format>,
    pub secret_env: Option<String>,
    #[serde(default)]
    pub language: Language,
    #[serde(default)]
    pub values: bool,
    #[serde(default, deserialize_with = "some_duration")]
    pub repeat_after: Option<Duration>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchConfig {
    #[serde(deserialize_with = "some_duration")]
    pub interval: Option<Duration>,
}

fn some_duration<'de, D: serde::Deserializer<'de>>(given: D) -> Result<Option<Duration>, D::Error> {
    duration(given).map(Some)
}

impl AlertConfig {
    pub(crate) fn destination(&self) -> Result<Destination> {
        let url = secret(&self.url_env, "an alert's url_env")?;
        let signing = self.secret_env.as_ref().map(|name| secret(name, "an alert's secret_env")).transpose()?;
        let mut destination = Destination::new(&url, self.format, signing)
            .map_err(|error| error.map_message(|cause| text!("{name}: {cause}", name = self.url_env, cause)))?;
        (destination.language, destination.values) = (self.language, self.values);
        destination.repeat_after = self.repeat_after.unwrap_or(destination.repeat_after);
        Ok(destination)
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SharingConfig {
    /// The server's address as recipients reach it. Without it, each request's own is used.
    pub public_url: Option<String>,
    #[serde(deserialize_with = "duration")]
    pub url_lifetime: Duration,
    /// Whether files on S3 pass through the server too, for recipients who cannot reach the bucket.
    pub proxy_files: bool,
}

impl Default for SharingConfig {
    fn default() -> Self {
        Self { public_url: None, url_lifetime: Duration::from_secs(3600), proxy_files: false }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Write,
    Approve,
    /// The other three, and creating tables.
    Admin,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Approve, Self::Admin];
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text, Path::new("etc/server.toml"))
    }

    #[test]
    fn paths_start_from_the_file() {
        assert_eq!(parse("warehouse = 'lake'").unwrap().warehouse, "etc/lake");
        assert_eq!(parse("warehouse = 's3://lake/a'").unwrap().warehouse, "s3://lake/a");
    }

    #[test]
    fn limits_take_units() {
        let limits =
            parse("[limits]\nmax_body = '1MiB'\nmax_buffered = 4000000\nclient_timeout = '2m'").unwrap().limits;
        assert_eq!((limits.max_body, limits.max_buffered, limits.client_timeout.as_secs()), (1 << 20, 4_000_000, 120));
    }

    #[test]
    fn mistakes_are_named_and_secrets_are_not() {
        let token = "[[tokens]]\nname = 'a'\nsecret_env = 'A'\n";
        for (text, expected) in [
            ("\nlisten_on = 'x'".to_owned(), "server.toml:2: unknown field `listen_on`"),
            (format!("{token}secret = 'hunter2'"), ":4: unknown field `secret`"),
            (format!("{token}roles = ['writer']"), "unknown variant `writer`"),
            (format!("{token}roles = ['write']"), "has roles but no tables"),
            (format!("{token}tables = ['ods/*']"), "ods.events"),
            (format!("{token}{token}"), "two tokens are named a"),
            ("[[shares]]\nname = 's'\ntables = []\ntokens = ['b']".to_owned(), "names the token b"),
            ("[limits]\nclient_timeout = 30".to_owned(), "such as \"30s\""),
        ] {
            let message = parse(&text).unwrap_err().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
