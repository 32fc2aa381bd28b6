//! A query's results for what has changed in its stream, as upserts and then deletes.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use arrow::{
    array::{BooleanArray, RecordBatch, new_null_array},
    compute::filter_record_batch,
};
use datafusion::logical_expr::LogicalPlan;
use lakegate::{
    Code, Error, Result,
    jobs::{RowDigests, TableChanges},
    threads::lock,
    write::BatchStream,
};
use lakegate_rules::{FieldPath, Policy, fold};

use super::TargetProjection;
use crate::{job::Step, query::PlannedQuery, stream_plan::StreamInput};

pub struct ChangedRows<'a> {
    planned: &'a PlannedQuery,
    projection: &'a TargetProjection,
    added: LogicalPlan,
    /// Set if rows have left the source.
    removed: Option<LogicalPlan>,
    /// The query over the whole source, if other rows of it may give the keys of those that left.
    remaining: Option<LogicalPlan>,
    /// The places of the target's key and sequence among the query's columns.
    key: Vec<usize>,
    sequence: Vec<usize>,
    digests: RowDigests,
    /// Whether the last batch was one of deletes.
    pub is_deleting: Arc<AtomicBool>,
}

impl<'a> ChangedRows<'a> {
    pub fn new(
        planned: &'a PlannedQuery,
        projection: &'a TargetProjection,
        (input, changes): (&StreamInput, &TableChanges),
        step: &Step,
    ) -> Result<Self> {
        let names = projection.labels.fields();
        let place = |column: &FieldPath| names.iter().position(|it| fold(it.name()) == fold(column.name()));
        let Policy { key: target_key, sequence, .. } = step.target.policy()?;
        let key: Vec<_> = target_key.iter().map(place).collect::<Option<_>>().unwrap_or_default();
        if let Some(version) = changes.first_delete(&[], 1)?.filter(|_| key.is_empty()) {
            return Err(step.cannot_pass_on(input, version, "the query fills no key by which to find its rows"));
        }

        let origins: Vec<_> = key.iter().filter_map(|at| input.origin(&projection.plan, *at)).collect();
        let source_key = input.table.policy()?.key;
        let keeps_key =
            !source_key.is_empty() && source_key.iter().all(|it| origins.iter().any(|own| *own == fold(it.name())));
        let in_order = !target_key.is_empty() && !keeps_key;
        let bind = |changes: &TableChanges, rows: &[_], in_order| {
            input.bind(&projection.plan, &planned.planner, (&changes.reader, rows), in_order)
        };
        let (has_removed, sequence) = (!changes.removed.is_empty(), Vec::from_iter(sequence.iter().filter_map(place)));
        // Another table or the time may have changed since those rows were taken, so their keys must not hang on either.
        let removed = changes.first_delete(&[], 1)?.map(|version| {
            let plan = match input.is_repeatable(&projection.plan) {
                true => Some(projection.plan.clone()),
                false => input.without_other_inputs(&projection.plan, &[&key[..], &sequence].concat()),
            };
            let plan = plan.ok_or_else(|| {
                step.cannot_pass_on(input, version, "their keys there do not follow from their own values")
            })?;
            input.bind(&plan, &planned.planner, (&changes.reader, &changes.removed), false)
        });
        let whole = (has_removed && !keeps_key).then(|| TableChanges::whole(&input.table, &step.reads)).transpose()?;
        Ok(Self {
            added: bind(changes, &changes.added, in_order)?,
            removed: removed.transpose()?,
            remaining: whole.map(|whole| bind(&whole, &whole.added, true)).transpose()?,
            sequence,
            planned,
            projection,
            key,
            digests: RowDigests::default(),
            is_deleting: Arc::default(),
        })
    }

    pub fn has_deletes(&self) -> bool {
        self.removed.is_some()
    }

    pub fn batches(&self) -> Result<BatchStream<'_>> {
        self.is_deleting.store(false, Ordering::Relaxed);
        let label = |batch: Result<RecordBatch>| self.projection.label(&batch?);
        let Some(removed) = &self.removed else { return Ok(Box::new(self.lazily(&self.added).map(label))) };

        // Each key that lost its row, until another row gives it one.
        let mut lost = HashSet::new();
        self.lazily(removed).try_for_each(|batch| self.keys(&batch?).map(|keys| lost.extend(keys)))?;
        let (lost, found_again) = (Arc::new(Mutex::new(lost)), Arc::new(Mutex::new(HashSet::new())));
        let (open, settled) = (lost.clone(), found_again.clone());
        let upserts = self.lazily(&self.added).map({
            let lost = lost.clone();
            move |batch| {
                let (batch, mut lost) = (batch?, lock(&lost));
                self.keys(&batch)?.iter().for_each(|key| _ = lost.remove(key));
                Ok(batch)
            }
        });
        let remaining = self.remaining.iter().flat_map(|plan| self.lazily(plan)).map(move |batch| {
            let (lost, mut found) = (lock(&open), lock(&settled));
            self.with_keys(&batch?, |_, key| lost.contains(&key).then(|| found.insert(key)).is_some())
        });
        let deletes = self.lazily(removed).map(move |batch| {
            self.is_deleting.store(true, Ordering::Relaxed);
            let (batch, lost, found) = (batch?, lock(&lost), lock(&found_again));
            // A row with no key was never written.
            let has_key = |row| self.key.iter().all(|at| batch.column(*at).is_valid(row));
            self.identities(
                &self.with_keys(&batch, |row, key| has_key(row) && lost.contains(&key) && !found.contains(&key))?,
            )
        });
        Ok(Box::new(upserts.chain(remaining).chain(deletes).map(label)))
    }

    /// The query starts when its first batch is asked for.
    fn lazily<'p>(&'p self, plan: &'p LogicalPlan) -> impl Iterator<Item = Result<RecordBatch>> + Send + 'p {
        let start = |plan| self.planned.batches(plan).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        std::iter::once(plan).flat_map(start)
    }

    fn keys(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        batch.project(&self.key).and_then(|keys| self.digests.of(&keys)).map_err(Error::coded(Code::QueryFailed))
    }

    fn with_keys(&self, batch: &RecordBatch, mut is_wanted: impl FnMut(usize, u128) -> bool) -> Result<RecordBatch> {
        let wanted = self.keys(batch)?.into_iter().enumerate().map(|(row, key)| Some(is_wanted(row, key)));
        filter_record_batch(batch, &wanted.collect::<BooleanArray>()).map_err(Error::coded(Code::QueryFailed))
    }

    /// A delete must not fail for a value that it does not need.
    fn identities(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns =
            batch.schema_ref().fields().iter().zip(batch.columns()).enumerate().map(|(at, (field, values))| {
                let is_needed = self.key.contains(&at) || self.sequence.contains(&at);
                (
                    field.name(),
                    if is_needed { values.clone() } else { new_null_array(values.data_type(), values.len()) },
                    true,
                )
            });
        RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::coded(Code::QueryFailed))
    }
}
