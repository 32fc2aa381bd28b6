//! Queries and their clauses: which columns each has in scope, and which it gives.

use datafusion::sql::sqlparser::ast::{
    Distinct, Expr, GroupByExpr, JoinConstraint, JoinOperator, OrderByKind, Query, Select, SelectItem,
    SelectItemQualifiedWildcardKind, SetExpr, SetQuantifier, TableAlias, TableFactor, TableWithJoins,
    WildcardAdditionalOptions,
};
use lakegate::{Result, error};

use super::{
    scopes::{Columns, Relation, Translator},
    types::Type,
    value::{Value, unsupported},
};
use crate::spark::refuse;

fn renamed(mut columns: Columns, alias: Option<&TableAlias>) -> Columns {
    for ((name, _), given) in columns.iter_mut().zip(alias.iter().flat_map(|alias| &alias.columns)) {
        name.clone_from(&given.name.value);
    }
    columns
}

/// The columns of two queries whose rows go together.
fn union_columns(mut left: Columns, right: Columns) -> Result<Columns> {
    for ((_, own), (_, other)) in left.iter_mut().zip(&right) {
        // The planner would take these as a double.
        let is_float = own != other && [&*own, other].contains(&&Type::Float);
        let common = own.common(other).filter(|_| !is_float);
        *own = common.ok_or_else(|| unsupported(format!("a column that is both {own} and {other}")))?;
    }
    Ok(left)
}

fn is_cast(expr: &Expr) -> bool {
    if let Expr::Nested(inner) = expr { is_cast(inner) } else { matches!(expr, Expr::Cast { .. }) }
}

impl Translator {
    /// `Names::fold` has seen the query.
    pub fn translate(mut self, query: &mut Query) -> Result<()> {
        self.query(query).map(drop)
    }

    pub(super) fn query(&mut self, query: &mut Query) -> Result<Columns> {
        refuse(&[(!query.pipe_operators.is_empty(), "|>")])?;
        let outer_tables = query.with.is_some().then(|| self.tables.clone());
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            let columns = renamed(self.query(&mut table.query)?, Some(&table.alias));
            self.tables.insert(table.alias.name.value.clone(), columns);
        }
        self.scopes.push(Vec::new());
        let columns = self.body(&mut query.body)?;
        self.scopes.push(vec![Relation { name: None, columns: columns.clone() }]);
        match query.order_by.as_mut().map(|order| &mut order.kind) {
            Some(OrderByKind::Expressions(keys)) => self.order(keys)?,
            Some(OrderByKind::All(_)) => return Err(unsupported("ORDER BY ALL")),
            None => {}
        }
        self.scopes.truncate(self.scopes.len() - 2);
        if let Some(tables) = outer_tables {
            self.tables = tables;
        }
        Ok(columns)
    }

    /// A SELECT leaves its tables in the innermost scope.
    fn body(&mut self, body: &mut SetExpr) -> Result<Columns> {
        match body {
            SetExpr::Select(select) => self.select(select),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, right, set_quantifier, .. } => {
                use SetQuantifier::{All, Distinct, None};
                refuse(&[(!matches!(set_quantifier, All | Distinct | None), "BY NAME")])?;
                let mut side = |body| self.body(body).inspect(|_| self.innermost().clear());
                union_columns(side(left)?, side(right)?)
            }
            SetExpr::Values(values) => {
                let mut columns: Option<Columns> = None;
                for row in &mut values.rows {
                    let column = |(expr, number)| Ok((format!("column{number}"), self.selected(expr)?));
                    let own = row.content.iter_mut().zip(1..).map(column).collect::<Result<Columns>>()?;
                    columns = Some(if let Some(earlier) = columns { union_columns(earlier, own)? } else { own });
                }
                Ok(columns.unwrap_or_default())
            }
            other => Err(unsupported(other)),
        }
    }

    fn select(&mut self, select: &mut Select) -> Result<Columns> {
        refuse(&[
            (matches!(select.distinct, Some(Distinct::On(_))), "DISTINCT ON"),
            (select.qualify.is_some(), "QUALIFY"),
            (!select.named_window.is_empty(), "WINDOW"),
            (!select.lateral_views.is_empty(), "LATERAL VIEW"),
            (!select.sort_by.is_empty() || !select.cluster_by.is_empty(), "SORT BY or CLUSTER BY"),
        ])?;
        select.from.iter_mut().try_for_each(|tables| self.joined(tables))?;
        select.selection.iter_mut().chain(&mut select.having).try_for_each(|it| self.condition(it))?;
        let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return Err(unsupported("GROUP BY ALL")) };
        // Spark takes a number there for a column's position, and Flink for a constant.
        refuse(&[(keys.iter().any(|key| matches!(key, Expr::Value(_))), "GROUP BY a literal")])?;
        keys.iter_mut().try_for_each(|key| self.key(key))?;
        let mut columns = Columns::new();
        for item in &mut select.projection {
            match item {
                SelectItem::ExprWithAlias { expr, alias } => columns.push((alias.value.clone(), self.selected(expr)?)),
                SelectItem::UnnamedExpr(expr) => {
                    let name = match expr {
                        Expr::CompoundIdentifier(parts) => parts.last(),
                        Expr::Identifier(name) => Some(&*name),
                        _ => None,
                    };
                    columns.push((name.map(|it| it.value.clone()).unwrap_or_default(), self.selected(expr)?));
                }
                SelectItem::Wildcard(options) => columns.extend(self.all_columns(None, options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    let table = table.0.last().and_then(|part| part.as_ident());
                    columns.extend(self.all_columns(table.map(|it| &it.value), options)?);
                }
                other => return Err(unsupported(other)),
            }
        }
        Ok(columns)
    }

    fn all_columns(&mut self, table: Option<&String>, options: &WildcardAdditionalOptions) -> Result<Columns> {
        refuse(&[(options.opt_except.is_some(), "* EXCEPT")])?;
        let named = self.innermost().iter().filter(|it| table.is_none() || it.name.as_ref() == table);
        Ok(named.flat_map(|it| it.columns.clone()).collect())
    }

    /// An insert validates a cast by its type, so a cast that only the translation made must not show.
    fn selected(&mut self, expr: &mut Expr) -> Result<Type> {
        let mut value = self.value(expr)?;
        if is_cast(&value.expr) && !is_cast(expr) {
            value = Value::new(value.data_type.clone(), "flink_computed($1)", &[value])?;
        }
        *expr = value.expr;
        Ok(value.data_type)
    }

    fn joined(&mut self, tables: &mut TableWithJoins) -> Result<()> {
        use JoinOperator::{CrossJoin, FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
        self.table(&mut tables.relation)?;
        for join in &mut tables.joins {
            self.table(&mut join.relation)?;
            match &mut join.join_operator {
                Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) => {
                    let JoinConstraint::On(condition) = on else { return Err(unsupported("a JOIN without ON")) };
                    self.condition(condition)?;
                }
                CrossJoin(JoinConstraint::None) => {}
                _ => return Err(unsupported(join.to_string().trim())),
            }
        }
        Ok(())
    }

    fn table(&mut self, factor: &mut TableFactor) -> Result<()> {
        let (columns, name, alias) = match factor {
            TableFactor::Table { name, alias, .. } => {
                let parts: Vec<_> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.clone())).collect();
                let columns = self.tables.get(&parts.join(".")).cloned();
                let columns = columns.ok_or_else(|| error!(NoSuchTable, "there is no table {name}", name))?;
                (columns, parts.last().cloned(), alias.as_ref())
            }
            TableFactor::Derived { lateral: false, subquery, alias, .. } => {
                (self.query(subquery)?, None, alias.as_ref())
            }
            other => return Err(unsupported(other)),
        };
        let name = alias.map(|alias| alias.name.value.clone()).or(name);
        let relation = Relation { name, columns: renamed(columns, alias) };
        self.innermost().push(relation);
        Ok(())
    }
}
