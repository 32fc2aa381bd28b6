//! Tables and files as DataFusion reads them.

mod addressed;
mod delta;
mod exec;
mod files;
mod rescued;
mod skipping;
mod stream;

pub use addressed::{ADDRESS_COLUMN, AddressedTable, SOURCE_ROW_COLUMN, Shown, row_address, with_numbers};
pub use delta::DeltaTable;
pub use files::{Drift, FileTable};
pub use skipping::may_match;
pub use stream::{ARRIVAL_COLUMN, StreamTable};
