//! Which of a database's tables go into one table.

use std::str::FromStr;

use regex::Regex;
use serde::{Deserialize, Serialize};

/// A regular expression that matches the whole of `database.table`, or of `table`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SourceTables {
    text: String,
    whole: Regex,
}

impl SourceTables {
    pub(super) fn includes(&self, database: &str, table: &str) -> bool {
        self.whole.is_match(table) || self.whole.is_match(&format!("{database}.{table}"))
    }

    /// Whether it is written as one name, where it could also stand for the shards of a table.
    pub(super) fn is_one_name(&self) -> bool {
        let name = self.text.replace(r"\.", ".").replace("(?:", "").replace(')', "");
        name.chars().all(|it| it.is_alphanumeric() || "_-.".contains(it))
    }
}

impl FromStr for SourceTables {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$"))) {
            Ok(whole) if !text.trim().is_empty() => Ok(Self { text: text.into(), whole }),
            _ => Err(r"expected a name such as shop.orders, or a regular expression such as orders_\d+"),
        }
    }
}

impl TryFrom<String> for SourceTables {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<SourceTables> for String {
    fn from(tables: SourceTables) -> Self {
        tables.text
    }
}
