//! Turning what the user names into a list of files.

mod databricks;
mod dead_files;
mod downloads;
mod finder;
mod found;
mod manifests;
mod objects;

pub(crate) use downloads::Downloads;
pub(crate) use finder::{LeftOut, find};
pub(crate) use found::Found;
