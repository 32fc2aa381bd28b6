//! The expressions of the write path: constraints, generated columns, predicates and stored queries.

use std::sync::Arc;

use arrow::{
    array::{RecordBatch, UInt64Array},
    compute::take,
    datatypes::DataType as Arrow,
};
use chrono_tz::Tz;
use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast},
};
use lakegate::{
    Code, Error, Result, error,
    expressions::{Evaluated, Expression, Expressions, Projected, Projection},
};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::{
    Query,
    columns::{declared_schema, reshape_array},
};
use lakegate_rules::{DataType, FieldPath, Schema, parse_time_zone};

use crate::{
    engine::Engine,
    errors::from_datafusion,
    field_paths::path_of,
    insert::TargetProjection,
    row_wise::{RowWise, plan_expression, plan_over},
    scan::may_match,
    script::{Dialect, Select},
    stored_query::StoredQuery,
};

#[derive(Debug)]
struct CompiledExpression {
    fields: Vec<FieldPath>,
    rows: RowWise,
    result: DataType,
}

fn fields(expr: &Expr, schema: &Schema) -> Result<Vec<FieldPath>> {
    let mut fields = Vec::new();
    let visited = expr.apply(|inner| {
        let Some(path) = path_of(inner, schema) else { return Ok(TreeNodeRecursion::Continue) };
        fields.extend((!fields.contains(&path)).then_some(path));
        Ok(TreeNodeRecursion::Jump)
    });
    visited.map(|_| fields).map_err(from_datafusion)
}

/// Refuses an expression whose type is not of the same kind as the one that is needed.
fn check_type(plan: &LogicalPlan, result: &DataType) -> Result<()> {
    let Some(own) = declared_schema(plan.schema().as_arrow()).map_err(Error::coded(Code::QueryFailed))?.fields.pop()
    else {
        return Ok(());
    };
    let is_alike = match (&own.data_type, result) {
        (DataType::Decimal { .. }, DataType::Decimal { .. } | DataType::Double) => true,
        // A FLOAT times an integer is a DOUBLE in ANSI mode, and the table may come from a Spark that was not in it.
        (DataType::Double, DataType::Float) => true,
        (own, result) => own.is_assignable_to(result) || (own.is_integer() && result.is_integer()),
    };
    if is_alike {
        Ok(())
    } else {
        Err(error!(QueryFailed, "it gives {data_type}, where {result} is needed", data_type = own.data_type))
    }
}

impl Expressions for Engine {
    fn expression(&self, sql: &str, schema: &Schema, result: &DataType, zone: Tz) -> Result<Arc<dyn Expression>> {
        let planner = self.planner(zone)?;
        let fields = fields(&plan_expression(&planner, sql, schema)?.1, schema)?;
        let is_read = |column: &&lakegate_rules::Field| fields.iter().any(|path| path.segments()[0] == column.name);
        let (plan, _) =
            plan_expression(&planner, sql, &Schema::new(schema.fields.iter().filter(is_read).cloned().collect()))?;
        check_type(&plan, result)?;
        let value = Expr::from(plan.schema().qualified_field(0));
        let value = match planner.arrow_type(result) {
            Arrow::Struct(_) | Arrow::List(_) | Arrow::Map(..) => value,
            scalar => cast(value, scalar),
        };
        let plan = LogicalPlanBuilder::from(plan)
            .project([value])
            .and_then(LogicalPlanBuilder::build)
            .map_err(from_datafusion)?;
        Ok(Arc::new(CompiledExpression { fields, rows: RowWise::new(&planner, &plan)?, result: result.clone() }))
    }

    fn query(&self, query: &Query, rows: &Schema, zone: Tz) -> Result<Box<dyn Projection>> {
        let planner = self.planner(
            query.zone.as_deref().map_or(Ok(zone), parse_time_zone).map_err(Error::coded(Code::InvalidStatement))?,
        )?;
        let select = Select::parse(&query.sql, if query.flink.is_some() { Dialect::Flink } else { Dialect::Spark })?;
        let plan = plan_over(&planner, select.query, &query.source.schema, query.flink.as_ref())?;
        let projection = TargetProjection::new(&planner, plan, &query.names, rows, zone)?;
        Ok(Box::new(StoredQuery::new(RowWise::new(&planner, &projection.plan)?, projection)))
    }

    fn may_match(&self, predicate: &str, snapshot: &Snapshot, files: &[AddFile], zone: Tz) -> Result<Vec<bool>> {
        let planner = self.planner(zone)?;
        let (plan, expr) = plan_expression(&planner, predicate, &snapshot.metadata().schema)?;
        let columns = plan.inputs()[0].schema();
        Ok(may_match(planner.physical(expr, columns).map_err(from_datafusion)?, columns.inner(), snapshot, files))
    }
}

impl Expression for CompiledExpression {
    fn fields(&self) -> &[FieldPath] {
        &self.fields
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<Evaluated> {
        let Projected { batch: found, sources, failures } = self.rows.run(batch)?;
        let mut values = reshape_array(found.column(0), &self.result).map_err(Error::coded(Code::QueryFailed))?;
        if !failures.is_empty() {
            let places = (0..batch.num_rows()).map(|row| sources.binary_search(&row).ok().map(|place| place as u64));
            values = take(&values, &places.collect::<UInt64Array>(), None).map_err(Error::coded(Code::QueryFailed))?;
        }
        Ok(Evaluated { values, failures })
    }
}
