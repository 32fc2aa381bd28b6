//! A job's options, in Spark's spelling, as lakegate's requests.

use std::sync::Arc;

use lakegate::{
    CommandLine, Context, Load, OptionMap, OptionName, OptionValue, PreparedLoad, Request, Result, Setting, Spelling,
    StorageOptions, check_known, error, words::camel_case,
};
use serde_json::Value;

const TABLE_PATH: &str = "table-path";
const STORAGE_PREFIX: &str = "storage.";
/// The planner gives these for `INSERT OVERWRITE … PARTITION`.
const PARTITION_PREFIX: &str = "partition.";
const OFFERED: [&str; 20] = [
    "format",
    "source_table",
    "merge_schema",
    "on_violation",
    "max_bad",
    "hint",
    "lineage",
    "mode",
    "replace_where",
    "delete_where",
    "again",
    "threads",
    "layer",
    "env",
    "key",
    "sequence",
    "partition_by",
    "by",
    "ticket",
    "reason",
];

pub fn context<'a>(storage: impl IntoIterator<Item = (&'a str, &'a str)>) -> Context {
    Context::new(StorageOptions::from_env().with(storage)).with_expressions(Arc::new(lakegate_sql::Engine::new()))
}

pub fn load(given: &[(String, String)]) -> Result<PreparedLoad> {
    let (mut options, mut properties, mut storage) = (OptionMap::new(), OptionMap::new(), Vec::new());
    let (mut table, mut partition, known) = (None, Vec::new(), OFFERED.map(camel_case));
    for (key, value) in given {
        if key == TABLE_PATH {
            table = Some(value);
        } else if let Some(name) = key.strip_prefix(STORAGE_PREFIX) {
            storage.push((name, value.as_str()));
        } else if let Some(column) = key.strip_prefix(PARTITION_PREFIX) {
            let value = value.replace('\\', r"\\").replace('\'', r"\'");
            partition.push(format!("`{}` = '{value}'", column.replace('`', "``")));
        } else if key.starts_with("delta.") || key.starts_with("lakegate.") {
            properties.insert(key.clone(), value.as_str().into());
        } else if let Some(at) = known.iter().position(|name| name.eq_ignore_ascii_case(key)) {
            options.insert(OFFERED[at].into(), value.as_str().into());
        } else {
            check_known([key.as_str()], &Vec::from_iter(known.iter().map(String::as_str).chain([TABLE_PATH])))?;
        }
    }
    options.insert("set".into(), Value::Object(properties));
    if !partition.is_empty() {
        options.insert("replace_where".into(), partition.join(" AND ").into());
    }
    let table = table.ok_or_else(|| error!(InvalidOption, "'{TABLE_PATH}' is required"))?;
    context(storage).table(table)?.prepare(Load::from_options(&options)?)
}

/// `'onViolation' = 'quarantine'`.
pub struct TableOptions;

impl Spelling for TableOptions {
    fn option(&self, option: OptionName) -> String {
        format!("'{}'", camel_case(option.name()))
    }

    fn setting(&self, Setting { option, value }: &Setting) -> String {
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        match (option, value) {
            (OptionName::Schema, _) => "`lakegate create`".into(),
            (OptionName::Set, OptionValue::Given(pair)) if let Some((key, value)) = pair.split_once('=') => {
                format!("{} = {}", quoted(key), quoted(value))
            }
            (_, OptionValue::Given(value)) => format!("{} = {}", self.option(*option), quoted(value)),
            (_, OptionValue::On(on)) => format!("{} = '{on}'", self.option(*option)),
            (_, OptionValue::Open) => self.option(*option),
        }
    }
}

/// Delta's writer has no options of lakegate's, and takes a ticket from the session.
pub struct SparkSession;

impl Spelling for SparkSession {
    fn setting(&self, setting: &Setting) -> String {
        match setting.option {
            OptionName::Ticket => "SET lakegate.ticket = ID".into(),
            _ => CommandLine.setting(setting),
        }
    }
}
