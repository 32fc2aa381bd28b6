//! `lakegate.toml`.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use lakegate::{Error, Result, error, text_file};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

pub const FILE: &str = "lakegate.toml";

pub type Variables = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub time_zone: Option<String>,
    /// How often `run` looks for new input.
    pub interval: Option<String>,
    pub memory_limit: Option<String>,
    /// For every environment.
    #[serde(default)]
    pub vars: BTreeMap<String, toml::Value>,
    #[serde(default)]
    pub env: BTreeMap<String, Environment>,
    #[serde(default)]
    pub load: Vec<toml::Table>,
    #[serde(default)]
    pub stream: Vec<toml::Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    pub warehouse: String,
    /// The one of `dev`, `test` and `prod` whose policy it has, if that is not its name.
    pub preset: Option<String>,
    #[serde(default)]
    pub vars: BTreeMap<String, toml::Value>,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.is_file() {
            return Err(error!(InvalidProject, "{folder} has no {FILE}", folder = folder.display())
                .with_hint("name a project's folder, or make one with lakegate init"));
        }
        let text = text_file(&path.to_string_lossy())?;
        // The library's own message quotes the line, which may have a password.
        toml::from_str(&text).map_err(|cause: toml::de::Error| {
            let line = text[..cause.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            error!(InvalidProject, "{FILE}:{line}: {cause}", line, cause = cause.message())
        })
    }
}

pub fn invalid(key: &str, cause: impl std::fmt::Display) -> Error {
    error!(InvalidProject, "{FILE}: {key}: {cause}", key, cause = cause.to_string())
}

pub fn as_text(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Datetime(time) => time.to_string(),
        other => other.to_string(),
    }
}

/// The text with `${name}` and `${env:NAME}` replaced.
pub fn fill(text: &str, variables: &Variables) -> Result<String> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\$?)\$\{(env:)?([\w.]+)\}").expect("it is a valid pattern"));
    let mut failure = None;
    let filled = REFERENCE.replace_all(text, |found: &regex::Captures<'_>| {
        let (name, is_secret) = (&found[3], found.get(2).is_some());
        let value = match (&found[1], is_secret) {
            ("$", _) => Some(found[0][1..].to_owned()),
            (_, true) => std::env::var(name).ok(),
            (_, false) => variables.get(name).cloned(),
        };
        value.unwrap_or_else(|| {
            let (what, hint) = match is_secret {
                true => ("environment variable", format!("export {name}")),
                false => {
                    ("variable", format!("define it in vars, or write ${{env:{name}}} for an environment variable"))
                }
            };
            failure = Some(error!(InvalidProject, "the {what} {name} has no value", what, name).with_hint(hint));
            String::new()
        })
    });
    failure.map_or(Ok(filled.into_owned()), Err)
}

/// An option's value, as the library reads it. TOML makes nested tables of a key with dots.
pub fn option_value(value: &toml::Value, variables: &Variables) -> Result<Value> {
    Ok(match value {
        toml::Value::Boolean(truth) => (*truth).into(),
        toml::Value::Array(items) => {
            items.iter().map(|item| option_value(item, variables)).collect::<Result<Vec<_>>>()?.into()
        }
        toml::Value::Table(pairs) => {
            let mut flat = serde_json::Map::new();
            for (key, value) in pairs {
                match option_value(value, variables)? {
                    Value::Object(inner) => {
                        flat.extend(inner.into_iter().map(|(rest, it)| (format!("{key}.{rest}"), it)))
                    }
                    value => drop(flat.insert(key.clone(), value)),
                }
            }
            flat.into()
        }
        scalar => fill(&as_text(scalar), variables)?.into(),
    })
}

/// A path from the project's folder. A URL stays as it is.
pub fn from_folder(folder: &Path, path: &str) -> String {
    if path.contains("://") { path.into() } else { folder.join(path).to_string_lossy().into_owned() }
}
