//! The schema changes that quarantined records and rescued values wait for.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Action, Change, FieldPath, path::MOST_PATHS};

const MOST_GROUPS: usize = 64;
const LONGEST_GROUP: usize = 256;

/// The sort of schema change that would let a value in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequiredChangeKind {
    Column,
    WiderNumber,
    Text,
}

/// A value that a schema change at `path` would let in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequiredChange {
    pub path: Arc<FieldPath>,
    #[serde(rename = "need")]
    pub kind: RequiredChangeKind,
}

impl RequiredChange {
    /// What a record waits for, given the path and required change of each of its faults, in a fixed order.
    pub fn of<'a>(faults: impl Iterator<Item = (&'a Option<Arc<FieldPath>>, Option<RequiredChangeKind>)>) -> Vec<Self> {
        let mut required_changes: Vec<_> =
            faults.filter_map(|(path, kind)| Some(Self { kind: kind?, path: path.clone()? })).collect();
        required_changes.sort_unstable();
        required_changes.dedup();
        required_changes
    }

    pub fn is_met_by_any(&self, changes: &[Change]) -> bool {
        changes.iter().any(|change| self.is_met_by(change))
    }

    fn is_met_by(&self, change: &Change) -> bool {
        match &change.action {
            Action::Add { .. } => self.kind == RequiredChangeKind::Column && self.path.overlaps(&change.path),
            Action::Rename { to } => self.path.overlaps(&change.path.parent().child(to)),
            Action::Widen { to, .. } | Action::Retype { to, .. } => {
                self.path.is_within(&change.path) && (self.kind == RequiredChangeKind::WiderNumber || !to.is_number())
            }
            _ => false,
        }
    }
}

/// Records, counted by the set of changes that they wait for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Waiting(Vec<(Vec<RequiredChange>, u64)>);

impl Waiting {
    pub fn add(&mut self, required_changes: &[RequiredChange], records: u64) {
        if required_changes.is_empty() {
            return;
        }
        let required_changes = &required_changes[..required_changes.len().min(LONGEST_GROUP)];
        if let Some((_, count)) = self.0.iter_mut().find(|(group, _)| group == required_changes) {
            *count += records;
        } else if let Some((group, count)) = self.0.get_mut(MOST_GROUPS) {
            // Further combinations share one group, which can only overstate how many wait for a change.
            for required in required_changes {
                if group.len() < MOST_PATHS && !group.contains(required) {
                    group.push(required.clone());
                }
            }
            *count += records;
        } else {
            self.0.push((required_changes.to_vec(), records));
        }
    }

    /// Each set of required changes, with its records.
    pub fn into_groups(self) -> Vec<(Vec<RequiredChange>, u64)> {
        self.0
    }

    pub fn merge(&mut self, other: &Waiting) {
        other.0.iter().for_each(|(required_changes, records)| self.add(required_changes, *records));
    }

    /// Takes records out that are gone. They were counted only under the changes that a proposal meets.
    pub fn subtract(&mut self, gone: &Waiting) {
        for (required_changes, records) in &gone.0 {
            let had =
                |required: &RequiredChange| required_changes.iter().any(|other| other.path.overlaps(&required.path));
            let mut groups: Vec<_> = self.0.iter_mut().filter(|(group, _)| group.iter().all(had)).collect();
            groups.sort_by_key(|(group, _)| (group != required_changes, std::cmp::Reverse(group.len())));
            let mut left = *records;
            for (_, count) in groups {
                let taken = left.min(*count);
                (*count, left) = (*count - taken, left - taken);
            }
        }
        self.0.retain(|(_, count)| *count > 0);
    }

    /// Only the required changes that one of `changes` meets.
    pub fn narrowed_to(&self, changes: &[Change]) -> Self {
        let mut narrowed = Self::default();
        for (required_changes, records) in &self.0 {
            let met = required_changes.iter().filter(|required| required.is_met_by_any(changes));
            narrowed.add(&met.cloned().collect::<Vec<_>>(), *records);
        }
        narrowed
    }

    /// The records that wait for any of `changes`.
    pub fn count(&self, changes: &[Change]) -> u64 {
        let is_met = |required: &RequiredChange| required.is_met_by_any(changes);
        self.0
            .iter()
            .filter(|(required_changes, _)| required_changes.iter().any(is_met))
            .map(|(_, records)| records)
            .sum()
    }
}
