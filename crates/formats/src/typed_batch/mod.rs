//! Rows that come with their types, from Parquet or Arrow.
//!
//! A batch whose values are all plainly valid is cast whole. Any other is decoded row by row.

mod cast;
mod rows;

pub use cast::cast_whole;
pub use rows::{RowDecoder, TypedBatch};
