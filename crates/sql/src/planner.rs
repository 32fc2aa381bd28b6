//! From a translated query to DataFusion's plan.

use std::{collections::HashMap, sync::Arc};

use arrow::datatypes::{DataType as Arrow, Field, Schema as ArrowSchema, SchemaRef};
use chrono_tz::Tz;
use datafusion::{
    catalog::TableProvider,
    common::{DFSchema, TableReference, config::ConfigOptions},
    datasource::provider_as_source,
    error::Result as DataFusionResult,
    execution::{SessionState, SessionStateBuilder, SessionStateDefaults},
    logical_expr::{
        AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
        planner::{ContextProvider, ExprPlanner, RelationPlanner, TypePlanner},
        simplify::SimplifyContext,
    },
    optimizer::{Analyzer, simplify_expressions::ExprSimplifier},
    physical_expr::PhysicalExpr,
    prelude::SessionConfig,
    sql::{
        planner::{ParserOptions, SqlToRel},
        sqlparser::ast,
    },
};
use lakegate::{Result, error};
use lakegate_formats::columns::arrow_type;
use lakegate_rules::{DataType, Schema, fold};

use crate::{
    errors::{from_datafusion, to_datafusion},
    flink,
    spark::{self, AnsiRewrite, LateralPlanner, SparkCoercion, SparkExprPlanner, SparkTypePlanner, in_zone},
};

/// The tables that a query reads, by the names that [`spark::Names`] gave them.
pub type Tables = HashMap<String, Arc<dyn TableProvider>>;

/// One statement's planner. `now()` is the same throughout, and its time zone is the statement's.
#[derive(Clone)]
pub struct Planner {
    pub state: SessionState,
    pub zone: Tz,
}

impl Planner {
    /// Plans a query that has been folded and translated, and resolves its types.
    pub fn plan(&self, mut query: ast::Query, tables: &Tables) -> Result<LogicalPlan> {
        let options = self.state.config_options();
        let lateral = Arc::new(LateralPlanner::default());
        let context = Provider { planner: self, tables, relation_planners: [lateral.clone()] };
        let planner = SqlToRel::new_with_options(&context, ParserOptions::from(&options.sql_parser));
        // The columns of a generator follow from its argument's type, which only planning finds.
        let plan = loop {
            let planned = planner.sql_statement_to_plan(ast::Statement::Query(Box::new(query.clone())));
            match lakegate::threads::lock(&lateral.found).take() {
                Some((table, names)) => spark::generators::resolve(&mut query, &table, &names),
                None => break planned.map_err(from_datafusion)?,
            }
        };
        self.state.analyzer().execute_and_check(plan, options, |_, _| ()).map_err(from_datafusion)
    }

    pub fn physical(&self, expr: Expr, schema: &DFSchema) -> DataFusionResult<Arc<dyn PhysicalExpr>> {
        let context = SimplifyContext::builder()
            .with_schema(Arc::new(schema.clone()))
            .with_config_options(self.state.config_options().clone())
            .with_query_execution_start_time(self.state.execution_props().query_execution_start_time);
        self.state.create_physical_expr(ExprSimplifier::new(context.build()).simplify(expr)?, schema)
    }

    /// A table's columns as a query sees them.
    pub fn schema(&self, schema: &Schema) -> SchemaRef {
        let column =
            |field: &lakegate_rules::Field| Field::new(fold(&field.name), self.arrow_type(&field.data_type), true);
        Arc::new(ArrowSchema::new(schema.fields.iter().map(column).collect::<Vec<_>>()))
    }

    pub fn arrow_type(&self, data_type: &DataType) -> Arrow {
        in_zone(arrow_type(data_type), self.zone)
    }
}

/// The settings, functions and rules of every statement in a time zone.
pub fn session_state(zone: Tz) -> DataFusionResult<SessionState> {
    let mut config = SessionConfig::new().with_target_partitions(lakegate::threads::available_threads());
    for (key, value) in [
        ("execution.time_zone", zone.name()),
        ("execution.enable_recursive_ctes", "false"),
        ("sql_parser.enable_ident_normalization", "false"),
        ("sql_parser.parse_float_as_decimal", "true"),
        ("sql_parser.map_string_types_to_utf8view", "false"),
        ("sql_parser.default_null_ordering", "nulls_min"),
    ] {
        config.options_mut().set(&format!("datafusion.{key}"), value)?;
    }
    let mut planners = SessionStateDefaults::default_expr_planners();
    planners.insert(0, Arc::new(SparkExprPlanner));
    let mut functions = SessionStateDefaults::default_scalar_functions();
    functions.extend(spark::native::functions(zone).chain(flink::native::functions()).map(Arc::new));
    let builder = SessionStateBuilder::new().with_default_features().with_config(config);
    let builder = builder.with_expr_planners(planners).with_scalar_functions(functions);
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(SparkCoercion(zone)));
    rules.push(Arc::new(AnsiRewrite));
    Ok(builder.with_analyzer_rules(rules).build())
}

/// What DataFusion's planner asks of a statement: its tables, functions and types.
struct Provider<'a> {
    planner: &'a Planner,
    tables: &'a Tables,
    relation_planners: [Arc<dyn RelationPlanner>; 1],
}

impl ContextProvider for Provider<'_> {
    fn get_table_source(&self, name: TableReference) -> DataFusionResult<Arc<dyn TableSource>> {
        let found = self.tables.get(&name.to_vec().join(".")).cloned().map(provider_as_source);
        found.ok_or_else(|| to_datafusion(error!(NoSuchTable, "there is no table {name}", name)))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.planner.state.expr_planners()
    }

    fn get_relation_planners(&self) -> &[Arc<dyn RelationPlanner>] {
        &self.relation_planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(SparkTypePlanner(self.planner.zone)))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.planner.state.scalar_functions().get(name).cloned()
    }

    fn get_higher_order_meta(&self, name: &str) -> Option<Arc<HigherOrderUDF>> {
        self.planner.state.higher_order_functions().get(name).cloned()
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        self.planner.state.aggregate_functions().get(name).cloned()
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        self.planner.state.window_functions().get(name).cloned()
    }

    fn get_variable_type(&self, _: &[String]) -> Option<Arrow> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        self.planner.state.config_options()
    }

    fn udf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udwf_names(&self) -> Vec<String> {
        Vec::new()
    }
}
