//! `MERGE`, `UPDATE`, `DELETE` and `TRUNCATE`. Their expressions are kept as text, once they are known to parse.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::{
    ast::{Expr, Ident, SetExpr, TableFactor, visit_expressions},
    tokenizer::Token,
};
use lakegate::Result;
use lakegate_rules::FieldPath;

use super::{clauses::stored_expression, cursor::Cursor, select::Select, table_name::TableName};

/// An `UPDATE` or a `DELETE` is a merge with no source, and one clause for the rows that no source row matches.
pub struct Edit {
    pub verb: Verb,
    pub table: TableName,
    /// What stands before the target's columns.
    pub alias: String,
    pub source: Option<MergeSource>,
    pub clauses: Vec<Clause>,
    /// `WITH SCHEMA EVOLUTION`
    pub merge_schema: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Merge,
    Update,
    Delete,
}

pub struct MergeSource {
    /// All of its rows.
    pub select: Select,
    pub alias: String,
    pub on: String,
}

pub struct Clause {
    pub when: When,
    pub condition: Option<String>,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

pub enum Action {
    Delete,
    /// `UPDATE SET *` or `INSERT *`
    CopyAll,
    Assign(Vec<Assignment>),
}

#[derive(Debug, Clone)]
pub struct Assignment {
    pub path: FieldPath,
    pub value: String,
}

impl Edit {
    pub fn check_for_stream(&self) -> Result<()> {
        match self.clauses.iter().any(|clause| clause.when == When::NotMatchedBySource) {
            true => {
                Err(lakegate::error!(InvalidStatement, "with STREAM, every earlier row would be NOT MATCHED BY SOURCE"))
            }
            false => Ok(()),
        }
    }

    /// Whether running it again for a newer version of a source row leaves no trace of the older.
    pub fn only_copies(&self) -> bool {
        let Some(source) = &self.source else { return false };
        let is_own = |parts: &[Ident]| parts.len() > 1 && parts[0].value.eq_ignore_ascii_case(&source.alias);
        let reads_target = |expr: &Expr| match expr {
            Expr::Identifier(_) => ControlFlow::Break(()),
            Expr::CompoundIdentifier(parts) if !is_own(parts) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let copies = |it: &Assignment| {
            super::parse_expression(&it.value).is_ok_and(|value| visit_expressions(&value, reads_target).is_continue())
        };
        let mut matched = self.clauses.iter().filter(|clause| clause.when == When::Matched);
        matched.all(|clause| if let Action::Assign(all) = &clause.action { all.iter().all(copies) } else { true })
    }

    /// Reads the target, and its alias unless one of the words in `next` follows.
    fn of(verb: Verb, cursor: &mut Cursor<'_>, next: &[&str]) -> Result<Self> {
        let table = cursor.table()?;
        let has_alias = cursor.words("AS")
            || (matches!(cursor.peek(0), Some(Token::Word(_))) && !next.iter().any(|word| cursor.is_at(word)));
        let alias = match &table {
            _ if has_alias => cursor.name()?,
            TableName::Named(parts) => parts[parts.len() - 1].clone(),
            TableName::Path(path) => path.clone(),
        };
        Ok(Self { verb, table, alias, source: None, clauses: Vec::new(), merge_schema: false })
    }

    fn with_where(mut self, action: Action, cursor: &mut Cursor<'_>) -> Result<Self> {
        let condition = cursor.words("WHERE").then(|| stored_expression(cursor.take(cursor.len()))).transpose()?;
        self.clauses.push(Clause { when: When::NotMatchedBySource, condition, action });
        Ok(self)
    }
}

/// Reads what follows `DELETE`.
pub fn delete(cursor: &mut Cursor<'_>) -> Result<Edit> {
    cursor.expect("FROM")?;
    Edit::of(Verb::Delete, cursor, &["WHERE", "USING", "LIMIT"])?.with_where(Action::Delete, cursor)
}

/// Reads what follows `TRUNCATE TABLE`.
pub fn truncate(cursor: &mut Cursor<'_>) -> Result<Edit> {
    let mut name = cursor.until(&["PARTITION", "WHERE"]);
    let edit = Edit::of(Verb::Delete, &mut name, &[])?;
    name.finish()?;
    edit.with_where(Action::Delete, &mut name)
}

/// Reads what follows `UPDATE`.
pub fn update(cursor: &mut Cursor<'_>) -> Result<Edit> {
    let edit = Edit::of(Verb::Update, cursor, &["SET"])?;
    cursor.expect("SET")?;
    edit.with_where(assignments(cursor.until(&["WHERE"]))?, cursor)
}

/// Reads what follows `MERGE`.
pub fn merge(cursor: &mut Cursor<'_>) -> Result<Edit> {
    let merge_schema = cursor.words("WITH SCHEMA EVOLUTION");
    cursor.expect("INTO")?;
    let mut edit = Edit::of(Verb::Merge, cursor, &["USING"])?;
    cursor.expect("USING")?;
    let (select, alias) = source(cursor.until(&["ON"]))?;
    cursor.expect("ON")?;
    let on = stored_expression(cursor.until_outside_case("WHEN"))?;
    while edit.clauses.is_empty() || !cursor.is_done() {
        let (start, clause) = (*cursor, clause(cursor)?);
        if edit.clauses.iter().any(|earlier| earlier.when == clause.when && earlier.condition.is_none()) {
            return Err(start.error("this clause would never apply, since an earlier one of its kind has no condition"));
        }
        edit.clauses.push(clause);
    }
    Ok(Edit { source: Some(MergeSource { select, alias, on }), merge_schema, ..edit })
}

fn source(cursor: Cursor<'_>) -> Result<(Select, String)> {
    let select = Select::around("SELECT * FROM ", &cursor)?;
    let only = match &*select.query.body {
        SetExpr::Select(all) if all.selection.is_none() => all.from.first().filter(|_| all.from.len() == 1),
        _ => None,
    };
    let alias = match only.filter(|from| from.joins.is_empty()).map(|from| &from.relation) {
        Some(TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. }) => {
            Some(alias.name.value.clone())
        }
        Some(TableFactor::Table { name, .. }) => name.0.last().and_then(|it| Some(it.as_ident()?.value.clone())),
        Some(TableFactor::Derived { .. }) => Some("#source".into()),
        _ => None,
    };
    alias.map(|alias| (select, alias)).ok_or_else(|| cursor.error("expected a table, VALUES or a query in parentheses"))
}

fn clause(cursor: &mut Cursor<'_>) -> Result<Clause> {
    let when = if cursor.words("WHEN MATCHED") {
        When::Matched
    } else if cursor.words("WHEN NOT MATCHED BY SOURCE") {
        When::NotMatchedBySource
    } else if cursor.words("WHEN NOT MATCHED BY TARGET") || cursor.words("WHEN NOT MATCHED") {
        When::NotMatched
    } else {
        return Err(cursor.expected("WHEN MATCHED or WHEN NOT MATCHED"));
    };
    let condition = cursor.words("AND").then(|| stored_expression(cursor.until_outside_case("THEN"))).transpose()?;
    cursor.expect("THEN")?;
    let mut rest = cursor.until_outside_case("WHEN");
    let action = if when == When::NotMatched {
        rest.expect("INSERT")?;
        if rest.eat(&Token::Mul) { Action::CopyAll } else { inserted_values(&mut rest)? }
    } else if rest.words("DELETE") {
        Action::Delete
    } else if !rest.words("UPDATE SET") {
        return Err(rest.expected("UPDATE SET or DELETE"));
    } else if when == When::Matched && rest.eat(&Token::Mul) {
        Action::CopyAll
    } else {
        assignments(rest.take(rest.len()))?
    };
    rest.finish().map(|()| Clause { when, condition, action })
}

fn assignments(cursor: Cursor<'_>) -> Result<Action> {
    let assignment = |mut item: Cursor<'_>| {
        let path = item.path()?;
        if !item.eat(&Token::Eq) {
            return Err(item.expected("'='"));
        }
        Ok(Assignment { path, value: stored_expression(item)? })
    };
    cursor.expressions().into_iter().map(assignment).collect::<Result<_>>().map(Action::Assign)
}

fn inserted_values(cursor: &mut Cursor<'_>) -> Result<Action> {
    let paths = cursor.each(Cursor::path)?;
    cursor.expect("VALUES")?;
    let (start, values) = (*cursor, cursor.group()?.expressions());
    if values.len() != paths.len() {
        return Err(start.error(format!("expected as many values as columns, which is {}", paths.len())));
    }
    let assignment = |(path, value)| Ok(Assignment { path, value: stored_expression(value)? });
    paths.into_iter().zip(values).map(assignment).collect::<Result<_>>().map(Action::Assign)
}
