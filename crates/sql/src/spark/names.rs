//! The pass over a query's syntax that folds its names, finds its tables, and refuses what planning would ignore.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, Ident, ObjectName, Query, Select, SelectItem, SetExpr, SetOperator, SetQuantifier, TableAlias,
    TableAliasColumnDef, TableFactor, TableVersion, Value, VisitMut, VisitorMut,
};
use lakegate::{Error, Result, error};
use lakegate_rules::fold;

use super::translate;
use crate::script::{AsOf, TableName};

/// A table that a query names.
#[derive(Debug, Clone)]
pub struct Reference {
    /// What the folded query calls it.
    pub key: String,
    pub name: TableName,
    pub as_of: Option<AsOf>,
    pub is_stream: bool,
    /// Whether a `WITH` has the same name, and so may be what is meant.
    pub may_be_local: bool,
}

#[derive(Debug, Default)]
pub struct Names {
    pub references: Vec<Reference>,
    /// By folded name. The outermost query is visited last, so its spelling stays.
    spellings: HashMap<String, String>,
    /// Columns whose name is only the text of their expression.
    unnamed: HashSet<String>,
    local_tables: HashSet<String>,
    /// What can stand before a column's name.
    qualifiers: HashSet<String>,
    /// For each SELECT that is open, how its columns were written.
    open: Vec<Vec<SelectedAs>>,
    generators: usize,
}

#[derive(Debug)]
enum SelectedAs {
    Alias(String),
    /// A column or a field.
    Path(Vec<String>),
    Expression(String),
    Wildcard,
}

type Flow = ControlFlow<Error>;

fn flow(result: Result<()>) -> Flow {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

/// Refuses the first clause that is present.
pub fn refuse(clauses: &[(bool, &str)]) -> Result<()> {
    let found = clauses.iter().find(|(is_present, _)| *is_present);
    found.map_or(Ok(()), |(_, clause)| Err(error!(UnsupportedSql, "{clause} is not supported")))
}

impl Names {
    pub fn fold(query: &mut Query) -> Result<Self> {
        let mut names = Self::default();
        query.visit(&mut names).break_value().map_or(Ok(names), Err)
    }

    /// How the query spelled a column that it named itself.
    pub fn spelling(&self, folded: &str) -> Option<&str> {
        self.spellings.get(folded).map(String::as_str)
    }

    pub fn is_named(&self, folded: &str) -> bool {
        !self.unnamed.contains(folded)
    }

    fn table(&mut self, factor: &mut TableFactor) -> Result<()> {
        if let TableFactor::Derived { alias, sample, subquery, .. } = factor {
            if let Some(count) =
                first_row(&subquery.body).filter(|_| alias.as_ref().is_none_or(|it| it.columns.is_empty()))
            {
                let names: Vec<_> = (1..=count).map(|position| format!("col{position}")).collect();
                self.unnamed.extend(names.iter().cloned());
                alias.get_or_insert(bare_alias("#values")).columns =
                    names.into_iter().map(TableAliasColumnDef::from_name).collect();
            }
            self.qualifiers.extend(alias.iter().map(|alias| fold(&alias.name.value).into_owned()));
            return refuse(&[(sample.is_some(), "TABLESAMPLE")]);
        }
        let TableFactor::Table { name, alias, args, with_hints, version, partitions, sample, with_ordinality, .. } =
            factor
        else {
            return Ok(());
        };
        refuse(&[
            (args.is_some(), &format!("the table function {name}")),
            (sample.is_some(), "TABLESAMPLE"),
            (!with_hints.is_empty() || !partitions.is_empty() || *with_ordinality, "WITH after a table's name"),
        ])?;
        let as_of = match version.take() {
            None => None,
            Some(TableVersion::TimestampAsOf(time) | TableVersion::ForSystemTimeAsOf(time)) => {
                Some(AsOf::Time(Box::new(time)))
            }
            Some(TableVersion::VersionAsOf(number)) => {
                let version =
                    number.to_string().parse().map_err(|_| error!(InvalidStatement, "{number} is not a version"));
                Some(AsOf::Version(version?))
            }
            Some(other) => return refuse(&[(true, other.to_string().trim())]),
        };
        let mut parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        let is_stream = parts.len() > 1 && parts[0].value == crate::script::STREAM_MARK;
        parts.drain(..usize::from(is_stream));
        refuse(&[(is_stream && as_of.is_some(), "STREAM of an earlier version")])?;
        let is_quoted = parts.get(1).is_some_and(|part| part.quote_style.is_some());
        let original: Vec<_> = parts.iter().map(|part| part.value.clone()).collect();
        let (mut key, last) = (fold(&original.join(".")).into_owned(), original.last().cloned().unwrap_or_default());
        let table = TableName::of(original, is_quoted)?;
        if is_stream || as_of.is_some() || matches!(table, TableName::Path(_)) {
            key = format!("#{}", self.references.len());
            *name = ObjectName::from(vec![Ident::new(&key)]);
            alias.get_or_insert(bare_alias(&last));
        }
        self.qualifiers.insert(fold(alias.as_ref().map_or(&last, |alias| &alias.name.value)).into_owned());
        if self.references.iter().all(|known| known.key != key) {
            self.references.push(Reference {
                may_be_local: self.local_tables.contains(&key),
                key,
                name: table,
                as_of,
                is_stream,
            });
        }
        Ok(())
    }

    /// Gives every column of a SELECT a name of its own, which DataFusion needs and Spark does not.
    fn name_columns(&mut self, select: &mut Select) {
        let (mut taken, original) = (HashSet::new(), self.open.pop().unwrap_or_default());
        let is_all = |item: &SelectItem| matches!(item, SelectItem::Wildcard(it) if it.opt_except.is_none());
        let repeats_columns = select.projection.iter().any(is_all);
        for (item, original) in select.projection.iter_mut().zip(original) {
            let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { continue };
            let (spelling, is_named) = match original {
                SelectedAs::Wildcard => continue,
                SelectedAs::Expression(text) => (text, false),
                SelectedAs::Alias(name) => (name, true),
                SelectedAs::Path(mut parts) => {
                    let name = parts.pop().unwrap_or_default();
                    let is_column = parts.last().is_none_or(|parent| self.qualifiers.contains(&*fold(parent)));
                    taken.extend((is_column && repeats_columns).then(|| fold(&name).into_owned()));
                    if is_column
                        && matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
                        && taken.insert(fold(&name).into_owned())
                    {
                        continue;
                    }
                    (name, true)
                }
            };
            let mut key = fold(&spelling).into_owned();
            if !is_named || !taken.insert(key.clone()) {
                key = format!("{key} #{}", self.spellings.len());
            }
            self.unnamed.extend((!is_named).then(|| key.clone()));
            self.spellings.insert(key.clone(), spelling);
            *item = SelectItem::ExprWithAlias {
                expr: std::mem::replace(expr, Expr::value(Value::Null)),
                alias: Ident::with_quote('`', key),
            };
        }
    }

    fn note_aliases(&mut self, alias: &TableAlias) {
        let spellings =
            alias.columns.iter().map(|column| (fold(&column.name.value).into_owned(), column.name.value.clone()));
        self.spellings.extend(spellings);
    }
}

fn original(item: &SelectItem) -> SelectedAs {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => SelectedAs::Alias(alias.value.clone()),
        SelectItem::UnnamedExpr(Expr::Identifier(name)) => SelectedAs::Path(vec![name.value.clone()]),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) => {
            SelectedAs::Path(parts.iter().map(|part| part.value.clone()).collect())
        }
        SelectItem::UnnamedExpr(other) => SelectedAs::Expression(other.to_string()),
        _ => SelectedAs::Wildcard,
    }
}

fn bare_alias(name: &str) -> TableAlias {
    TableAlias { explicit: true, name: Ident::new(name), columns: Vec::new(), at: None }
}

/// DataFusion does not count the copies of a row for `EXCEPT ALL` and `INTERSECT ALL`.
fn counts_copies(body: &SetExpr) -> bool {
    let SetExpr::SetOperation { left, op, set_quantifier, right } = body else { return false };
    (*op != SetOperator::Union && *set_quantifier == SetQuantifier::All) || counts_copies(left) || counts_copies(right)
}

fn first_row(body: &SetExpr) -> Option<usize> {
    if let SetExpr::Values(values) = body { values.rows.first().map(|row| row.content.len()) } else { None }
}

impl VisitorMut for Names {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> Flow {
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.local_tables.insert(fold(&table.alias.name.value).into_owned());
            self.note_aliases(&table.alias);
        }
        for position in 1..=first_row(&query.body).unwrap_or(0) {
            self.spellings.insert(format!("column{position}"), format!("col{position}"));
            self.unnamed.insert(format!("column{position}"));
        }
        let is_query = matches!(
            *query.body,
            SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::SetOperation { .. } | SetExpr::Values(_)
        );
        flow(refuse(&[
            (!is_query, "WITH before anything but SELECT"),
            (!query.locks.is_empty() || query.for_clause.is_some(), "FOR at the end of a query"),
            (counts_copies(&query.body), "EXCEPT ALL or INTERSECT ALL"),
            (query.settings.is_some(), "SETTINGS"),
            (query.format_clause.is_some(), "FORMAT"),
        ]))
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> Flow {
        flow(super::generators::to_lateral_joins(select, &mut self.generators))?;
        self.open.push(select.projection.iter().map(original).collect());
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = &select.group_by;
        flow(refuse(&[
            (select.into.is_some(), "SELECT INTO"),
            (select.prewhere.is_some(), "PREWHERE"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!modifiers.is_empty(), "GROUP BY … WITH"),
        ]))
    }

    fn post_visit_select(&mut self, select: &mut Select) -> Flow {
        self.name_columns(select);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> Flow {
        if let TableFactor::Function { alias: Some(alias), .. } = factor {
            self.qualifiers.insert(fold(&alias.name.value).into_owned());
            self.note_aliases(alias);
        }
        if let TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } = factor
        {
            self.note_aliases(alias);
        }
        flow(self.table(factor))
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            translate::quote_inner_names(root, access_chain);
        }
        flow(translate::name_struct_fields(expr))
    }

    fn pre_visit_ident(&mut self, name: &mut Ident) -> Flow {
        name.value = fold(&name.value).into_owned();
        ControlFlow::Continue(())
    }
}
