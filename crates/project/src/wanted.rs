//! What an existing table is to become, given its file.

use lakegate::{Creation, Result, Table};
use lakegate_rules::{DataType, Evolution, Field, Policy, Schema, is_own_column, keys};

/// Commands write these after a review, and the file need not repeat them.
const DECIDED_KEYS: [&str; 2] = [keys::ALIASES, keys::IGNORE];

fn evolves_by_itself(table: &Table) -> bool {
    Policy::from_readable_properties(&table.metadata().properties).evolution == Evolution::Auto
}

/// On a table that evolves by itself, the file is a minimum.
pub fn schema(table: &Table, file: &Schema) -> Schema {
    if evolves_by_itself(table) { at_least(table.schema(), file) } else { file.clone() }
}

fn at_least(current: &Schema, file: &Schema) -> Schema {
    let mut merged = current.clone();
    for wanted in &file.fields {
        let Some(field) = merged.position(&wanted.name).map(|at| &mut merged.fields[at]) else {
            merged.fields.push(wanted.clone());
            continue;
        };
        let data_type = type_of_at_least(&field.data_type, &wanted.data_type, field.takes_any_kind());
        let mut metadata = field.metadata.clone();
        metadata.extend(wanted.metadata.clone());
        *field = Field { data_type, nullable: wanted.nullable, metadata, name: field.name.clone() };
    }
    // A job inserts by position, so the file's columns come first, in its order.
    let places = Vec::from_iter((0..merged.fields.len()).filter(|&at| !is_own_column(&merged.fields[at].name)));
    let mut ordered = Vec::from_iter(places.iter().map(|&at| merged.fields[at].clone()));
    ordered.sort_by_cached_key(|field| file.position(&field.name).unwrap_or(usize::MAX));
    places.into_iter().zip(ordered).for_each(|(at, field)| merged.fields[at] = field);
    merged
}

/// A type that upstream's values have led to stays.
fn type_of_at_least(current: &DataType, file: &DataType, takes_any_kind: bool) -> DataType {
    match (current, file) {
        (DataType::Struct(current), DataType::Struct(file)) => DataType::Struct(at_least(current, file)),
        (DataType::Array { .. }, DataType::Array { element: wanted, .. })
        | (DataType::Map { .. }, DataType::Map { value: wanted, .. }) => {
            let mut merged = current.clone();
            merged.item_mut().into_iter().for_each(|item| *item = type_of_at_least(item, wanted, takes_any_kind));
            merged
        }
        (DataType::Map { .. }, DataType::Struct(_)) => current.clone(),
        (DataType::Double, integer) if integer.is_integer() => current.clone(),
        (DataType::String, _) if takes_any_kind => current.clone(),
        _ if file.widens_to(current) => current.clone(),
        _ => file.clone(),
    }
}

pub struct PropertyEdits {
    pub set: Vec<(String, String)>,
    pub unset: Vec<String>,
}

pub fn properties(table: &Table, creation: &Creation) -> Result<PropertyEdits> {
    let (current, wanted) = (&table.metadata().properties, creation.metadata(Schema::default())?.properties);
    let differs = |(key, value): &(&String, &String)| {
        current.get(*key) != Some(value) && !table.snapshot.protocol().fulfils(key, value)
    };
    let set = wanted.iter().filter(differs).map(|(key, value)| (key.clone(), value.clone())).collect();
    // Delta's own features often cannot be switched off, and other keys are other tools'.
    let is_defined_here = |key: &&String| {
        (key.starts_with("lakegate.") || key.starts_with(keys::CONSTRAINT_PREFIX))
            && !DECIDED_KEYS.contains(&key.as_str())
    };
    let is_removed = |key: &&String| !wanted.contains_key(*key) && !evolves_by_itself(table);
    Ok(PropertyEdits { set, unset: current.keys().filter(is_defined_here).filter(is_removed).cloned().collect() })
}
