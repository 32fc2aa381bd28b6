//! The configured shares, and the signed links to their files.

mod access;
mod links;

pub(crate) use access::{Asked, SharedTable, Shares, Unshareable, broken_shares};
pub(crate) use links::Link;
