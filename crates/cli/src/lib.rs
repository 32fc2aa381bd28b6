//! The `lakegate` command: arguments in, a report out. It makes no decisions.

mod alerting;
mod command;
mod commands;
pub mod embedded;
mod flags;
mod load_request;
mod logging;
mod output;
#[cfg(feature = "kafka")]
mod signals;

use std::ffi::OsString;

use clap::Parser;
use lakegate::{Context, StorageOptions};

use command::Cli;
pub use load_request::LoadRequest;
use output::{Exit, Output};

/// Runs a command line, the program's name first, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match Cli::try_parse_from(arguments) {
        Ok(Cli { json, command }) => {
            logging::install(command.log_format());
            let mut out = Output::new(json);
            let ran = command.run(&new_context(StorageOptions::from_env()), &mut out);
            out.finish(ran) as u8
        }
        Err(usage) => {
            let _ = usage.print();
            (if usage.use_stderr() { Exit::CannotRun } else { Exit::Done }) as u8
        }
    }
}

/// A context with all that this build has.
pub fn new_context(options: StorageOptions) -> Context {
    let context = Context::new(options);
    #[cfg(feature = "sql")]
    let context = context.with_expressions(std::sync::Arc::new(lakegate_sql::Engine::new()));
    context
}
