//! A translated expression with its Flink type.

use datafusion::sql::sqlparser::ast::{self, Expr};
use lakegate::{Error, Result, error};

use super::types::{TimestampKind, Type};
use crate::spark::{self, expand};

/// An expression in the planner's terms, and its type in Flink's.
#[derive(Debug, Clone)]
pub struct Value {
    pub expr: Expr,
    pub data_type: Type,
}

impl Value {
    /// The template, with the arguments in place of `$1`, `$2` and so on.
    pub fn new(data_type: Type, template: &str, arguments: &[Self]) -> Result<Self> {
        let arguments: Vec<_> = arguments.iter().map(|it| it.expr.clone()).collect();
        Ok(Self { expr: expand(template, &arguments)?, data_type })
    }

    pub fn map(self, data_type: Type, template: &str) -> Result<Self> {
        Ok(Self { expr: expand(template, &[self.expr])?, data_type })
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { expr: Expr::value(ast::Value::SingleQuotedString(text.into())), data_type: Type::Text }
    }

    pub fn literal(&self) -> Option<&ast::Value> {
        if let Expr::Value(literal) = &self.expr { Some(&literal.value) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let ast::Value::SingleQuotedString(text) = self.literal()? { Some(text) } else { None }
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let ast::Value::Number(digits, _) = self.literal()? { digits.parse().ok() } else { None }
    }

    /// A stored `TIMESTAMP` as the time without a zone that it is to Flink.
    pub fn computable(self) -> Result<Self> {
        match self.data_type {
            Type::Time(TimestampKind::Stored, digits) => {
                self.map(Type::Time(TimestampKind::Zoneless, digits), "flink_local_time($1)")
            }
            _ => Ok(self),
        }
    }
}

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    error!(UnsupportedSql, "{what} is not supported in Flink's SQL").with_hint(
        "a statement on a Flink connector runs only what has been compared with Flink; \
         for Spark's SQL, insert the rows into a table and query that",
    )
}

pub fn mismatch(operation: impl std::fmt::Display, values: &[Value]) -> Error {
    let types: Vec<_> = values.iter().map(|it| it.data_type.to_string()).collect();
    unsupported(format!("{operation} of ({})", types.join(", ")))
}

/// `$1, $2, $3`
pub fn placeholders(count: usize) -> String {
    spark::placeholders(1..=count)
}
