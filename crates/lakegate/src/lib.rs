//! Loads data into Delta tables under each table's own schema policy.

pub mod alter;
pub mod changes;
mod context;
mod create;
pub mod events;
pub mod expressions;
pub mod inspect;
pub mod ledger;
pub mod load;
pub mod maintenance;
pub mod post;
pub mod quarantine;
mod quarantine_batches;
pub mod review;
pub mod rewrite;
mod stream_remedy;
mod table;
#[cfg(test)]
mod testing;
mod text_file;
pub mod transaction;
pub mod warehouse;
pub mod watch;
pub mod write;

pub use context::{Context, TableHandle};
pub use create::{Creation, check_has_expressions, create};
pub use lakegate_error::{
    Call, Cause, Code, Command, CommandLine, Error, ErrorKind, OptionName, OptionValue, Private, Remedy, Result,
    Setting, Spell, Spelling, Text, error, error_keys, text, threads, words,
};
pub use lakegate_store::{StorageOptions, Store};
pub use ledger::Actor;
pub use stream_remedy::StreamRemedy;
pub use table::{At, Table};
pub use text_file::text_file;
