//! JSON Lines, an array of objects, or objects one after another.

mod decoder;
mod ends;
mod form;

pub use decoder::{EventReader, JsonRecords, explain_file};
pub use ends::DocumentEnds;
pub use form::JsonForm;
