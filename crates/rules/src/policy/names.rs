//! Comma-separated lists of paths and of aliases.

use std::fmt;

use super::ValueError;
use crate::{
    FieldPath, PathError,
    path::{quote_identifier, quote_unless},
};

/// An input name that fills another column of the same struct.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alias {
    pub from: FieldPath,
    pub to: FieldPath,
}

impl fmt::Display for Alias {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", listed(&self.from), listed(&self.to))
    }
}

/// The trimmed, non-empty parts of `text` between separators that stand outside backquotes.
pub(super) fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let separates = move |c| {
        quoted ^= c == '`';
        c == separator && !quoted
    };
    text.split(separates).map(str::trim).filter(|part| !part.is_empty())
}

/// Reads ``a, geo.lat, `x,y` ``. Blank text is an empty list.
pub fn parse_names(text: &str) -> Result<Vec<FieldPath>, PathError> {
    split(text, ',').map(str::parse).collect()
}

/// The text that [`parse_names`] reads as `paths`.
pub fn join_names(paths: &[FieldPath]) -> String {
    paths.iter().map(listed).collect::<Vec<_>>().join(",")
}

/// The same for a list that Spark reads, as SQL.
pub fn join_identifiers(paths: &[FieldPath]) -> String {
    paths.iter().map(|path| path.spelt(quote_identifier)).collect::<Vec<_>>().join(",")
}

/// A path with the extra quoting that it needs inside a list.
fn listed(path: &FieldPath) -> String {
    path.spelt(|name| quote_unless(name, name.trim() == name && !name.contains(['.', '`', '[', ',', '，', '='])))
}

fn not_a_path(text: &str) -> ValueError {
    ValueError::new(text, "separate paths with commas and names with dots, and put a name with either in backquotes")
}

/// Typed for a comma, it would make one name of two. A stored list may have one, so only new lists are checked.
pub(super) fn check_no_full_width_comma(text: &str) -> Result<(), ValueError> {
    if split(text, '，').count() < 2 {
        return Ok(());
    }
    Err(ValueError::new(text, "separate paths with ',' and not the full-width '，', or put the name in backquotes"))
}

pub(super) fn parse_ignored(text: &str) -> Result<Vec<FieldPath>, ValueError> {
    let mut paths: Vec<FieldPath> = Vec::new();
    for path in parse_names(text).map_err(|_| not_a_path(text))? {
        if !paths.iter().any(|earlier| earlier.same_as(&path)) {
            paths.push(path);
        }
    }
    Ok(paths)
}

pub(super) fn parse_aliases(text: &str) -> Result<Vec<Alias>, ValueError> {
    let mut aliases: Vec<Alias> = Vec::new();
    for pair in split(text, ',') {
        let alias = parse_alias(pair)?;
        for earlier in &aliases {
            if earlier.from.same_as(&alias.from) {
                return Err(ValueError::new(pair, format!("{} already has an alias, {earlier}", alias.from)));
            }
            if earlier.to.same_as(&alias.from) || earlier.from.same_as(&alias.to) {
                let advice = format!("it forms a chain with {earlier}; point each name straight at its column");
                return Err(ValueError::new(pair, advice));
            }
        }
        aliases.push(alias);
    }
    Ok(aliases)
}

fn parse_alias(pair: &str) -> Result<Alias, ValueError> {
    let [from, to] = split(pair, '=').collect::<Vec<_>>()[..] else {
        return Err(ValueError::new(pair, "write the input's name, then the column's, as in uid=user_id"));
    };
    let path = |side: &str| side.parse::<FieldPath>().map_err(|_| not_a_path(side));
    let (from, to) = (path(from)?, path(to)?);
    if !to.parent().is_root() && !to.parent().same_as(&from.parent()) {
        return Err(ValueError::new(pair, "both names must be in the same struct, as in geo.latitude=geo.lat"));
    }
    let to = from.parent().child(to.name());
    if from.same_as(&to) {
        return Err(ValueError::new(pair, "both sides name the same column, since names match ignoring case"));
    }
    Ok(Alias { from, to })
}
