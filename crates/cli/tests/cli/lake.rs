//! A scratch folder in which commands run.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use serde_json::Value;
use tempfile::TempDir;

pub struct Lake {
    folder: TempDir,
    files: AtomicUsize,
}

pub struct Ran {
    pub stdout: String,
    pub stderr: String,
}

/// An error as `--json` prints it, with the text that went to standard error.
pub struct Failure {
    pub json: Value,
    pub stderr: String,
}

impl Failure {
    /// Requires that the message names this value, file, column or property.
    #[track_caller]
    pub fn names(self, name: &str) -> Self {
        assert!(self.stderr.contains(name), "{name} is not in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn field(self, key: &str, value: impl ToString) -> Self {
        assert_eq!(plain(&self.json["fields"][key]), value.to_string(), "{}", self.json);
        self
    }

    /// Requires that the first violation is of this kind.
    #[track_caller]
    pub fn violation(self, kind: &str) -> Self {
        assert_eq!(self.json["violations"][0]["kind"], kind, "{}", self.json);
        self
    }

    /// Requires a remedy that sets an option, given as `--flag` or `--flag VALUE`.
    #[track_caller]
    pub fn advises(self, flag: &str) -> Self {
        let (name, value) = flag.split_once(' ').map_or((flag, None), |(name, value)| (name, Some(value)));
        let option = name.trim_start_matches('-').replace('-', "_");
        let remedies = self.json["remedies"].as_array().unwrap().iter();
        let is_advised = remedies
            .flat_map(|it| it["options"].as_array().into_iter().flatten().chain([it]))
            .any(|it| it["option"] == option && value.is_none_or(|value| it["value"] == value));
        assert!(is_advised, "{flag} is not a remedy of {}", self.json);
        self
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The values of these keys of a report.
pub fn counts<const N: usize>(report: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| report[key].as_u64().unwrap_or_else(|| panic!("{key} is no count in {report}")))
}

/// Splits a command line at spaces, except inside single quotes.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('\'').enumerate();
    parts.flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }).collect()
}

impl Lake {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), files: AtomicUsize::new(0) }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lakegate"));
        command.args(words(line)).current_dir(self.path()).env("TZ", "UTC").stdin(Stdio::null());
        command
    }

    /// Runs a command line, which must exit with `code`.
    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> Ran {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "lakegate {line}\n{stdout}{stderr}");
        Ran { stdout, stderr }
    }

    #[track_caller]
    pub fn report(&self, line: &str, code: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"), code).stdout).unwrap()
    }

    /// Runs a command line, which must exit with `status` and the error `code`.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, code: &str) -> Failure {
        let Ran { stdout, stderr } = self.run(&format!("{line} --json"), status);
        let json: Value = serde_json::from_str(stdout.lines().last().expect(&stderr)).unwrap();
        assert_eq!(json["code"], code, "lakegate {line}\n{stderr}");
        Failure { json, stderr }
    }

    #[track_caller]
    pub fn list(&self, line: &str) -> Vec<Value> {
        self.run(&format!("{line} --json"), 0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// A table has no row order, so the rows come sorted.
    #[track_caller]
    pub fn rows(&self, table: &str) -> Vec<Value> {
        let mut rows = self.list(&format!("read {table}"));
        rows.sort_by_cached_key(Value::to_string);
        rows
    }

    /// These columns of the table `t`, row by row and sorted.
    #[track_caller]
    pub fn tuples(&self, columns: &str) -> Value {
        let pick = |row: &Value| columns.split(", ").map(|name| row[name].clone()).collect::<Value>();
        let mut tuples = Vec::from_iter(self.list("read t").iter().map(pick));
        tuples.sort_by_cached_key(Value::to_string);
        tuples.into()
    }

    /// Loads records into the table `t`.
    #[track_caller]
    pub fn load_all(&self, records: &[Value], flags: &str) -> Value {
        self.load(&String::from_iter(records.iter().map(|record| format!("{record}\n"))), flags, 0)
    }

    /// Writes a new file with this ending, and returns its name.
    pub fn file(&self, ending: &str, content: impl AsRef<[u8]>) -> String {
        let name = format!("in{}.{ending}", self.files.fetch_add(1, Ordering::Relaxed));
        fs::write(self.path().join(&name), content).unwrap();
        name
    }

    /// Loads JSON Lines into the table `t`.
    #[track_caller]
    pub fn load(&self, lines: &str, flags: &str, code: i32) -> Value {
        self.report(&format!("load t {} {flags}", self.file("jsonl", lines)), code)
    }
}
