//! Following fields from one version to another.
//!
//! Comparing two schemas alone takes a renamed field for a new one. The record of decisions knows better,
//! and so does column mapping, under which another engine renames a field and keeps its id.

use std::collections::HashMap;

use lakegate_delta::{Snapshot, column_id};
use lakegate_rules::{Action, Change, DataType, FieldPath, Schema, apply_all, diff, fold};

use crate::{Code, Error, Result, Table, ledger::Decision};

/// The changes that lead from one version's schema to another's, which may be the earlier.
pub fn schema_changes(table: &Table, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
    let (mut changes, renamed) = renames(table, from, to)?;
    changes.extend(diff(&renamed, &to.metadata().schema));
    Ok(changes)
}

/// The changes that give the fields of `from` the names that they have in `to`, and the schema after them.
/// They are renames, and the drop of any other field that has one of those names.
pub(crate) fn renames(table: &Table, from: &Snapshot, to: &Snapshot) -> Result<(Vec<Change>, Schema)> {
    let decisions = table.ledger.all_decisions(table.store())?;
    let [undone, made] = [from, to].map(|end| changes_leading_to(end.version(), &decisions));
    let shared = undone.iter().zip(&made).take_while(|(a, b)| std::ptr::eq(**a, **b)).count();
    renames_after(&from.metadata().schema, &undone[shared..], &made[shared..], &to.metadata().schema)
}

/// The changes that another engine made in one commit. Only column mapping can tell of a rename.
pub(crate) fn outside_schema_changes(from: &Schema, to: &Schema) -> Vec<Change> {
    let (renames, renamed) = renames_after(from, &[], &[], to).unwrap_or_else(|_| (Vec::new(), from.clone()));
    [renames, diff(&renamed, to)].concat()
}

fn renames_after(schema: &Schema, undone: &[&Change], made: &[&Change], end: &Schema) -> Result<(Vec<Change>, Schema)> {
    let by_id =
        end.walk().into_iter().filter_map(|(_, field)| Some((column_id(field)?, field.name.as_str()))).collect();
    let (route, mut changes) = (Route { undone, made, end, by_id }, Vec::new());
    let is_rename = |change: &&Change| matches!(change.action, Action::Rename { .. });
    if !route.by_id.is_empty() || route.undone.iter().chain(route.made).any(is_rename) {
        route.rename_fields(&FieldPath::root(), schema, &mut changes);
    }
    let renamed = apply_all(schema, &changes).map_err(Error::coded(Code::ImpossibleChange))?;
    Ok((changes, renamed))
}

/// Oldest first. A restore takes up the history of the version that it brought back.
fn changes_leading_to(mut version: u64, decisions: &[Decision]) -> Vec<&Change> {
    let mut changes = Vec::new();
    for decision in decisions.iter().rev() {
        match decision.restored {
            _ if decision.version > version => {}
            Some(restored) => version = restored,
            None => changes.extend(decision.changes.iter().rev()),
        }
    }
    changes.reverse();
    changes
}

/// From one version back to the last that it shares with another, and on to that one.
struct Route<'a> {
    undone: &'a [&'a Change],
    made: &'a [&'a Change],
    end: &'a Schema,
    /// The names at the end.
    by_id: HashMap<i64, &'a str>,
}

impl Route<'_> {
    /// The name that the field at `path` has at the end, if it gets there.
    fn name_of(&self, path: &FieldPath) -> Option<&str> {
        let mut path = path.clone();
        for change in self.undone.iter().rev() {
            match change.action {
                Action::Add { .. } if path.is_within(&change.path) => return None,
                _ => path = path_before(&path, change),
            }
        }
        let path = self.made.iter().copied().try_fold(path, path_after)?;
        self.end.field_at(&path).map(|field| field.name.as_str())
    }

    /// Inner fields come first, while the path to them still holds.
    fn rename_fields(&self, parent: &FieldPath, fields: &Schema, changes: &mut Vec<Change>) {
        let mut pending: Vec<(String, &str)> = Vec::new();
        for field in &fields.fields {
            let mapped = column_id(field).and_then(|id| self.by_id.get(&id).copied());
            let name = mapped.or_else(|| self.name_of(&parent.child(&field.name)));
            let (mut path, mut inner) = (parent.child(&field.name), &field.data_type);
            while let Some((segment, item)) = inner.item() {
                (path, inner) = (path.child(segment), item);
            }
            if let (DataType::Struct(nested), Some(_)) = (inner, name) {
                self.rename_fields(&path, nested, changes);
            }
            pending.extend(name.filter(|name| fold(name) != fold(&field.name)).map(|name| (field.name.clone(), name)));
        }
        let is_pending = |pending: &[(String, &str)], name: &str| pending.iter().any(|it| fold(&it.0) == fold(name));
        for field in pending.iter().filter_map(|(_, name)| fields.field(name)) {
            if !is_pending(&pending, &field.name) {
                changes.push(Change::drop(parent.child(&field.name), &field.data_type));
            }
        }
        while !pending.is_empty() {
            let free = pending.iter().position(|(_, name)| !is_pending(&pending, name));
            let (old, name) = pending.remove(free.unwrap_or(0));
            let mut to = name.to_owned();
            // Fields that trade names need a spare one.
            if free.is_none() {
                while fields.field(&to).is_some() || pending.iter().any(|(_, name)| fold(name) == fold(&to)) {
                    to.push('_');
                }
                pending.push((to.clone(), name));
            }
            changes.push(Change { path: parent.child(&old), action: Action::Rename { to } });
        }
    }
}

/// Where the field at `path` was before `change`.
pub(crate) fn path_before(path: &FieldPath, change: &Change) -> FieldPath {
    match &change.action {
        Action::Rename { to } => with_name(path, &change.path.parent().child(to), change.path.name()),
        _ => path.clone(),
    }
}

/// Where the field at `path` is after `change`, unless that drops it.
pub(crate) fn path_after(path: FieldPath, change: &Change) -> Option<FieldPath> {
    match &change.action {
        Action::Drop { .. } if path.is_within(&change.path) => None,
        Action::Rename { to } => Some(with_name(&path, &change.path, to)),
        _ => Some(path),
    }
}

/// `path`, once the field at `renamed` is called `name`.
fn with_name(path: &FieldPath, renamed: &FieldPath, name: &str) -> FieldPath {
    let mut segments = path.segments().to_vec();
    if path.is_within(renamed) {
        name.clone_into(&mut segments[renamed.segments().len() - 1]);
    }
    segments.into_iter().collect()
}
