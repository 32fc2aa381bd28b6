//! What a table asks of each row as a whole: its constraints, invariants and generated columns.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex},
};

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, make_comparator},
    compute::{SortOptions, interleave_record_batch, is_null, kernels::zip::zip},
};
use chrono_tz::Tz;
use lakegate_delta::Metadata;
use lakegate_formats::{CheckedRows, RowChecks, RowContext, RowRenderer, SchemaState};
use lakegate_rules::{Action, Change, DataType, Fault, FieldPath, Policy, Reason, Schema, Violation, ViolationKind};

use super::{CONSTRAINT_PREFIX, Evaluated, Expression, GENERATION_KEY, SqlEngine};
use crate::{Call, Code, Command, Error, OptionName, Result, error, text, threads::lock};

const INVARIANT_KEY: &str = "delta.invariants";

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Generated(String),
    Constraint(String),
    Invariant(FieldPath),
    ReplaceWhere,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Rule {
    pub kind: Kind,
    pub sql: String,
}

type Compiled = Arc<[Arc<dyn Expression>]>;

#[derive(Debug)]
pub(crate) struct RowRules {
    engine: SqlEngine,
    /// Generated columns come first, since the other rules may read them.
    rules: Vec<Rule>,
    zone: Tz,
    computed: Vec<String>,
    pinned: Vec<FieldPath>,
    /// The rule that pins each of those.
    pinned_by: Vec<usize>,
    /// Whether the input gives the table its columns, which a rule then cannot be sure to find.
    starts_empty: bool,
    /// The rules as compiled for the latest schema.
    compiled: Mutex<Option<(Arc<Schema>, Compiled)>>,
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sql = &self.sql;
        match &self.kind {
            Kind::Generated(column) => write!(out, "the generated column {column} ({sql})"),
            Kind::Constraint(name) => write!(out, "the constraint {name} ({sql})"),
            Kind::Invariant(path) => write!(out, "the invariant of {path} ({sql})"),
            Kind::ReplaceWhere => write!(out, "the predicate {sql}"),
        }
    }
}

impl Rule {
    pub fn all_of(metadata: &Metadata) -> Vec<Self> {
        let mut rules = Vec::new();
        for field in &metadata.schema.fields {
            let sql = field.metadata.get(GENERATION_KEY).and_then(|sql| sql.as_str());
            rules.extend(sql.map(|sql| Self { kind: Kind::Generated(field.name.clone()), sql: sql.into() }));
        }
        for (path, field) in metadata.schema.walk() {
            let Some(stored) = field.metadata.get(INVARIANT_KEY) else { continue };
            let parsed = stored.as_str().and_then(|json| serde_json::from_str::<serde_json::Value>(json).ok());
            let sql = parsed.as_ref().unwrap_or(stored)["expression"]["expression"].as_str();
            // What cannot be read then fails to compile, and is named.
            rules.push(Self { kind: Kind::Invariant(path), sql: sql.map_or_else(|| stored.to_string(), Into::into) });
        }
        let constraint = |(name, sql): (&str, &str)| Self { kind: Kind::Constraint(name.into()), sql: sql.into() };
        rules.extend(metadata.constraints().map(constraint));
        rules
    }

    pub fn compile(&self, engine: &SqlEngine, schema: &Schema, zone: Tz) -> Result<Arc<dyn Expression>> {
        let (feature, result) = match &self.kind {
            Kind::Generated(column) => ("generatedColumns", schema.field(column).map(|field| &field.data_type)),
            Kind::Constraint(_) => ("checkConstraints", None),
            Kind::Invariant(_) => ("invariants", None),
            Kind::ReplaceWhere => ("replaceWhere", None),
        };
        let engine = engine.require(format_args!("{self}, under the Delta feature {feature},"))?;
        let compiled = engine.expression(&self.sql, schema, result.unwrap_or(&DataType::Boolean), zone);
        compiled.map_err(|error| error.map_message(|cause| text!("cannot apply {self}: {cause}", cause)))
    }

    /// A fault for each row whose check is false or null, or fails.
    pub fn check(&self, expression: &dyn Expression, batch: &RecordBatch) -> Result<Vec<(usize, Fault)>> {
        let Evaluated { values, failures } = expression.evaluate(batch)?;
        let passes = values.as_boolean();
        if passes.true_count() == passes.len() {
            return Ok(Vec::new());
        }
        let path = (self.kind != Kind::ReplaceWhere)
            .then(|| Arc::new(expression.fields().first().cloned().unwrap_or_default()));
        let shown = expression.fields().first().and_then(|path| field_values(batch, path));
        let shown = shown.map(RowRenderer::of_column);
        let fault = |row| {
            let failure = failures.binary_search_by_key(&row, |(row, _)| *row).ok().map(|at| &failures[at].1);
            let reason = self.reason(failure.map(ToString::to_string));
            let value = shown.as_ref().map(|shown| shown.to_string(row)).unwrap_or_default();
            (row, Fault::new(ViolationKind::Constraint, path.clone(), reason, &value))
        };
        Ok((0..passes.len()).filter(|&row| passes.is_null(row) || !passes.value(row)).map(fault).collect())
    }

    fn reason(&self, cause: Option<String>) -> Reason {
        let sql = self.sql.clone();
        match self.kind.clone() {
            Kind::Generated(_) => Reason::GenerationFailed { sql, cause },
            Kind::Constraint(name) => Reason::BreaksConstraint { name, sql, cause },
            Kind::Invariant(path) => Reason::BreaksInvariant { path, sql, cause },
            Kind::ReplaceWhere => Reason::OutsidePredicate { sql, cause },
        }
    }

    /// The column with its nulls computed. A value that a record gave must be the computed one.
    fn generate(
        &self,
        expression: &dyn Expression,
        batch: &RecordBatch,
        (position, field): (usize, &lakegate_rules::Field),
        faults: &mut Vec<(usize, Fault)>,
    ) -> Result<ArrayRef> {
        let (given, Evaluated { values, failures }) = (batch.column(position), expression.evaluate(batch)?);
        let (path, shown) = (Arc::new(FieldPath::of(&field.name)), RowRenderer::of_column(given));
        let mut fault = |row, kind, reason| {
            faults.push((row, Fault::new(kind, Some(path.clone()), reason, &shown.to_string(row))));
        };
        let compare =
            make_comparator(given, &values, SortOptions::default()).map_err(Error::coded(Code::QueryFailed))?;
        let mut failures = failures.into_iter().peekable();
        for row in 0..given.len() {
            if let Some((_, cause)) = failures.next_if(|(failed, _)| *failed == row) {
                fault(row, ViolationKind::Constraint, self.reason(Some(cause.to_string())));
            } else if given.is_valid(row) && compare(row, row).is_ne() {
                fault(row, ViolationKind::Constraint, Reason::GeneratedDiffers { sql: self.sql.clone() });
            } else if !field.nullable && values.is_null(row) {
                fault(row, ViolationKind::MissingRequired, Reason::GeneratedNull { sql: self.sql.clone() });
            } else if let Some((most, texts)) = field.max_chars().zip(values.as_string_opt::<i32>())
                && texts.value(row).chars().count() > most
            {
                fault(row, ViolationKind::Constraint, Reason::GeneratedTooLong { limit: most });
            }
        }
        let absent: BooleanArray = is_null(given).map_err(Error::coded(Code::QueryFailed))?;
        zip(&absent, &values, given).map_err(Error::coded(Code::QueryFailed))
    }
}

fn field_values<'a>(batch: &'a RecordBatch, path: &FieldPath) -> Option<&'a ArrayRef> {
    let (column, inner) = path.segments().split_first()?;
    inner.iter().try_fold(batch.column_by_name(column)?, |array, name| array.as_struct_opt()?.column_by_name(name))
}

/// Only a record outside a write's predicate breaks a constraint that has no path.
pub fn is_outside_predicate(violation: &Violation) -> bool {
    matches!(violation.reason.coded, Some(Reason::OutsidePredicate { .. }))
}

impl RowRules {
    /// None for a table that has no expression, which then costs nothing. It is an error if one does not compile.
    pub fn of(engine: &SqlEngine, metadata: &Metadata, replace_where: Option<&str>) -> Result<Option<Self>> {
        let mut rules = Rule::all_of(metadata);
        rules.extend(replace_where.map(|sql| Rule { kind: Kind::ReplaceWhere, sql: sql.into() }));
        if rules.is_empty() {
            return Ok(None);
        }
        let zone = Policy::from_readable_properties(&metadata.properties).time_zone;
        let (computed, pinned, pinned_by, compiled) = Default::default();
        let starts_empty = metadata.schema.fields.is_empty();
        let mut found =
            Self { engine: engine.clone(), rules, zone, computed, pinned, pinned_by, starts_empty, compiled };
        if starts_empty {
            return Ok(Some(found));
        }
        let compiled = found.compiled_for(&Arc::new(metadata.schema.clone()))?;
        for (index, (rule, expression)) in found.rules.iter().zip(&*compiled).enumerate() {
            match &rule.kind {
                Kind::ReplaceWhere => continue,
                Kind::Generated(column) => found.computed.push(column.clone()),
                _ => {}
            }
            found.pinned.extend_from_slice(expression.fields());
            found.pinned_by.resize(found.pinned.len(), index);
        }
        for (index, (column, expression)) in found.computed.iter().zip(&*compiled).enumerate() {
            if let Some(other) = expression.fields().iter().find(|it| found.computed.contains(&it.segments()[0])) {
                return Err(error!(
                    ImpossibleChange,
                    "{column} cannot be generated from {other}, which is generated too", column
                ));
            }
            found.pinned.push(FieldPath::of(column));
            found.pinned_by.push(index);
        }
        Ok(Some(found))
    }

    fn compiled_for(&self, schema: &Arc<Schema>) -> Result<Compiled> {
        let mut latest = lock(&self.compiled);
        if let Some((_, compiled)) = latest.as_ref().filter(|(known, _)| Arc::ptr_eq(known, schema) || known == schema)
        {
            return Ok(compiled.clone());
        }
        let compiled: Compiled =
            self.rules.iter().map(|rule| rule.compile(&self.engine, schema, self.zone)).collect::<Result<_>>()?;
        *latest = Some((schema.clone(), compiled.clone()));
        Ok(compiled)
    }

    /// Refuses a change that would alter what an expression means.
    pub fn check_change(&self, change: &Change) -> Result<()> {
        let verb = match change.action {
            Action::Drop { .. } => "drop",
            Action::Rename { .. } => "rename",
            Action::Widen { .. } | Action::Retype { .. } => "change the type of",
            _ => return Ok(()),
        };
        for (path, &index) in self.pinned.iter().zip(&self.pinned_by) {
            let rule = &self.rules[index];
            // A generated column can go, or take another name, with its expression.
            let is_its_own = rule.kind == Kind::Generated(change.path.name().into()) && *path == change.path;
            if path.overlaps(&change.path) && !(is_its_own && change.new_type().is_none()) {
                let mut error = error!(FieldInUse, "cannot {verb} {path}: {rule} depends on it", path = change.path);
                if let Kind::Constraint(name) = &rule.kind {
                    let unset =
                        Call::from(Command::Policy).with(OptionName::Unset.is(format!("{CONSTRAINT_PREFIX}{name}")));
                    error = error.with_hint(text!("drop it first, with DROP CONSTRAINT {name} or {unset}", unset));
                }
                return Err(error);
            }
        }
        Ok(())
    }

    fn apply(&self, schema: &Arc<Schema>, batch: &RecordBatch, state: SchemaState) -> Result<CheckedRows> {
        let (mut columns, mut faults) = (batch.columns().to_vec(), Vec::new());
        if batch.num_rows() == 0 || (self.starts_empty && state == SchemaState::Pending) {
            return Ok(CheckedRows { columns, faults, deletes: Vec::new() });
        }
        let mut batch = batch.clone();
        for (rule, expression) in self.rules.iter().zip(&*self.compiled_for(schema)?) {
            match &rule.kind {
                Kind::Generated(column) => {
                    let Some(position) = schema.position(column) else { continue };
                    let field = (position, &schema.fields[position]);
                    columns[position] = rule.generate(&**expression, &batch, field, &mut faults)?;
                    batch = RecordBatch::try_new(batch.schema(), columns.clone())
                        .map_err(Error::coded(Code::QueryFailed))?;
                }
                // The predicate pins no type, so a row may still lack a value that it reads.
                Kind::ReplaceWhere if state == SchemaState::Pending => {}
                _ => faults.extend(rule.check(&**expression, &batch)?),
            }
        }
        Ok(CheckedRows { columns, faults, deletes: Vec::new() })
    }

    /// The rows of `after`, but those of `before` where a change broke a rule, and how many those are.
    pub fn keep_valid(&self, before: &RecordBatch, after: &RecordBatch) -> Result<(RecordBatch, u64)> {
        let latest = lock(&self.compiled).clone();
        let Some((schema, _)) = latest else { return Ok((after.clone(), 0)) };
        let CheckedRows { columns, faults, .. } = self.apply(&schema, after, SchemaState::Final)?;
        let broken: BTreeSet<_> = faults.into_iter().map(|(row, _)| row).collect();
        let picks: Vec<_> = (0..after.num_rows()).map(|row| (usize::from(broken.contains(&row)), row)).collect();
        let after = RecordBatch::try_new(after.schema(), columns);
        let kept = after.and_then(|after| interleave_record_batch(&[&after, before], &picks));
        Ok((kept.map_err(Error::coded(Code::QueryFailed))?, broken.len() as u64))
    }
}

impl RowChecks for RowRules {
    fn computed(&self) -> &[String] {
        &self.computed
    }

    fn pinned(&self) -> &[FieldPath] {
        &self.pinned
    }

    fn check(
        &self,
        schema: &Arc<Schema>,
        batch: &RecordBatch,
        context: &RowContext<'_>,
    ) -> Result<CheckedRows, String> {
        self.apply(schema, batch, context.state).map_err(|error| error.to_string())
    }
}
