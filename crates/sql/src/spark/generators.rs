//! `LATERAL VIEW`, the `explode` family and `struct.*` as syntax. Each becomes a lateral join, which `lateral.rs` plans.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    ExceptSelectItem, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident, Join, JoinConstraint,
    JoinOperator, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableAlias,
    TableAliasColumnDef, TableFactor, TableWithJoins, VisitMut, VisitorMut, WildcardAdditionalOptions,
};
use lakegate::{Result, error};
use lakegate_rules::fold;

use crate::script::{Dialect, Select as ParsedSelect};

pub const GENERATORS: [&str; 7] =
    ["explode", "explode_outer", "posexplode", "posexplode_outer", "inline", "inline_outer", "json_tuple"];
/// The generator behind `struct.*`.
pub const FIELDS: &str = "#fields";
/// How the alias of a generator starts that stood among the selected columns, until its own columns are known.
pub const UNRESOLVED: &str = "#unresolved";

fn call_of(expr: &Expr) -> Option<(String, Vec<FunctionArg>)> {
    let Expr::Function(function) = expr else { return None };
    let (name, FunctionArguments::List(list)) = (function.name.to_string().to_lowercase(), &function.args) else {
        return None;
    };
    GENERATORS.contains(&name.as_str()).then(|| (name, list.args.clone()))
}

fn alias(name: Ident, columns: &[Ident]) -> TableAlias {
    let columns = columns.iter().map(|name| TableAliasColumnDef { name: name.clone(), data_type: None }).collect();
    TableAlias { explicit: true, name, columns, at: None }
}

fn nested(table_with_joins: TableWithJoins) -> TableFactor {
    TableFactor::NestedJoin { table_with_joins: Box::new(table_with_joins), alias: None }
}

/// Joins all that the SELECT reads to the rows that the function gives for each of its rows.
fn join_lateral(select: &mut Select, (name, args): (String, Vec<FunctionArg>), alias: TableAlias) -> Result<()> {
    let cross =
        |relation| Join { relation, global: false, join_operator: JoinOperator::CrossJoin(JoinConstraint::None) };
    if select.from.is_empty()
        && let SetExpr::Select(one) =
            *ParsedSelect::parse("SELECT 1 FROM (SELECT 1 AS `#one`) `#one`", Dialect::Spark)?.query.body
    {
        select.from = one.from;
    }
    let mut tables = std::mem::take(&mut select.from).into_iter();
    let Some(mut all) = tables.next() else { return Ok(()) };
    all.joins.extend(tables.map(|other| cross(nested(other))));
    let name = ObjectName::from(vec![Ident::new(name)]);
    all.joins.push(cross(TableFactor::Function {
        lateral: true,
        name,
        args,
        with_ordinality: false,
        alias: Some(alias),
    }));
    select.from = vec![TableWithJoins { relation: nested(all), joins: Vec::new() }];
    Ok(())
}

/// Whether `name` can stand before the columns of a table that the SELECT reads.
fn names_table(table: &TableWithJoins, name: &str) -> bool {
    let mut factors = [&table.relation].into_iter().chain(table.joins.iter().map(|join| &join.relation));
    factors.any(|factor| match factor {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::Function { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } => fold(&alias.name.value) == name,
        TableFactor::Table { name: own, .. } => {
            own.0.last().and_then(|it| it.as_ident()).is_some_and(|it| fold(&it.value) == name)
        }
        TableFactor::NestedJoin { table_with_joins, .. } => names_table(table_with_joins, name),
        _ => false,
    })
}

/// `number` counts the generators of the whole query.
pub fn to_lateral_joins(select: &mut Select, number: &mut usize) -> Result<()> {
    for view in std::mem::take(&mut select.lateral_views) {
        let unknown = || error!(UnsupportedSql, "LATERAL VIEW takes one of {names}", names = GENERATORS.join(", "));
        let (mut name, args) = call_of(&view.lateral_view).ok_or_else(unknown)?;
        if view.outer && !name.ends_with("_outer") && name != "json_tuple" {
            name += "_outer";
        }
        let table = view.lateral_view_name.0.last().and_then(|part| part.as_ident().cloned()).ok_or_else(unknown)?;
        join_lateral(select, (name, args), alias(table, &view.lateral_col_alias))?;
    }
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    for at in 0..select.projection.len() {
        let (call, names) = match &select.projection[at] {
            // DataFusion's own `unnest` can also take an aggregate.
            SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }
                if call_of(expr).is_some_and(|(name, _)| name == "explode")
                    && (is_grouped || expr.to_string().to_lowercase().contains("collect_")) =>
            {
                continue;
            }
            SelectItem::UnnamedExpr(expr) => (call_of(expr), Vec::new()),
            SelectItem::ExprWithAlias { expr, alias } => (call_of(expr), vec![alias.clone()]),
            SelectItem::ExprWithAliases { expr, aliases } => (call_of(expr), aliases.clone()),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(path), options) => {
                let parts: Vec<_> = path.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
                let last = parts.last().map(|part| fold(&part.value).into_owned()).unwrap_or_default();
                if options.opt_except.is_some() || select.from.iter().any(|table| names_table(table, &last)) {
                    continue;
                }
                let value = if let [only] = &parts[..] {
                    Expr::Identifier(only.clone())
                } else {
                    Expr::CompoundIdentifier(parts)
                };
                (Some((FIELDS.into(), vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(value))])), Vec::new())
            }
            _ => continue,
        };
        let Some(call) = call else { continue };
        *number += 1;
        let table = Ident::new(format!("{UNRESOLVED}{number}"));
        let all = SelectItemQualifiedWildcardKind::ObjectName(ObjectName::from(vec![table.clone()]));
        select.projection[at] = SelectItem::QualifiedWildcard(all, WildcardAdditionalOptions::default());
        join_lateral(select, call, alias(table, &names))?;
    }
    Ok(())
}

/// Selects the columns of the generator `table` by their names. They have others in the join, where only the selected
/// columns may see them.
pub fn resolve(query: &mut Query, table: &str, names: &[String]) {
    let _ = query.visit(&mut Resolver { table, names });
}

struct Resolver<'a> {
    table: &'a str,
    names: &'a [String],
}

impl Resolver<'_> {
    fn hidden(&self) -> Vec<Ident> {
        (0..self.names.len()).map(|at| Ident::with_quote('`', format!("{} {at}", self.table))).collect()
    }
}

impl VisitorMut for Resolver<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        let is_own = |item: &SelectItem| matches!(item, SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(it), _) if it.to_string() == self.table);
        let Some(at) = select.projection.iter().position(is_own) else { return ControlFlow::Continue(()) };
        let column = |(hidden, name): (Ident, &String)| SelectItem::ExprWithAlias {
            expr: Expr::Identifier(hidden),
            alias: Ident::with_quote('`', fold(name)),
        };
        select.projection.splice(at..=at, self.hidden().into_iter().zip(self.names).map(column));
        for item in &mut select.projection {
            let SelectItem::Wildcard(WildcardAdditionalOptions { opt_except, .. }) = item else { continue };
            for hidden in self.hidden() {
                match opt_except {
                    Some(except) => except.additional_elements.push(hidden),
                    None => {
                        *opt_except = Some(ExceptSelectItem { first_element: hidden, additional_elements: Vec::new() })
                    }
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Function { alias: Some(own), .. } = factor
            && own.name.value == self.table
        {
            *own = alias(Ident::new("#generated"), &self.hidden());
        }
        ControlFlow::Continue(())
    }
}
