//! What is left of a change that data asked for, on a schema that has moved since.

use lakegate_rules::{Action, Change, DataType, Detail, Field, Reconciled, Schema, to_map};

use crate::Result;

/// Data asks only that its values fit, so whatever part of a change has been made since is left out.
pub fn still_needed(change: &Change, schema: &Schema) -> Result<Vec<Change>, Detail> {
    let (Some(current), Some(wanted)) = (schema.type_at(&change.path), change.new_type()) else {
        let parent = change.path.parent();
        let has_place = parent.is_root() || matches!(schema.type_at(&parent), Some(DataType::Struct(_)));
        return match change.action {
            Action::Add { .. } if has_place => Ok(vec![change.clone()]),
            Action::Add { .. } => Err(Detail::NoSuchStruct { path: parent }),
            _ => Err(Detail::NoSuchField { path: change.path.clone() }),
        };
    };
    if let Action::Retype { to, any_kind, .. } = &change.action {
        let action = Action::Retype { from: current.clone(), to: to.clone(), any_kind: *any_kind, using: None };
        return match current {
            _ if current == to => Ok(Vec::new()),
            DataType::Map { .. } if change.makes_map() => Ok(Vec::new()),
            // The struct may have gained keys since.
            _ if let Some(today) = to_map(change.path.clone(), current).filter(|_| change.makes_map()) => {
                Ok(vec![today])
            }
            _ if current.is_number() || (*any_kind && current.is_scalar()) => {
                Ok(vec![Change { action, ..change.clone() }])
            }
            _ => Err(Detail::TypeChanged { path: change.path.clone(), actual: current.to_string() }),
        };
    }
    if *current == DataType::String && schema.field_at(&change.path).is_some_and(Field::takes_any_kind) {
        return Ok(Vec::new());
    }
    let mut needs = Reconciled::default();
    needs.types(&change.path, current, wanted);
    match needs.mismatches.iter().find(|it| !it.column.takes_inferred(&it.declared)) {
        Some(mismatch) => Err(Detail::OtherType {
            path: mismatch.path.clone(),
            actual: mismatch.column.to_string(),
            expected: mismatch.declared.to_string(),
        }),
        None => Ok(needs.changes),
    }
}
