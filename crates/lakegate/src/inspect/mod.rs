//! Looking at a table: its history, its state, and whether it is whole.

mod acknowledge;
mod history;
mod status;
mod verify;

pub use acknowledge::{Acknowledged, acknowledge};
pub use history::{HistoryEntry, decisions, history};
pub use status::{Status, status, unacknowledged};
pub use verify::{Verified, verify};
