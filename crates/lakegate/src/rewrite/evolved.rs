//! What else changes in a table's metadata when its schema does.

use lakegate_delta::{Metadata, TYPE_CHANGES};
use lakegate_rules::{
    Action, Alias, Change, FieldPath, Policy, Schema, join_identifiers, join_names, keys, parse_names,
};
use serde_json::{Value, json};

use crate::changes::path_after;

/// `metadata` with the schema that `changes` led to, and all that follows from them.
pub(crate) fn evolved_metadata(metadata: &Metadata, schema: Schema, changes: &[Change]) -> Metadata {
    let mut evolved = Metadata { schema, ..metadata.clone() };
    for Change { path, action } in changes {
        match action {
            Action::Drop { into: Some(name), .. } => {
                let (to, mut aliases) =
                    (path.parent().child(name), Policy::from_readable_properties(&evolved.properties).aliases);
                aliases.retain(|alias| !alias.from.same_as(path) && !alias.from.same_as(&to));
                aliases.iter_mut().filter(|alias| alias.to.same_as(path)).for_each(|alias| alias.to.clone_from(&to));
                aliases.push(Alias { from: path.clone(), to });
                let list = Vec::from_iter(aliases.iter().map(Alias::to_string)).join(",");
                evolved.properties.insert(keys::ALIASES.into(), list);
            }
            Action::Rename { to } if path.segments().len() == 1 => {
                evolved
                    .partition_columns
                    .iter_mut()
                    .filter(|name| *name == path.name())
                    .for_each(|name| name.clone_from(to));
                for (_, list) in evolved.properties.iter_mut().filter(|(key, _)| keys::names_columns(key)) {
                    let renamed = |column: FieldPath| if column.same_as(path) { FieldPath::of(to) } else { column };
                    if let Ok(columns) = parse_names(list) {
                        *list = join_names(&Vec::from_iter(columns.into_iter().map(renamed)));
                    }
                }
            }
            // The files are written again, so none has an earlier type any more.
            Action::Retype { .. } => {
                if let Some((field, _)) = evolved.schema.field_at_mut(path) {
                    field.metadata.shift_remove(TYPE_CHANGES);
                }
            }
            // Readers learn from this that old files have the narrower type.
            Action::Widen { from, to } if metadata.type_widening() => {
                let Some((field, inner)) = evolved.schema.field_at_mut(path) else { continue };
                let mut entry = json!({"fromType": from, "toType": to});
                if !inner.is_root() {
                    entry["fieldPath"] = inner.to_string().into();
                }
                if let Value::Array(history) = field.metadata.entry(TYPE_CHANGES).or_insert(json!([])) {
                    history.push(entry);
                }
            }
            _ => {}
        }
    }
    follow_statistics_columns(&mut evolved, &metadata.schema, changes);
    evolved
}

/// Spark refuses to alter a table that asks for the statistics of a column which it does not have.
pub(crate) fn follow_statistics_columns(metadata: &mut Metadata, before: &Schema, changes: &[Change]) {
    let Metadata { schema, properties, .. } = metadata;
    let Some(listed) = properties.get(keys::STATISTICS_COLUMNS).and_then(|text| parse_names(text).ok()) else { return };
    let follow = |path: &FieldPath| match before.type_at(path) {
        Some(_) => changes.iter().try_fold(path.clone(), path_after).filter(|path| schema.type_at(path).is_some()),
        None => Some(path.clone()),
    };
    let after: Vec<_> = listed.iter().filter_map(follow).collect();
    if after != listed {
        properties.remove(keys::STATISTICS_COLUMNS);
        properties.extend((!after.is_empty()).then(|| (keys::STATISTICS_COLUMNS.into(), join_identifiers(&after))));
    }
}
