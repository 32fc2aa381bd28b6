//! Loads data into Delta tables under each table's own schema policy.

mod error;

pub use error::{Error, ErrorKind, Result};
