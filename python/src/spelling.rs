//! How messages write options and commands for Python, Spark and `lakegate.sql`.

use lakegate::{Call, Command, CommandLine, OptionName, OptionValue, Setting, Spelling, words::camel_case};
use lakegate_sql::SqlSpelling;
use serde_json::json;

/// By the names in `_errors.py`.
pub fn spelling_of(front_end: &str) -> &'static (dyn Spelling + Sync) {
    match front_end {
        "spark" => &SparkOptions,
        "sql" => &Statements,
        _ => &Keywords,
    }
}

/// A JSON string is a Python string too.
fn quoted(text: &str) -> String {
    json!(text).to_string()
}

fn property(pair: &str) -> String {
    let (key, value) = pair.split_once('=').unwrap_or((pair, "..."));
    format!("{{{}: {}}}", quoted(key), quoted(value))
}

/// `on_violation="quarantine"`, `lakegate.Table("orders").approve(3)`.
pub struct Keywords;

impl Spelling for Keywords {
    fn option(&self, option: OptionName) -> String {
        match option.name() {
            name @ ("from" | "break") => format!("{name}_"),
            name => name.into(),
        }
    }

    fn setting(&self, Setting { option, value }: &Setting) -> String {
        let value = match (option, value) {
            (_, OptionValue::On(on)) => if *on { "True" } else { "False" }.into(),
            (_, OptionValue::Open) => "...".into(),
            (OptionName::Set, OptionValue::Given(pair)) => property(pair),
            (
                OptionName::SkipRows | OptionName::SkipAfterHeader | OptionName::SkipFooter,
                OptionValue::Given(count),
            ) => count.clone(),
            (_, OptionValue::Given(text)) => quoted(text),
        };
        format!("{}={value}", self.option(*option))
    }

    fn call(&self, call: &Call) -> String {
        let table = call.table.as_deref().map(quoted);
        let (function, table) = match call.command {
            Command::Repair => return CommandLine.call(call),
            Command::Load => ("write".to_owned(), table.map(|table| format!("{table}, data"))),
            Command::Create => ("Table.create".to_owned(), table),
            command => {
                let table = table.map(|table| format!("({table})")).unwrap_or_default();
                (format!("Table{table}.{}", method(command)), None)
            }
        };
        let options = call.options.iter().map(|setting| self.setting(setting));
        let arguments: Vec<_> =
            table.into_iter().chain(call.proposal.map(|id| id.to_string())).chain(options).collect();
        match call.command {
            // It takes no number, and lists them all.
            Command::Proposals => format!("`lakegate.{function}()`"),
            _ => format!("`lakegate.{function}({})`", arguments.join(", ")),
        }
    }
}

fn method(command: Command) -> String {
    match command {
        Command::QuarantineList => "quarantine".into(),
        Command::QuarantineReplay => "replay".into(),
        other => json!(other).as_str().unwrap_or_default().into(),
    }
}

/// `.option("onViolation", "quarantine")`.
struct SparkOptions;

impl Spelling for SparkOptions {
    fn option(&self, option: OptionName) -> String {
        match option.name() {
            "set" => "properties".into(),
            "mode" => ".mode()".into(),
            "version" => "versionAsOf".into(),
            "timestamp" => "timestampAsOf".into(),
            name => camel_case(name),
        }
    }

    fn setting(&self, Setting { option, value }: &Setting) -> String {
        let value = match (option, value) {
            (_, OptionValue::Open) => return self.option(*option),
            (OptionName::Mode, OptionValue::Given(mode)) => return format!(".mode({})", quoted(mode)),
            (OptionName::Set, OptionValue::Given(pair)) => format!("'{}'", property(pair)),
            (_, OptionValue::Given(text)) => quoted(text),
            (_, OptionValue::On(on)) => quoted(&on.to_string()),
        };
        format!(".option({}, {value})", quoted(&self.option(*option)))
    }

    fn call(&self, call: &Call) -> String {
        Keywords.call(call)
    }
}

/// As a statement says it, and otherwise as a keyword of `lakegate.sql`.
struct Statements;

impl Spelling for Statements {
    fn setting(&self, setting: &Setting) -> String {
        match setting.option {
            OptionName::UntilEnd | OptionName::Reason => Keywords.setting(setting),
            _ => SqlSpelling.setting(setting),
        }
    }

    fn call(&self, call: &Call) -> String {
        Keywords.call(call)
    }
}
