//! Drives the binary as a user would. One test binary keeps linking short.

mod by_hand;
mod going_back;
mod lake;
mod load;
mod messages;
mod quarantine;
mod review;
mod review_races;
