//! What follows from a write's findings: whether it is refused, and which changes it proposes.

use crate::{
    Action, AllowedChanges, Change, DataType, Draft, Evolution, FieldPath, Findings, MaxBad, MismatchedValues,
    OnViolation, Policy, RejectedValues, Requester, RequiredFields, Schema, Validation, Verdict, decide, diff,
};

/// Why a whole write is refused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    Violations,
    TooManyBad(MaxBad),
}

pub fn refusal(findings: &Findings, on_violation: OnViolation, max_bad: Option<MaxBad>) -> Option<Refusal> {
    if findings.quarantined > 0 && on_violation == OnViolation::Fail {
        return Some(Refusal::Violations);
    }
    max_bad
        .filter(|limit| limit.exceeded(findings.quarantined + findings.rescued, findings.read))
        .map(Refusal::TooManyBad)
}

/// The changes that would make `schema` accept what it rejected.
pub fn changes_to_accept(rejected: &RejectedValues, schema: &Schema, hints: &Schema, policy: &Policy) -> Vec<Change> {
    let up_to_the_limit = Policy { validation: Validation::Lenient, ..policy.clone() };
    let mut draft = Draft::new(schema, hints, &up_to_the_limit, AllowedChanges::ALL);
    draft.evolve([RequiredFields { shape: rejected.fields.clone(), ..RequiredFields::default() }]);
    let mut changes = diff(schema, &draft.schema());
    changes.retain(|change| matches!(change.action, Action::Add { .. }));
    changes.extend(rejected.mismatches.iter().flat_map(|(path, mismatches)| mismatches.changes(path)));
    changes
}

impl MismatchedValues {
    fn changes(&self, path: &FieldPath) -> impl Iterator<Item = Change> {
        let Self { column, numbers, others } = self;
        let double = (*column == DataType::Long && numbers.fits_double()).then_some(DataType::Double);
        let number = numbers.widen(column).or(double).filter(|wider| numbers.has_numbers() && wider != column);
        let text = (*others || number.is_none()).then(|| Change::to_text(path, column)).flatten();
        number.map(|wider| Change::of_type(path.clone(), column, &wider)).into_iter().chain(text)
    }
}

impl Change {
    /// Makes a scalar column a string that takes any kind of value.
    pub fn to_text(path: &FieldPath, column: &DataType) -> Option<Self> {
        let action = Action::Retype { from: column.clone(), to: DataType::String, any_kind: true, using: None };
        (column.is_scalar() && *column != DataType::String).then(|| Self { path: path.clone(), action })
    }
}

/// How a write ended, as far as proposals care.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteEnd {
    Committed,
    /// Nothing is quarantined, so no row waits.
    Refused,
}

/// Sorts the changes that a write could not make into proposals. Additions and widenings arrive together and share
/// one. Any other change of type is weightier, and has its own.
pub fn proposals_for(required: Vec<Change>, policy: &Policy, requester: Requester, end: WriteEnd) -> Vec<Vec<Change>> {
    let (retypes, growth): (Vec<_>, Vec<_>) = required.into_iter().partition(Change::is_breaking);
    // Where the policy lets growth pass, only the rewrite limit can have stopped it.
    let grows = decide(policy.evolution, requester) != Verdict::Refuse && !growth.is_empty();
    let retypes = retypes.into_iter().filter(|_| end == WriteEnd::Committed && policy.evolution != Evolution::Frozen);
    grows.then_some(growth).into_iter().chain(retypes.map(|change| vec![change])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_type_is_proposed_only_while_rows_wait() {
        let required = vec![Change::of_type(FieldPath::of("n"), &DataType::Long, &DataType::Double)];
        let count = |evolution, end| {
            proposals_for(required.clone(), &Policy { evolution, ..Policy::default() }, Requester::Write, end).len()
        };
        assert_eq!(count(Evolution::Manual, WriteEnd::Committed), 1);
        assert_eq!(count(Evolution::Review, WriteEnd::Refused), 0);
        assert_eq!(count(Evolution::Frozen, WriteEnd::Committed), 0);
    }
}
