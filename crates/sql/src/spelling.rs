//! Options as a statement writes them.

use lakegate::{CommandLine, OptionName, OptionValue, Setting, Spelling};

/// A whole command stays the command line's, where it works as it is.
#[derive(Debug, Clone, Copy)]
pub struct SqlSpelling;

impl Spelling for SqlSpelling {
    fn setting(&self, setting: &Setting) -> String {
        let value = match &setting.value {
            OptionValue::On(_) => Some("true"),
            OptionValue::Given(value) => Some(value.as_str()),
            OptionValue::Open => None,
        };
        let with = |key: &str, value: Option<&str>| match value {
            Some(value) => format!("'{key}' = '{}'", value.replace('\\', r"\\").replace('\'', "''")),
            None => format!("'{key}'"),
        };
        match (setting.option, value) {
            (OptionName::MergeSchema, _) => "SET mergeSchema = true".into(),
            (OptionName::OnViolation, _) => format!("SET onViolation = {}", value.unwrap_or("quarantine")),
            (OptionName::MaxBad, _) => "SET maxBad = N".into(),
            (OptionName::Ticket, _) => "SET ticket = 'ID'".into(),
            (OptionName::Hint, Some(column)) => format!("a column such as {column}"),
            (OptionName::Schema, _) => "a column list or CAST".into(),
            (OptionName::Mode, _) => "INSERT OVERWRITE".into(),
            (OptionName::OverwriteSchema, _) => "CREATE OR REPLACE TABLE … AS SELECT".into(),
            (OptionName::PartitionBy, _) => "PARTITIONED BY".into(),
            (OptionName::Set, Some(pair)) if let Some((key, value)) = pair.split_once('=') => {
                format!("TBLPROPERTIES ({})", with(key, Some(value)))
            }
            (OptionName::Pipeline, _) => with("pipeline", value.or(Some("NAME"))),
            (OptionName::AcceptGap, _) => with("scan.accept-gap", value),
            (OptionName::Start, _) => with("scan.startup.mode", value),
            (OptionName::Encoding | OptionName::Format, _) => with(setting.option.name(), value),
            (OptionName::Delimiter, _) => with("csv.field-delimiter", value),
            (OptionName::NoHeader, _) => with("csv.header", Some("false")),
            (OptionName::Header, _) => with("csv.header", Some("true")),
            (OptionName::Quote, Some("none")) => with("csv.disable-quote-character", Some("true")),
            (OptionName::Quote, _) => with("csv.quote-character", value.map(|_| "\"")),
            (OptionName::Escape, Some("backslash")) => with("csv.escape-character", Some("\\")),
            (OptionName::Escape, _) => with("csv.escape-character", value),
            (
                OptionName::BackslashQuotes
                | OptionName::DateFormat
                | OptionName::DateOrder
                | OptionName::Decimal
                | OptionName::SkipAfterHeader
                | OptionName::SkipFooter
                | OptionName::SkipRows
                | OptionName::Totals,
                _,
            ) => with(&format!("csv.{}", setting.option.name().replace('_', "-")), value),
            _ => CommandLine.setting(setting),
        }
    }
}
