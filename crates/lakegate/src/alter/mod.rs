//! Changes that a person makes: to the schema, to the policy, or back to an earlier version.
//!
//! All pass through one function, so nothing gets around a frozen or reviewed table's policy.

mod edits;
mod execution;
mod readers;
mod restore;
mod restorer;
mod rollback;
mod submit;
#[cfg(test)]
mod tests;

pub use edits::{Edits, alter, apply, apply_with, set_properties};
pub(crate) use execution::{Effect, Execution};
pub(crate) use readers::effect_on_queries;
pub use restore::restore;
pub(crate) use restorer::Restorer;
pub use rollback::rollback;
pub(crate) use submit::frozen;
pub use submit::{ChangeOptions, ChangeOutcome, ChangeReport};
