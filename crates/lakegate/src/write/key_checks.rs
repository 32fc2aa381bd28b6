//! What a table with a key asks of each row, besides its constraints.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use chrono_tz::Tz;
use lakegate_formats::{CheckedRows, RowChecks, RowContext, SchemaState, rescued_paths};
use lakegate_rules::{
    DataType, Fault, FieldPath, NameRules, Policy, RESCUED_COLUMN, Reason, Schema, ViolationKind, fold,
};

use crate::{
    Result,
    expressions::{Evaluated, Expression, RowRules, SqlEngine},
    text,
    threads::lock,
};

/// A delete needs only its key, so NOT NULL and the constraints are checked here, once the deletes are known.
#[derive(Debug)]
pub struct KeyChecks {
    engine: SqlEngine,
    zone: Tz,
    names: NameRules,
    key: Vec<FieldPath>,
    rules: Option<Arc<RowRules>>,
    /// The NOT NULL columns outside the key, and the generated ones.
    unchecked: Vec<String>,
    /// Each predicate as it was compiled for the latest schema.
    predicates: Mutex<HashMap<String, Compiled>>,
}

type Compiled = (Arc<Schema>, Arc<dyn Expression>);

impl KeyChecks {
    pub fn new(engine: &SqlEngine, policy: &Policy, schema: &Schema, rules: Option<Arc<RowRules>>) -> Self {
        let is_key = |name: &str| policy.key.iter().any(|key| fold(key.name()) == fold(name));
        let required = schema.fields.iter().filter(|field| !field.nullable && !is_key(&field.name));
        let generated = rules.iter().flat_map(|rules| rules.computed()).cloned();
        let unchecked = required.map(|field| field.name.clone()).chain(generated).collect();
        let (key, predicates) = (policy.key.clone(), Mutex::default());
        Self {
            engine: engine.clone(),
            zone: policy.time_zone,
            names: NameRules::new(policy, &[]),
            key,
            rules,
            unchecked,
            predicates,
        }
    }

    /// It fails on a row in which a value that it reads has been rescued, and so only looks like a null.
    fn evaluate(
        &self,
        predicate: &str,
        schema: &Arc<Schema>,
        batch: &RecordBatch,
    ) -> Result<(ArrayRef, Vec<(usize, Fault)>)> {
        let expression = self.compiled(predicate, schema)?;
        let Evaluated { values, failures } = expression.evaluate(batch)?;
        let fault = |path, cause| Fault::new(ViolationKind::TypeMismatch, path, Reason::QueryFailed { cause }, "");
        let mut faults = Vec::from_iter(failures.into_iter().map(|(row, cause)| (row, fault(None, Some(cause)))));
        let rescued = batch.column_by_name(RESCUED_COLUMN).and_then(|column| column.as_string_opt::<i32>());
        for (row, json) in rescued.into_iter().flatten().enumerate() {
            let paths = json.into_iter().flat_map(|json| rescued_paths(json, &self.names));
            let read = paths.filter(|path| expression.fields().iter().any(|field| field.overlaps(path)));
            faults.extend(read.map(|path| (row, fault(Some(Arc::new(path)), None))));
        }
        Ok((values, faults))
    }

    fn compiled(&self, predicate: &str, schema: &Arc<Schema>) -> Result<Arc<dyn Expression>> {
        let known = lock(&self.predicates).get(predicate).filter(|(known, _)| known == schema).cloned();
        let compile = || {
            let engine = self.engine.require("a predicate that marks deletes")?;
            let compiled = engine.expression(predicate, schema, &DataType::Boolean, self.zone);
            let compiled = compiled
                .map_err(|error| error.map_message(|cause| text!("cannot apply {predicate}: {cause}", cause)))?;
            lock(&self.predicates).insert(predicate.into(), (schema.clone(), compiled.clone()));
            Ok(compiled)
        };
        known.map_or_else(compile, |(_, compiled)| Ok(compiled))
    }
}

impl RowChecks for KeyChecks {
    fn computed(&self) -> &[String] {
        &self.unchecked
    }

    fn pinned(&self) -> &[FieldPath] {
        self.rules.as_ref().map_or(&[], |rules| rules.pinned())
    }

    fn check(
        &self,
        schema: &Arc<Schema>,
        batch: &RecordBatch,
        context: &RowContext<'_>,
    ) -> Result<CheckedRows, String> {
        let mut checked = match &self.rules {
            Some(rules) => rules.check(schema, batch, context)?,
            None => CheckedRows::unchanged(batch),
        };
        let (rows, is_final) = (0..batch.num_rows(), context.state == SchemaState::Final);
        let change = |row: usize| context.changes.get(row);
        let mut is_delete: Vec<_> = rows.clone().map(|row| change(row).is_some_and(|it| it.is_delete)).collect();
        let mut failed = Vec::new();
        if let Some(predicate) = context.delete_where.filter(|_| !rows.is_empty()) {
            match self.evaluate(predicate, schema, batch) {
                Ok((values, failures)) => {
                    checked.deletes = values
                        .as_boolean()
                        .iter()
                        .enumerate()
                        .filter(|(_, it)| *it == Some(true))
                        .map(|(row, _)| row)
                        .collect();
                    checked.deletes.iter().for_each(|row| is_delete[*row] = true);
                    failed = failures;
                }
                Err(error) if is_final => return Err(error.to_string()),
                // It reads a column that is still to come, so any of these rows may be a delete.
                Err(_) => is_delete.fill(true),
            }
        }
        let lacks =
            |row, name: &str| change(row).is_some_and(|it| it.unavailable.iter().any(|it| fold(it) == fold(name)));
        let is_excused = |row: usize, fault: &Fault| {
            is_delete[row]
                || fault.path.as_ref().and_then(|path| path.segments().first()).is_some_and(|name| lacks(row, name))
        };
        checked.faults.retain(|(row, fault)| !is_excused(*row, fault));
        if !is_final {
            return Ok(checked);
        }
        checked.faults.extend(failed);
        let missing = |row, path: &FieldPath| {
            (row, Fault::new(ViolationKind::MissingRequired, Some(Arc::new(path.clone())), Reason::MissingValue {}, ""))
        };
        for (field, column) in schema.fields.iter().zip(&checked.columns) {
            let path = FieldPath::of(&field.name);
            let is_key = self.key.iter().any(|key| key.same_as(&path));
            if column.null_count() > 0 && (is_key || !field.nullable) {
                let lacking = rows.clone().filter(|row| column.is_null(*row) && (is_key || !is_delete[*row]));
                checked.faults.extend(lacking.map(|row| missing(row, &path)));
            }
        }
        // A new table has no column for a key until a record brings a value.
        for key in self.key.iter().filter(|key| schema.field_at(key).is_none()) {
            checked.faults.extend(rows.clone().map(|row| missing(row, key)));
        }
        Ok(checked)
    }
}
