//! Following the events that any process leaves in a table.

mod examples;
mod position;

pub use examples::add_examples;
pub use position::WatchPosition;
