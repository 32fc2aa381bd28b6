//! The options in a query string, and how a route declares them.

use std::{fmt::Display, str::FromStr};

use lakegate::{Result, error};

/// The options in a query string. `merge_schema`, `mergeSchema` and `merge-schema` are one name.
#[derive(Default)]
pub struct Query(Vec<(String, String)>);

fn is_same_name(given: &str, name: &str) -> bool {
    given.replace(['_', '-'], "").eq_ignore_ascii_case(&name.replace('_', ""))
}

impl Query {
    pub fn parse(query: &str) -> Self {
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// A misspelt option would otherwise be silently ignored.
    pub fn only(&self, known: &[&str]) -> Result<()> {
        let Some((given, _)) = self.0.iter().find(|(given, _)| !known.iter().any(|name| is_same_name(given, name)))
        else {
            return Ok(());
        };
        let hint = if known.is_empty() { "it takes none".into() } else { format!("it takes {}", known.join(", ")) };
        Err(error!(InvalidOption, "this route has no option \"{option}\"", option = given).with_hint(hint))
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(given, _)| is_same_name(given, name)).map(|(_, value)| value.as_str())
    }

    pub fn read<T, E: Display>(&self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (_, Some(_)) => Err(error!(InvalidOption, "{option} is given twice", option = name)),
            (value, _) => value
                .map(parse)
                .transpose()
                .map_err(|cause: E| error!(InvalidOption, "{option}: {cause}", option = name, cause)),
        }
    }

    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, str::parse)
    }

    pub fn switch(&self, name: &str) -> Result<bool> {
        let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
            "" | "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("expected true or false"),
        };
        Ok(self.read(name, parse)?.unwrap_or(false))
    }
}

#[derive(Clone, Copy)]
pub enum Takes {
    Switch,
    Count,
    Text,
    /// Text, and the option may repeat.
    Texts,
    OneOf(&'static [&'static str]),
}

pub struct QueryOption {
    pub name: &'static str,
    pub takes: Takes,
    pub about: &'static str,
}

pub const fn option(name: &'static str, takes: Takes, about: &'static str) -> QueryOption {
    QueryOption { name, takes, about }
}
