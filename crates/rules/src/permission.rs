//! Who may change a schema, and how.

use serde::{Deserialize, Serialize};

use crate::{Action, Change, Evolution, Policy, Schema};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    Write,
    /// A write that says it may change the schema.
    MergingWrite,
    /// `alter`, DDL, a rollback or a restore.
    Person,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Apply,
    Propose,
    Refuse,
}

/// What becomes of a schema change.
pub fn decide(evolution: Evolution, requester: Requester) -> Verdict {
    match (evolution, requester) {
        (Evolution::Review, _) => Verdict::Propose,
        (Evolution::Auto, _)
        | (Evolution::Manual, Requester::MergingWrite | Requester::Person)
        | (Evolution::Ddl, Requester::Person) => Verdict::Apply,
        _ => Verdict::Refuse,
    }
}

/// The changes that a write may make by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllowedChanges {
    pub add: bool,
    pub add_in_maps: bool,
    pub widen: bool,
}

impl AllowedChanges {
    pub const ALL: Self = Self { add: true, add_in_maps: true, widen: true };
    pub const NONE: Self = Self { add: false, add_in_maps: false, widen: false };

    pub fn of(policy: &Policy, requester: Requester) -> Self {
        if decide(policy.evolution, requester) == Verdict::Apply { Self::ALL } else { Self::NONE }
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

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn each_mode_decides_as_documented() {
        for (evolution, expected) in [
            (Evolution::Auto, [Apply, Apply, Apply]),
            (Evolution::Manual, [Refuse, Apply, Apply]),
            (Evolution::Ddl, [Refuse, Refuse, Apply]),
            (Evolution::Review, [Propose, Propose, Propose]),
            (Evolution::Frozen, [Refuse, Refuse, Refuse]),
        ] {
            let verdicts = [Requester::Write, Requester::MergingWrite, Requester::Person]
                .map(|requester| decide(evolution, requester));
            assert_eq!(verdicts, expected, "{evolution}");
        }
    }
}
