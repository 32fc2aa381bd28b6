//! Objects whose keys are data, such as ids, and not the names of fields.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::{Change, DataType, Field, FieldPath, Schema};

/// A struct with this many numbered keys, and few others, is better a map.
const KEYS_OF_A_MAP: usize = 50;

/// Whether a key could be an id. Only many of them in one object say that they are.
pub fn may_be_id(key: &str) -> bool {
    key.bytes().any(|byte| byte.is_ascii_digit() || byte == b'@')
}

/// Whether a name, seen alone, is more likely a value: an address, or one with a long number in it.
pub fn is_data(name: &str) -> bool {
    name.contains('@') && !name.starts_with('@') || name.bytes().filter(u8::is_ascii_digit).count() >= 5
}

/// The text with `*` for each name in it that is data.
pub fn without_data(text: &str) -> Cow<'_, str> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"`(?:[^`]|``)*`|[\w+-]+@[\w.-]+|[\w+-]+").expect("it is valid"));
    NAME.replace_all(
        text,
        |found: &regex::Captures<'_>| {
            if is_data(found[0].trim_matches('`')) { "*".into() } else { found[0].to_owned() }
        },
    )
}

/// How many columns one object's ids may take in a lenient table, so that they leave room for real fields.
pub fn most_id_columns(max_columns: usize) -> usize {
    (max_columns / 4).max(KEYS_OF_A_MAP)
}

/// The changes that make a map of each outermost struct whose keys are ids.
pub fn maps_for_ids(schema: &Schema, max_columns: usize) -> Vec<Change> {
    let (mut changes, least) = (Vec::<Change>::new(), KEYS_OF_A_MAP.min(max_columns / 2).max(5));
    for (path, field) in schema.walk() {
        let (path, inner) = field.data_type.innermost(path);
        let DataType::Struct(Schema { fields }) = inner else { continue };
        let ids: Vec<_> = fields.iter().filter(|field| may_be_id(&field.name)).collect();
        let columns: usize = ids.iter().map(|field| field.data_type.leaf_count()).sum();
        let has_many = ids.len() >= least || (ids.len() >= 5 && columns >= most_id_columns(max_columns));
        if has_many && ids.len() * 10 >= fields.len() * 9 && !changes.iter().any(|it| path.is_within(&it.path)) {
            changes.extend(to_map(path, inner));
        }
    }
    changes
}

/// None unless this is a struct whose values all fit one type.
pub fn to_map(path: FieldPath, from: &DataType) -> Option<Change> {
    let DataType::Struct(Schema { fields }) = from else { return None };
    let first = fields.first()?.data_type.clone();
    let value = fields.iter().try_fold(first, |all, field| common_type(&all, &field.data_type))?;
    Some(Change::of_type(path, from, &DataType::map(DataType::String, value)))
}

fn common_type(one: &DataType, other: &DataType) -> Option<DataType> {
    Some(match (one, other) {
        (DataType::Struct(one), DataType::Struct(other)) => {
            let mut all = Schema::default();
            for field in one.fields.iter().chain(&other.fields) {
                match all.position(&field.name).map(|at| &mut all.fields[at].data_type) {
                    Some(known) => *known = common_type(known, &field.data_type)?,
                    None => all.fields.push(Field::new(&field.name, field.data_type.clone())),
                }
            }
            DataType::Struct(all)
        }
        (DataType::Array { element, .. }, DataType::Array { element: other, .. }) => {
            DataType::array(common_type(element, other)?)
        }
        _ if one == other || other.widens_to(one) => one.clone(),
        _ if one.widens_to(other) => other.clone(),
        _ if one.is_number() && other.is_number() => DataType::Double,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_columns;

    fn proposed(keys: impl Iterator<Item = String>) -> Vec<String> {
        let schema = parse_columns(&format!("s ARRAY<STRUCT<{}>>", keys.collect::<Vec<_>>().join(", "))).unwrap();
        maps_for_ids(&schema, 1000).iter().map(|it| format!("{} {}", it.path, it.new_type().unwrap())).collect()
    }

    #[test]
    fn only_many_numbered_keys_of_one_type_make_a_map() {
        let ids = |count, last: &str| (1..count).map(|n| format!("u{n}: BIGINT")).chain([format!("u0: {last}")]);
        assert_eq!(proposed(ids(50, "DOUBLE")), ["s.element map<string,double>"]);
        assert!(proposed(ids(49, "BIGINT")).is_empty());
        assert!(proposed(ids(50, "DATE")).is_empty());
        assert!(proposed(ids(50, "INT").chain(('a'..'j').map(|name| format!("{name}: INT")))).is_empty());
    }
}
