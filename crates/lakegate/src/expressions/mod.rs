//! SQL expressions in the write path: constraints, generated columns, predicates and stored queries.
//!
//! This crate has no SQL engine. A program passes one to [`crate::Context::with_expressions`].
//! Without one, whatever needs an expression is refused by name.

mod engine;
mod row_rules;

pub(crate) use engine::SqlEngine;
pub use engine::{CONSTRAINT_PREFIX, Evaluated, Expression, Expressions, Failures, Projected, Projection, QueryInputs};
pub use lakegate_rules::GENERATION_KEY;
pub(crate) use row_rules::{Kind, RowRules, Rule, is_outside_predicate};
