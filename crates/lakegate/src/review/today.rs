//! Checking a proposal against the table as it is now.

use lakegate_rules::{Action, Change, Detail, NameRules, apply_all};

use super::waiters::Waiters;
use crate::{
    At, Code, Error, Result, Table,
    changes::{schema_changes, still_needed},
    ledger::{Proposal, Request},
};

/// What approving a proposal would do today, or why it is outdated.
pub type Today = Result<Request, Detail>;

/// `waiters` is asked only where the answer hangs on them.
pub fn request(table: &Table, proposal: &Proposal, waiters: impl Fn(&Proposal) -> Result<Waiters>) -> Result<Today> {
    let today = against_table(table, proposal);
    let why = match (&today, &proposal.author) {
        (Ok(Request::Alter { changes }), None) if changes.is_empty() => Detail::NoLongerNeeded {},
        (Ok(Request::Alter { changes }), None) if changes.iter().any(|it| it.is_breaking() && !it.makes_map()) => {
            Detail::NoRecordWaits {}
        }
        _ => return Ok(today),
    };
    Ok(if waiters(proposal)?.total() == 0 { Err(why) } else { today })
}

/// What is rejected: the changes that the reviewer sees, or all of them if the table needs none.
pub fn to_reject(table: &Table, proposal: &Proposal) -> Request {
    let today = against_table(table, proposal).ok().filter(|request| !request.changes().is_empty());
    today.unwrap_or_else(|| proposal.request.clone())
}

pub fn against_table(table: &Table, proposal: &Proposal) -> Today {
    let schema = table.schema();
    match &proposal.request {
        Request::Alter { changes } if proposal.author.is_none() => {
            let needed: Vec<_> = changes.iter().map(|change| still_needed(change, schema)).collect();
            if let Some(Err(why)) = needed.first().filter(|_| needed.iter().all(Result::is_err)) {
                return Err(why.clone());
            }
            let changes = without_handled(table, needed.into_iter().flatten().flatten().collect())?;
            Ok(Request::Alter { changes })
        }
        // A person's request stands as they wrote it, or not at all.
        request @ (Request::Alter { changes } | Request::Rollback { changes, .. }) => {
            let mut schema = schema.clone();
            for change in changes {
                if let (Action::Drop { from, .. }, Some(now)) = (&change.action, schema.type_at(&change.path))
                    && now != from
                {
                    let (actual, expected) = (now.to_string(), from.to_string());
                    return Err(Detail::OtherType { path: change.path.clone(), actual, expected });
                }
                schema = apply_all(&schema, std::slice::from_ref(change))?;
            }
            Ok(request.clone())
        }
        request @ Request::Restore { to, changes } => {
            let old = At::Version(*to).snapshot(table.handle());
            let today = old.and_then(|old| schema_changes(table, &table.snapshot, &old))?;
            (today == *changes).then(|| request.clone()).ok_or(Detail::SchemaChanged {})
        }
        request @ Request::Properties { set, unset } => {
            lakegate_rules::edit_properties(&table.metadata().properties, set, unset)
                .map(|_| request.clone())
                .map_err(|cause| Error::of(Code::InvalidProperty, cause).into())
        }
    }
}

/// Leaves out the new fields that `lakegate.ignore` or `lakegate.aliases` has taken care of.
fn without_handled(table: &Table, mut changes: Vec<Change>) -> Result<Vec<Change>, Detail> {
    let names = NameRules::new(&table.readable_policy(), &[]);
    let reachable = names.translate(&apply_all(table.schema(), &changes)?);
    changes.retain_mut(|Change { path, action }| match action {
        Action::Add { field, .. } => reachable.type_at(path).map(|left| field.data_type.clone_from(left)).is_some(),
        _ => true,
    });
    Ok(changes)
}
