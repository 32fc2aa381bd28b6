//! Names and the paths made of them.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

/// How many paths a report names. Further ones share one entry with no path.
pub(crate) const MOST_PATHS: usize = 2_000;

/// The form in which names are compared, since they match without regard to case.
pub fn fold(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(name.to_lowercase())
    }
}

/// Where a field is: `geo.lat`, `items.element.sku`, `` `a.b` ``.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, ToSchema)]
#[schema(value_type = String)]
pub struct FieldPath(Vec<String>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("'{0}' is not a field path: separate names with dots, and put a name that has a dot in backquotes")]
pub struct PathError(String);

impl FieldPath {
    /// The record itself.
    pub fn root() -> Self {
        Self::default()
    }

    /// A top-level column.
    pub fn of(name: &str) -> Self {
        Self(vec![name.to_owned()])
    }

    pub fn child(&self, name: &str) -> Self {
        self.0.iter().map(String::as_str).chain([name]).collect()
    }

    pub fn segments(&self) -> &[String] {
        &self.0
    }

    /// The last name, which is empty for the root.
    pub fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// The names with dots between them, each as `quote` spells it.
    pub(crate) fn spelt(&self, quote: fn(&str) -> Cow<'_, str>) -> String {
        self.0.iter().map(|name| quote(name)).collect::<Vec<_>>().join(".")
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this is `ancestor` or lies inside it, ignoring case.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.len() >= ancestor.0.len() && self.0.iter().zip(&ancestor.0).all(|(a, b)| fold(a) == fold(b))
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.is_within(other)
    }

    /// Whether either path lies within the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.is_within(other) || other.is_within(self)
    }
}

/// A name as it stands in a path.
pub fn quote_name(name: &str) -> Cow<'_, str> {
    quote_unless(name, !name.contains(['.', '`', '[']))
}

/// A name as it stands in Spark's SQL, which takes only ASCII without backquotes.
pub fn quote_identifier(name: &str) -> Cow<'_, str> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    quote_unless(name, is_word && !name.starts_with(|c: char| c.is_ascii_digit()))
}

pub(crate) fn quote_unless(name: &str, is_plain: bool) -> Cow<'_, str> {
    if is_plain && !name.is_empty() { name.into() } else { format!("`{}`", name.replace('`', "``")).into() }
}

/// Takes one name from the front of `text`: in backquotes, or else up to the first of `ends`.
pub fn take_name<'a>(text: &'a str, ends: &[char]) -> Option<(String, &'a str)> {
    let Some(mut rest) = text.strip_prefix('`') else {
        let (name, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        return (!name.is_empty()).then(|| (name.to_owned(), rest));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('`')?;
        name.push_str(part);
        let Some(more) = after.strip_prefix('`') else { return Some((name, after)) };
        name.push('`');
        rest = more;
    }
}

impl<S: Into<String>> FromIterator<S> for FieldPath {
    fn from_iter<I: IntoIterator<Item = S>>(segments: I) -> Self {
        Self(segments.into_iter().map(Into::into).collect())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.spelt(quote_name))
    }
}

impl FromStr for FieldPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        let (mut segments, mut rest) = (Vec::new(), text);
        loop {
            let (name, after) = take_name(rest, &['.']).ok_or_else(|| PathError(text.into()))?;
            segments.push(name);
            if after.is_empty() {
                return Ok(Self(segments));
            }
            rest = after.strip_prefix('.').ok_or_else(|| PathError(text.into()))?;
        }
    }
}

impl Serialize for FieldPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FieldPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_names_survive_being_written_and_read() {
        let path: FieldPath = ["a.b", "", "订单 号", "x`y", "n[0]"].into_iter().collect();
        assert_eq!(path.to_string(), "`a.b`.``.订单 号.`x``y`.`n[0]`");
        assert_eq!(path.to_string().parse(), Ok(path));
    }

    #[test]
    fn broken_paths_are_refused() {
        for text in ["", "a..b", "a.", "`a", "`a`b"] {
            assert!(text.parse::<FieldPath>().is_err(), "{text}");
        }
    }
}
