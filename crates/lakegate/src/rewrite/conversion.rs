//! Carrying stored rows through a list of schema changes, and refusing to lose a value on the way.

use arrow::array::RecordBatch;
use lakegate_formats::{
    Revalidated,
    columns::{arrow_schema, reshape},
    relabel, revalidate,
};
use lakegate_rules::{Action, Change, DataType, Field, FieldPath, Findings, Policy, RESCUED_COLUMN, Schema, apply_all};

use super::rewrites::cannot_rewrite;
use crate::{Code, Error, Result, Table, error, ledger::DroppedValues};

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
            let (after, change) = (apply_all(&schema, group).map_err(Error::coded(Code::ImpossibleChange))?, &group[0]);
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

    /// Whether some stored value could stand in the way.
    pub fn can_refuse(&self) -> bool {
        self.steps.iter().any(|(step, _)| matches!(step, Step::Convert(_)))
    }

    pub fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let before = std::iter::once(self.table.schema()).chain(self.steps.iter().map(|(_, schema)| schema));
        self.steps.iter().zip(before).try_fold(batch, |batch, ((step, schema), stored)| match step {
            Step::Reshape => reshape(&batch, schema).map_err(|cause| cannot_rewrite(self.table, cause)),
            Step::Relabel => relabel(&batch, schema).map_err(|cause| cannot_rewrite(self.table, cause)),
            Step::Convert(change) => {
                let mut lenient = schema.clone();
                if let (Some(DataType::String), Some((field, _))) =
                    (change.new_type(), lenient.field_at_mut(&change.path))
                {
                    field.set_takes_any_kind(true);
                }
                let refitted =
                    self.revalidate_columns(&batch, stored, std::slice::from_ref(&change.path), &lenient, false)?;
                lost_value(change, &refitted.findings).map_or_else(|| self.merge(&batch, refitted, schema), Err)
            }
            Step::Rescue(paths) => {
                self.merge(&batch, self.revalidate_columns(&batch, stored, paths, schema, true)?, schema)
            }
        })
    }

    /// Refits only the columns that hold `paths`.
    fn revalidate_columns(
        &self,
        batch: &RecordBatch,
        stored: &Schema,
        paths: &[FieldPath],
        schema: &Schema,
        rescuing: bool,
    ) -> Result<Revalidated> {
        let is_touched = |name: &str| {
            (rescuing && name == RESCUED_COLUMN) || paths.iter().any(|path| path.is_within(&FieldPath::of(name)))
        };
        let fields = batch.schema_ref().fields().iter().enumerate();
        let positions: Vec<_> =
            fields.filter(|(_, field)| is_touched(field.name())).map(|(position, _)| position).collect();
        let narrow = Schema::new(schema.fields.iter().filter(|field| is_touched(&field.name)).cloned().collect());
        let columns = batch.project(&positions).map_err(|cause| cannot_rewrite(self.table, cause))?;
        revalidate(&columns, stored, &narrow, &self.policy).map_err(|cause| cannot_rewrite(self.table, cause))
    }

    fn merge(&self, batch: &RecordBatch, refitted: Revalidated, schema: &Schema) -> Result<RecordBatch> {
        let column =
            |field: &Field| refitted.batch.column_by_name(&field.name).or(batch.column_by_name(&field.name)).cloned();
        let columns = schema.fields.iter().filter_map(column).collect();
        RecordBatch::try_new(arrow_schema(schema), columns).map_err(|cause| cannot_rewrite(self.table, cause))
    }
}

fn lost_value(change: &Change, findings: &Findings) -> Option<Error> {
    let (value, fate) = match findings.violations.violations().chain(findings.rescues.violations()).next() {
        Some(violation) => (violation.examples.first().map_or("", |example| &example.value), "not survive"),
        None => (findings.first_rounded.as_deref()?, "be rounded"),
    };
    Some(error!(
        ValueWouldChange,
        "cannot {change}: the table has the value {value}, which would {fate}; nothing was changed", change, value
    ))
}
