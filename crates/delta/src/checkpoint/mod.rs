//! Checkpoints: a version's actions as Parquet. Rows pass through JSON, so that actions have one definition.

mod parsed;
mod pointer;
mod read;

pub(crate) use parsed::{Fallible, extend_with_parsed};
pub(crate) use pointer::{POINTER, classic_segment, last};
pub(crate) use read::{BATCH_ROWS, SIDECAR_FOLDER, read_file_actions, read_table_actions, sidecars};
