//! The `metaData` action, and a table's metadata from and to it.

use std::collections::BTreeMap;

use lakegate_error::{Result, error};
use lakegate_rules::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Metadata,
    mapping::{Assigner, MAX_ID, Mapping},
};

/// A map of text in the log, where any value may be null.
pub(crate) type TextMap = BTreeMap<String, Option<String>>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredMetadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Value,
    /// Delta Live Tables makes a table before it knows the schema.
    pub schema_string: Option<String>,
    pub partition_columns: Vec<String>,
    pub configuration: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

impl Metadata {
    pub(crate) fn from_stored(stored: StoredMetadata, location: &str) -> Result<Self> {
        let StoredMetadata { id, name, description, partition_columns, created_time, .. } = stored;
        let unreadable = |cause: serde_json::Error| {
            error!(UnsupportedFeature, "cannot read the schema of {table}: {cause}", table = location, cause)
        };
        let text = stored.schema_string.filter(|text| !text.is_empty());
        let schema = text.as_deref().map(serde_json::from_str).transpose().map_err(unreadable)?.unwrap_or_default();
        let stored_schema = text.filter(|text| text.contains("\"void\"")).and_then(|text| text.parse().ok());
        let properties = stored.configuration.into_iter().flatten().filter_map(|(key, value)| Some((key, value?)));
        Ok(Self {
            id,
            name,
            description,
            schema,
            partition_columns,
            properties: properties.collect(),
            created_time,
            clustering_columns: Vec::new(),
            stored_schema,
        })
    }

    pub(crate) fn to_stored(&self) -> StoredMetadata {
        let mut metadata = self.clone();
        let schema = match &self.stored_schema {
            Some(earlier) => self.schema.with_void_fields_of(earlier, |name, about| metadata.map_void(name, about)),
            None => json!(self.schema),
        };
        let Self { id, name, description, partition_columns, properties, created_time, .. } = metadata;
        StoredMetadata {
            id,
            name,
            description,
            format: json!({"provider": "parquet", "options": {}}),
            schema_string: Some(schema.to_string()),
            partition_columns,
            configuration: Some(properties.into_iter().map(|(key, value)| (key, Some(value))).collect()),
            created_time,
        }
    }

    /// How many fields of Spark's type `void` the stored schema has. They are no part of [`Self::schema`].
    pub fn void_count(&self) -> usize {
        self.stored_schema.as_ref().map_or(0, |schema| schema.to_string().matches(r#":"void""#).count())
    }

    /// Column mapping wants an id and a physical name on every field, a `void` one too.
    fn map_void(&mut self, name: &str, about: &mut Map<String, Value>) {
        if Mapping::of(self) != Mapping::None {
            let mut alone = Schema::new(vec![Field { metadata: about.clone(), ..Field::new(name, DataType::Boolean) }]);
            let last_id = Assigner::of(self).assign_in_place(&mut alone);
            self.properties.insert(MAX_ID.into(), last_id.to_string());
            *about = alone.fields.remove(0).metadata;
        }
    }
}
