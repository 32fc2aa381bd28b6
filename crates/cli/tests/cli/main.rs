//! Drives the binary as a user would. One test binary keeps linking short.

mod lake;
mod load;
mod messages;
