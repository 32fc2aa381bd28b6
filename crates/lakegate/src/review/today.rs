//! Checking a proposal against the table as it is now.

use lakegate_rules::{Action, Change, Reconciled, Schema, apply_all, diff};

use crate::{
    At, Table,
    ledger::{Proposal, Request},
};

/// What approving `proposal` would do today, or why it is outdated.
pub fn request(table: &Table, proposal: &Proposal) -> Result<Request, String> {
    let schema = table.schema();
    match &proposal.request {
        Request::Alter { changes } if proposal.author.is_none() => {
            let changes =
                changes.iter().map(|change| still_needed(change, schema)).collect::<Result<Vec<_>, _>>()?.concat();
            apply_all(schema, &changes).map_err(|cause| cause.to_string())?;
            Ok(Request::Alter { changes })
        }
        // A person's request stands as they wrote it, or not at all.
        request @ (Request::Alter { changes } | Request::Rollback { changes, .. }) => {
            apply_all(schema, changes).map(|_| request.clone()).map_err(|cause| cause.to_string())
        }
        request @ Request::Restore { to, changes } => {
            let old = At::Version(*to).snapshot(table.store()).map_err(|cause| cause.to_string())?;
            let same = diff(schema, &old.metadata().schema) == *changes;
            same.then(|| request.clone()).ok_or_else(|| "the schema has changed since it was written".into())
        }
        request @ Request::Properties { set, unset } => {
            lakegate_rules::edit_properties(&table.metadata().properties, set, unset)
                .map(|_| request.clone())
                .map_err(|cause| cause.to_string())
        }
    }
}

/// Data asks only that its values fit, so whatever part of a change has been made since is left out.
fn still_needed(change: &Change, schema: &Schema) -> Result<Vec<Change>, String> {
    let (Some(current), Some(wanted)) = (schema.type_at(&change.path), change.new_type()) else {
        return Ok(vec![change.clone()]);
    };
    if let Action::Retype { to, any_kind, .. } = &change.action {
        let action = Action::Retype { from: current.clone(), to: to.clone(), any_kind: *any_kind };
        return match current {
            _ if current == to => Ok(Vec::new()),
            _ if current.is_number() || (*any_kind && current.is_scalar()) => {
                Ok(vec![Change { action, ..change.clone() }])
            }
            _ => Err(format!("{} is now {current}", change.path)),
        };
    }
    let mut needs = Reconciled::default();
    needs.types(&change.path, current, wanted);
    match needs.mismatches.iter().find(|it| !it.column.takes_inferred(&it.declared)) {
        Some(mismatch) => Err(format!("{} is now {}, not {}", mismatch.path, mismatch.column, mismatch.declared)),
        None => Ok(needs.changes),
    }
}
