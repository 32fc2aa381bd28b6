//! Results go to standard output; progress, notes and errors to standard error.

pub mod change;
mod grid;
pub mod history;
pub mod progress;
#[cfg(feature = "project")]
pub mod project;
pub mod proposal;
pub mod report;
mod rows;
#[cfg(feature = "kafka")]
pub mod stream;

use std::{
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Stdout, Write},
};

use chrono::{DateTime, SecondsFormat, Utc};
use lakegate::{Error, ErrorKind, Text};
use serde::Serialize;

use crate::logging;
use grid::printable;
pub use grid::{Grid, shortened};
pub use rows::{RowPrinter, WIDEST_LAST_VALUE};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Refused = 1,
    CannotRun = 2,
}

impl Exit {
    pub fn refused_if(refused: bool) -> Self {
        if refused { Self::Refused } else { Self::Done }
    }
}

pub type Ran = lakegate::Result<Exit>;

pub struct Output {
    pub json: bool,
    stdout: BufWriter<Stdout>,
    /// The first failure to write. A change that was made must not look undone because its report could not be shown.
    failure: Option<io::Error>,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json, stdout: BufWriter::with_capacity(1 << 16, io::stdout()), failure: None }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.stdout.write_all(bytes).err();
        }
    }

    /// Whether printing more is pointless, as after `| head`.
    pub fn is_closed(&self) -> bool {
        self.failure.is_some()
    }

    /// A line for people. Whatever a user's data put in it cannot control the terminal.
    pub fn line(&mut self, text: impl Display) {
        self.bytes(format!("{}\n", printable(&text.to_string())).as_bytes());
    }

    pub fn object(&mut self, value: &impl Serialize) {
        let mut json = serde_json::to_vec(value).expect("reports are plain data");
        json.push(b'\n');
        self.bytes(&json);
    }

    pub fn grid(&mut self, grid: &Grid) {
        grid.lines().for_each(|line| self.line(line));
    }

    pub fn section(&mut self, title: &str, grid: &Grid) {
        if !grid.is_empty() {
            self.line(format!("{title}:"));
            self.grid(grid);
        }
    }

    pub fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.stdout.flush().err();
        }
    }

    /// Writes to standard error under a label such as `note`. Without one, the text is only indented.
    pub fn aside(&mut self, label: &str, text: impl Display) {
        self.flush();
        if logging::is_json() {
            return logging::aside(label, text);
        }
        let mut stderr = io::stderr().lock();
        let colour = match label {
            _ if !stderr.is_terminal() || std::env::var_os("NO_COLOR").is_some() => None,
            "error" => Some(31),
            _ => Some(36),
        };
        for line in text.to_string().lines().map(printable) {
            let _ = match (label, colour) {
                ("", _) => writeln!(stderr, "  {line}"),
                (_, Some(colour)) => writeln!(stderr, "\x1b[1;{colour}m{label}:\x1b[0m {line}"),
                (_, None) => writeln!(stderr, "{label}: {line}"),
            };
        }
    }

    pub fn error(&mut self, error: &Error) {
        if logging::is_json() { logging::error(error) } else { self.aside("error", error) }
    }

    pub fn hint(&mut self, error: &Error) {
        self.aside("hint", or_blank(error.hint()));
    }

    /// Shows what failed among several tables, and gives the worst exit status.
    pub fn failures<'a>(&mut self, errors: impl IntoIterator<Item = &'a Error>) -> Exit {
        errors.into_iter().fold(Exit::Done, |worst, error| {
            self.error(error);
            self.hint(error);
            if worst != Exit::CannotRun && error.kind() == ErrorKind::Refused { Exit::Refused } else { Exit::CannotRun }
        })
    }

    pub fn notes(&mut self, notes: &[Text]) {
        notes.iter().for_each(|note| self.aside("note", note));
    }

    pub fn finish(mut self, ran: Ran) -> Exit {
        let exit = ran.unwrap_or_else(|error| {
            if self.json {
                self.object(&error);
            }
            self.failures([&error])
        });
        self.flush();
        match self.failure.take().filter(|failure| failure.kind() != io::ErrorKind::BrokenPipe) {
            Some(failure) => {
                self.aside("error", format!("the command ran, but its output could not be written: {failure}"));
                Exit::CannotRun
            }
            None => exit,
        }
    }
}

pub fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// The text, or nothing.
pub fn or_blank(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
