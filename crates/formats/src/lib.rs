//! Fits JSON, CSV and Parquet input into Arrow columns.

pub mod columns;
pub mod csv;
