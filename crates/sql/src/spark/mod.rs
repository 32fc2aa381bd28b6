//! Plans queries with DataFusion, so that they mean what they mean in Spark.
//!
//! DataFusion minds case, so every name is folded before it plans, and [`Names`] gives the spelling back.

mod context;
mod functions;
mod names;
pub mod native;
mod operators;
mod strictness;
mod translate;
mod unify;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use arrow::datatypes::{DataType as Arrow, Field, FieldRef, Schema as ArrowSchema, SchemaRef};
use chrono_tz::Tz;
use datafusion::{
    catalog::TableProvider,
    common::{
        DFSchema,
        tree_node::{Transformed, TreeNode},
    },
    error::Result as Planned,
    execution::{SessionState, SessionStateBuilder, SessionStateDefaults},
    logical_expr::{Expr, LogicalPlan, expr_rewriter::NamePreserver, simplify::SimplifyContext, utils::merge_schema},
    optimizer::{Analyzer, simplify_expressions::ExprSimplifier},
    physical_expr::PhysicalExpr,
    prelude::SessionConfig,
    sql::{
        planner::{ParserOptions, SqlToRel},
        sqlparser::ast,
    },
};
use lakegate::Result;
use lakegate_formats::columns::arrow_type;
use lakegate_rules::{DataType, Schema, fold};

use crate::errors::failure;
use context::Context;
pub use names::{Names, Reference, refuse};
pub use native::casts::arrow_cast;
pub use translate::{expand, placeholders, translate};

/// The tables that a query reads, by the names that [`Names`] gave them.
pub type Tables = HashMap<String, Arc<dyn TableProvider>>;

/// One statement's planner. Its clock stands still, and its time zone is the statement's.
#[derive(Clone)]
pub struct Planner {
    pub state: SessionState,
    pub zone: Tz,
}

impl Planner {
    pub fn new(zone: Tz) -> Result<Self> {
        // A stream plans for every commit, and registering the functions takes longer than planning.
        static STATES: LazyLock<Mutex<HashMap<Tz, SessionState>>> = LazyLock::new(Mutex::default);
        let mut states = lakegate::threads::lock(&STATES);
        let mut state = match states.get(&zone) {
            Some(state) => state.clone(),
            None => states.entry(zone).or_insert(new_state(zone).map_err(failure)?).clone(),
        };
        state.mark_start_execution();
        Ok(Self { state, zone })
    }

    /// Plans a query that has been folded and translated, and settles its types.
    pub fn plan(&self, query: ast::Query, tables: &Tables) -> Result<LogicalPlan> {
        let options = self.state.config_options();
        let context = Context { planner: self, tables };
        let planner = SqlToRel::new_with_options(&context, ParserOptions::from(&options.sql_parser));
        let plan = planner.sql_statement_to_plan(ast::Statement::Query(Box::new(query))).map_err(failure)?;
        self.state.analyzer().execute_and_check(plan, options, |_, _| ()).map_err(failure)
    }

    pub fn physical(&self, expr: Expr, schema: &DFSchema) -> Planned<Arc<dyn PhysicalExpr>> {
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

/// Arrow takes an instant's date and hour in the zone that its type names.
fn in_zone(data_type: Arrow, zone: Tz) -> Arrow {
    let field =
        |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(in_zone(field.data_type().clone(), zone)));
    match data_type {
        Arrow::Timestamp(unit, Some(_)) => Arrow::Timestamp(unit, Some(zone.name().into())),
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(field).collect()),
        Arrow::List(item) => Arrow::List(field(&item)),
        Arrow::Map(entries, sorted) => Arrow::Map(field(&entries), sorted),
        other => other,
    }
}

fn new_state(zone: Tz) -> Planned<SessionState> {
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
    planners.insert(0, Arc::new(operators::Operators));
    let mut functions = SessionStateDefaults::default_scalar_functions();
    functions.extend(native::functions(zone).chain(crate::flink::native::functions()).map(Arc::new));
    let builder = SessionStateBuilder::new().with_default_features().with_config(config);
    let builder = builder.with_expr_planners(planners).with_scalar_functions(functions);
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(unify::Unify(zone)));
    rules.push(Arc::new(strictness::Strictness));
    Ok(builder.with_analyzer_rules(rules).build())
}

/// Rewrites a node's expressions from the inside out. Its columns keep their names.
fn rewrite_expressions(
    node: LogicalPlan,
    rewrite: impl Fn(Expr, &DFSchema) -> Planned<Transformed<Expr>>,
) -> Planned<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
    let node = node.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|inner| rewrite(inner, &schema))?.update_data(|expr| name.restore(expr)))
    })?;
    node.map_data(LogicalPlan::recompute_schema)
}
