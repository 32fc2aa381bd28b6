//! What happened to a table, in bounded space. What is stored of it holds no record's value.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use lakegate_rules::{Change, ChangeSummary, ColumnPosition, Schema, Violation, ViolationKind};
use serde::{Deserialize, Serialize};

use crate::{Result, StreamRemedy, ledger::Decision};

/// Of each list in an event.
const MOST_ITEMS: usize = 20;
const MOST_EXAMPLES: usize = 3;
const LONGEST_TEXT: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Refused,
    Quarantined,
    Rescued,
    Proposal,
    SchemaChange,
    PolicyChange,
    OutsideChange,
    /// The table no longer has the schema that a share promises.
    ShareBroken,
    /// A load, stream or job that fills the table has stopped on an error.
    JobFailed,
}

/// The faults of one kind at one path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: ViolationKind,
    pub path: Option<String>,
    /// The column's type, if the path is a column.
    #[serde(rename = "type")]
    pub data_type: Option<String>,
    pub reason: String,
    pub count: u64,
    /// Values from the records, which are never stored.
    #[serde(skip)]
    pub examples: Vec<String>,
}

/// One occurrence, or the sum of several of one kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub kind: EventKind,
    pub first_at: DateTime<Utc>,
    pub last_at: DateTime<Utc>,
    /// The table's version at the last occurrence.
    pub version: Option<u64>,
    pub occurrences: u64,
    pub records: u64,
    pub by: Vec<String>,
    pub problems: Vec<Problem>,
    /// The counts of all problems, listed or not.
    pub faults: BTreeMap<ViolationKind, u64>,
    pub changes: Vec<ChangeSummary>,
    pub proposals: Vec<u64>,
    pub details: Vec<String>,
    /// What a change, or approving a proposal, asks of streaming readers.
    #[serde(default)]
    pub streams: StreamRemedy,
    /// Whether a list was cut short.
    pub truncated: bool,
}

/// What one commit, or some refused writes, amount to.
#[derive(Debug, Clone, Default)]
pub struct Activity {
    /// The rows written, if it is a write that committed.
    pub written: Option<u64>,
    pub events: Vec<Event>,
}

impl From<Event> for Activity {
    fn from(event: Event) -> Self {
        Self { written: None, events: vec![event] }
    }
}

/// Cuts text to the length that an event keeps.
pub fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST_TEXT)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

/// The same for text with the names of fields, of which some may be ids.
fn of_names(text: &str) -> String {
    shortened(&lakegate_rules::ids::without_data(text))
}

impl Problem {
    pub(crate) fn add_example(&mut self, value: &str) {
        if !value.is_empty() && self.examples.len() < MOST_EXAMPLES && self.examples.iter().all(|it| it != value) {
            self.examples.push(value.to_owned());
        }
    }
}

impl Event {
    pub fn new(kind: EventKind, version: Option<u64>) -> Self {
        let now = Utc::now();
        Self {
            kind,
            first_at: now,
            last_at: now,
            version,
            occurrences: 1,
            records: 0,
            by: Vec::new(),
            problems: Vec::new(),
            faults: BTreeMap::new(),
            changes: Vec::new(),
            proposals: Vec::new(),
            details: Vec::new(),
            streams: StreamRemedy::None,
            truncated: false,
        }
    }

    pub(crate) fn of_records(kind: EventKind, records: u64, violations: &[Violation], schema: &Schema) -> Self {
        let mut event = Self { records, ..Self::new(kind, None) };
        let mut commonest: Vec<_> = violations.iter().collect();
        commonest.sort_by_key(|violation| std::cmp::Reverse(violation.count));
        commonest.into_iter().for_each(|violation| event.add_violation(violation, schema));
        event
    }

    pub(crate) fn of_outside_change(change: &Decision) -> Self {
        let event = Self::new(EventKind::OutsideChange, Some(change.version));
        Self { first_at: change.time, last_at: change.time, ..event }
            .with(change.changes.iter().map(Change::summary), &change.details)
    }

    pub fn with(mut self, changes: impl IntoIterator<Item = ChangeSummary>, details: &[impl ToString]) -> Self {
        let short = |change: ChangeSummary| ChangeSummary {
            path: of_names(&change.path),
            data_type: change.data_type.as_deref().map(of_names),
            detail: change.detail.as_deref().map(of_names),
            old_type: change.old_type.as_deref().map(of_names),
            new_name: change.new_name.as_deref().map(of_names),
            position: change.position.map(|position| match position {
                ColumnPosition::After(name) => ColumnPosition::After(of_names(&name)),
                other => other,
            }),
            kind: change.kind,
        };
        self.truncated |= extend(&mut self.changes, changes.into_iter().map(short));
        self.truncated |= extend(&mut self.details, details.iter().map(|detail| shortened(&detail.to_string())));
        self
    }

    pub(crate) fn with_proposals(mut self, proposals: &[u64]) -> Self {
        self.truncated |= extend(&mut self.proposals, proposals.iter().copied());
        self
    }

    pub(crate) fn add_violation(&mut self, violation: &Violation, schema: &Schema) {
        let path = violation.path.as_deref();
        self.count_faults(violation.kind, violation.count);
        self.add_problem(Problem {
            kind: violation.kind,
            path: path.map(|path| of_names(&path.to_string())),
            data_type: path.and_then(|path| schema.type_at(path)).map(|found| of_names(&found.to_string())),
            reason: match (violation.kind, violation.reason.without_cause().unwrap_or_default()) {
                (ViolationKind::TypeMismatch, reason) => of_names(&reason),
                // A write's predicate has values in it.
                _ if matches!(violation.reason.coded, Some(lakegate_rules::Reason::OutsidePredicate { .. })) => {
                    "does not meet the write's predicate".into()
                }
                (_, reason) => shortened(&reason),
            },
            count: violation.count,
            examples: violation.examples.iter().map(|it| it.value.clone()).filter(|it| !it.is_empty()).collect(),
        });
    }

    fn count_faults(&mut self, kind: ViolationKind, count: u64) {
        let sum = self.faults.entry(kind).or_default();
        *sum = sum.saturating_add(count);
    }

    fn add_problem(&mut self, problem: Problem) {
        if let Some(known) = self.problems.iter_mut().find(|it| it.kind == problem.kind && it.path == problem.path) {
            known.count = known.count.saturating_add(problem.count);
            problem.examples.iter().for_each(|value| known.add_example(value));
        } else if self.problems.len() < MOST_ITEMS {
            self.problems.push(problem);
        } else {
            self.truncated = true;
        }
    }

    /// Adds another occurrence of the same kind.
    pub fn add(&mut self, other: Self) {
        (self.first_at, self.last_at) = (self.first_at.min(other.first_at), self.last_at.max(other.last_at));
        self.version = other.version.or(self.version);
        self.streams = self.streams.max(other.streams);
        self.occurrences = self.occurrences.saturating_add(other.occurrences);
        self.records = self.records.saturating_add(other.records);
        other.faults.into_iter().for_each(|(kind, count)| self.count_faults(kind, count));
        other.problems.into_iter().for_each(|problem| self.add_problem(problem));
        self.truncated |= other.truncated
            | extend(&mut self.by, other.by)
            | extend(&mut self.changes, other.changes)
            | extend(&mut self.proposals, other.proposals)
            | extend(&mut self.details, other.details);
    }
}

/// Adds the items that are new, and says whether one found no room.
fn extend<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) -> bool {
    for item in more {
        if !list.contains(&item) {
            if list.len() >= MOST_ITEMS {
                return true;
            }
            list.push(item);
        }
    }
    false
}

/// Passes over the events of a later release, which must not make a commit look like another engine's.
pub(crate) fn known_events<'de, D: serde::Deserializer<'de>>(stored: D) -> Result<Vec<Event>, D::Error> {
    Ok(Vec::<serde_json::Value>::deserialize(stored)?.iter().filter_map(|it| Event::deserialize(it).ok()).collect())
}

#[cfg(test)]
pub(crate) fn refusal_at(path: &str) -> Event {
    let problem = Problem {
        kind: ViolationKind::TypeMismatch,
        path: Some(path.into()),
        data_type: Some("long".into()),
        reason: "expected long".into(),
        count: 2,
        examples: vec!["a private value".into()],
    };
    Event { records: 5, problems: vec![problem], by: vec!["etl".into()], ..Event::new(EventKind::Refused, Some(3)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_keeps_every_count_in_bounded_space() {
        let mut sum = refusal_at("n");
        (1..1000).for_each(|n| sum.add(refusal_at(&if n % 2 == 0 { "n".into() } else { format!("key{n}") })));
        assert_eq!((sum.occurrences, sum.records, sum.problems[0].count), (1000, 5000, 1000));
        assert_eq!((sum.problems.len(), sum.truncated, sum.by.len()), (MOST_ITEMS, true, 1));
    }

    #[test]
    fn a_stored_event_has_no_values() {
        let stored = serde_json::to_string(&refusal_at("qty")).unwrap();
        assert!(stored.contains("qty") && !stored.contains("private"));
    }
}
