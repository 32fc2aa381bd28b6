//! Each command's options, and the call that it makes.

pub mod change;
pub mod consumers;
pub mod create;
pub mod erase;
pub mod history;
pub mod load;
pub mod maintenance;
pub mod policy;
#[cfg(feature = "project")]
pub mod project;
pub mod quarantine;
pub mod read;
pub mod repair;
pub mod review;
pub mod schema;
#[cfg(feature = "server")]
pub mod serve;
#[cfg(feature = "sql")]
pub mod sql;
pub mod status;
#[cfg(feature = "kafka")]
pub mod stream;
mod warehouse;
