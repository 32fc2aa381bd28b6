//! The policy's decisions: facts in, a ruling out.

use serde::{Deserialize, Serialize};

use crate::{
    Action, Change, DataType, Draft, Evolution, FieldPath, Findings, KeptOut, MaxBad, Misfits, OnViolation, Policy,
    Schema, Validation, Wants, diff,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Write,
    /// A write that says it may change the schema.
    MergingWrite,
    /// `alter`, DDL, a rollback or a restore.
    Person,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Apply,
    Propose,
    Refuse,
}

/// What becomes of a schema change.
pub fn judge(evolution: Evolution, asker: Asker) -> Ruling {
    match (evolution, asker) {
        (Evolution::Review, _) => Ruling::Propose,
        (Evolution::Auto, _)
        | (Evolution::Manual, Asker::MergingWrite | Asker::Person)
        | (Evolution::Ddl, Asker::Person) => Ruling::Apply,
        _ => Ruling::Refuse,
    }
}

/// The changes that a write may make by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rights {
    pub add: bool,
    pub add_in_maps: bool,
    pub widen: bool,
}

impl Rights {
    pub const ALL: Self = Self { add: true, add_in_maps: true, widen: true };
    pub const NONE: Self = Self { add: false, add_in_maps: false, widen: false };

    pub fn of(policy: &Policy, asker: Asker) -> Self {
        if judge(policy.evolution, asker) == Ruling::Apply { Self::ALL } else { Self::NONE }
    }

    /// What is left on a table that is too large for a write to rewrite.
    pub fn without_rewrites(self, policy: &Policy) -> Self {
        Self { add_in_maps: false, widen: self.widen && policy.type_widening, ..self }
    }

    pub fn allow(&self, change: &Change, schema: &Schema) -> bool {
        match change.action {
            Action::Add { .. } => self.add && (self.add_in_maps || !schema.is_inside_map(&change.path)),
            Action::Widen { .. } => self.widen,
            _ => false,
        }
    }
}

/// Why a whole write is refused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    Violations,
    TooManyBad(MaxBad),
}

pub fn refusal(findings: &Findings, on_violation: OnViolation, max_bad: Option<MaxBad>) -> Option<Refusal> {
    if findings.held > 0 && on_violation == OnViolation::Fail {
        return Some(Refusal::Violations);
    }
    max_bad.filter(|limit| limit.exceeded(findings.held + findings.rescued, findings.read)).map(Refusal::TooManyBad)
}

/// The changes that would let in what `schema` kept out.
pub fn changes_to_let_in(kept_out: &KeptOut, schema: &Schema, hints: &Schema, policy: &Policy) -> Vec<Change> {
    let as_many_as_fit = Policy { validation: Validation::Lenient, ..policy.clone() };
    let mut draft = Draft::new(schema, hints, &as_many_as_fit, Rights::ALL);
    draft.absorb([Wants { shape: kept_out.fields.clone(), ..Wants::default() }]);
    let mut changes = diff(schema, &draft.schema());
    changes.retain(|change| matches!(change.action, Action::Add { .. }));
    changes.extend(kept_out.misfits.iter().flat_map(|(path, misfits)| misfits.changes(path)));
    changes
}

impl Misfits {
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
        let action = Action::Retype { from: column.clone(), to: DataType::String, any_kind: true };
        (column.is_scalar() && *column != DataType::String).then(|| Self { path: path.clone(), action })
    }
}

/// How a write ended, as far as proposals care.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteEnd {
    Committed,
    /// Nothing is held, so no row waits.
    Refused,
}

/// Sorts the changes that a write could not make into proposals. Additions and widenings arrive together and share
/// one. Any other change of type is weightier, and has its own.
pub fn proposals_for(wanted: Vec<Change>, policy: &Policy, asker: Asker, end: WriteEnd) -> Vec<Vec<Change>> {
    let (retypes, growth): (Vec<_>, Vec<_>) = wanted.into_iter().partition(Change::is_breaking);
    // Where the policy lets growth pass, only the rewrite limit can have stopped it.
    let grows = judge(policy.evolution, asker) != Ruling::Refuse && !growth.is_empty();
    let retypes = retypes.into_iter().filter(|_| end == WriteEnd::Committed && policy.evolution != Evolution::Frozen);
    grows.then_some(growth).into_iter().chain(retypes.map(|change| vec![change])).collect()
}

#[cfg(test)]
mod tests {
    use super::{Ruling::*, *};

    #[test]
    fn each_mode_rules_as_documented() {
        for (evolution, expected) in [
            (Evolution::Auto, [Apply, Apply, Apply]),
            (Evolution::Manual, [Refuse, Apply, Apply]),
            (Evolution::Ddl, [Refuse, Refuse, Apply]),
            (Evolution::Review, [Propose, Propose, Propose]),
            (Evolution::Frozen, [Refuse, Refuse, Refuse]),
        ] {
            let rulings = [Asker::Write, Asker::MergingWrite, Asker::Person].map(|asker| judge(evolution, asker));
            assert_eq!(rulings, expected, "{evolution}");
        }
    }

    #[test]
    fn a_change_of_type_is_proposed_only_while_rows_wait() {
        let wanted = vec![Change::of_type(FieldPath::of("n"), &DataType::Long, &DataType::Double)];
        let count = |evolution, end| {
            proposals_for(wanted.clone(), &Policy { evolution, ..Policy::default() }, Asker::Write, end).len()
        };
        assert_eq!(count(Evolution::Manual, WriteEnd::Committed), 1);
        assert_eq!(count(Evolution::Review, WriteEnd::Refused), 0);
        assert_eq!(count(Evolution::Frozen, WriteEnd::Committed), 0);
    }
}
