//! `INSERT`.

use datafusion::sql::sqlparser::{ast::Expr, tokenizer::Token};
use lakegate::Result;

use super::{
    clauses::stored_expression,
    cursor::Cursor,
    select::{QUERY_WORDS, Select, select, starts_query},
    table_name::TableName,
};

#[derive(Clone)]
pub struct Insert {
    pub table: TableName,
    pub mode: InsertMode,
    pub matching: ColumnMatching,
    /// The columns of `PARTITION (day = '2026-01-05', hour)`, and the values that it gives.
    pub partition: Vec<String>,
    pub partition_values: Vec<PartitionValue>,
    /// `WITH SCHEMA EVOLUTION`
    pub merge_schema: bool,
    pub select: Select,
}

impl Insert {
    pub fn check_appends(&self) -> Result<()> {
        match self.mode {
            InsertMode::Append => Ok(()),
            _ => Err(lakegate::error!(
                InvalidStatement,
                "STREAM shows only the new rows, so they cannot replace the table's"
            )
            .with_hint("say INSERT INTO, or leave STREAM out")),
        }
    }
}

#[derive(Clone)]
pub struct PartitionValue {
    pub name: String,
    pub value: Expr,
    /// The value as it was typed.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InsertMode {
    Append,
    Overwrite,
    ReplaceWhere(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnMatching {
    ByPosition,
    ByName,
    Listed(Vec<String>),
}

/// Reads what follows `INSERT`.
pub fn parse(cursor: &mut Cursor<'_>) -> Result<Insert> {
    let merge_schema = cursor.words("WITH SCHEMA EVOLUTION");
    let mut mode = if cursor.words("OVERWRITE") { InsertMode::Overwrite } else { InsertMode::Append };
    if mode == InsertMode::Append {
        cursor.expect("INTO")?;
    } else if cursor.is_at("DIRECTORY") || cursor.is_at("LOCAL DIRECTORY") {
        return Err(cursor.unsupported("INSERT OVERWRITE DIRECTORY"));
    }
    cursor.words("TABLE");
    let (table, mut partition, mut partition_values, mut matching) =
        (cursor.table()?, Vec::new(), Vec::new(), ColumnMatching::ByPosition);
    for mut item in if cursor.words("PARTITION") { cursor.group()?.items() } else { Vec::new() } {
        let name = item.name()?;
        if item.eat(&Token::Eq) {
            partition_values.push(PartitionValue {
                name: name.clone(),
                text: item.text().to_owned(),
                value: item.expression()?,
            });
        }
        partition.push(name);
        item.finish()?;
    }
    if cursor.peek(0) == Some(&Token::LParen) && !starts_query(cursor) {
        matching = ColumnMatching::Listed(cursor.each(Cursor::name)?);
    } else if cursor.words("BY NAME") {
        matching = ColumnMatching::ByName;
    }
    if mode == InsertMode::Append && cursor.words("REPLACE WHERE") {
        mode = InsertMode::ReplaceWhere(stored_expression(cursor.until(&QUERY_WORDS))?);
    }
    Ok(Insert { table, mode, matching, partition, partition_values, merge_schema, select: select(cursor)? })
}
