//! `INSERT`.

use datafusion::sql::sqlparser::{ast::Expr, tokenizer::Token};
use lakegate::Result;

use super::{QUERY_WORDS, Select, TableName, cursor::Cursor, select, starts_query, stored_expression};

pub struct Insert {
    pub table: TableName,
    pub placement: Placement,
    pub matching: Matching,
    /// The columns of `PARTITION (day = '2026-01-05', hour)`, and the values that it gives.
    pub partition: Vec<String>,
    pub fixed: Vec<Fixed>,
    /// `WITH SCHEMA EVOLUTION`
    pub merge_schema: bool,
    pub select: Select,
}

pub struct Fixed {
    pub name: String,
    pub value: Expr,
    /// The value as it was typed.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Placement {
    Append,
    Overwrite,
    ReplaceWhere(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Matching {
    ByPosition,
    ByName,
    Listed(Vec<String>),
}

/// Reads what follows `INSERT`.
pub fn parse(cursor: &mut Cursor<'_>) -> Result<Insert> {
    let merge_schema = cursor.words("WITH SCHEMA EVOLUTION");
    let mut placement = if cursor.words("OVERWRITE") { Placement::Overwrite } else { Placement::Append };
    if placement == Placement::Append {
        cursor.expect("INTO")?;
    } else if cursor.is_at("DIRECTORY") || cursor.is_at("LOCAL DIRECTORY") {
        return Err(cursor.unsupported("INSERT OVERWRITE DIRECTORY"));
    }
    cursor.words("TABLE");
    let (table, mut partition, mut fixed, mut matching) =
        (cursor.table()?, Vec::new(), Vec::new(), Matching::ByPosition);
    for mut item in if cursor.words("PARTITION") { cursor.group()?.items() } else { Vec::new() } {
        let name = item.name()?;
        if item.eat(&Token::Eq) {
            fixed.push(Fixed { name: name.clone(), text: item.text().to_owned(), value: item.expression()? });
        }
        partition.push(name);
        item.finish()?;
    }
    if cursor.peek(0) == Some(&Token::LParen) && !starts_query(cursor) {
        matching = Matching::Listed(cursor.each(Cursor::name)?);
    } else if cursor.words("BY NAME") {
        matching = Matching::ByName;
    }
    if placement == Placement::Append && cursor.words("REPLACE WHERE") {
        placement = Placement::ReplaceWhere(stored_expression(cursor.until(&QUERY_WORDS))?);
    }
    Ok(Insert { table, placement, matching, partition, fixed, merge_schema, select: select(cursor)? })
}
