//! Queries and expressions, which the SQL parser reads.

use std::borrow::Cow;

use datafusion::sql::sqlparser::{
    ast::{Expr, Query},
    tokenizer::Token,
};
use lakegate::Result;

use super::{
    cursor::Cursor,
    tokens::{self, Dialect, declares_connector},
};

/// A query, with its text to store beside the records that it quarantines.
#[derive(Debug, Clone)]
pub struct Select {
    pub text: String,
    pub query: Query,
    /// The one in which `query` was read.
    pub dialect: Dialect,
    /// Whether the views that it names have been put in.
    pub has_views: bool,
}

impl Select {
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self> {
        let query = Cursor::new(text, &tokens::lex(text, dialect)?).query()?;
        Ok(Self { text: text.to_owned(), query, dialect, has_views: false })
    }

    /// The query that is `start` and then the cursor's text. An error keeps its place in the script, where there is room.
    pub(super) fn around(start: &str, cursor: &Cursor<'_>) -> Result<Self> {
        let (place, text) = (cursor.place(), cursor.text());
        let (lines, column) = (place.line as usize - 1, place.column as usize - 1);
        let indent =
            "\n".repeat(lines) + &" ".repeat(if lines == 0 { column.saturating_sub(start.len()) } else { column });
        Ok(Self { text: format!("{start}{text}"), ..Self::parse(&format!("{start}{indent}{text}"), cursor.dialect())? })
    }

    pub fn query_in(&self, dialect: Dialect) -> Result<Cow<'_, Query>> {
        match dialect == self.dialect {
            true => Ok(Cow::Borrowed(&self.query)),
            false => Self::parse(&self.text, dialect).map(|it| Cow::Owned(it.query)),
        }
    }
}

#[derive(Debug, Clone)]
pub enum AsOf {
    Version(u64),
    Time(Box<Expr>),
}

pub fn parse_expression(text: &str) -> Result<Expr> {
    Cursor::new(text, &tokens::lex(text, Dialect::Spark)?).expression()
}

pub const QUERY_WORDS: [&str; 3] = ["SELECT", "WITH", "VALUES"];

pub fn starts_query(cursor: &Cursor<'_>) -> bool {
    let opened = (0..).take_while(|&ahead| cursor.peek(ahead) == Some(&Token::LParen)).count();
    cursor.keyword(opened).is_some_and(|word| QUERY_WORDS.contains(&word.as_str()))
}

/// The tables that a query names decide its dialect, and they are known only when it runs.
pub fn select(cursor: &mut Cursor<'_>) -> Result<Select> {
    if !starts_query(cursor) {
        cursor.finish()?;
        return Err(cursor.expected("SELECT or VALUES"));
    }
    let (text, place) = (cursor.text(), cursor.place());
    let dialect = cursor.dialect();
    match cursor.query() {
        Err(_) if dialect == Dialect::Spark && declares_connector(cursor.script()) => {
            // An error keeps its place in the script.
            let indent = "\n".repeat(place.line as usize - 1) + &" ".repeat(place.column as usize - 1);
            Ok(Select { text: text.to_owned(), ..Select::parse(&(indent + text), Dialect::Flink)? })
        }
        query => Ok(Select { text: text.to_owned(), query: query?, dialect, has_views: false }),
    }
}
