//! Failures as data, for every lakegate crate.
//!
//! An [`Error`] has a stable [`Code`], the fields that its message names, and typed [`Remedy`]s. Its sentences are
//! [`Text`]s, in which an option or a command stays a value until a front end gives its own [`Spelling`].

mod code;
mod error;
mod remedy;
mod spelling;
mod text;
pub mod threads;
pub mod words;

pub use code::{Code, ErrorKind};
pub use error::{Cause, Error, ErrorKeys, Result, error_keys};
pub use remedy::{Call, Command, OptionName, OptionValue, Remedy, Setting};
pub use spelling::{CommandLine, Spell, Spelling, shell_word};
#[doc(hidden)]
pub use text::expansion;
pub use text::{Argument, Private, Text};
