//! Going back to an earlier schema, and keeping every row.

use lakegate_rules::{
    Action, Change, DataType, Field, FieldPath, RESCUED_COLUMN, Schema, Validation, apply_all, diff, fold,
};

use super::{ChangeOptions, ChangeReport, Planned, edits::with_current_metadata, submit};
use crate::{
    At, Error, Result, Store, Table,
    ledger::{DroppedValues, Request},
    rewrite::values_in_dropped_fields,
    words::{counted, listed},
};

/// `accept_loss` is consent to drop fields that have values, on a table that cannot rescue them.
pub fn rollback(store: &Store, to: At, accept_loss: bool, options: &ChangeOptions) -> Result<ChangeReport> {
    let old = to.snapshot(store)?;
    submit(store, options, |table| {
        let policy = table.policy()?;
        let (mut changes, renamed) = undo_renames(table, old.version())?;
        // What Delta keeps in a field's metadata describes today's files, so it does not go back.
        let mut wanted = with_current_metadata(&old.metadata().schema, &renamed, &|key| !key.starts_with("delta."));
        for change in diff(&renamed, &wanted) {
            if let (Action::Add { .. }, Some((field, _))) = (change.action, wanted.field_at_mut(&change.path)) {
                field.nullable = true;
            }
        }
        let is_drop = |change: &Change| matches!(change.action, Action::Drop { .. });
        let dropped =
            diff(&renamed, &wanted).into_iter().filter(is_drop).map(|change| current_path(&change.path, &changes));
        let mut at_stake = values_in_dropped_fields(table, &dropped.collect::<Vec<_>>(), options.threads)?;
        let (mut dropped_values, mut notes) = (DroppedValues::Lost, Vec::new());
        let mut current = renamed;
        // A proposal is carried out later, when fields that are empty now may have values.
        if policy.validation == Validation::Lenient && (!at_stake.is_empty() || policy.evolution.is_guarded()) {
            dropped_values = DroppedValues::Rescued;
            let column = Field::new(RESCUED_COLUMN, DataType::String);
            for schema in
                [&mut current, &mut wanted].into_iter().filter(|schema| schema.field(RESCUED_COLUMN).is_none())
            {
                schema.fields.push(column.clone());
            }
            changes.extend(
                table.schema().field(RESCUED_COLUMN).is_none().then(|| Change::add(&FieldPath::root(), column)),
            );
            at_stake.retain(|(path, _)| *path != FieldPath::of(RESCUED_COLUMN));
        }
        changes.extend(diff(&current, &wanted));
        let values: Vec<_> =
            at_stake.iter().map(|(path, count)| format!("{} in {path}", counted(*count, "value"))).collect();
        match dropped_values {
            _ if values.is_empty() => {}
            DroppedValues::Rescued => notes.push(format!("{RESCUED_COLUMN} takes {}", listed(&values))),
            DroppedValues::Lost if accept_loss || options.dry_run => {
                notes.push(format!("it loses {}", listed(&values)))
            }
            DroppedValues::Lost => {
                let message = format!(
                    "rolling {} back to version {} would lose {}",
                    table.location(),
                    old.version(),
                    listed(&values)
                );
                return Err(Error::refused(message).with_hint("say --yes to lose them"));
            }
        }
        Ok(Planned { request: Request::Rollback { to: old.version(), changes, dropped_values }, notes })
    })
}

/// The renames that take back those made since `version`, and the schema after them. Comparing schemas alone would
/// take a renamed field for a new one, and drop its values.
fn undo_renames(table: &Table, version: u64) -> Result<(Vec<Change>, Schema)> {
    let decisions = table.ledger.all_decisions(table.store())?;
    let since = decisions.iter().filter(|decision| decision.version > version).flat_map(|decision| &decision.changes);
    let (mut schema, mut undone) = (table.schema().clone(), Vec::new());
    for Change { path, action } in since.rev() {
        let Action::Rename { to } = action else { continue };
        let back = Change { path: path.parent().child(to), action: Action::Rename { to: path.name().to_owned() } };
        if let Ok(earlier) = apply_all(&schema, std::slice::from_ref(&back)) {
            schema = earlier;
            undone.push(back);
        }
    }
    Ok(if schema == *table.schema() { (Vec::new(), schema) } else { (undone, schema) })
}

/// Where the field that `renames` bring to `path` is today.
fn current_path(path: &FieldPath, renames: &[Change]) -> FieldPath {
    let mut segments = path.segments().to_vec();
    for rename in renames.iter().rev() {
        let (Action::Rename { to }, parent) = (&rename.action, rename.path.parent()) else { continue };
        let depth = parent.segments().len();
        if segments.iter().collect::<FieldPath>().is_within(&parent)
            && segments.get(depth).is_some_and(|name| fold(name) == fold(to))
        {
            rename.path.name().clone_into(&mut segments[depth]);
        }
    }
    segments.into_iter().collect()
}
