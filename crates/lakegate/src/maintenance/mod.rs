//! Keeping a table quick and small: merging its files, deleting those that nothing needs, and repairing it.

mod auto_compact;
mod needed;
mod optimize;
mod overwritten;
mod plan;
mod portability;
mod recover;
mod repair;
#[cfg(test)]
mod tests;
mod vacuum;

pub(crate) use auto_compact::compact_after_write;
pub use auto_compact::compact_if_due;
pub use optimize::{OptimizeOptions, Optimized, optimize, optimize_files};
pub(crate) use overwritten::overwritten_commits;
pub(crate) use portability::defects;
pub use repair::{RepairOptions, Repaired, repair};
pub use vacuum::{VacuumOptions, Vacuumed, vacuum, vacuum_if_due};
