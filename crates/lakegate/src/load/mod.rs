//! Files as a source: each is loaded once, and of one that has grown only the tail.

mod file_match;
mod files;
mod find;
mod folders;
mod forgotten;
mod half_lines;
mod identify;
mod notes;
mod pinned;
mod planned;
mod readers;
mod remember;
mod rotation;
mod seen;
mod skipped_rows;
mod source;
#[cfg(test)]
mod tests;
mod traces;
mod unidentified;

pub use files::{Files, LoadOptions};
pub(crate) use skipped_rows::skipped_row_notes;
