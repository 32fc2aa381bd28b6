//! A table's identity, schema and properties.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use lakegate_rules::Schema;
use serde_json::json;
use uuid::Uuid;

use super::actions::StoredMetadata;
use crate::{Error, Result};

const DEFAULT_CHECKPOINT_INTERVAL: u64 = 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Metadata {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub schema: Schema,
    pub partition_columns: Vec<String>,
    pub properties: BTreeMap<String, String>,
    /// Milliseconds since 1970.
    pub created_time: Option<i64>,
}

impl Metadata {
    /// The metadata of a new table.
    pub fn new(schema: Schema, partition_columns: Vec<String>, properties: BTreeMap<String, String>) -> Self {
        let (id, created_time) = (Uuid::new_v4().to_string(), Some(Utc::now().timestamp_millis()));
        Self { id, name: None, description: None, schema, partition_columns, properties, created_time }
    }

    /// Delta's own keys match in any case.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.property(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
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
        self.property("delta.deletedFileRetentionDuration").map_or(Some(TimeDelta::weeks(1)), parse_interval)
    }

    pub(super) fn checkpoint_interval(&self) -> u64 {
        let interval = self.property("delta.checkpointInterval").and_then(|text| text.parse().ok());
        interval.filter(|&commits| commits > 0).unwrap_or(DEFAULT_CHECKPOINT_INTERVAL)
    }

    pub(super) fn from_stored(stored: StoredMetadata, location: &str) -> Result<Self> {
        let schema = serde_json::from_str(&stored.schema_string)
            .map_err(|cause| Error::unsupported(format!("cannot read the schema of {location}: {cause}")))?;
        let properties = stored.configuration.into_iter().flatten().filter_map(|(key, value)| Some((key, value?)));
        let StoredMetadata { id, name, description, partition_columns, created_time, .. } = stored;
        Ok(Self { id, name, description, schema, partition_columns, properties: properties.collect(), created_time })
    }

    pub(super) fn to_stored(&self) -> StoredMetadata {
        let Self { id, name, description, schema, partition_columns, properties, created_time } = self.clone();
        StoredMetadata {
            id,
            name,
            description,
            format: json!({"provider": "parquet", "options": {}}),
            schema_string: json!(schema).to_string(),
            partition_columns,
            configuration: Some(properties.into_iter().map(|(key, value)| (key, Some(value))).collect()),
            created_time,
        }
    }
}

/// Reads Spark's `interval 1 week 2 days`, in which the first word is optional.
fn parse_interval(text: &str) -> Option<TimeDelta> {
    let text = text.to_ascii_lowercase();
    let words: Vec<_> = text.trim_start_matches("interval").split_whitespace().collect();
    let mut total = None;
    for pair in words.chunks(2) {
        let unit = match pair.get(1)?.trim_end_matches('s') {
            "week" => TimeDelta::weeks(1),
            "day" => TimeDelta::days(1),
            "hour" => TimeDelta::hours(1),
            "minute" => TimeDelta::minutes(1),
            "second" => TimeDelta::seconds(1),
            "millisecond" => TimeDelta::milliseconds(1),
            _ => return None,
        };
        let count = pair[0].parse().ok().filter(|&count: &i32| count >= 0)?;
        total = Some(unit.checked_mul(count)?.checked_add(&total.unwrap_or_default())?);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_read_as_spark_writes_them() {
        assert_eq!(parse_interval("INTERVAL 1 week 2 days"), Some(TimeDelta::days(9)));
        assert_eq!(parse_interval("0 hours"), Some(TimeDelta::zero()));
        for text in ["", "interval", "7", "1 month", "-1 day"] {
            assert_eq!(parse_interval(text), None, "{text}");
        }
    }
}
