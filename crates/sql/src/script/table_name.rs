//! How a statement names a table.

use std::fmt;

use lakegate::{Result, error};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TableName {
    /// `ods.events`
    Named(Vec<String>),
    /// ``delta.`lake/events` ``
    Path(String),
}

impl TableName {
    /// As a statement can name it.
    pub fn quoted(&self) -> String {
        match self {
            Self::Named(parts) => Vec::from_iter(parts.iter().map(|part| quoted(part))).join("."),
            Self::Path(path) => format!("delta.{}", quoted(path)),
        }
    }

    /// `is_quoted` says whether the second part is in backquotes.
    pub fn of(parts: Vec<String>, is_quoted: bool) -> Result<Self> {
        let is_format = |name: &str| ["json", "csv", "parquet", "orc", "text"].contains(&name.to_lowercase().as_str());
        let is_folder = |part: &&String| !part.contains(['/', '\\']) && !part.starts_with('.') && !part.is_empty();
        match &parts[..] {
            [format, path] if is_quoted && format.eq_ignore_ascii_case("delta") => Ok(Self::Path(path.clone())),
            [format, path] if is_quoted && is_format(format) && path.contains(['/', '.']) => {
                Err(error!(UnsupportedSql, "{format}.`…` is not supported").with_hint(
                    "declare the files: CREATE TABLE … WITH ('connector' = 'filesystem', 'path' = …, 'format' = …)",
                ))
            }
            _ if let Some(part) = parts.iter().find(|part| !is_folder(part)) => {
                Err(error!(InvalidStatement, "`{part}` cannot be a table's name")
                    .with_hint("give a path as delta.`path`"))
            }
            _ => Ok(Self::Named(parts)),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(parts) => out.write_str(&parts.join(".")),
            Self::Path(path) => write!(out, "delta.`{path}`"),
        }
    }
}

pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
