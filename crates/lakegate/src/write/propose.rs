//! Raising proposals for the changes that a write could not make.

use std::collections::BTreeMap;

use lakegate_rules::{
    Action, Change, FieldPath, Reconciled, Schema, ViolationCounts, WriteEnd, apply_all, changes_to_accept,
    maps_for_ids, proposals_for,
};

use super::{stage::Staged, target::Target};
use crate::{
    Result,
    changes::still_needed,
    ledger::{Proposal, ProposalExample, ProposalState, Request},
    transaction::Transaction,
};

const MOST_EXAMPLES: usize = 30;

#[derive(Debug, Default)]
pub struct Raised {
    /// The open proposals that the write raised or joined, each with the paths that it changes.
    pub open: BTreeMap<u64, Vec<FieldPath>>,
    /// Proposals for the same drift that a person turned down.
    pub rejected: Vec<u64>,
    pub is_new: bool,
}

pub fn propose(
    target: &Target<'_>,
    staged: Option<&Staged>,
    end: WriteEnd,
    transaction: &mut Transaction<'_>,
) -> Result<Raised> {
    let mut raised = Raised::default();
    // A refused write leaves no table, or no new schema, for a proposal to apply to.
    if end == WriteEnd::Refused && target.starts_empty() {
        return Ok(raised);
    }
    let groups = proposals_for(wanted(target, staged, end), &target.policy, target.options.requester(), end);
    if groups.is_empty() {
        return Ok(raised);
    }
    let stored = transaction.ledger.all_proposals(target.handle)?;
    let known: Vec<_> = stored.into_iter().filter_map(|it| standing(it, schema_after(target, staged, end))).collect();
    let mut joined: Vec<Proposal> = Vec::new();
    for mut changes in groups {
        changes.retain(|change| {
            let find = |state, answers: fn(&Change, &Change) -> bool| {
                let found =
                    known.iter().find(|(it, asks)| it.state == state && asks.iter().any(|ask| answers(ask, change)));
                found.map(|(proposal, _)| proposal)
            };
            match (find(ProposalState::Open, covers), find(ProposalState::Rejected, is_like)) {
                (Some(open), _) if joined.iter().all(|other| other.id != open.id) => joined.push(open.clone()),
                (None, Some(rejected)) if !raised.rejected.contains(&rejected.id) => raised.rejected.push(rejected.id),
                (None, None) => return true,
                _ => {}
            }
            false
        });
        joined.extend((!changes.is_empty()).then(|| Proposal::new(Request::Alter { changes }, None)));
    }
    if let Some(staged) = staged.filter(|_| end == WriteEnd::Committed) {
        let changes: Vec<_> = joined.iter().flat_map(|proposal| proposal.request.changes()).cloned().collect();
        transaction.ledger.intake.rescued.merge(&staged.findings.rescues.waiting.narrowed_to(&changes));
    }
    for mut proposal in joined {
        raised.is_new |= proposal.id == 0;
        if let Some(Staged { findings, .. }) = staged.filter(|_| proposal.examples.is_empty()) {
            proposal.examples = examples(proposal.request.changes(), [&findings.violations, &findings.rescues]);
        }
        let paths = proposal.request.changes().iter().map(|change| change.path.clone()).collect();
        raised.open.insert(transaction.ledger.put_proposal(proposal), paths);
    }
    Ok(raised)
}

fn schema_after<'a>(target: &'a Target<'_>, staged: Option<&'a Staged>, end: WriteEnd) -> &'a Schema {
    staged.filter(|_| end == WriteEnd::Committed).map_or(&target.metadata.schema, |staged| &staged.schema)
}

/// An open or rejected proposal, with what it asks of `schema`. A struct that the table has gained since comes to
/// the fields that it lacks, which is how a write would ask for them.
fn standing(proposal: Proposal, schema: &Schema) -> Option<(Proposal, Vec<Change>)> {
    let Request::Alter { changes } = &proposal.request else { return None };
    let today = changes.iter().flat_map(|change| still_needed(change, schema)).flatten();
    let asks = match (proposal.state, &proposal.author) {
        (ProposalState::Rejected, _) => today.chain(changes.iter().cloned()).collect(),
        (ProposalState::Open, None) => today.collect(),
        (ProposalState::Open, Some(_)) => apply_all(schema, changes).is_ok().then(|| changes.clone())?,
        _ => return None,
    };
    Some((proposal, asks))
}

fn wanted(target: &Target<'_>, staged: Option<&Staged>, end: WriteEnd) -> Vec<Change> {
    let Some(staged) = staged else { return target.denied.clone() };
    let (findings, schema) = (&staged.findings, schema_after(target, Some(staged), end));
    let may_have_new_ids = *schema != target.metadata.schema || findings.rescued > 0;
    let mut maps = if may_have_new_ids { maps_for_ids(schema, target.policy.max_columns) } else { Vec::new() };
    maps.retain(|change| !target.is_pinned(change));
    if !staged.has_bad_records() {
        return maps;
    }
    let is_awaited = |change: &&Change| {
        [&findings.violations, &findings.rescues]
            .iter()
            .any(|tally| tally.waiting.count(std::slice::from_ref(change)) > 0)
    };
    let mut changes = changes_to_accept(&findings.rejected, schema, &target.options.hints, &target.policy);
    changes.extend(target.denied.iter().filter(is_awaited).cloned());
    changes.retain(|change| !target.is_pinned(change));
    changes.extend(maps);
    changes
}

/// Whether approving `proposed` would let in the values that ask for `wanted`.
fn covers(proposed: &Change, wanted: &Change) -> bool {
    if proposed.makes_map() {
        return wanted.makes_map() && proposed.path.same_as(&wanted.path);
    }
    let (Some(offered), Some(needed)) = (proposed.new_type(), wanted.new_type()) else { return false };
    let takes_any_kind = |change: &Change| match &change.action {
        Action::Add { field, .. } => field.takes_any_kind(),
        action => matches!(action, Action::Retype { any_kind: true, .. }),
    };
    let holds_its_values = || {
        let mut needs = Reconciled::default();
        needs.types(&wanted.path, offered, needed);
        let is_text = |it: &lakegate_rules::Mismatch| it.column.takes_inferred(&it.declared);
        needs.changes.is_empty() && needs.mismatches.iter().all(is_text) && !takes_any_kind(wanted)
    };
    let is_addition = |change: &Change| matches!(change.action, Action::Add { .. });
    proposed.path.same_as(&wanted.path)
        && is_addition(proposed) == is_addition(wanted)
        && (holds_its_values()
            || (takes_any_kind(proposed) && (offered == needed || offered.is_scalar() && is_addition(wanted))))
}

/// Whether turning down `rejected` also answers `wanted`. A refused field stays refused, whatever its type.
fn is_like(rejected: &Change, wanted: &Change) -> bool {
    rejected.path.same_as(&wanted.path)
        && match (&rejected.action, &wanted.action) {
            _ if rejected.makes_map() => wanted.makes_map(),
            (Action::Retype { to, .. }, Action::Retype { to: wanted, .. }) => to == wanted,
            (rejected, wanted) => std::mem::discriminant(rejected) == std::mem::discriminant(wanted),
        }
}

fn examples(changes: &[Change], tallies: [&ViolationCounts; 2]) -> Vec<ProposalExample> {
    let mut found = Vec::new();
    for violation in tallies.into_iter().flat_map(ViolationCounts::violations) {
        let Some(path) = violation.path.as_deref().filter(|path| changes.iter().any(|it| it.path.overlaps(path)))
        else {
            continue;
        };
        found.extend(
            violation.examples.iter().map(|example| ProposalExample { path: path.clone(), example: example.clone() }),
        );
    }
    found.truncate(MOST_EXAMPLES);
    found
}
