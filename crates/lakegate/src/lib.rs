//! Loads data into Delta tables under each table's own schema policy.

mod error;
pub mod ledger;
pub mod store;
pub mod table;

pub use error::{Error, ErrorKind, Result};
pub use store::Store;
