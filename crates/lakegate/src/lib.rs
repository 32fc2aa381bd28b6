//! Loads data into Delta tables under each table's own schema policy.
//!
//! # Concepts
//!
//! - A **table** is plain Delta, on disk or in S3. Its **policy** is a set of table properties that says which schema
//!   changes pass, wait for approval or are refused.
//! - A **write** validates each record against the schema. Every record then is in the table or in its **quarantine**
//!   exactly once, or else the whole write is refused.
//! - A change that needs approval waits as a **proposal**. Approving it writes the records that waited for it.
//! - The **ledger** records loaded files, quarantined records and proposals, in the same commit as the rows.
//! - A [`Context`] owns the storage settings, connections and caches. It gives a [`TableHandle`], whose methods take
//!   a **request**, such as [`Load`] or [`Alter`], and return a **report**.
//! - An [`Error`] has a stable [`Code`], named fields and typed [`Remedy`]s.
//!
//! # Example
//!
//! ```
//! use lakegate::{Code, Context, Load, OnViolation::Quarantine};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! std::fs::write("monday.jsonl", r#"{"id": 1}"#)?;
//! std::fs::write("tuesday.jsonl", r#"{"id": 2} {"id": "three"}"#)?;
//!
//! let orders = Context::from_env().table("lake/orders")?;
//! orders.load(Load::files(["monday.jsonl"]))?;
//!
//! // A refused write is a report, which lists the violations.
//! let refused = orders.load(Load::files(["tuesday.jsonl"]))?;
//! assert_eq!(refused.error.map(|error| error.code()), Some(Code::SchemaViolation));
//!
//! let report = orders.load(Load::files(["tuesday.jsonl"]).on_violation(Quarantine))?;
//! assert_eq!((report.written, report.quarantined), (1, 1));
//! # Ok(())
//! # }
//! ```
//!
//! Every call blocks. The items at the crate's root are the API; the modules are its parts, for code that brings its
//! own source of records.

pub mod alter;
mod api;
pub mod changes;
pub mod consumers;
mod context;
mod create;
pub mod definition;
pub mod erase;
pub mod events;
pub mod expressions;
mod foreign;
pub mod inspect;
pub mod jobs;
mod keys;
pub mod ledger;
pub mod load;
pub mod maintenance;
pub mod masks;
pub mod post;
pub mod quarantine;
mod quarantine_batches;
pub mod review;
pub mod rewrite;
pub mod row_filter;
pub mod sink;
pub mod stream;
mod stream_remedy;
mod table;
#[cfg(test)]
mod testing;
mod text_file;
mod ticket;
pub mod transaction;
pub mod warehouse;
pub mod watch;
pub mod write;

pub use api::*;
pub use context::{Context, TableHandle};
pub use create::{Creation, check_creation, check_generates, create};
pub use lakegate_error::{
    Call, Cause, Code, Command, CommandLine, Error, ErrorKind, OptionName, OptionValue, Private, Remedy, Result,
    Setting, Spell, Spelling, Text, error, error_keys, text, threads, words,
};
pub use lakegate_store::{StorageOptions, Store};
pub use ledger::Actor;
pub use stream_remedy::StreamRemedy;
pub use table::{At, Table};
pub use text_file::text_file;
pub use ticket::check_ticket;
