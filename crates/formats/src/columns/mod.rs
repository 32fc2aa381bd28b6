//! The Arrow form of a table's columns.

mod reshape;
mod types;

pub use reshape::{reshape, reshape_array, reshape_to};
pub use types::{arrow_schema, arrow_type, declared_schema, declared_schema_for};
