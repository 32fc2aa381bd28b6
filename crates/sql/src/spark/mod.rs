//! Plans queries with DataFusion, so that they mean what they mean in Spark.
//!
//! DataFusion minds case, so every name is folded before it plans, and [`Names`] gives the spelling back.

mod arithmetic;
mod casts;
mod functions;
mod names;
mod native;
mod operators;
mod patterns;
mod text;
mod totals;
mod unify;

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use arrow::datatypes::{DataType as Arrow, Field, FieldRef, Schema as ArrowSchema, SchemaRef};
use chrono_tz::Tz;
use datafusion::{
    catalog::TableProvider,
    common::{DFSchema, SchemaError, TableReference, config::ConfigOptions, not_impl_err},
    datasource::provider_as_source,
    error::{DataFusionError, Result as Planned},
    execution::{SessionState, SessionStateBuilder, SessionStateDefaults},
    logical_expr::{
        AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF,
        planner::{ContextProvider, ExprPlanner, TypePlanner},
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
use lakegate::{Error, Result};
use lakegate_formats::columns::arrow_type;
use lakegate_rules::{DataType, Schema, fold, parse_type};

pub use names::{Names, Reference};

/// Tells the casts of a query from those that DataFusion adds.
const WRITTEN_CAST: &str = "written";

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

    /// Plans a query that [`Names::fold`] has seen, and settles its types.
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
    let mut config = SessionConfig::new().with_target_partitions(lakegate::write::available_threads());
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
    functions.extend(patterns::functions(zone));
    functions.extend(
        arithmetic::whole_numbers().into_iter().chain(text::functions()).chain(totals::functions()).map(Arc::new),
    );
    let builder = SessionStateBuilder::new().with_default_features().with_config(config);
    let builder = builder.with_expr_planners(planners).with_scalar_functions(functions);
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(unify::Unify(zone)));
    rules.push(Arc::new(operators::Strictness));
    Ok(builder.with_analyzer_rules(rules).build())
}

/// A failure to plan: the statement disagrees with its tables, or asks for what cannot be done.
pub fn failure(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => own.clone(),
        DataFusionError::NotImplemented(what) => Error::unsupported(format!("not supported: {what}")),
        DataFusionError::SchemaError(cause, _) if let SchemaError::FieldNotFound { field, valid_fields } = &**cause => {
            let names: Vec<_> = valid_fields.iter().filter(|it| !it.name.contains('#')).map(|it| &it.name).collect();
            let hint = (!names.is_empty()).then(|| format!("the columns here are {}", lakegate::words::listed(&names)));
            Error { hint, ..Error::refused(format!("there is no column {}", field.flat_name())) }
        }
        DataFusionError::SQL(cause, _) => Error::invalid(cause),
        DataFusionError::IoError(cause) => Error::storage("run the query", cause),
        root => Error::refused(cause(root)),
    }
}

/// The first line of the innermost message, without the engine's own labels.
pub fn cause(error: &DataFusionError) -> String {
    let message = error.find_root().message();
    let first = message.lines().next().unwrap_or_default();
    ["Cast error: ", "Parser error: ", "Invalid argument error: "]
        .iter()
        .fold(first.to_owned(), |text, label| text.replace(label, ""))
}

pub fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

struct Context<'a> {
    planner: &'a Planner,
    tables: &'a Tables,
}

impl ContextProvider for Context<'_> {
    fn get_table_source(&self, name: TableReference) -> Planned<Arc<dyn TableSource>> {
        let found = self.tables.get(&name.to_vec().join(".")).cloned().map(provider_as_source);
        found.ok_or_else(|| external(Error::invalid(format!("there is no table {name}"))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        self.planner.state.expr_planners()
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(Arc::new(Types(self.planner.zone)))
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        self.planner.state.scalar_functions().get(name).cloned()
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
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

/// A cast names its type as a column list does.
#[derive(Debug)]
struct Types(Tz);

impl TypePlanner for Types {
    fn plan_type_field(&self, written: &ast::DataType) -> Planned<Option<FieldRef>> {
        match parse_type(&written.to_string()) {
            Ok(data_type) => {
                Ok(Some(Arc::new(Field::new(WRITTEN_CAST, in_zone(arrow_type(&data_type), self.0), true))))
            }
            Err(error) => not_impl_err!("a cast to {written}: {}", error.problem),
        }
    }
}
