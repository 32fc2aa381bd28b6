//! The error type of every lakegate crate, and the helpers for messages and threads that they all need.

mod error;
pub mod threads;
pub mod words;

pub use error::{Error, ErrorKind, FULL_BUCKET_HINT, FULL_DISK_HINT, Result};
