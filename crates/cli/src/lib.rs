//! The `lakegate` command: arguments in, a report out. It makes no decisions.

mod alerting;
mod command;
mod commands;
mod flags;
mod logging;
#[cfg(feature = "kafka")]
mod metrics;
mod output;
#[cfg(feature = "kafka")]
mod signals;

use std::ffi::OsString;

use clap::Parser;
use lakegate::{Code, Context, Error};

use command::Cli;
use output::{Exit, Output};

/// Runs a command line, the program's name first, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    match Cli::try_parse_from(&arguments) {
        Ok(Cli { json, command }) => {
            logging::install(command.log_format());
            let mut out = Output::new(json);
            let ran = command.run(&new_context(), &mut out);
            out.finish(ran) as u8
        }
        Err(usage) => {
            let _ = usage.print();
            if !usage.use_stderr() {
                return Exit::Done as u8;
            }
            // clap stops at the first mistake, which may come before this flag.
            let mut out = Output::new(arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json"));
            if out.json {
                out.object(&usage_error(&usage));
            }
            out.finish(Ok(Exit::CannotRun)) as u8
        }
    }
}

/// clap's first paragraph says what is wrong. The usage follows it.
fn usage_error(usage: &clap::Error) -> Error {
    let text = usage.to_string();
    Error::new(Code::InvalidOption, text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
}

/// A context with all that this build has.
fn new_context() -> Context {
    let context = Context::from_env();
    #[cfg(feature = "sql")]
    let context = context.with_expressions(std::sync::Arc::new(lakegate_sql::Engine::new()));
    context
}
