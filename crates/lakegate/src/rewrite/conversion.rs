//! Carrying stored rows through a list of schema changes, and refusing to lose a value on the way.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch},
    compute::filter_record_batch,
    datatypes::Int64Type,
};
use lakegate_formats::{
    InvalidRecord, Nulls, RecordBytes, Revalidated, RowRenderer,
    columns::{arrow_schema, reshape},
    relabel, revalidate,
};
use lakegate_rules::{
    Action, Change, DataType, Fault, Field, FieldPath, Findings, Policy, RESCUED_COLUMN, Reason, Schema, ViolationKind,
    apply_all,
};

use super::repairs;
use super::rewrites::cannot_rewrite;
use crate::{Code, Error, Result, Table, error, expressions::Expression, ledger::DroppedValues};

pub struct Conversion<'a> {
    table: &'a Table,
    policy: Policy,
    /// Each with the schema that it leads to.
    steps: Vec<(Step, Schema)>,
}

/// The step that a row failed, the schema that it had there, and the row.
pub type Misfit<'a> = (usize, &'a Schema, InvalidRecord);

enum Step {
    /// Adds, drops, moves and widens.
    Reshape,
    Relabel,
    /// Every value must survive this change.
    Convert(Change),
    /// An expression computes the new values.
    Compute(Change, Arc<dyn Expression>),
    /// Another field takes the values of the one that is dropped.
    Merge(Change, FieldPath),
    /// Drops these fields, and keeps their values in `_rescued_data`.
    Rescue(Vec<FieldPath>),
}

impl<'a> Conversion<'a> {
    pub fn new(table: &'a Table, changes: &[Change], dropped_values: DroppedValues) -> Result<Self> {
        let (mut steps, mut schema) = (Vec::new(), table.schema().clone());
        let is_drop = |change: &Change| matches!(change.action, Action::Drop { into: None, .. });
        let is_addition = |change: &Change| matches!(change.action, Action::Add { .. });
        for group in changes.chunk_by(|a, b| (is_drop(a) && is_drop(b)) || (is_addition(a) && is_addition(b))) {
            let (after, change) = (apply_all(&schema, group).map_err(Error::coded(Code::ImpossibleChange))?, &group[0]);
            let limit =
                |schema: &Schema| schema.field_at(&change.path).and_then(Field::max_chars).unwrap_or(usize::MAX);
            let step = match change.action {
                _ if let Some(into) = change.merges_into() => Step::Merge(change.clone(), into),
                Action::Retype { using: Some(ref sql), ref to, .. } => {
                    let engine = table.engine().require("an expression")?;
                    let using = engine.expression(sql, &schema, to, table.policy()?.time_zone);
                    let in_context = |cause| crate::text!("cannot {change}: {cause}", change, cause);
                    Step::Compute(change.clone(), using.map_err(|error| error.map_message(in_context))?)
                }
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
        self.steps.iter().any(|(step, _)| matches!(step, Step::Convert(_) | Step::Compute(..) | Step::Merge(..)))
    }

    pub fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        (0..self.steps.len()).try_fold(batch, |batch, at| self.step(at, batch))
    }

    fn schema_before(&self, step: usize) -> &Schema {
        step.checked_sub(1).map_or(self.table.schema(), |earlier| &self.steps[earlier].1)
    }

    /// The rows that fit, which of the batch's they are, and the others as records of the step that they failed.
    pub fn apply_to_those_that_fit(
        &self,
        mut batch: RecordBatch,
    ) -> Result<(RecordBatch, BooleanArray, Vec<Misfit<'_>>)> {
        let (mut is_kept, mut misfits) = (vec![true; batch.num_rows()], Vec::new());
        for at in 0..self.steps.len() {
            if let (Step::Convert(change), schema) = &self.steps[at] {
                let (stored, fits) = (self.schema_before(at), self.fitting_rows(&batch, at, change, schema)?);
                let (renderer, mut each) = (RowRenderer::new(&batch, Nulls::Omitted), fits.values().iter());
                for row in (0..batch.num_rows()).filter(|row| !fits.value(*row)) {
                    let (bytes, faults) = (RecordBytes::Inline(renderer.to_string(row).into()), vec![fault_of(change)]);
                    misfits.push((at, stored, InvalidRecord { line: 0, offset: 0, faults, bytes }));
                }
                is_kept.iter_mut().filter(|is_kept| **is_kept).for_each(|is_kept| *is_kept = each.next() == Some(true));
                batch = filter_record_batch(&batch, &fits).map_err(|cause| cannot_rewrite(self.table, cause))?;
            }
            batch = self.step(at, batch)?;
        }
        Ok((batch, is_kept.into(), misfits))
    }

    /// Validates the changed column beside each row's number. A row that does not fit is left out, or has a rescued value.
    fn fitting_rows(&self, batch: &RecordBatch, at: usize, change: &Change, schema: &Schema) -> Result<BooleanArray> {
        let (failure, name) = (|cause| cannot_rewrite(self.table, cause), &change.path.segments()[0]);
        let own = |schema: &Schema| [Field::new("#row", DataType::Long)].into_iter().chain(schema.field(name).cloned());
        let stored = Schema::new(own(self.schema_before(at)).collect());
        let rescued = Field::new(RESCUED_COLUMN, DataType::String);
        let wanted = Schema::new(own(&lenient(schema, change)).chain([rescued]).collect());
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..batch.num_rows() as i64));
        let columns = [numbers].into_iter().chain(batch.column_by_name(name).cloned()).collect();
        let numbered = RecordBatch::try_new(arrow_schema(&stored), columns).map_err(failure)?;
        let Revalidated { batch: valid, findings } =
            revalidate(&numbered, &stored, &wanted, &self.policy).map_err(|it| cannot_rewrite(self.table, it))?;
        if findings.first_rounded.is_some() && batch.num_rows() > 1 {
            // Validation only counts the values that it rounds.
            let half = batch.num_rows() / 2;
            let halves = [batch.slice(0, half), batch.slice(half, batch.num_rows() - half)];
            let [first, second] = halves.map(|rows| self.fitting_rows(&rows, at, change, schema));
            return Ok(first?.iter().chain(second?.iter()).collect());
        }
        let mut fits = vec![false; batch.num_rows()];
        for (row, number) in valid.column(0).as_primitive::<Int64Type>().values().iter().enumerate() {
            fits[*number as usize] = valid.column(2).is_null(row) && findings.first_rounded.is_none();
        }
        Ok(fits.into())
    }

    fn step(&self, at: usize, batch: RecordBatch) -> Result<RecordBatch> {
        let ((step, schema), stored) = (&self.steps[at], self.schema_before(at));
        match step {
            Step::Compute(change, using) => repairs::convert(&batch, change, &**using, schema),
            Step::Merge(change, into) => repairs::merge(&batch, change, into, schema),
            Step::Reshape => reshape(&batch, schema).map_err(|cause| cannot_rewrite(self.table, cause)),
            Step::Relabel => relabel(&batch, schema).map_err(|cause| cannot_rewrite(self.table, cause)),
            Step::Convert(change) => {
                let lenient = lenient(schema, change);
                let refitted =
                    self.revalidate_columns(&batch, stored, std::slice::from_ref(&change.path), &lenient, false)?;
                lost_value(change, &refitted.findings).map_or_else(|| self.merge(&batch, refitted, schema), Err)
            }
            Step::Rescue(paths) => {
                self.merge(&batch, self.revalidate_columns(&batch, stored, paths, schema, true)?, schema)
            }
        }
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

/// A field that becomes a string takes any value, as its JSON.
fn lenient(schema: &Schema, change: &Change) -> Schema {
    let mut lenient = schema.clone();
    if let (Some(DataType::String), Some((field, _))) = (change.new_type(), lenient.field_at_mut(&change.path)) {
        field.set_takes_any_kind(true);
    }
    lenient
}

fn fault_of(change: &Change) -> Fault {
    let (kind, reason) = match (&change.action, change.new_type()) {
        (Action::ForbidNull, _) => (ViolationKind::MissingRequired, Reason::MissingValue {}),
        (_, to) => {
            let expected = to.map_or("a shorter string".into(), DataType::to_string);
            (ViolationKind::TypeMismatch, Reason::ExpectedType { expected })
        }
    };
    Fault::new(kind, Some(Arc::new(change.path.clone())), reason, "")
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
