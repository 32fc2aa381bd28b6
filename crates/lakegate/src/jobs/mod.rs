//! What a job needs of the tables that it reads and fills: the rows that are new, and a position that moves with them.
//!
//! ```text
//! commits since the position → files added and removed → without waiting rows → without rows that were only copied
//! ```

mod failure;
mod freshness;
mod net;
mod position;
mod rows;
mod table_changes;
mod waiting;

pub use failure::report_failure;
pub use freshness::{JobInput, inputs_of, unread_since};
pub use net::RowDigests;
pub use position::{Advance, start_over};
pub use rows::{FileRows, RowReader};
pub use table_changes::TableChanges;
pub use waiting::waits_on;
