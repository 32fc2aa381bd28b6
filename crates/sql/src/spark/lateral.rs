//! Plans the join of rows to what a generator gives for each.

use std::sync::Mutex;

use arrow::datatypes::DataType;
use datafusion::{
    common::{Column, DFSchema, NullHandling, UnnestOptions, plan_err},
    error::Result,
    functions::core::expr_fn::get_field,
    functions_nested::expr_fn::{map_keys, map_values, range},
    logical_expr::{
        Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, cast, lit,
        planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning},
    },
    sql::sqlparser::ast::{FunctionArg, FunctionArgExpr, TableAlias, TableFactor},
};
use lakegate::threads::lock;

use super::{
    generators::{FIELDS, GENERATORS, UNRESOLVED},
    native::{json_path, lists},
};

#[derive(Debug, Default)]
pub struct LateralPlanner {
    /// The first unresolved generator that planning met, and its columns' names. Planning stops there.
    pub found: Mutex<Option<(String, Vec<String>)>>,
}

/// What a generator computes for each row.
struct Generated {
    /// Arrays of one length, which are unnested side by side.
    arrays: Vec<Expr>,
    /// Its columns with their usual names, in terms of the row and of [`item`].
    columns: Vec<(String, Expr)>,
}

fn item(at: usize) -> Expr {
    Expr::Column(Column::new_unqualified(format!("#item{at}")))
}

fn generated(name: &str, arguments: Vec<Expr>, schema: &DFSchema) -> Result<Generated> {
    let Some((value, keys)) = arguments.split_first().filter(|(_, keys)| keys.is_empty() != (name == "json_tuple"))
    else {
        return plan_err!("{name} does not take {} arguments", arguments.len());
    };
    let fields = |of: &Expr, fields: &arrow::datatypes::Fields| {
        Vec::from_iter(fields.iter().map(|it| (it.name().clone(), get_field(of.clone(), it.name().as_str()))))
    };
    let (mut arrays, mut columns) = match (name, value.get_type(schema)?) {
        ("json_tuple", _) => {
            let member = |(at, key): (usize, &Expr)| {
                (format!("c{at}"), json_path::member().call(vec![value.clone(), key.clone()]))
            };
            (Vec::new(), keys.iter().enumerate().map(member).collect())
        }
        (FIELDS, DataType::Struct(own)) => (Vec::new(), fields(value, &own)),
        (FIELDS, other) => return plan_err!(".* takes a table or a struct, not {other}"),
        ("inline", DataType::List(ref element)) if let DataType::Struct(own) = element.data_type() => {
            (vec![value.clone()], fields(&item(0), own))
        }
        ("inline", other) => return plan_err!("inline takes an array of structs, not {other}"),
        (_, DataType::List(_)) => (vec![value.clone()], vec![("col".into(), item(0))]),
        (_, DataType::Map(..)) => (
            vec![map_keys(value.clone()), map_values(value.clone())],
            vec![("key".into(), item(0)), ("value".into(), item(1))],
        ),
        (_, other) => return plan_err!("{name} takes an array or a map, not {other}"),
    };
    if name == "posexplode" {
        columns.insert(0, ("pos".into(), cast(item(arrays.len()), DataType::Int32)));
        arrays.push(range(lit(0_i64), cast(lists::size().call(vec![value.clone()]), DataType::Int64), lit(1_i64)));
    }
    Ok(Generated { arrays, columns })
}

impl LateralPlanner {
    fn join(&self, rows: LogicalPlan, name: &str, arguments: Vec<Expr>, alias: TableAlias) -> Result<LogicalPlan> {
        let Generated { arrays, columns } = generated(name.trim_end_matches("_outer"), arguments, rows.schema())?;
        let mut names: Vec<_> = alias.columns.into_iter().map(|column| column.name.value).collect();
        if names.is_empty() {
            names = columns.iter().map(|(name, _)| name.clone()).collect();
        } else if names.len() != columns.len() {
            return plan_err!("{name} gives {} columns, and {} are named", columns.len(), names.len());
        }
        if alias.name.value.starts_with(UNRESOLVED) {
            *lock(&self.found) = Some((alias.name.value, names));
            return plan_err!("the columns of {name} are not known yet");
        }

        let own: Vec<_> = rows.schema().columns().into_iter().map(Expr::Column).collect();
        let mut plan = LogicalPlanBuilder::from(rows);
        if !arrays.is_empty() {
            let items: Vec<_> = (0..arrays.len()).map(|at| Column::new_unqualified(format!("#item{at}"))).collect();
            let arrays = arrays.into_iter().zip(&items).map(|(array, item)| array.alias(&item.name));
            let nulls =
                if name.ends_with("_outer") { NullHandling::PreserveAndExpandEmpty } else { NullHandling::Drop };
            plan = plan
                .project(own.iter().cloned().chain(arrays))?
                .unnest_columns_with_options(items.clone(), UnnestOptions::new().with_null_handling(nulls))?;
        }
        let table = datafusion::common::TableReference::bare(alias.name.value);
        let named = |((_, value), name): ((String, Expr), String)| {
            value.alias_qualified(Some(table.clone()), lakegate_rules::fold(&name))
        };
        plan.project(own.into_iter().chain(columns.into_iter().zip(names).map(named)))?.build()
    }
}

impl RelationPlanner for LateralPlanner {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let TableFactor::NestedJoin { table_with_joins, alias: None } = &relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let mut rows = table_with_joins.clone();
        let is_generator = |name: &str| name == FIELDS || GENERATORS.contains(&name);
        match rows.joins.pop().map(|join| join.relation) {
            Some(TableFactor::Function { name, args, alias: Some(alias), .. }) if is_generator(&name.to_string()) => {
                let rows = context.plan(TableFactor::NestedJoin { table_with_joins: rows, alias: None })?;
                let argument = |argument| match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => context.sql_to_expr(value, rows.schema()),
                    other => plan_err!("{name} does not take {other}"),
                };
                let arguments = args.into_iter().map(argument).collect::<Result<_>>()?;
                let plan = self.join(rows, &name.to_string(), arguments, alias)?;
                Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
            }
            _ => Ok(RelationPlanning::Original(Box::new(relation))),
        }
    }
}
