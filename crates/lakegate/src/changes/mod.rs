//! Comparing versions of a table: what changed between them, and who changed it.

mod outside;
mod renames;
mod still_needed;

pub use outside::property_changes;
pub(crate) use outside::{decisions_made, outside_changes, policy_changes};
pub use renames::schema_changes;
pub(crate) use renames::{outside_schema_changes, path_after, path_before, renames};
pub(crate) use still_needed::still_needed;
