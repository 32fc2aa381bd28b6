//! The changes between two schemas.

use super::{Action, Change};
use crate::{ColumnPosition, DataType, Field, FieldPath, Schema, fold};

/// The changes that turn `old` into `new`. A renamed field is a drop and an add, unless only its case differs.
pub fn diff(old: &Schema, new: &Schema) -> Vec<Change> {
    let mut changes = Vec::new();
    diff_fields(&FieldPath::root(), old, new, &mut changes);
    changes
}

fn diff_fields(parent: &FieldPath, old: &Schema, new: &Schema, changes: &mut Vec<Change>) {
    let (old_fields, new_fields) = (old.by_folded_name(), new.by_folded_name());
    let (mut unplaced, dropped): (Vec<&Field>, Vec<&Field>) =
        old.fields.iter().rev().partition(|field| new_fields.contains_key(&fold(&field.name)));
    let mut previous: Option<&str> = None;
    for field in &new.fields {
        let path = parent.child(&field.name);
        let position = previous.map_or(ColumnPosition::First, |name| ColumnPosition::After(name.to_owned()));
        previous = Some(&field.name);
        let Some(&before) = old_fields.get(&fold(&field.name)) else {
            let position = if unplaced.is_empty() { ColumnPosition::Last } else { position };
            changes.push(Change { path, action: Action::Add { field: field.clone(), position } });
            continue;
        };
        if unplaced.pop_if(|next| next.name == before.name).is_none() {
            unplaced.retain(|other| other.name != before.name);
            changes.push(Change { path: path.clone(), action: Action::Move { position } });
        }
        if before.name != field.name {
            let action = Action::Rename { to: field.name.clone() };
            changes.push(Change { path: parent.child(&before.name), action });
        }
        diff_nullability(&path, before.nullable, field.nullable, changes);
        diff_types(&path, &before.data_type, &field.data_type, changes);
        if before.metadata != field.metadata && before.description() != field.description() {
            changes.push(Change { path, action: Action::Describe { metadata: field.description() } });
        }
    }
    changes.extend(dropped.iter().rev().map(|field| Change::drop(parent.child(&field.name), &field.data_type)));
}

fn diff_nullability(path: &FieldPath, old: bool, new: bool, changes: &mut Vec<Change>) {
    if old != new {
        changes.push(Change { path: path.clone(), action: if new { Action::AllowNull } else { Action::ForbidNull } });
    }
}

/// The items of two arrays, or of two maps with the same keys.
fn paired_items<'a>(a: &'a DataType, b: &'a DataType) -> Option<(&'static str, &'a DataType, &'a DataType)> {
    let ((segment, a_item), (b_segment, b_item)) = a.item().zip(b.item())?;
    let same_keys = match (a, b) {
        (DataType::Map { key: a_key, .. }, DataType::Map { key: b_key, .. }) => a_key == b_key,
        _ => true,
    };
    (segment == b_segment && same_keys).then_some((segment, a_item, b_item))
}

fn diff_types(path: &FieldPath, old: &DataType, new: &DataType, changes: &mut Vec<Change>) {
    if old == new {
    } else if let (DataType::Struct(old), DataType::Struct(new)) = (old, new) {
        diff_fields(path, old, new, changes);
    } else if let Some((segment, old_item, new_item)) = paired_items(old, new) {
        diff_nullability(&path.child(segment), old.has_nullable_items(), new.has_nullable_items(), changes);
        diff_types(&path.child(segment), old_item, new_item, changes);
    } else {
        changes.push(Change::of_type(path.clone(), old, new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{apply_all, parse_columns};

    fn lines(changes: &[Change]) -> Vec<String> {
        changes.iter().map(Change::to_string).collect()
    }

    #[test]
    fn a_diff_turns_one_schema_into_the_other() {
        let schemas = [
            "a INT, b STRING, c ARRAY<STRUCT<x: INT>>",
            "c ARRAY<STRUCT<y: DATE, x: BIGINT>>, A BIGINT NOT NULL COMMENT 'key', n INT",
            "z MAP<STRING, INT>",
            "b INT, z MAP<STRING, BIGINT>, a STRUCT<k: INT>",
        ]
        .map(|ddl| parse_columns(ddl).unwrap());
        for (old, new) in schemas.iter().flat_map(|old| schemas.iter().map(move |new| (old, new))) {
            assert_eq!(&apply_all(old, &diff(old, new)).unwrap(), new);
        }
    }

    #[test]
    fn a_diff_says_no_more_than_changed() {
        let old = parse_columns("id INT, z STRING, gone INT").unwrap();
        let new = parse_columns("id BIGINT, name STRING, z STRING, last INT").unwrap();
        let expected = [
            "widen id long (was integer)",
            "add name string (after id)",
            "add last integer",
            "drop gone (was integer)",
        ];
        assert_eq!(lines(&diff(&old, &new)), expected);
    }
}
