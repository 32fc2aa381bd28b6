//! The second half of a write: the verdict on what was staged, and one attempt to commit it.

use lakegate_delta::{Metadata, check_metadata};
use lakegate_rules::{DataType, Field, ORDER_COLUMN, Schema, WriteEnd, diff};

use super::{
    Operation, Outcome, Report, Source, advice,
    events::bad_record_events,
    propose::propose,
    removals::{Attempt, Removals},
    source_table,
    stage::Staged,
    target::Target,
};
use crate::{
    Result, Table,
    create::{check_schema, creation_details},
    keys::Merge,
    ledger::QuarantinedBatch,
    rewrite::{evolved_metadata, follow_statistics_columns},
    transaction::{DataChange, Transaction},
};

pub enum AttemptEnd {
    Done(Box<Report>),
    Conflict,
    /// The write must be validated again without the changes that rewrite.
    TooLargeToRewrite,
}

impl From<Option<Report>> for AttemptEnd {
    fn from(report: Option<Report>) -> Self {
        report.map_or(Self::Conflict, |report| Self::Done(Box::new(report)))
    }
}

pub fn try_commit(
    target: &Target<'_>,
    staged: &mut Staged,
    source: &mut dyn Source,
    removals: &mut Removals,
) -> Result<AttemptEnd> {
    let Target { handle, table, options, policy, .. } = target;
    let no_schema = Schema::default();
    let before = table.map_or(&no_schema, Table::schema);
    let arrivals = table.map_or(0, |table| table.ledger.intake.keys.arrivals) + staged.findings.quarantined;
    let mut schema = staged.schema.clone();
    let needs_order = |changes| target.has_key() && Merge::needs_order(changes, arrivals);
    if staged.changes.as_ref().is_some_and(needs_order) && schema.field(ORDER_COLUMN).is_none() {
        schema.fields.push(Field::new(ORDER_COLUMN, DataType::String));
    }
    let changes = diff(before, &schema);
    let to_rewrite = target.to_rewrite(&changes);
    if to_rewrite.map_or(Ok(0), Table::bytes)? > policy.auto_rewrite_limit {
        return Ok(AttemptEnd::TooLargeToRewrite);
    }
    let mut report = Report::of_staged(target, staged, &changes);
    if let Some(error) = source_table::refusal(target, &staged.findings) {
        return Ok(Some(Report { violations: Vec::new(), ..report }.refused(error)).into());
    }
    let refusal =
        advice::refusal(target, staged).map_or_else(|| removals.refusal(target, staged), |it| Ok(Some(it)))?;
    if let Some(error) = refusal {
        return refuse(target, report.refused(error), Some(staged)).map(AttemptEnd::from);
    }
    let mut metadata = match target.starts_empty() {
        true => {
            let mut anew = Metadata { schema, ..target.metadata.clone() };
            follow_statistics_columns(&mut anew, before, &changes);
            anew
        }
        false => evolved_metadata(&target.metadata, schema, &changes),
    };
    check_schema(handle.engine(), &mut metadata, before)?;
    if !changes.is_empty() {
        check_metadata(table.map(|table| &table.snapshot), &metadata)?;
    }

    let mut transaction = Transaction::begin(handle, *table, options.history_name, &options.actor)?;
    let attempt = Attempt { target, staged, metadata: &metadata };
    let found = removals.find(attempt, source, &mut transaction, &mut report)?;
    let raised = propose(target, Some(staged), WriteEnd::Committed, &mut transaction)?;
    report.note_proposals(target, &raised);
    let needs_commit = match options.operation {
        _ if table.is_none() || raised.is_new || report.deleted + report.superseded + report.ddl_events > 0 => true,
        _ if source.moves_position() => true,
        Operation::Append => source.needs_commit(&report),
        ref operation => !operation.is_statement() || report.written > 0,
    };
    if options.check_only || !needs_commit {
        report.outcome = if options.check_only { Outcome::Checked } else { Outcome::Skipped };
        return Ok(Some(report).into());
    }
    removals.add_to(attempt, &found, to_rewrite.is_some(), &mut transaction)?;
    if table.is_none_or(|table| *table.metadata() != metadata) {
        transaction.decide(&changes, if table.is_none() { creation_details(&metadata) } else { Vec::new() }, None);
        transaction.commit.metadata = Some(metadata);
    }
    let note = &mut transaction.note;
    (note.written, note.quarantined, note.rescued) =
        (Some(report.written), Some(report.quarantined), Some(report.rescued));
    (note.updated, note.deleted) =
        (Some(report.updated).filter(|count| *count > 0), Some(report.deleted).filter(|count| *count > 0));
    note.superseded = Some(report.superseded).filter(|count| *count > 0);
    note.events = bad_record_events(&report, &staged.schema);
    source.record(&mut transaction)?;
    transaction.add(staged.files.all().to_vec(), DataChange::Yes);
    let first_arrival = match &staged.changes {
        Some(changes) if target.has_key() && !changes.is_replay() => {
            std::mem::replace(&mut transaction.ledger.intake.keys.arrivals, arrivals)
        }
        _ => 0,
    };
    let source_table = &mut transaction.ledger.intake.keys.source_table;
    *source_table = source_table.take().or(staged.findings.source_tables.first().cloned());
    for batch in staged.quarantined.batches() {
        batch.check_not_vacuumed(handle)?;
        transaction.ledger.quarantine(QuarantinedBatch {
            origin: source.origin(batch.input.id.original()),
            first_arrival: first_arrival + batch.first_arrival,
            ..batch.clone()
        });
    }

    let predicate = options.operation.predicate().filter(|_| !options.is_erasure && target.masks.is_none());
    let parameters = [("mode", options.operation.mode()), ("predicate", predicate)];
    transaction
        .commit
        .parameters
        .extend(parameters.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))));
    let version = transaction.commit(|| {
        staged.files.keep();
        staged.quarantined.keep();
        removals.keep();
        source.committed();
    })?;
    Ok(version.map(|version| Report { version: Some(version), ..report }).into())
}

/// Ends a write that is refused. It commits only if it raises a proposal, and is none if that lost a race.
pub fn refuse(target: &Target<'_>, mut report: Report, staged: Option<&Staged>) -> Result<Option<Report>> {
    let Some(table) = target.table else { return Ok(Some(report)) };
    let mut transaction = Transaction::on(table, "PROPOSE", &target.options.actor)?;
    let raised = propose(target, staged, WriteEnd::Refused, &mut transaction)?;
    report.note_proposals(target, &raised);
    if !raised.is_new || target.options.check_only {
        return Ok(Some(report));
    }
    Ok(transaction.commit(|| ())?.map(|version| Report { version: Some(version), ..report }))
}
