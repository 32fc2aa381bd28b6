//! The part of a plan that lies between `STREAM t` and the result.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::{
    common::{
        Column, ScalarValue, plan_err,
        tree_node::{Transformed, TreeNode, TreeNodeRecursion},
    },
    datasource::provider_as_source,
    error::Result as DataFusionResult,
    logical_expr::{Expr, JoinType, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, Volatility, lit},
};
use lakegate::{
    Result, Table, error,
    jobs::{FileRows, RowReader},
};
use lakegate_rules::Schema;

use crate::{
    errors::from_datafusion,
    planner::Planner,
    row_wise::blocking_operator,
    scan::{ARRIVAL_COLUMN, StreamTable},
};

/// The table that a query reads with `STREAM`.
#[derive(Clone)]
pub struct StreamInput {
    /// What the plan calls it, and what the statement does.
    pub key: String,
    pub name: String,
    pub table: Table,
    pub columns: Schema,
}

fn is_scan_of(plan: &LogicalPlan, key: &str) -> bool {
    matches!(plan, LogicalPlan::TableScan(scan) if scan.table_name.table() == key)
}

fn count_scans(plan: &LogicalPlan, key: &str) -> usize {
    let mut count = 0;
    let _ = plan.apply_with_subqueries(|node| {
        count += usize::from(is_scan_of(node, key));
        Ok(TreeNodeRecursion::Continue)
    });
    count
}

/// Refuses a query whose result for all rows is not its results for each new part, one after another.
pub fn check_row_wise(plan: &LogicalPlan, key: &str) -> Result<()> {
    let inputs = plan.inputs();
    let side = inputs.iter().position(|input| count_scans(input, key) > 0);
    let what = match (plan, side) {
        _ if count_scans(plan, key) > 1 => "reading it twice",
        (LogicalPlan::TableScan(_), _) => return Ok(()),
        (_, None) => "a subquery",
        (LogicalPlan::Join(join), Some(side)) => match (join.join_type, side) {
            (JoinType::Inner, _)
            | (JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark, 0)
            | (JoinType::Right | JoinType::RightSemi | JoinType::RightAnti, 1) => {
                return check_row_wise(inputs[side], key);
            }
            _ => "a join that keeps the other table's rows",
        },
        (
            LogicalPlan::Projection(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Unnest(_)
            | LogicalPlan::Sort(_),
            _,
        ) => return check_row_wise(inputs[0], key),
        _ => blocking_operator(plan).unwrap_or("this"),
    };
    Err(error!(UnsupportedSql, "{what} is not supported over STREAM, which shows only the new rows", what).with_hint(
        "use INSERT OVERWRITE without STREAM, or a MERGE; to keep one row for each key, give the target that key",
    ))
}

impl StreamInput {
    /// `plan` over these rows. With `in_order`, its results come in the order of the rows that they are from.
    pub fn bind(
        &self,
        plan: &LogicalPlan,
        planner: &Planner,
        (reader, rows): (&RowReader, &[FileRows]),
        in_order: bool,
    ) -> Result<LogicalPlan> {
        let table = Arc::new(StreamTable::new(planner, &self.columns, Some((reader.clone(), rows.into())), in_order));
        let bound = plan.clone().transform_up_with_subqueries(|node| match node {
            LogicalPlan::TableScan(scan) if scan.table_name.table() == self.key => {
                let scan = LogicalPlanBuilder::scan(scan.table_name, provider_as_source(table.clone()), None)?;
                scan.build().map(Transformed::yes)
            }
            node if in_order => with_arrival(node),
            node => Ok(Transformed::no(node)),
        });
        let sorted = |bound: LogicalPlan| {
            let arrival = Expr::Column(Column::new_unqualified(ARRIVAL_COLUMN));
            let columns = plan.schema().columns().into_iter().map(Expr::Column);
            LogicalPlanBuilder::from(bound).sort([arrival.sort(true, true)])?.project(columns)?.build()
        };
        bound.and_then(|bound| if in_order { sorted(bound.data) } else { Ok(bound.data) }).map_err(from_datafusion)
    }

    /// The columns at `places` of `plan`, computed from this table's rows alone. The others are null.
    pub fn without_other_inputs(&self, plan: &LogicalPlan, places: &[usize]) -> Option<LogicalPlan> {
        let mut scan = plan;
        while !is_scan_of(scan, &self.key) {
            scan = scan.inputs().into_iter().find(|input| count_scans(input, &self.key) > 0)?;
        }
        let column = |(at, field): (usize, &FieldRef)| {
            let null = || ScalarValue::try_from(field.data_type()).ok().map(lit);
            Some(if places.contains(&at) { self.expression(plan, at) } else { null() }?.alias(field.name()))
        };
        let columns = plan.schema().fields().iter().enumerate().map(column).collect::<Option<Vec<_>>>()?;
        Projection::try_new(columns, scan.clone().into()).ok().map(LogicalPlan::Projection)
    }

    /// A column of `plan` in terms of this table's, if it follows from those alone.
    fn expression(&self, plan: &LogicalPlan, index: usize) -> Option<Expr> {
        let own = plan.schema().qualified_field(index);
        let below = |column: &Column| {
            let found = plan.inputs().into_iter().find_map(|it| Some((it, it.schema().maybe_index_of_column(column)?)));
            found.and_then(|(input, index)| self.expression(input, index))
        };
        match plan {
            LogicalPlan::TableScan(_) => is_scan_of(plan, &self.key).then(|| own.into()),
            LogicalPlan::SubqueryAlias(alias) => self.expression(&alias.input, index),
            LogicalPlan::Projection(projection) => {
                let inlined = projection.expr[index].clone().unalias_nested().data.transform_up(|expr| match &expr {
                    Expr::Column(column) if let Some(own) = below(column) => Ok(Transformed::yes(own)),
                    _ if matches!(expr, Expr::Column(_)) || may_vary(&expr) => plan_err!("it needs more than the row"),
                    _ => Ok(Transformed::no(expr)),
                });
                inlined.ok().map(|it| it.data)
            }
            LogicalPlan::Unnest(unnest) if unnest.exec_columns.iter().any(|it| it.name == *own.1.name()) => None,
            _ => below(&own.into()),
        }
    }

    /// Whether a row gives the same results today as when it was taken.
    pub fn is_repeatable(&self, plan: &LogicalPlan) -> bool {
        let varies = |node: &LogicalPlan| match node {
            LogicalPlan::TableScan(_) => Ok(!is_scan_of(node, &self.key)),
            _ => Ok(node.expressions().iter().any(|expr| expr.exists(|it| Ok(may_vary(it))).unwrap_or(true))),
        };
        plan.exists(varies).is_ok_and(|varies| !varies)
    }

    /// The column of this table that a column of `plan` is, unchanged.
    pub fn origin(&self, plan: &LogicalPlan, index: usize) -> Option<String> {
        let below = |column: &Column| {
            let inputs = plan.inputs();
            inputs.iter().find_map(|input| self.origin(input, input.schema().maybe_index_of_column(column)?))
        };
        match plan {
            LogicalPlan::TableScan(TableScan { projected_schema, .. }) => {
                is_scan_of(plan, &self.key).then(|| projected_schema.field(index).name().clone())
            }
            LogicalPlan::SubqueryAlias(alias) => self.origin(&alias.input, index),
            LogicalPlan::Projection(projection) => match projection.expr[index].clone().unalias_nested().data {
                Expr::Column(column) => below(&column),
                _ => None,
            },
            _ => below(&plan.schema().qualified_field(index).into()),
        }
    }
}

/// Whether it depends on the time, on chance or on another table.
fn may_vary(expr: &Expr) -> bool {
    match expr {
        Expr::ScalarFunction(call) => call.func.signature().volatility != Volatility::Immutable,
        _ => matches!(expr, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_)),
    }
}

/// Passes the arrival column up through one node.
fn with_arrival(node: LogicalPlan) -> DataFusionResult<Transformed<LogicalPlan>> {
    let has_arrival = |input: &&LogicalPlan| input.schema().has_column_with_unqualified_name(ARRIVAL_COLUMN);
    if !node.inputs().iter().any(has_arrival) {
        return Ok(Transformed::no(node));
    }
    Ok(Transformed::yes(match node {
        LogicalPlan::Projection(Projection { mut expr, input, .. }) => {
            expr.push(Expr::from(input.schema().qualified_field_with_unqualified_name(ARRIVAL_COLUMN)?));
            LogicalPlan::Projection(Projection::try_new(expr, input)?)
        }
        node => node.recompute_schema()?,
    }))
}
