//! A table's identity, schema and properties.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use lakegate_rules::{ColumnList, FieldPath, Schema, keys, parse_interval, parse_size};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::feature_names::{CHANGE_TYPE, COLUMNS};

/// A change to one row rewrites its whole file.
/// It is a little less than a full row group, so that each file has one.
const UPSERTED_FILE_BYTES: u64 = 14 << 20;
const DEFAULT_FILE_BYTES: u64 = 128 << 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub schema: Schema,
    pub partition_columns: Vec<String>,
    pub properties: BTreeMap<String, String>,
    /// Milliseconds since 1970.
    pub created_time: Option<i64>,
    /// By physical names. The log keeps them in a domain of their own, which lakegate never changes.
    pub clustering_columns: Vec<FieldPath>,
    /// The schema as the log has it, if that may have `void` fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_schema: Option<Value>,
}

impl Metadata {
    /// The metadata of a new table.
    pub fn new(schema: Schema, partition_columns: Vec<String>, properties: BTreeMap<String, String>) -> Self {
        let (id, created_time) = (Uuid::new_v4().to_string(), Some(Utc::now().timestamp_millis()));
        Self { id, schema, partition_columns, properties, created_time, ..Self::default() }
    }

    /// Delta's own keys match in any case.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.property(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// For a switch that is on unless it is set.
    pub fn is_disabled(&self, key: &str) -> bool {
        self.property(key).is_some_and(|value| value.eq_ignore_ascii_case("false"))
    }

    pub(crate) fn interval(&self, key: &str) -> Option<TimeDelta> {
        TimeDelta::from_std(parse_interval(self.property(key)?).ok()?).ok()
    }

    fn retention(&self, key: &str, default: TimeDelta) -> Option<TimeDelta> {
        self.property(key).map_or(Some(default), |_| self.interval(key))
    }

    /// Whether Delta's features keep a column of this name in data files, beside the schema's.
    pub fn is_hidden_column(&self, name: &str) -> bool {
        name == CHANGE_TYPE || COLUMNS.iter().any(|(key, _)| self.property(key) == Some(name))
    }

    pub fn has_change_feed(&self) -> bool {
        self.is_enabled("delta.enableChangeDataFeed")
    }

    /// The size at which a data file is full.
    pub fn target_file_bytes(&self) -> u64 {
        let size = self.property("delta.targetFileSize").and_then(|text| parse_size(text).ok());
        let has_key = self.property(lakegate_rules::keys::KEY).is_some();
        size.filter(|&bytes| bytes > 0).unwrap_or(if has_key { UPSERTED_FILE_BYTES } else { DEFAULT_FILE_BYTES })
    }

    /// Each CHECK constraint's name and expression.
    pub fn constraints(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().filter_map(|(key, sql)| {
            let (prefix, name) = key.split_at_checked(keys::CONSTRAINT_PREFIX.len())?;
            prefix.eq_ignore_ascii_case(keys::CONSTRAINT_PREFIX).then_some((name, sql.as_str()))
        })
    }

    pub fn column_list(&self) -> ColumnList {
        let constraints = self.constraints().map(|(name, sql)| (name.to_owned(), sql.to_owned()));
        let key = lakegate_rules::Policy::from_readable_properties(&self.properties).key;
        ColumnList { schema: self.schema.clone(), constraints: constraints.collect(), key }
    }

    pub fn auto_compacts(&self) -> bool {
        let setting = self.property("delta.autoOptimize.autoCompact");
        setting.is_some_and(|setting| ["true", "auto", "legacy"].iter().any(|on| setting.eq_ignore_ascii_case(on)))
    }

    pub fn append_only(&self) -> bool {
        self.is_enabled("delta.appendOnly")
    }

    /// Whether a column can be widened without rewriting its files.
    pub fn type_widening(&self) -> bool {
        self.is_enabled("delta.enableTypeWidening")
    }

    /// How long removed files are kept, or `None` if the property cannot be understood.
    pub fn deleted_file_retention(&self) -> Option<TimeDelta> {
        self.retention(keys::FILE_RETENTION, TimeDelta::weeks(1))
    }

    pub(crate) fn log_retention(&self) -> Option<TimeDelta> {
        self.retention(keys::LOG_RETENTION, TimeDelta::days(30))
    }

    pub(crate) fn checkpoint_interval(&self) -> Option<u64> {
        self.property("delta.checkpointInterval")?.parse().ok().filter(|&commits| commits > 0)
    }
}
