//! Tables by name. `ods.events` is the folder `ods/events`, and no name leads anywhere else.

use std::{fmt, str::FromStr};

use lakegate::{
    Context, Error, Result, Store, TableHandle, error,
    warehouse::{check_holds_no_tables, tables_in},
};
use serde::{Deserialize, Serialize};

/// As deep as [`tables_in`] looks.
const MOST_PARTS: usize = 4;
const LONGEST_PART: usize = 255;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TableName(String);

impl TableName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its folder in the warehouse.
    pub fn path(&self) -> String {
        self.0.replace('.', "/")
    }
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "_-".contains(letter)
}

impl FromStr for TableName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_part = |part: &str| {
            (1..=LONGEST_PART).contains(&part.len()) && !part.starts_with('_') && part.chars().all(is_name_letter)
        };
        if name.split('.').count() > MOST_PARTS || !name.split('.').all(is_part) {
            return Err(error!(
                InvalidLocation,
                "\"{table}\" is not a table's name, such as ods.events: up to {MOST_PARTS} parts of letters, digits, _ \
                 and -, none of which starts with _",
                table = name
            ));
        }
        Ok(Self(name.to_owned()))
    }
}

impl TryFrom<String> for TableName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A name in which `*` stands for any text, dots included.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct TablePattern(glob::Pattern);

impl TablePattern {
    pub fn all() -> Self {
        Self(glob::Pattern::new("*").expect("a star is a pattern"))
    }

    pub fn matches(&self, name: &TableName) -> bool {
        self.0.matches(name.as_str())
    }
}

impl TryFrom<String> for TablePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern = text.replace('*', "x").parse::<TableName>().ok().and_then(|_| glob::Pattern::new(&text).ok());
        pattern.map(Self).ok_or_else(|| format!("{text:?} matches no table; write a name as in ods.events, ods.* or *"))
    }
}

#[derive(Clone)]
pub struct Warehouse {
    context: Context,
    root: Store,
}

impl Warehouse {
    /// A folder on disk must exist, so that a misspelt one is not served as an empty warehouse.
    pub fn open(context: &Context, location: &str) -> Result<Self> {
        if location.contains("://") {
            return Ok(Self { context: context.clone(), root: context.store(location.trim_end_matches('/'))? });
        }
        // In its absolute form, the location can be told from other text and kept out of answers.
        let folder = std::fs::canonicalize(location).map_err(|cause| {
            error!(InvalidLocation, "cannot open the warehouse {location}: {cause}", location, cause)
                .with_hint("make the folder, or name another with --warehouse")
        })?;
        if folder.join("_delta_log").is_dir() {
            return Err(error!(InvalidLocation, "{table} is a table, not a warehouse", table = location)
                .with_hint("serve a folder above it"));
        }
        Ok(Self { context: context.clone(), root: context.store(&folder.display().to_string())? })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn root(&self) -> &Store {
        &self.root
    }

    /// Where the table is, or would be.
    pub fn location(&self, name: &TableName) -> String {
        self.root.describe(&name.path())
    }

    pub fn handle(&self, name: &TableName) -> Result<TableHandle> {
        self.context.table(&self.location(name))
    }

    /// A table inside another's folder, or around one, would be hidden by it or hide it.
    pub fn check_free(&self, name: &TableName) -> Result<()> {
        let path = name.path();
        for (end, _) in path.match_indices('/') {
            if self.root.has_folder(&format!("{}/_delta_log", &path[..end]))? {
                return Err(error!(
                    NestedTable,
                    "{name} would be inside the table {table}",
                    table = &name.as_str()[..end],
                    name
                ));
            }
        }
        check_holds_no_tables(&self.context.store(&self.location(name))?)
    }

    /// Sorted. A table in a folder that no name can spell is left out.
    pub fn tables(&self) -> Result<Vec<TableName>> {
        let paths = tables_in(&self.root)?.into_iter().filter(|path| !path.contains('.'));
        Ok(paths.filter_map(|path| path.replace('/', ".").parse().ok()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_its_folder() {
        assert_eq!("ods.订单_2-b".parse::<TableName>().unwrap().path(), "ods/订单_2-b");
        for name in ["", ".", "a..b", "../a", "/a", "a/b", "a\\b", "a._delta_log", "a\0", "a%2Fb", "c:", "a.b.c.d.e"] {
            assert!(name.parse::<TableName>().is_err(), "{name}");
        }
    }

    #[test]
    fn a_pattern_matches_whole_names() {
        let pattern = TablePattern::try_from("ods.*".to_owned()).unwrap();
        let matched = ["ods.a", "ods.a.b", "ods", "odsx.a", "x.ods.a"].map(|it| pattern.matches(&it.parse().unwrap()));
        assert_eq!(matched, [true, true, false, false, false]);
    }
}
