//! The kinds of statement, and the grammar of the short ones.

use datafusion::sql::sqlparser::tokenizer::Token;
use lakegate::{Command, Error, Result, text};

use super::{
    alter::{self, Alteration},
    create::{self, Create},
    cursor::Cursor,
    edit::{self, Edit},
    insert::{self, Insert},
    select::{AsOf, Select, select, starts_query},
    table_name::TableName,
    tokens::{self, Dialect, declares_connector},
};

pub enum Statement {
    Query(Box<Select>),
    Create(Box<Create>),
    CreateDatabase(String),
    View(Box<View>),
    DropView { name: String, if_exists: bool },
    ShowCreate(TableName),
    ShowPartitions { table: TableName, only: Vec<(String, String)> },
    Drop { table: TableName, if_exists: bool },
    Alter(TableName, Alteration),
    Insert(Box<Insert>),
    Edit(Box<Edit>),
    Describe(TableName),
    History { table: TableName, limit: usize },
    ShowTables { database: Option<String>, pattern: Option<String> },
    ShowProperties { table: TableName, key: Option<String> },
    Restore(TableName, AsOf),
    Optimize(TableName),
    Vacuum { table: TableName, retain_hours: Option<f64>, dry_run: bool },
    Set { key: String, value: String },
    Use(String),
}

#[derive(Clone)]
pub struct View {
    pub name: String,
    pub columns: Vec<String>,
    pub or_replace: bool,
    pub select: Select,
}

pub struct Parsed {
    pub line: u64,
    pub text: String,
    pub statement: Statement,
}

/// Every statement. None is returned unless all can be read.
pub fn parse(script: &str) -> Result<Vec<Parsed>> {
    let script = script.strip_prefix('\u{feff}').unwrap_or(script);
    // Flink's '\' is a whole string, and Spark's the start of one.
    statements(script, Dialect::Spark).or_else(|error| match declares_connector(script) {
        true => statements(script, Dialect::Flink).map_err(|_| error),
        false => Err(error),
    })
}

/// Reads a script, and runs none of it.
pub fn check_syntax(script: &str) -> Result<()> {
    parse(script).map(drop)
}

fn statements(script: &str, dialect: Dialect) -> Result<Vec<Parsed>> {
    let lexemes = tokens::lex(script, dialect)?;
    let pieces = lexemes.split(|lexeme| lexeme.token.token == Token::SemiColon).filter(|piece| !piece.is_empty());
    let read = |piece| {
        let mut cursor = Cursor::new(script, piece);
        let (line, text, statement) = (cursor.place().line, cursor.text().to_owned(), statement(&mut cursor)?);
        cursor.finish().map(|()| Parsed { line, text, statement })
    };
    pieces.map(read).collect()
}

fn statement(cursor: &mut Cursor<'_>) -> Result<Statement> {
    if starts_query(cursor) {
        return Ok(Statement::Query(Box::new(select(cursor)?)));
    }
    Ok(if cursor.words("CREATE DATABASE") || cursor.words("CREATE SCHEMA") {
        cursor.words("IF NOT EXISTS");
        Statement::CreateDatabase(cursor.name()?)
    } else if let Some(or_replace) = starts_view(cursor) {
        let name = cursor.name()?;
        let columns = (cursor.peek(0) == Some(&Token::LParen)).then(|| cursor.each(Cursor::name)).transpose()?;
        cursor.expect("AS")?;
        Statement::View(Box::new(View {
            name,
            columns: columns.unwrap_or_default(),
            or_replace,
            select: select(cursor)?,
        }))
    } else if cursor.words("DROP VIEW") || cursor.words("DROP TEMPORARY VIEW") {
        Statement::DropView { if_exists: cursor.words("IF EXISTS"), name: cursor.name()? }
    } else if cursor.words("SHOW CREATE TABLE") {
        Statement::ShowCreate(cursor.table()?)
    } else if cursor.words("SHOW PARTITIONS") {
        let table = cursor.table()?;
        let only = cursor.words("PARTITION").then(|| super::clauses::properties(cursor)).transpose()?;
        Statement::ShowPartitions { table, only: only.unwrap_or_default() }
    } else if cursor.words("CREATE") {
        Statement::Create(Box::new(create::parse(cursor)?))
    } else if cursor.words("DROP TABLE") || cursor.words("DROP TEMPORARY TABLE") {
        Statement::Drop { if_exists: cursor.words("IF EXISTS"), table: cursor.table()? }
    } else if cursor.words("ALTER TABLE") {
        Statement::Alter(cursor.table()?, alter::parse(cursor)?)
    } else if cursor.words("INSERT") {
        Statement::Insert(Box::new(insert::parse(cursor)?))
    } else if cursor.words("MERGE") {
        Statement::Edit(Box::new(edit::merge(cursor)?))
    } else if cursor.words("UPDATE") {
        Statement::Edit(Box::new(edit::update(cursor)?))
    } else if cursor.words("DELETE") {
        Statement::Edit(Box::new(edit::delete(cursor)?))
    } else if cursor.words("TRUNCATE TABLE") {
        Statement::Edit(Box::new(edit::truncate(cursor)?))
    } else if cursor.words("DESCRIBE") || cursor.words("DESC") {
        describe(cursor)?
    } else if cursor.words("SHOW TABLES") {
        let database = (cursor.words("IN") || cursor.words("FROM")).then(|| cursor.name()).transpose()?;
        let has_pattern = cursor.words("LIKE") || (cursor.keyword(0).is_none() && !cursor.is_done());
        Statement::ShowTables { database, pattern: has_pattern.then(|| cursor.string()).transpose()? }
    } else if cursor.words("SHOW TBLPROPERTIES") {
        let table = cursor.table()?;
        Statement::ShowProperties { table, key: (!cursor.is_done()).then(|| cursor.group()?.setting()).transpose()? }
    } else if cursor.words("RESTORE") {
        restore(cursor)?
    } else if cursor.words("OPTIMIZE") {
        Statement::Optimize(cursor.table()?)
    } else if cursor.words("VACUUM") {
        let table = cursor.table()?;
        let retain = |cursor: &mut Cursor<'_>| number(cursor).and_then(|hours| cursor.expect("HOURS").map(|()| hours));
        let retain_hours = cursor.words("RETAIN").then(|| retain(cursor)).transpose()?;
        Statement::Vacuum { table, retain_hours, dry_run: cursor.words("DRY RUN") }
    } else if cursor.words("SET") {
        cursor.hide_values();
        let key = if cursor.words("TIME ZONE") { "timeZone".into() } else { cursor.setting()? };
        cursor.eat(&Token::Eq);
        Statement::Set { key, value: cursor.setting()? }
    } else if cursor.words("USE") {
        _ = cursor.len() > 1 && (cursor.words("DATABASE") || cursor.words("SCHEMA"));
        Statement::Use(cursor.name()?)
    } else {
        return Err(unknown(cursor));
    })
}

/// Takes the words before a temporary view's name, and says whether they have `OR REPLACE`.
fn starts_view(cursor: &mut Cursor<'_>) -> Option<bool> {
    let mut rest = *cursor;
    let or_replace = rest.words("CREATE").then(|| rest.words("OR REPLACE"))?;
    (rest.words("TEMPORARY VIEW") || rest.words("TEMP VIEW")).then(|| *cursor = rest).map(|()| or_replace)
}

fn unknown(cursor: &Cursor<'_>) -> Error {
    let Some(first) = cursor.keyword(0) else { return cursor.expected("a statement") };
    let hint = "lakegate runs SELECT, CREATE TABLE, ALTER TABLE, INSERT, MERGE, UPDATE, DELETE, TRUNCATE TABLE, DESCRIBE, SHOW, \
        RESTORE, OPTIMIZE and VACUUM";
    let second = cursor.keyword(1).filter(|_| ["ALTER", "DROP", "SHOW", "EXECUTE", "BEGIN"].contains(&first.as_str()));
    cursor.unsupported(second.map_or(first.clone(), |second| format!("{first} {second}"))).with_hint(hint)
}

fn number<T: std::str::FromStr>(cursor: &mut Cursor<'_>) -> Result<T> {
    let digits = match cursor.peek(0) {
        Some(Token::Number(digits, _) | Token::SingleQuotedString(digits)) => digits.parse().ok(),
        _ => None,
    };
    digits.ok_or_else(|| cursor.expected("a number")).inspect(|_| _ = cursor.take(1))
}

fn describe(cursor: &mut Cursor<'_>) -> Result<Statement> {
    // Each of these words can also be a table's name.
    let has_more = |cursor: &Cursor<'_>| cursor.peek(1).is_some_and(|next| *next != Token::Period);
    if has_more(cursor) && cursor.words("HISTORY") {
        let table = cursor.table()?;
        return Ok(Statement::History {
            table,
            limit: if cursor.words("LIMIT") { number(cursor)? } else { usize::MAX },
        });
    }
    _ = has_more(cursor) && cursor.words("TABLE");
    match cursor.keyword(0).filter(|word| ["DETAIL", "EXTENDED", "FORMATTED", "QUERY"].contains(&word.as_str())) {
        Some(word) if has_more(cursor) => Err(cursor
            .unsupported(format!("DESCRIBE {word}"))
            .with_hint(text!("see SHOW TBLPROPERTIES and {status}", status = Command::Status))),
        _ => cursor.table().map(Statement::Describe),
    }
}

fn restore(cursor: &mut Cursor<'_>) -> Result<Statement> {
    cursor.words("TABLE");
    let table = cursor.table()?;
    cursor.words("TO");
    if cursor.words("VERSION AS OF") {
        return Ok(Statement::Restore(table, AsOf::Version(number(cursor)?)));
    }
    if !cursor.words("TIMESTAMP AS OF") {
        return Err(cursor.expected("VERSION AS OF or TIMESTAMP AS OF"));
    }
    Ok(Statement::Restore(table, AsOf::Time(Box::new(cursor.expression()?))))
}
