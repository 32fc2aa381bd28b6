//! The `load` and `stream` entries of `lakegate.toml`, whose keys are those commands' options.

use std::path::Path;

use lakegate::{Load, OptionMap, Request, Result, error, text};
use lakegate_kafka::{StreamRequest, settings_in};
use serde_json::Value;

use crate::config::{FILE, Variables, fill, from_folder, option_value};

/// An entry before its variables are put in, since only `run` needs its secrets.
pub struct Entry {
    /// As in `load ods.orders`.
    pub name: String,
    /// The table's name, with dots.
    pub table: String,
    options: toml::Table,
}

/// Whether a value that is left out for lack of its secret is to fail the entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Required,
    Optional,
}

impl Entry {
    pub fn all(kind: &str, given: Vec<toml::Table>, variables: &Variables) -> Result<Vec<Self>> {
        let mut entries = Vec::<Self>::new();
        for mut options in given {
            let Some(toml::Value::String(table)) = options.remove("table") else {
                return Err(error!(
                    InvalidProject,
                    "{FILE}: each {kind} needs a table, as in table = \"ods.orders\"", kind
                ));
            };
            let table = fill(&table, variables)?.replace('/', ".");
            if table.split('.').any(str::is_empty) || table.contains('\\') {
                return Err(error!(InvalidProject, "{FILE}: {table} is not a table's name, such as ods.orders", table));
            }
            let name = match entries.iter().filter(|other| other.table == table).count() {
                0 => format!("{kind} {table}"),
                earlier => format!("{kind} {table} {}", earlier + 1),
            };
            entries.push(Self { name, table, options });
        }
        Ok(entries)
    }

    fn options(&self, folder: &Path, variables: &Variables, secrets: Secrets) -> Result<OptionMap> {
        let mut options = OptionMap::new();
        for (key, value) in &self.options {
            let (key, value) = match (key.replace('-', "_"), option_value(value, variables)) {
                (_, Err(_)) if secrets == Secrets::Optional && value.to_string().contains("${env:") => continue,
                (key, value) => (key, value?),
            };
            let paths = |value: Value| {
                let all = if let Value::Array(all) = value { all } else { vec![value] };
                all.iter().map(|path| from_folder(folder, path.as_str().unwrap_or_default())).collect::<Value>()
            };
            match (key.as_str(), value.as_str().and_then(|text| text.strip_prefix('@'))) {
                ("input" | "inputs", _) => options.insert("inputs".into(), paths(value)),
                ("descriptor", _) => options.insert(key, paths(value)[0].take()),
                ("topics", _) => options.insert("topic".into(), value),
                ("settings", _) => options.insert("setting".into(), value),
                ("schema" | "hint", Some(path)) => {
                    options.insert(key, format!("@{}", from_folder(folder, path)).into())
                }
                _ => options.insert(key, value),
            };
        }
        Ok(options)
    }

    fn in_context<T>(&self, read: Result<T>) -> Result<T> {
        read.map_err(|error| error.map_message(|cause| text!("{FILE}: {name}: {cause}", name = self.name, cause)))
    }

    pub fn load(&self, folder: &Path, variables: &Variables, secrets: Secrets) -> Result<Load> {
        self.in_context(self.options(folder, variables, secrets).and_then(|options| {
            let load = Load::from_arguments(&options)?;
            load.write_options().and(load.read_options())?;
            match (load.again, load.inputs.is_empty() && secrets == Secrets::Required) {
                (true, _) => Err(error!(InvalidProject, "again would load every file in each run")),
                (_, true) => Err(error!(InvalidProject, "it needs an input")),
                _ => Ok(load),
            }
        }))
    }

    pub fn stream(&self, folder: &Path, variables: &Variables, secrets: Secrets) -> Result<StreamRequest> {
        self.in_context(self.options(folder, variables, secrets).and_then(|mut options| {
            let file = options.remove("settings_file").filter(|_| secrets == Secrets::Required);
            let mut request = StreamRequest::from_arguments(&options)?;
            if let Some(path) = file.as_ref().and_then(Value::as_str) {
                request.kafka.settings.splice(..0, settings_in(&from_folder(folder, path))?);
            }
            Ok(request)
        }))
    }
}
