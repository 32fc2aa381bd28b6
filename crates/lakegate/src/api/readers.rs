//! The kinds of value that options take.

use std::{fmt::Display, num::NonZero, str::FromStr};

use lakegate_rules::{ColumnList, FieldPath, parse_names};
use serde_json::Value;

use super::request::{Given, Reader, Takes};
use crate::{At, Error, Result, error, text_file};

impl Given<'_> {
    pub fn invalid(&self, cause: impl Display) -> Error {
        error!(InvalidOption, "invalid value for {option}: {cause}", option = self.option, cause = cause.to_string())
    }

    fn scalar(&self, value: &Value) -> Result<String> {
        match value {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(self.invalid("expected one text or number")),
        }
    }

    pub fn text(&self) -> Result<String> {
        match self.value {
            Value::Array(items) if items.len() == 1 => self.scalar(&items[0]),
            value => self.scalar(value),
        }
    }

    pub fn texts(&self) -> Result<Vec<String>> {
        match self.value {
            Value::Array(items) => items.iter().map(|item| self.scalar(item)).collect(),
            Value::Object(pairs) => {
                pairs.iter().map(|(key, value)| Ok(format!("{key}={}", self.scalar(value)?))).collect()
            }
            value => Ok(vec![self.scalar(value)?]),
        }
    }

    fn parse_text<T, E: Display>(&self, text: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
        parse(text).map_err(|cause| {
            let (option, cause) = (self.option, cause.to_string());
            error!(InvalidOption, "invalid value '{value}' for {option}: {cause}", value = text, option, cause)
        })
    }

    pub fn parse<T, E: Display>(&self, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
        self.parse_text(&self.text()?, parse)
    }

    pub fn parse_each<T, E: Display>(&self, parse: impl Fn(&str) -> Result<T, E>) -> Result<Vec<T>> {
        self.texts()?.iter().map(|text| self.parse_text(text, &parse)).collect()
    }

    pub fn paths(&self) -> Result<Vec<FieldPath>> {
        match self.is_argument || !self.value.is_array() {
            true => Ok(self.parse_each(parse_names)?.concat()),
            false => self.parse_each(str::parse),
        }
    }

    /// An empty choice must not pass for no choice, which means everything.
    pub fn some_of<T>(&self, chosen: Vec<T>) -> Result<Vec<T>> {
        match chosen.is_empty() {
            true => Err(error!(InvalidOption, "{option} is empty, and would select nothing", option = self.option)
                .with_hint("name at least one")),
            false => Ok(chosen),
        }
    }

    fn switch(&self) -> Result<bool> {
        self.parse(|text| text.trim().to_ascii_lowercase().parse().map_err(|_| "expected true or false"))
    }

    fn threads(&self) -> Result<NonZero<u16>> {
        self.parse(|text| text.parse().map_err(|_| "expected a whole number from 1 to 65535"))
    }

    fn column_list(&self) -> Result<ColumnList> {
        let (given, option) = (self.text()?, self.option);
        match given.strip_prefix('@').filter(|_| self.is_argument) {
            Some(path) => ColumnList::parse(&text_file(path)?)
                .map_err(|cause| error!(InvalidSchema, "{path}: {cause}", path, cause)),
            None => {
                ColumnList::parse(&given).map_err(|cause| error!(InvalidSchema, "{option}: {cause}", option, cause))
            }
        }
    }
}

pub const SWITCH: Reader<bool> = Reader(Takes::Switch, |given| given.switch());
pub const OPTIONAL_SWITCH: Reader<Option<bool>> = Reader(Takes::Switch, |given| given.switch().map(Some));
pub const TEXT: Reader<Option<String>> = Reader(Takes::Text, |given| given.text().map(Some));
pub const NOT_BLANK: Reader<Option<String>> = Reader(Takes::Text, |given| given.parse(not_blank).map(Some));
pub const TEXTS: Reader<Vec<String>> = Reader(Takes::Texts, |given| given.texts());
pub const PAIRS: Reader<Vec<(String, String)>> = Reader(Takes::Pairs, |given| given.parse_each(pair));
pub const PATHS: Reader<Vec<FieldPath>> = Reader(Takes::Texts, |given| given.paths());
pub const COLUMN_LIST: Reader<Option<ColumnList>> = Reader(Takes::Text, |given| given.column_list().map(Some));
pub const THREADS: Reader<usize> = Reader(Takes::Count, |given| Ok(given.threads()?.get().into()));
pub const OPTIONAL_THREADS: Reader<Option<NonZero<u16>>> = Reader(Takes::Count, |given| given.threads().map(Some));
pub const TIME: Reader<Option<At>> = Reader(Takes::Text, |given| {
    let time = |text: &str| text.parse().ok().filter(|at| matches!(at, At::Time(_)));
    given.parse(|text| time(text).ok_or("expected a time such as 2026-01-05T08:00:00+08:00")).map(Some)
});

pub fn count<T: FromStr>() -> Reader<Option<T>> {
    Reader(Takes::Count, |given| {
        given.parse(|text| text.parse().map(Some).map_err(|_| "expected a whole number from 0"))
    })
}

pub fn parsed<T: FromStr<Err: Display>>() -> Reader<Option<T>> {
    Reader(Takes::Text, |given| given.parse(str::parse).map(Some))
}

/// The words are those to advertise. The type may take other spellings too.
pub fn one_of<T: FromStr<Err: Display>>(words: &'static [&'static str]) -> Reader<Option<T>> {
    Reader(Takes::OneOf(words), parsed().1)
}

pub fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it cannot be empty") } else { Ok(text.to_owned()) }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
