//! Takes the options of `WITH (…)` one by one, so that those left over can be refused.

use lakegate::{Result, error};
use lakegate_formats::changes::SourceTables;
use lakegate_rules::OnViolation;

/// The options that nothing has read yet.
pub struct Options(pub Vec<(String, String)>);

impl Options {
    pub fn take(&mut self, key: &str) -> Option<String> {
        Some(self.0.remove(self.0.iter().position(|(other, _)| other.eq_ignore_ascii_case(key))?).1)
    }

    pub fn required(&mut self, key: &str) -> Result<String> {
        self.take(key)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| error!(InvalidStatement, "the option '{key}' is missing", key))
    }

    pub fn parsed<T: std::str::FromStr<Err: std::fmt::Display>>(&mut self, key: &str) -> Result<Option<T>> {
        let parse = |text: String| {
            text.to_ascii_lowercase()
                .parse()
                .map_err(|why: T::Err| error!(InvalidStatement, "the option '{key}': {cause}", key, cause = why))
        };
        self.take(key).map(parse).transpose()
    }

    /// The value, if the option is there. It must be one of these.
    pub fn choice(&mut self, key: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(value) = self.take(key) else { return Ok(None) };
        let found = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&value)).copied();
        let unsupported = || error!(UnsupportedSql, "'{key}' = '{value}' is not supported", key);
        found.map(Some).ok_or_else(|| unsupported().with_hint(format!("it takes {}", choices.join(", "))))
    }

    /// The tables whose change events are taken, as Flink's Canal format chooses them.
    pub fn source_tables(&mut self, prefix: &str, format: &str) -> Result<Option<SourceTables>> {
        let [database, table] = ["database", "table"].map(|part| format!("{prefix}{format}.{part}.include"));
        let pattern = match (self.take(&database), self.take(&table)) {
            (None, None) => return Ok(None),
            (None, Some(table)) => table,
            (Some(database), table) => format!(r"(?:{database})\.(?:{})", table.as_deref().unwrap_or(".*")),
        };
        let invalid = |cause: &str| error!(InvalidStatement, "the option '{database}' or '{table}': {cause}", cause);
        pattern.parse().map(Some).map_err(invalid)
    }

    pub fn take_prefixed(&mut self, prefix: &str) -> Vec<(String, String)> {
        self.0
            .extract_if(.., |(key, _)| key.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
            .collect()
    }

    pub fn ignore(&mut self, prefixes: &[impl AsRef<str>]) {
        prefixes.iter().for_each(|prefix| drop(self.take_prefixed(prefix.as_ref())));
    }

    /// Reads the options of a format that are the same for every connector. Nothing is ever dropped, so to ignore a
    /// bad record is to quarantine it.
    pub fn format(&mut self, prefix: &str, format: &str) -> Result<Option<OnViolation>> {
        if format.ends_with("json") {
            self.choice(&format!("{prefix}{format}.fail-on-missing-field"), &["false"])?;
            self.choice(&format!("{prefix}{format}.timestamp-format.standard"), &["SQL", "ISO-8601"])?;
            // Each event shows whether it has a schema.
            let unused = ["encode.", "map-null-key.", "decode.json-parser.", "schema-include"];
            self.ignore(&unused.map(|it| format!("{prefix}{format}.{it}")));
        }
        let ignores = self.parsed(&format!("{prefix}{format}.ignore-parse-errors"))?;
        Ok(ignores.map(|ignores| if ignores { OnViolation::Quarantine } else { OnViolation::Fail }))
    }
}
