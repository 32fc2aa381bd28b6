//! Statements that remember what they have read: those with `FROM STREAM`, and every statement of a project's job.

mod due;
mod reads;

pub use due::{Due, Step};
