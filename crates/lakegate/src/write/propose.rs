//! Raising proposals for the changes that a write could not make.

use std::collections::BTreeMap;

use lakegate_rules::{Action, Change, FieldPath, Reconciled, Tally, WriteEnd, changes_to_let_in, proposals_for};

use super::{Staged, Target};
use crate::{
    Result,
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
    let groups = proposals_for(wanted(target, staged, end), &target.policy, target.options.asker(), end);
    if groups.is_empty() {
        return Ok(raised);
    }
    let mut known = transaction.ledger.all_proposals(target.store)?;
    known.retain(|proposal| matches!(proposal.request, Request::Alter { .. }));
    let mut joined: Vec<Proposal> = Vec::new();
    for mut changes in groups {
        changes.retain(|change| {
            let rejects = |it: &&Proposal| {
                it.state == ProposalState::Rejected
                    && it.request.changes().iter().any(|turned_down| is_like(turned_down, change))
            };
            let holds = |it: &&Proposal| {
                it.state == ProposalState::Open && it.request.changes().iter().any(|open| covers(open, change))
            };
            match (known.iter().find(holds), known.iter().find(rejects)) {
                (Some(open), _) if joined.iter().all(|other| other.id != open.id) => joined.push(open.clone()),
                (None, Some(rejected)) if !raised.rejected.contains(&rejected.id) => raised.rejected.push(rejected.id),
                (None, None) => return true,
                _ => {}
            }
            false
        });
        joined.extend((!changes.is_empty()).then(|| Proposal::new(Request::Alter { changes }, None)));
    }
    for mut proposal in joined {
        raised.is_new |= proposal.id == 0;
        if let Some(findings) = staged.map(|staged| &staged.findings) {
            if proposal.examples.is_empty() {
                proposal.examples = examples(proposal.request.changes(), [&findings.violations, &findings.rescues]);
            }
            if end == WriteEnd::Committed {
                proposal.rescued_rows += findings.rescues.waiting.count(proposal.request.changes());
            }
        }
        let paths = proposal.request.changes().iter().map(|change| change.path.clone()).collect();
        raised.open.insert(transaction.ledger.put_proposal(proposal), paths);
    }
    Ok(raised)
}

fn wanted(target: &Target<'_>, staged: Option<&Staged>, end: WriteEnd) -> Vec<Change> {
    let Some(staged) = staged else { return target.denied.clone() };
    if !staged.has_bad_records() {
        return Vec::new();
    }
    let findings = &staged.findings;
    let schema = if end == WriteEnd::Committed { &staged.schema } else { &target.metadata.schema };
    let is_awaited = |change: &&Change| {
        [&findings.violations, &findings.rescues]
            .iter()
            .any(|tally| tally.waiting.count(std::slice::from_ref(change)) > 0)
    };
    let mut changes = changes_to_let_in(&findings.kept_out, schema, &target.options.hints, &target.policy);
    changes.extend(target.denied.iter().filter(is_awaited).cloned());
    changes.retain(|change| !target.is_pinned(change));
    changes
}

/// Whether approving `proposed` would let in the values that ask for `wanted`.
fn covers(proposed: &Change, wanted: &Change) -> bool {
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
            (Action::Retype { to, .. }, Action::Retype { to: wanted, .. }) => to == wanted,
            (rejected, wanted) => std::mem::discriminant(rejected) == std::mem::discriminant(wanted),
        }
}

fn examples(changes: &[Change], tallies: [&Tally; 2]) -> Vec<ProposalExample> {
    let mut found = Vec::new();
    for violation in tallies.into_iter().flat_map(Tally::violations) {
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
