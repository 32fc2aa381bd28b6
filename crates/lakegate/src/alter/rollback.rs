//! Going back to an earlier schema, and keeping every row.

use lakegate_delta::forget_mapping;
use lakegate_rules::{
    Action, Change, DataType, Detail, Field, FieldPath, RESCUED_COLUMN, Validation, diff, value_counts,
};

use super::{
    ChangeOptions, ChangeReport,
    edits::with_current_metadata,
    submit::{Planned, submit},
};
use crate::{
    At, Command, OptionName, Result, TableHandle,
    changes::renames,
    error,
    ledger::{DroppedValues, Request},
    rewrite::DropCounter,
    text,
    words::listed,
};

/// `accept_loss` is consent to drop fields that have values, on a table that cannot rescue them.
/// With `quarantines`, a row that does not fit the earlier schema is quarantined, and otherwise it refuses the rollback.
pub fn rollback(
    handle: &TableHandle,
    to: At,
    accept_loss: bool,
    quarantines: bool,
    options: &ChangeOptions,
) -> Result<ChangeReport> {
    let (old, mut counter) = (to.snapshot(handle)?, DropCounter::default());
    submit(handle, options, |table| {
        let (policy, to) = (table.policy()?, old.version());
        let (renames, mut current) = renames(table, &table.snapshot, &old)?;
        // What Delta keeps in a field's metadata describes today's files, so it does not go back.
        let mut wanted = with_current_metadata(&old.metadata().schema, &current, &|key| !key.starts_with("delta."));
        super::edits::with_own_columns(&mut wanted, &current, &[lakegate_rules::ORDER_COLUMN]);
        let mut returning = Vec::new();
        for change in diff(&current, &wanted) {
            if let (Action::Add { .. }, Some((field, _))) = (change.action, wanted.field_at_mut(&change.path)) {
                field.nullable = true;
                forget_mapping(field);
                returning.push(change.path);
            }
        }
        let mut changes = [renames.clone(), diff(&current, &wanted)].concat();
        let mut dropped = counter.count(table, &changes, options.threads)?;
        let (mut effects, mut notes) = (Vec::new(), Vec::new());
        // A proposal is carried out later, when fields that are empty now may have values.
        let drops = changes.iter().any(|change| matches!(change.action, Action::Drop { .. }));
        let is_at_stake = !dropped.is_empty() || (drops && policy.evolution.is_guarded());
        let dropped_values = if policy.validation == Validation::Lenient && is_at_stake {
            let column = Field::new(RESCUED_COLUMN, DataType::String);
            let addition =
                current.field(RESCUED_COLUMN).is_none().then(|| Change::add(&FieldPath::root(), column.clone()));
            for schema in [&mut current, &mut wanted].into_iter().filter(|it| it.field(RESCUED_COLUMN).is_none()) {
                schema.fields.push(column.clone());
            }
            changes = addition.into_iter().chain(renames).chain(diff(&current, &wanted)).collect();
            dropped.retain(|it| it.path != FieldPath::of(RESCUED_COLUMN));
            effects.extend((!dropped.is_empty()).then_some(Detail::RescuesValues { values: dropped }));
            DroppedValues::Rescued
        } else if dropped.is_empty() {
            if accept_loss { DroppedValues::Lost } else { DroppedValues::Absent }
        } else if accept_loss || options.dry_run {
            effects.push(Detail::LosesValues { values: dropped });
            notes.extend((!accept_loss).then(|| text!("making it needs {yes}", yes = OptionName::Yes.on())));
            DroppedValues::Lost
        } else {
            let error = error!(
                WouldLoseData,
                "rolling {table} back to version {version} would lose {dropped}",
                table = table.location(),
                version = to,
                dropped = value_counts(&dropped)
            );
            return Err(error.with_hint(text!("accept the loss with {yes}", yes = OptionName::Yes.on())));
        };
        notes.extend((!returning.is_empty()).then(|| {
            text!(
                "what was dropped comes back empty: {paths}; {restore} brings values back",
                paths = listed(&returning),
                restore = Command::Restore
            )
        }));
        Ok(Planned { request: Request::Rollback { to, changes, dropped_values, quarantines }, effects, notes })
    })
}
