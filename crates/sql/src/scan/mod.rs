//! Tables and files as DataFusion reads them.

mod delta;
mod exec;
mod files;
mod rescued;
mod skipping;

pub use delta::DeltaTable;
pub use files::{Drift, FileTable};
pub use skipping::may_match;
