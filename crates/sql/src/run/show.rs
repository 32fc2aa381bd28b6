//! Rows for the listener: a query's, and those of `DESCRIBE` and `SHOW`.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use lakegate::{At, Code, Error, History, Result, TableHandle, inspect::HistoryEntry};
use lakegate_rules::{DECLARED_TEXT_KEY, edit_properties, fold, type_ddl};

use crate::{
    Listener, Output, Session, catalog::Entry, insert::not_partitioned_by, output::printable, script::TableName,
};

pub fn rows(
    names: Vec<String>,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    listener: &mut dyn Listener,
) -> Result<()> {
    // A query that fails at once shows no heading.
    let mut batches = batches.peekable();
    batches.next_if(Result::is_err).transpose()?;
    listener.show(Output::Columns(names.clone()));
    for batch in batches {
        let batch = batch?;
        let columns = names.iter().zip(batch.columns()).map(|(name, values)| Ok((name, printable(values)?, true)));
        let batch = RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?);
        listener.show(Output::Rows(&batch.map_err(Error::coded(Code::QueryFailed))?));
        if listener.is_closed() {
            break;
        }
    }
    listener.show(Output::End);
    Ok(())
}

fn listing(columns: Vec<(&str, ArrayRef)>, listener: &mut dyn Listener) -> Result<()> {
    let names = columns.iter().map(|(name, _)| (*name).to_owned()).collect();
    rows(names, std::iter::once(RecordBatch::try_from_iter(columns).map_err(Error::coded(Code::QueryFailed))), listener)
}

fn texts<T, S: AsRef<str>>(items: impl IntoIterator<Item = T>, text: impl Fn(T) -> Option<S>) -> ArrayRef {
    Arc::new(items.into_iter().map(text).collect::<StringArray>())
}

fn flags(flags: impl Iterator<Item = bool>) -> ArrayRef {
    Arc::new(flags.map(Some).collect::<BooleanArray>())
}

pub fn history(handle: &TableHandle, limit: usize, listener: &mut dyn Listener) -> Result<()> {
    let entries = handle.history(History::default().limit(limit))?;
    let counts = |count: fn(&HistoryEntry) -> Option<u64>| -> ArrayRef {
        Arc::new(entries.iter().map(|entry| count(entry).map(|count| count as i64)).collect::<Int64Array>())
    };
    let changes = |entry: &HistoryEntry| {
        let changes = entry
            .changes
            .iter()
            .map(|it| format!("{} {} {}", it.kind, it.path, it.data_type.as_deref().unwrap_or_default()));
        let all: Vec<_> = changes
            .map(|text| text.trim_end().to_owned())
            .chain(entry.details.iter().map(ToString::to_string))
            .collect();
        (!all.is_empty()).then(|| all.join("; "))
    };
    let times = TimestampMicrosecondArray::from_iter_values(entries.iter().map(|entry| entry.time.timestamp_micros()));
    let columns = vec![
        ("version", counts(|entry| Some(entry.version))),
        ("timestamp", Arc::new(times.with_timezone("UTC"))),
        ("userName", texts(&entries, |entry| entry.by.as_ref())),
        ("operation", texts(&entries, |entry| Some(&entry.operation))),
        ("ticket", texts(&entries, |entry| entry.ticket.as_ref())),
        ("written", counts(|entry| entry.written)),
        ("quarantined", counts(|entry| entry.quarantined)),
        ("changes", texts(&entries, changes)),
    ];
    listing(columns, listener)
}

pub fn properties(handle: &TableHandle, key: Option<&str>, listener: &mut dyn Listener) -> Result<()> {
    let mut properties = At::Latest.snapshot(handle)?.metadata().properties.clone();
    if let Some(key) = key {
        // Unsetting knows every spelling of a key, and the form in which it is stored.
        let others =
            edit_properties(&properties, &[], &[key.to_owned()]).map_err(Error::coded(Code::InvalidProperty))?;
        properties.retain(|key, _| !others.contains_key(key));
    }
    listing(vec![("key", texts(properties.keys(), Some)), ("value", texts(properties.values(), Some))], listener)
}

/// Each partition that has rows, as Hive spells it.
pub fn partitions(handle: &TableHandle, only: &[(String, String)], listener: &mut dyn Listener) -> Result<()> {
    let snapshot = At::Latest.snapshot(handle)?;
    let (schema, names) = (&snapshot.metadata().schema, &snapshot.metadata().partition_columns);
    let unknown =
        only.iter().map(|(name, _)| name.as_str()).find(|name| names.iter().all(|own| fold(own) != fold(name)));
    if let Some(name) = unknown.or(names.is_empty().then_some("any column")) {
        return Err(not_partitioned_by(handle.location(), name));
    }
    let mut found = std::collections::BTreeSet::new();
    for file in snapshot.files()? {
        let value = |name: &String| {
            let value = schema.field(name).and_then(|field| snapshot.partition_text(&file, field));
            value.filter(|text| !text.is_empty()).unwrap_or("__HIVE_DEFAULT_PARTITION__")
        };
        if only.iter().all(|(name, wanted)| value(name) == wanted) {
            found.insert(Vec::from_iter(names.iter().map(|name| format!("{name}={}", value(name)))).join("/"));
        }
    }
    listing(vec![("partition", texts(found, Some))], listener)
}

impl Session {
    pub(super) fn show_create(&self, name: &TableName, listener: &mut dyn Listener) -> Result<()> {
        let snapshot = At::Latest.snapshot(&self.catalog.handle(name)?)?;
        let parts = match name {
            TableName::Named(parts) => parts.clone(),
            TableName::Path(path) => vec!["delta".into(), path.clone()],
        };
        let statement = lakegate::definition::create_statement(&parts, snapshot.metadata(), &[]);
        listing(vec![("createtab_stmt", texts([statement], Some))], listener)
    }

    pub(super) fn describe(&self, name: &TableName, listener: &mut dyn Listener) -> Result<()> {
        let (schema, partitions) = match self.catalog.find(name)? {
            Entry::Frame(frame) => (frame.columns, Vec::new()),
            Entry::Source(source) => (source.columns, Vec::new()),
            Entry::Delta(delta) => {
                let metadata = At::Latest.snapshot(&delta.handle)?.metadata().clone();
                (delta.declared.unwrap_or(metadata.schema), metadata.partition_columns)
            }
        };
        let data_type = |field: &lakegate_rules::Field| {
            let declared = field.metadata.get(DECLARED_TEXT_KEY).and_then(|it| it.as_str());
            Some(declared.map_or_else(|| spark_spelling(&type_ddl(&field.data_type)), str::to_owned))
        };
        let columns = vec![
            ("col_name", texts(&schema.fields, |field| Some(&field.name))),
            ("data_type", texts(&schema.fields, data_type)),
            ("comment", texts(&schema.fields, |field| field.comment())),
            ("nullable", flags(schema.fields.iter().map(|field| field.nullable))),
            ("partition", flags(schema.fields.iter().map(|field| partitions.contains(&field.name)))),
        ];
        listing(columns, listener)
    }

    /// Without a database, it lists the tables of all.
    pub(super) fn show_tables(
        &self,
        database: Option<String>,
        pattern: Option<&str>,
        listener: &mut dyn Listener,
    ) -> Result<()> {
        let warehouse = self.catalog.folder(&[])?;
        let stored = lakegate::warehouse::tables_in(&warehouse)?.into_iter().filter(|path| !path.is_empty());
        let declared = self.catalog.declared_names().map(|name| (name.replace('.', "/"), true));
        let named = |(path, is_temporary): (String, bool)| {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("default", &path));
            (folder.replace('/', "."), name.to_owned(), is_temporary)
        };
        let mut tables: Vec<_> = stored.map(|path| (path, false)).chain(declared).map(named).collect();
        let (database, pattern) = (database.or(self.catalog.database.clone()), pattern.map(name_pattern).transpose()?);
        tables.retain(|(namespace, name, _)| {
            database.as_ref().is_none_or(|it| fold(it) == fold(namespace))
                && pattern.as_ref().is_none_or(|it| it.is_match(name))
        });
        tables.sort();
        let columns = vec![
            ("namespace", texts(&tables, |table| Some(&table.0))),
            ("tableName", texts(&tables, |table| Some(&table.1))),
            ("isTemporary", flags(tables.iter().map(|table| table.2))),
        ];
        listing(columns, listener)
    }
}

/// Spark shows a type in lower case. A struct keeps its spelling, for the sake of its fields' names.
fn spark_spelling(ddl: &str) -> String {
    if ddl.contains("STRUCT") { ddl.to_owned() } else { ddl.to_lowercase() }
}

/// Spark's `a*|b*`, or Flink's `a%`.
fn name_pattern(pattern: &str) -> Result<regex::Regex> {
    let choice = |choice: &str| choice.trim().split(['*', '%']).map(regex::escape).collect::<Vec<_>>().join(".*");
    regex::Regex::new(&format!("(?i)^({})$", pattern.split('|').map(choice).collect::<Vec<_>>().join("|")))
        .map_err(Error::coded(Code::InvalidStatement))
}
