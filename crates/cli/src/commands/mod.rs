//! Each command's options, and how its result is shown.

pub mod change;
pub mod load;
pub mod quarantine;
pub mod read;
pub mod review;
#[cfg(feature = "server")]
pub mod serve;
#[cfg(feature = "sql")]
pub mod sql;
pub mod status;
#[cfg(feature = "kafka")]
pub mod stream;
pub mod upkeep;
