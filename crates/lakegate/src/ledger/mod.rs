//! The state that is committed together with the data.

pub mod book;
mod segment;
