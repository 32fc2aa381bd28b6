//! A query that takes one row at a time, run straight on batches, so that each result knows its row.

use std::{collections::BTreeSet, sync::Arc};

use arrow::{
    array::{AsArray, RecordBatch, RecordBatchOptions},
    compute::{concat_batches, filter_record_batch},
    datatypes::{Schema as ArrowSchema, SchemaRef},
};
use datafusion::{
    catalog::TableProvider,
    common::{ScalarValue, tree_node::TreeNode},
    datasource::empty::EmptyTable,
    error::Result as DataFusionResult,
    logical_expr::{Expr, LogicalPlan, Volatility},
    physical_expr::{PhysicalExpr, expressions::lit, utils::collect_columns},
    sql::sqlparser::ast::{self, SelectItem, SetExpr},
};
use lakegate::{
    Code, Error, Result, error,
    expressions::{Failures, Projected},
};
use lakegate_formats::columns::reshape_to;
use lakegate_rules::Schema;

use crate::{
    errors::{cause, from_datafusion},
    flink::Translator,
    planner::{Planner, Tables},
    script::{Definitions, Dialect, Select, parse_expression},
    spark::{self, Names},
};

#[derive(Debug, Clone)]
enum Step {
    Filter(Arc<dyn PhysicalExpr>),
    Project(Vec<Arc<dyn PhysicalExpr>>, SchemaRef),
}

#[derive(Debug)]
pub struct RowWise {
    input: SchemaRef,
    steps: Vec<Step>,
    output: SchemaRef,
}

/// The query `template`, with `expr` in place of what it selects.
pub fn select_of(template: &str, expr: ast::Expr) -> Result<ast::Query> {
    let mut query = Select::parse(template, Dialect::Spark)?.query;
    if let SetExpr::Select(select) = &mut *query.body {
        select.projection = vec![SelectItem::ExprWithAlias { expr, alias: "#value".into() }];
    }
    Ok(query)
}

/// A table to plan against, whose rows come from elsewhere.
pub fn placeholder_table(planner: &Planner, columns: &Schema) -> Arc<dyn TableProvider> {
    Arc::new(EmptyTable::new(planner.schema(columns)))
}

/// Plans a query in which every table has these columns. With their definitions, it is in Flink's SQL.
pub fn plan_over(
    planner: &Planner,
    mut query: ast::Query,
    columns: &Schema,
    flink: Option<&Definitions>,
) -> Result<LogicalPlan> {
    let table = placeholder_table(planner, columns);
    let tables: Tables = Names::fold(&mut query)?.references.into_iter().map(|it| (it.key, table.clone())).collect();
    match flink {
        Some(_) => Translator::new(tables.keys().map(|key| (key, columns, flink))).translate(&mut query)?,
        None => spark::translate(&mut query)?,
    }
    planner.plan(query, &tables)
}

/// The plan that selects an expression from rows of `schema`, and the expression.
pub fn plan_expression(planner: &Planner, sql: &str, schema: &Schema) -> Result<(LogicalPlan, Expr)> {
    let plan = plan_over(planner, select_of("SELECT 1 FROM `#rows`", parse_expression(sql)?)?, schema, None)?;
    if let Some(blocking_operator) = blocking_operator(&plan) {
        return Err(error!(QueryFailed, "it must look at one row at a time, and has {blocking_operator}"));
    }
    let expr = plan.expressions().remove(0).unalias();
    let changes = |it: &Expr| {
        Ok(matches!(it, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
    };
    match expr.exists(changes).map_err(from_datafusion)? {
        true => Err(error!(QueryFailed, "its value would change with the time, or by chance")),
        false => Ok((plan, expr)),
    }
}

/// What keeps a plan from taking one row of one table at a time, by its name in SQL.
pub fn blocking_operator(plan: &LogicalPlan) -> Option<&'static str> {
    let is_subquery = |it: &Expr| {
        Ok(matches!(it, Expr::Exists(_) | Expr::InSubquery(_) | Expr::ScalarSubquery(_) | Expr::SetComparison(_)))
    };
    Some(match plan {
        _ if plan.expressions().iter().any(|expr| expr.exists(is_subquery).unwrap_or(true)) => "a subquery",
        LogicalPlan::TableScan(_) => return None,
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) => {
            return blocking_operator(plan.inputs()[0]);
        }
        LogicalPlan::Join(_) => "a JOIN",
        LogicalPlan::Aggregate(_) => "an aggregate (GROUP BY)",
        LogicalPlan::Window(_) => "a window (OVER)",
        LogicalPlan::Distinct(_) => "DISTINCT",
        LogicalPlan::Sort(_) => "ORDER BY",
        LogicalPlan::Limit(_) => "LIMIT",
        LogicalPlan::Union(_) => "UNION",
        LogicalPlan::Unnest(_) => "explode",
        _ => "a query that reads no table",
    })
}

fn nullable(schema: &ArrowSchema) -> SchemaRef {
    let fields = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(ArrowSchema::new(Vec::from_iter(fields)))
}

impl RowWise {
    pub fn new(planner: &Planner, plan: &LogicalPlan) -> Result<Self> {
        if let Some(blocking_operator) = blocking_operator(plan) {
            return Err(error!(UnsupportedSql, "{blocking_operator} is not supported here"));
        }
        let (mut steps, mut node) = (Vec::new(), plan);
        while let [input] = node.inputs()[..] {
            let physical = |expr: &Expr| planner.physical(expr.clone(), input.schema()).map_err(from_datafusion);
            match node {
                LogicalPlan::Filter(filter) => steps.push(Step::Filter(physical(&filter.predicate)?)),
                LogicalPlan::Projection(projection) => {
                    let columns = projection.expr.iter().map(physical).collect::<Result<_>>()?;
                    steps.push(Step::Project(columns, node.schema().inner().clone()));
                }
                _ => {}
            }
            node = input;
        }
        steps.reverse();
        Ok(Self { input: node.schema().inner().clone(), steps, output: plan.schema().inner().clone() })
    }

    /// For each output, the input columns that it reads, and those that the filters read.
    pub fn inputs(&self) -> (Vec<BTreeSet<String>>, BTreeSet<String>) {
        let mut columns =
            Vec::from_iter(self.input.fields().iter().map(|field| BTreeSet::from([field.name().clone()])));
        let mut filter = BTreeSet::new();
        for step in &self.steps {
            let read =
                |expr| BTreeSet::from_iter(collect_columns(expr).iter().flat_map(|it| columns[it.index()].clone()));
            match step {
                Step::Filter(predicate) => filter.extend(read(predicate)),
                Step::Project(exprs, _) => columns = exprs.iter().map(read).collect(),
            }
        }
        (columns, filter)
    }

    /// The same query with no filter, which computes only these outputs and leaves the others null.
    pub fn only(&self, mut wanted: BTreeSet<usize>) -> DataFusionResult<Self> {
        let mut steps = Vec::new();
        for step in self.steps.iter().rev() {
            let Step::Project(exprs, schema) = step else { continue };
            let own = std::mem::take(&mut wanted);
            wanted.extend(own.iter().flat_map(|at| collect_columns(&exprs[*at])).map(|column| column.index()));
            let expr = |(at, expr): (usize, &Arc<dyn PhysicalExpr>)| match own.contains(&at) {
                true => Ok(expr.clone()),
                false => ScalarValue::try_from(schema.field(at).data_type()).map(lit),
            };
            let exprs = exprs.iter().enumerate().map(expr).collect::<DataFusionResult<_>>()?;
            steps.insert(0, Step::Project(exprs, nullable(schema)));
        }
        Ok(Self { input: self.input.clone(), steps, output: nullable(&self.output) })
    }

    /// `batch` has the table's columns by name, and may have others.
    pub fn run(&self, batch: &RecordBatch) -> Result<Projected> {
        let (mut parts, mut sources, mut failures) = (Vec::new(), Vec::new(), Failures::new());
        let mut pending = vec![(0, reshape_to(batch, &self.input).map_err(Error::coded(Code::QueryFailed))?)];
        // An error does not say which row it is about, so a batch that fails is halved until it does.
        while let Some((first, rows)) = pending.pop() {
            match (self.run_whole(&rows, first), rows.num_rows() / 2) {
                (Ok((part, kept)), _) => {
                    parts.push(part);
                    sources.extend(kept);
                }
                (Err(error), 0) => failures.extend((rows.num_rows() == 1).then(|| (first, cause(&error)))),
                (Err(_), half) => pending
                    .extend([(first + half, rows.slice(half, rows.num_rows() - half)), (first, rows.slice(0, half))]),
            }
        }
        let batch = if parts.len() == 1 { Ok(parts.remove(0)) } else { concat_batches(&self.output, &parts) };
        Ok(Projected { batch: batch.map_err(Error::coded(Code::QueryFailed))?, sources, failures })
    }

    fn run_whole(&self, batch: &RecordBatch, first: usize) -> DataFusionResult<(RecordBatch, Vec<usize>)> {
        let (mut sources, mut batch): (Vec<_>, _) = ((first..first + batch.num_rows()).collect(), batch.clone());
        for step in &self.steps {
            let values = |expr: &Arc<dyn PhysicalExpr>| expr.evaluate(&batch)?.into_array(batch.num_rows());
            batch = match step {
                Step::Filter(predicate) => {
                    let passes = arrow::compute::cast(&values(predicate)?, &arrow::datatypes::DataType::Boolean)?;
                    let mut each = passes.as_boolean().iter();
                    sources.retain(|_| each.next() == Some(Some(true)));
                    filter_record_batch(&batch, passes.as_boolean())?
                }
                Step::Project(columns, schema) => {
                    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                    RecordBatch::try_new_with_options(
                        schema.clone(),
                        columns.iter().map(values).collect::<DataFusionResult<_>>()?,
                        &options,
                    )?
                }
            };
        }
        Ok((batch, sources))
    }
}
