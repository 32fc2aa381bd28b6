//! A `DELETE`'s condition as a predicate of the write path, which asks it of the quarantined records.
//!
//! An ordinary predicate reads one row and nothing else. This one may have an alias, a subquery or the time.

use std::{fmt, sync::Arc};

use arrow::{
    array::{AsArray, BooleanArray, RecordBatch},
    datatypes::Int64Type,
};
use chrono_tz::Tz;
use datafusion::{datasource::MemTable, logical_expr::LogicalPlan};
use lakegate::{
    Code, Error, Result, TableHandle,
    expressions::{Evaluated, Expression, Expressions, Projection},
};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::{Query, columns::reshape_to};
use lakegate_rules::{DataType, FieldPath, Schema};

use super::{picks::Picker, queries::TARGET, rescued::target_scan};
use crate::{
    engine::Engine,
    errors::from_datafusion,
    query::PlannedQuery,
    scan::{ADDRESS_COLUMN, with_numbers},
};

impl Picker<'_> {
    /// The target, with an engine that knows the statement's predicate if it has one.
    pub fn covering_handle(&self) -> Result<TableHandle> {
        let (session, target) = (self.queries.session, self.queries.target);
        let Some((predicate, query)) = target.options.operation.predicate().zip(self.not_matched_by_source.clone())
        else {
            return Ok(target.handle.clone());
        };
        let engine = DeleteEngine { engine: session.engine.clone(), predicate: predicate.into(), query };
        session.catalog.context.clone().with_expressions(Arc::new(engine)).table(target.handle.location())
    }
}

struct DeleteEngine {
    engine: Arc<Engine>,
    predicate: String,
    /// It gives the addresses of the rows that meet the predicate.
    query: Arc<PlannedQuery>,
}

impl Expressions for DeleteEngine {
    fn expression(&self, sql: &str, schema: &Schema, result: &DataType, zone: Tz) -> Result<Arc<dyn Expression>> {
        if sql != self.predicate {
            return self.engine.expression(sql, schema, result, zone);
        }
        let mut condition = Condition { query: self.query.clone(), schema: schema.clone(), fields: Vec::new() };
        let plan = condition.plan_over(&RecordBatch::new_empty(self.query.planner.schema(schema)))?;
        let columns = target_scan(&self.query.optimized(&plan)?).map_or(Vec::new(), |(_, columns)| columns);
        condition.fields.extend(columns.iter().filter_map(|name| Some(FieldPath::of(&schema.field(name)?.name))));
        Ok(Arc::new(condition))
    }

    fn query(&self, query: &Query, rows: &Schema, zone: Tz) -> Result<Box<dyn Projection>> {
        self.engine.query(query, rows, zone)
    }

    fn may_match(&self, _: &str, _: &Snapshot, files: &[AddFile], _: Tz) -> Result<Vec<bool>> {
        Ok(vec![true; files.len()])
    }
}

struct Condition {
    query: Arc<PlannedQuery>,
    schema: Schema,
    fields: Vec<FieldPath>,
}

impl Condition {
    fn plan_over(&self, batch: &RecordBatch) -> Result<LogicalPlan> {
        let rows =
            reshape_to(batch, &self.query.planner.schema(&self.schema)).map_err(Error::coded(Code::QueryFailed))?;
        let rows = with_numbers(&rows, [(ADDRESS_COLUMN, (0..rows.num_rows() as i64).collect())])?;
        let table = MemTable::try_new(rows.schema(), vec![vec![rows]]).map_err(from_datafusion)?;
        self.query.plan_over(TARGET, Arc::new(table))
    }
}

impl Expression for Condition {
    fn fields(&self) -> &[FieldPath] {
        &self.fields
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<Evaluated> {
        let mut meets = vec![false; batch.num_rows()];
        for found in self.query.batches(&self.plan_over(batch)?)? {
            found?.column(0).as_primitive::<Int64Type>().values().iter().for_each(|row| meets[*row as usize] = true);
        }
        Ok(Evaluated { values: Arc::new(BooleanArray::from(meets)), failures: Vec::new() })
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Condition")
    }
}
