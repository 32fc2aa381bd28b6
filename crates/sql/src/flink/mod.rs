//! Rewrites a query that Flink would run into one that means the same here, or refuses it.
//!
//! Each expression gets the type that Flink gives it. Only the forms that `tests/fixtures/flink` compares with Flink's
//! answers are let through. Where Flink's answer to a value is a wrapped number or a guess, the row fails instead.

mod aggregates;
mod casts;
mod expressions;
mod functions;
pub mod native;
mod operators;
mod patterns;
mod relations;
mod scopes;
mod times;
mod types;
mod value;

pub use scopes::Translator;
