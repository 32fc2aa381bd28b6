//! Carrying stored rows through a list of schema changes, and refusing to lose a value on the way.

use std::sync::{Mutex, PoisonError};

use arrow::{
    array::{Array, AsArray, RecordBatch},
    datatypes::DataType as ArrowType,
};
use lakegate_formats::{
    Refitted,
    columns::{arrow_schema, reshape},
    refit, relabel,
};
use lakegate_rules::{Action, Change, DataType, Field, FieldPath, Findings, Policy, RESCUED_COLUMN, Schema, apply_all};

use super::cannot_rewrite;
use crate::{Error, Result, Table, ledger::DroppedValues, table::in_parallel};

pub struct Conversion<'a> {
    table: &'a Table,
    policy: Policy,
    /// Each with the schema that it leads to.
    steps: Vec<(Step, Schema)>,
}

enum Step {
    /// Adds, drops, moves and widens.
    Reshape,
    Relabel,
    /// Every value must survive this change.
    Convert(Change),
    /// Drops these fields, and keeps their values in `_rescued_data`.
    Rescue(Vec<FieldPath>),
}

impl<'a> Conversion<'a> {
    pub fn new(table: &'a Table, changes: &[Change], dropped_values: DroppedValues) -> Result<Self> {
        let (mut steps, mut schema) = (Vec::new(), table.schema().clone());
        let is_drop = |change: &Change| matches!(change.action, Action::Drop { .. });
        let is_addition = |change: &Change| matches!(change.action, Action::Add { .. });
        for group in changes.chunk_by(|a, b| (is_drop(a) && is_drop(b)) || (is_addition(a) && is_addition(b))) {
            let (after, change) = (apply_all(&schema, group).map_err(Error::refused)?, &group[0]);
            let limit =
                |schema: &Schema| schema.field_at(&change.path).and_then(Field::max_chars).unwrap_or(usize::MAX);
            let step = match change.action {
                Action::Rename { .. } => Step::Relabel,
                Action::Retype { .. } | Action::ForbidNull => Step::Convert(change.clone()),
                Action::Describe { .. } if limit(&after) < limit(&schema) => Step::Convert(change.clone()),
                Action::Drop { .. } if dropped_values == DroppedValues::Rescued => {
                    Step::Rescue(group.iter().map(|change| change.path.clone()).collect())
                }
                _ => Step::Reshape,
            };
            schema = after;
            steps.push((step, schema.clone()));
        }
        Ok(Self { table, policy: table.policy()?, steps })
    }

    /// Reads the table through, if some stored value could stand in the way.
    pub fn check(&self, threads: usize) -> Result<()> {
        if self.steps.iter().any(|(step, _)| matches!(step, Step::Convert(_))) {
            for_each_batch(self.table, threads, |batch| self.apply(batch).map(drop))?;
        }
        Ok(())
    }

    pub fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        self.steps.iter().try_fold(batch, |batch, (step, schema)| match step {
            Step::Reshape => reshape(&batch, schema).map_err(|cause| cannot_rewrite(self.table, cause)),
            Step::Relabel => relabel(&batch, schema).map_err(|cause| cannot_rewrite(self.table, cause)),
            Step::Convert(change) => {
                let mut lenient = schema.clone();
                if let (Some(DataType::String), Some((field, _))) =
                    (change.new_type(), lenient.field_at_mut(&change.path))
                {
                    field.set_takes_any_kind(true);
                }
                let refitted = self.refit_columns(&batch, std::slice::from_ref(&change.path), &lenient, false)?;
                lost_value(change, &refitted.findings).map_or_else(|| self.merge(&batch, refitted, schema), Err)
            }
            Step::Rescue(paths) => self.merge(&batch, self.refit_columns(&batch, paths, schema, true)?, schema),
        })
    }

    /// Refits only the columns that hold `paths`.
    fn refit_columns(
        &self,
        batch: &RecordBatch,
        paths: &[FieldPath],
        schema: &Schema,
        rescuing: bool,
    ) -> Result<Refitted> {
        let is_touched = |name: &str| {
            (rescuing && name == RESCUED_COLUMN) || paths.iter().any(|path| path.is_within(&FieldPath::of(name)))
        };
        let fields = batch.schema_ref().fields().iter().enumerate();
        let positions: Vec<_> =
            fields.filter(|(_, field)| is_touched(field.name())).map(|(position, _)| position).collect();
        let narrow = Schema::new(schema.fields.iter().filter(|field| is_touched(&field.name)).cloned().collect());
        let columns = batch.project(&positions).map_err(|cause| cannot_rewrite(self.table, cause))?;
        refit(&columns, &narrow, &self.policy).map_err(|cause| cannot_rewrite(self.table, cause))
    }

    fn merge(&self, batch: &RecordBatch, refitted: Refitted, schema: &Schema) -> Result<RecordBatch> {
        let column =
            |field: &Field| refitted.batch.column_by_name(&field.name).or(batch.column_by_name(&field.name)).cloned();
        let columns = schema.fields.iter().filter_map(column).collect();
        RecordBatch::try_new(arrow_schema(schema), columns).map_err(|cause| cannot_rewrite(self.table, cause))
    }
}

fn lost_value(change: &Change, findings: &Findings) -> Option<Error> {
    let refuse = |why: String| Error::refused(format!("cannot {change}: {why}; nothing was changed"));
    if let Some(violation) = findings.violations.violations().chain(findings.rescues.violations()).next() {
        let value = violation.examples.first().map_or("", |example| &example.value);
        return Some(refuse(format!("the table holds the value {value}, which would not survive")));
    }
    let value = findings.first_rounded.as_ref()?;
    Some(refuse(format!("the table holds the value {value}, which would be rounded")))
}

fn for_each_batch(table: &Table, threads: usize, visit: impl Fn(RecordBatch) -> Result<()> + Sync) -> Result<()> {
    in_parallel(table.snapshot.files()?, threads, |file| {
        table.snapshot.read_file(&file)?.try_for_each(|batch| visit(batch?))
    })
}

/// For each of the table's `dropped` fields that has values, how many.
pub fn values_in_dropped_fields(table: &Table, dropped: &[FieldPath], threads: usize) -> Result<Vec<(FieldPath, u64)>> {
    let counts = Mutex::new(vec![0; dropped.len()]);
    if !dropped.is_empty() {
        for_each_batch(table, threads, |batch| {
            let mut counts = counts.lock().unwrap_or_else(PoisonError::into_inner);
            for (path, count) in dropped.iter().zip(counts.iter_mut()) {
                let Some((column, inner)) = path.segments().split_first() else { continue };
                *count += batch.column_by_name(column).map_or(0, |array| count_values(array, inner));
            }
            Ok(())
        })?;
    }
    let counts = counts.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(dropped.iter().cloned().zip(counts).filter(|(_, count)| *count > 0).collect())
}

/// A file's reader gives null fields under a null struct, and no items under a null array.
fn count_values(array: &dyn Array, path: &[String]) -> u64 {
    let Some((segment, rest)) = path.split_first() else { return (array.len() - array.null_count()) as u64 };
    let inner = match array.data_type() {
        ArrowType::Struct(_) => array.as_struct().column_by_name(segment),
        ArrowType::List(_) => Some(array.as_list::<i32>().values()),
        ArrowType::Map(..) => Some(array.as_map().values()),
        _ => None,
    };
    inner.map_or(0, |inner| count_values(inner, rest))
}
