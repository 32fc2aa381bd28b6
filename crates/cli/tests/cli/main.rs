//! Drives the binary as a user would. One test binary keeps linking short.

mod by_hand;
mod changes;
mod csv;
mod faults;
mod folders;
mod going_back;
mod inputs;
#[cfg(feature = "sql")]
mod keys;
mod lake;
mod live_files;
mod load;
mod messages;
mod overwrites;
mod quarantine;
mod review;
mod review_races;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "sql")]
mod sql;
mod usage_errors;
mod values;
