//! Making the report of a write.

use std::sync::Arc;

use lakegate_delta::Snapshot;
use lakegate_rules::{
    Change, Conversion, Fault, FieldPath, GENERATION_KEY, Schema, Violation, ViolationCounts, is_own_column,
};

use super::{ConversionCount, Outcome, Report, advice, propose::Raised, stage::Staged, target::Target};
use crate::{Error, Result, Table, TableHandle, error};

impl Report {
    pub(super) fn of_staged(target: &Target<'_>, staged: &Staged, changes: &[Change]) -> Self {
        let findings = &staged.findings;
        let count = |((path, kind), count): (&(Arc<FieldPath>, Conversion), &u64)| ConversionCount {
            path: path.clone(),
            kind: *kind,
            count: *count,
        };
        let mut report = Self {
            read: findings.read,
            written: findings.valid,
            inserted: findings.valid,
            quarantined: findings.quarantined,
            rescued: findings.rescued,
            ddl_events: findings.ddl_events,
            skipped_events: findings.skipped_events,
            changes: changes.iter().map(Change::summary).collect(),
            violations: findings.violations.violations().cloned().collect(),
            rescues: findings.rescues.violations().cloned().collect(),
            conversions: findings.conversions.iter().map(count).collect(),
            untyped: staged.untyped.clone(),
            missing: missing(&target.metadata.schema, staged),
            ..Self::new(Outcome::Committed, target.table.map(Table::version))
        };
        report.notes = advice::notes(target, staged, changes, &report);
        report
    }

    /// The report of a write whose declared schema the table does not take.
    pub(super) fn of_disagreement(target: &Target<'_>, faults: &[Fault]) -> Self {
        let mut tally = ViolationCounts::default();
        tally.add_record(faults, &"the writer's schema".into(), 0);
        let violations: Vec<_> =
            tally.violations().map(|it| Violation { examples: Vec::new(), ..it.clone() }).collect();
        let error = error!(
            SchemaViolation,
            "the writer's schema disagrees with {table}; nothing was written",
            table = target.handle.location()
        );
        let error = error.with_hint_if(advice::hint(target, &violations, None));
        Self { violations, ..Self::new(Outcome::Refused, target.table.map(Table::version)) }.refused(error)
    }

    pub(super) fn note_proposals(&mut self, target: &Target<'_>, raised: &Raised) {
        self.proposals = raised.open.keys().copied().collect();
        self.notes.extend(advice::proposal_notes(target, raised));
    }

    /// A refusal that came as an error, such as a file that is not what it should be, still gets its report.
    pub(super) fn of_refusal(handle: &TableHandle, error: Error) -> Result<Self> {
        if error.kind() != crate::ErrorKind::Refused {
            return Err(error);
        }
        let version = Snapshot::latest(handle)?.map(|snapshot| snapshot.version());
        Ok(Self::new(Outcome::Refused, version).refused(error))
    }
}

/// The outermost columns that no record had a key for.
fn missing(schema: &Schema, staged: &Staged) -> Vec<FieldPath> {
    let carried = &staged.findings.present;
    let mut visited: std::collections::HashSet<_> = carried.iter().map(|path| path.parent()).collect();
    if staged.findings.read > 0 {
        visited.insert(FieldPath::root());
    }
    let is_missing = |path: &FieldPath| {
        let is_computed = schema.field_at(path).is_some_and(|field| field.metadata.contains_key(GENERATION_KEY));
        let is_ours = is_computed || (path.segments().len() == 1 && is_own_column(path.name()));
        !is_ours && !carried.contains(path) && visited.contains(&path.parent())
    };
    schema.walk().into_iter().map(|(path, _)| path).filter(is_missing).collect()
}
