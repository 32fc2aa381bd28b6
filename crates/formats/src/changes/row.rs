//! The key of an event's row, and the small rows that are made from it.

use std::borrow::Cow;

use lakegate_rules::fold;

use super::{ChangeSyntax, raw_json::members};
use crate::{ValidationRules, Value, ValueWriter, json_text::JsonWriter, value::Container};

pub struct KeyColumns<'a> {
    rules: &'a ValidationRules,
    /// Folded names.
    key: Vec<String>,
    sequence: Vec<String>,
    /// Whether a delete needs all of its row, since no columns are known that give the key.
    needs_whole_row: bool,
}

impl<'a> KeyColumns<'a> {
    pub fn new(syntax: &ChangeSyntax, rules: &'a ValidationRules) -> Self {
        let (key, sequence) =
            syntax.identity.as_ref().map_or((&rules.key, &rules.sequence), |it| (&it.key, &it.sequence));
        let folded = |names: &[String]| names.iter().map(|name| fold(name).into_owned()).collect();
        let needs_whole_row = key.is_empty() || key.iter().any(|name| rules.is_computed(name));
        Self { rules, key: folded(key), sequence: folded(sequence), needs_whole_row }
    }

    fn is_among(&self, columns: &[String], name: &str) -> bool {
        self.rules.names.column_for(name).map(fold).is_some_and(|column| columns.iter().any(|it| *it == column))
    }

    fn key_of<'r>(&self, row: &'r str) -> impl Iterator<Item = (Cow<'r, str>, &'r str)> {
        members(row).filter(|(name, _)| self.is_among(&self.key, name)).take(self.key.len())
    }

    pub fn has_key(&self, row: &str) -> bool {
        self.needs_whole_row || self.key_of(row).count() == self.key.len()
    }

    /// Whether these names are the key's and more.
    pub fn is_part_of(&self, names: &[String]) -> bool {
        let shared = names.iter().filter(|name| self.is_among(&self.key, name)).count();
        shared > 0 && shared == self.key.len() && shared < names.len()
    }

    /// What a delete needs of its row, so that drift in the other columns cannot keep it out.
    pub fn of_delete(&self, row: &str, with_sequence: bool) -> String {
        object(members(row).filter(|(name, _)| match self.is_among(&self.key, name) {
            false if self.is_among(&self.sequence, name) => with_sequence,
            is_key => is_key || self.needs_whole_row,
        }))
    }

    /// The row under the key that it had before an update, if that was another. `old` may have only what changed.
    pub fn under_old_key(&self, row: &str, old: &str) -> Option<String> {
        let has_changed = |(name, was): &(Cow<'_, str>, &str)| {
            *was != "null" && members(row).find(|(own, _)| own == name).is_some_and(|(_, is)| is != *was)
        };
        let changed: Vec<_> = self.key_of(old).filter(has_changed).collect();
        let earlier = |(name, is)| changed.iter().find(|(own, _)| *own == name).cloned().unwrap_or((name, is));
        (!changed.is_empty()).then(|| self.of_delete(&object(members(row).map(earlier)), true))
    }
}

/// The row with the members of its Kafka key that it lacks, if it lacks any.
pub fn with_key(row: &str, key: &str) -> Option<String> {
    let mut lacking = members(key).filter(|(name, _)| members(row).all(|(own, _)| own != *name)).peekable();
    lacking.peek().is_some().then(|| object(lacking.chain(members(row))))
}

fn object<'r>(members: impl Iterator<Item = (Cow<'r, str>, &'r str)>) -> String {
    JsonWriter::text(|out| {
        out.begin(Container::Object);
        for (name, json) in members {
            out.key(Value::Text(name));
            out.write_json(json);
        }
        out.end(Container::Object);
    })
}
