//! A table's masks: their key, and what a table with them may not become.

use lakegate_delta::Metadata;
use lakegate_formats::mask::{MaskKey, Masker};
use lakegate_rules::{Action, Change, DataType, MaskMethod, MaskRules, Policy, Properties, Schema};

use crate::{Command, OptionName, Result, Table, Text, error, text};

const KEY_VARIABLE: &str = "LAKEGATE_MASK_KEY";
/// A phone number has so few values that a short key would let all be tried.
const SHORTEST_KEY: usize = 16;

/// The environment's key, if it has one.
pub fn any_key() -> Option<MaskKey> {
    std::env::var(KEY_VARIABLE).ok().filter(|key| key.len() >= SHORTEST_KEY).map(|key| MaskKey::new(key.as_bytes()))
}

/// The environment's key, which must be the one that the table remembers.
pub fn key_for(table: Option<&Table>) -> Result<MaskKey> {
    let known = table.and_then(|table| table.ledger.mask_key.as_ref());
    match any_key() {
        None => Err(error!(MaskKeyRequired, "the table masks values, and {KEY_VARIABLE} has no key")
            .with_hint(format!("set it to the table's secret, of {SHORTEST_KEY} characters or more"))),
        Some(key) if known.is_some_and(|id| *id != key.id) => {
            Err(error!(MaskKeyRequired, "{KEY_VARIABLE} is not the key that the table's values were masked with"))
        }
        Some(key) => Ok(key),
    }
}

/// What a write needs to mask its records.
#[derive(Clone)]
pub struct Masks {
    pub rules: MaskRules,
    key: MaskKey,
}

impl Masks {
    /// None if the policy masks nothing.
    pub fn of(table: Option<&Table>, policy: &Policy, schema: &Schema) -> Result<Option<Self>> {
        MaskRules::of_masks(policy, schema).map(|rules| Ok(Self { rules, key: key_for(table)? })).transpose()
    }

    pub fn masker(&self) -> Masker {
        Masker::new(self.rules.clone(), Some(self.key.clone()))
    }
}

pub fn has_masks(properties: &Properties) -> bool {
    properties.keys().any(|key| key.eq_ignore_ascii_case(lakegate_rules::keys::MASK))
        && !Policy::from_readable_properties(properties).masks.is_empty()
}

/// Refuses masks that their columns cannot hold, and a new name that would take a column out from under its mask.
pub(crate) fn check_masks(before: Option<&Table>, after: &Metadata, changes: &[Change]) -> Result<()> {
    let policy = Policy::from_readable_properties(&after.properties);
    let Some(rules) = MaskRules::of_masks(&policy, &after.schema) else { return Ok(()) };
    let earlier = |path| {
        let table = before?;
        MaskRules::of_masks(&table.readable_policy(), table.schema())?.method_of(table.schema(), path)
    };
    let refuse = |path: &str, cause: &str| {
        Err(error!(InvalidProperty, "lakegate.mask cannot cover {path}: {cause}", path, cause))
    };
    let masked = rules.translate(&after.schema);
    for (path, field) in after.schema.walk().into_iter().filter(|(path, _)| path.name() != "_key") {
        let is_new = before.is_none_or(|table| {
            table.schema().type_at(&path) != Some(&field.data_type) || table.metadata().properties != after.properties
        });
        if is_new && masked.type_at(&path).is_some_and(|it| *it != field.data_type && leaf_of(it) == &DataType::String)
        {
            return refuse(&path.to_string(), "a masked value is text, so make it a STRING first");
        }
    }
    for key in &policy.key {
        let has_rows = || before.map_or(Ok(false), |table| table.snapshot.files().map(|files| !files.is_empty()));
        match rules.method_of(&after.schema, key) {
            Some(method) if method != MaskMethod::Hash => {
                return refuse(&key.to_string(), "only hash keeps keys apart");
            }
            method if method != earlier(key) && has_rows()? => {
                return refuse(
                    &key.to_string(),
                    "the stored keys would no longer meet their changes; copy the rows into a new table",
                );
            }
            _ => {}
        }
    }
    for change in changes {
        let new_path = match &change.action {
            Action::Rename { to } => change.path.parent().child(to),
            _ if let Some(into) = change.merges_into() => into,
            _ => continue,
        };
        let own = before
            .into_iter()
            .flat_map(|table| table.schema().walk())
            .map(|(path, _)| path)
            .filter(|path| path.is_within(&change.path));
        for path in Vec::from_iter(own) {
            let moved = new_path.segments().iter().chain(&path.segments()[new_path.segments().len()..]).collect();
            let was = before.and_then(|table| rules.method_of(table.schema(), &path));
            if was > rules.method_of(&after.schema, &moved) {
                return Err(error!(FieldInUse, "{path} is masked, and {moved} would not be", path, moved)
                    .with_hint("add the new name to lakegate.mask first"));
            }
        }
    }
    Ok(())
}

fn leaf_of(data_type: &DataType) -> &DataType {
    data_type.item().map_or(data_type, |(_, item)| leaf_of(item))
}

/// What to tell someone who sets these properties, if they add a mask.
pub(crate) fn note_on(table: &Table, set: &[(String, String)]) -> Option<Text> {
    let old = table.readable_policy().masks;
    let is_added =
        Policy::from_readable_properties(&set.iter().cloned().collect()).masks.iter().any(|mask| !old.contains(mask));
    let rewrite = Command::Erase.on(table.location()).with(OptionName::of("unmasked").on());
    is_added.then(|| text!("the values that are stored stay as they are, until {rewrite} rewrites them", rewrite))
}
