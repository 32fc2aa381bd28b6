//! Many small writes to one table, in few commits.
//!
//! Each post gets the verdict that it would get alone. It first has a dry run by itself, and those that pass without
//! changing the schema or raising a proposal then share a commit, since they cannot affect each other. Any other is
//! written by itself.

mod poster;
mod request;
mod source;

pub use poster::{Answer, Poster};
pub use request::{IdempotencyKey, Post, Posted};
