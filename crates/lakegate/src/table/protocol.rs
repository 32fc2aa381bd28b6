//! Which of Delta's features a table needs, and which of them lakegate honours.

use lakegate_rules::DataType;
use serde::{Deserialize, Serialize};

use super::Metadata;
use crate::{Error, Result, expressions::GENERATION_KEY};

/// From these versions on, a protocol lists its features by name.
const LISTING_READER: u32 = 3;
const LISTING_WRITER: u32 = 7;

/// The features that came with each older writer version.
const LEGACY_FEATURES: [(&str, u32); 7] = [
    ("appendOnly", 2),
    ("invariants", 2),
    ("checkConstraints", 3),
    ("changeDataFeed", 4),
    ("generatedColumns", 4),
    ("columnMapping", 5),
    ("identityColumns", 6),
];
const HONOURED_READER_FEATURES: [&str; 4] =
    ["timestampNtz", "typeWidening", "typeWidening-preview", "vacuumProtocolCheck"];
const HONOURED_WRITER_FEATURES: [&str; 2] = ["appendOnly", "changeDataFeed"];

/// The prefixes of field metadata that put a feature to use.
const FIELD_FEATURES: [(&str, &str); 2] =
    [("delta.identity.", "identityColumns"), ("CURRENT_DEFAULT", "allowColumnDefaults")];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

impl Protocol {
    const PLAIN: Self =
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None };

    /// The lowest protocol that can carry `metadata` and keeps all that `current` has.
    pub fn needed_for(current: Option<&Self>, metadata: &Metadata) -> Result<Self> {
        if let Some((feature, cause)) = unhonoured_in_use(metadata) {
            return Err(Error::unsupported(format!(
                "{cause} needs the Delta feature {feature}, which lakegate does not support"
            )));
        }
        let mut protocol = current.cloned().unwrap_or(Self::PLAIN);
        let has_widening = protocol.supports("typeWidening-preview");
        let has_required_field = metadata.schema.walk().iter().any(|(_, field)| !field.nullable);
        for (feature, needed) in [
            ("appendOnly", metadata.append_only()),
            ("invariants", has_required_field),
            ("checkConstraints", metadata.constraints().next().is_some()),
            ("generatedColumns", metadata.schema.fields.iter().any(|it| it.metadata.contains_key(GENERATION_KEY))),
            ("changeDataFeed", metadata.is_enabled("delta.enableChangeDataFeed")),
            ("timestampNtz", metadata.schema.contains(&|data_type| *data_type == DataType::TimestampNtz)),
            ("typeWidening", metadata.type_widening() && !has_widening),
        ] {
            if needed {
                protocol.add(feature);
            }
        }
        for key in metadata.properties.keys() {
            let Some(feature) = key.strip_prefix("delta.feature.") else { continue };
            if !is_honoured(feature) && !protocol.supports(feature) {
                return Err(Error::unsupported(format!("{key} asks for a feature that lakegate does not support")));
            }
            protocol.add(feature);
        }
        Ok(protocol)
    }

    /// Whether the table's writers may use this feature.
    pub fn supports(&self, feature: &str) -> bool {
        match self.min_writer_version {
            LISTING_WRITER.. => self.writer_features.iter().flatten().any(|listed| listed == feature),
            version => legacy_version(feature).is_some_and(|since| since <= version),
        }
    }

    fn add(&mut self, feature: &str) {
        if self.supports(feature) {
            return;
        }
        if self.min_writer_version < LISTING_WRITER {
            if let Some(version) = legacy_version(feature) {
                self.min_writer_version = version;
                return;
            }
            let implied = LEGACY_FEATURES.iter().filter(|(name, _)| self.supports(name));
            self.writer_features = Some(implied.map(|(name, _)| name.to_string()).collect());
            self.min_writer_version = LISTING_WRITER;
        }
        self.writer_features.get_or_insert_default().push(feature.into());
        if HONOURED_READER_FEATURES.contains(&feature) {
            let listed = self.reader_features.get_or_insert_default();
            if self.min_reader_version == 2 {
                listed.push("columnMapping".into());
            }
            listed.push(feature.into());
            self.min_reader_version = LISTING_READER;
        }
    }

    /// What keeps lakegate from reading the table, if anything does.
    pub(super) fn obstacle_to_reading(&self, metadata: &Metadata) -> Option<String> {
        if self.min_reader_version > LISTING_READER {
            return Some(format!("Delta reader version {}", self.min_reader_version));
        }
        let maps_columns =
            metadata.property("delta.columnMapping.mode").is_some_and(|mode| !mode.eq_ignore_ascii_case("none"));
        if maps_columns && self.min_reader_version > 1 {
            return Some("the Delta feature columnMapping (column mapping)".into());
        }
        name_unhonoured(&self.reader_features)
    }

    pub(super) fn obstacle_to_writing(&self, metadata: &Metadata) -> Option<String> {
        if self.min_writer_version > LISTING_WRITER {
            return Some(format!("Delta writer version {}", self.min_writer_version));
        }
        let in_use = || unhonoured_in_use(metadata).map(|(name, cause)| format!("the Delta feature {name} ({cause})"));
        self.obstacle_to_reading(metadata).or_else(|| name_unhonoured(&self.writer_features)).or_else(in_use)
    }
}

fn legacy_version(feature: &str) -> Option<u32> {
    LEGACY_FEATURES.iter().find(|(name, _)| *name == feature).map(|(_, version)| *version)
}

fn is_honoured(feature: &str) -> bool {
    HONOURED_READER_FEATURES.contains(&feature) || HONOURED_WRITER_FEATURES.contains(&feature)
}

/// Leaves out the features that ask nothing of anyone until the metadata puts them to use.
fn name_unhonoured(listed: &Option<Vec<String>>) -> Option<String> {
    let is_dormant = |name: &str| legacy_version(name).is_some() || FIELD_FEATURES.iter().any(|(_, of)| *of == name);
    let names = listed.iter().flatten().map(String::as_str);
    match &names.filter(|name| !is_honoured(name) && !is_dormant(name)).collect::<Vec<_>>()[..] {
        [] => None,
        [name] => Some(format!("the Delta feature {name}")),
        names => Some(format!("the Delta features {}", names.join(", "))),
    }
}

/// A feature that lakegate does not honour, with the property or column that uses it.
fn unhonoured_in_use(metadata: &Metadata) -> Option<(&'static str, String)> {
    let by_property = metadata.properties.iter().find_map(|(key, value)| {
        let feature = switched_on(&key.to_ascii_lowercase(), &value.trim().to_ascii_lowercase())?;
        Some((feature, format!("the property {key}")))
    });
    by_property.or_else(|| {
        metadata.schema.walk().into_iter().find_map(|(path, field)| {
            let is_marked = |prefix| field.metadata.keys().any(|key| key.starts_with(prefix));
            let (_, feature) = FIELD_FEATURES.into_iter().find(|(prefix, _)| is_marked(*prefix))?;
            Some((feature, format!("the column {path}")))
        })
    })
}

fn switched_on(key: &str, value: &str) -> Option<&'static str> {
    Some(match (key.strip_prefix("delta.")?, value) {
        ("columnmapping.mode", mode) if mode != "none" => "columnMapping",
        ("enabledeletionvectors", "true") => "deletionVectors",
        ("enablerowtracking", "true") => "rowTracking",
        ("enableincommittimestamps", "true") => "inCommitTimestamp",
        ("enablevariantshredding", "true") => "variantShredding",
        ("checkpointpolicy", "v2") => "v2Checkpoint",
        (key, "true") if key.starts_with("enableicebergcompat") => "icebergCompat",
        ("universalformat.enabledformats", formats) if formats.contains("iceberg") => "icebergCompat",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use lakegate_rules::{Field, Schema};

    use super::*;

    fn metadata(data_type: DataType, properties: &[(&str, &str)]) -> Metadata {
        let properties = properties.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        Metadata::new(Schema::new(vec![Field::new("v", data_type)]), vec![], properties)
    }

    #[test]
    fn the_protocol_rises_only_as_far_as_needed() {
        let versions = |metadata| {
            let protocol = Protocol::needed_for(None, &metadata).unwrap();
            (protocol.min_reader_version, protocol.min_writer_version)
        };
        assert_eq!(versions(metadata(DataType::Long, &[("delta.appendOnly", "true")])), (1, 2));
        assert_eq!(versions(metadata(DataType::Long, &[("delta.enableChangeDataFeed", "true")])), (1, 4));
        assert_eq!(versions(metadata(DataType::Long, &[("delta.enableTypeWidening", "true")])), (3, 7));
    }

    #[test]
    fn listing_features_keeps_those_of_the_older_version() {
        let current = Protocol { min_writer_version: 3, ..Protocol::PLAIN };
        let raised = Protocol::needed_for(Some(&current), &metadata(DataType::array(DataType::TimestampNtz), &[]));
        let raised = raised.unwrap();
        assert_eq!(raised.reader_features.unwrap(), ["timestampNtz"]);
        assert_eq!(raised.writer_features.unwrap(), ["appendOnly", "invariants", "checkConstraints", "timestampNtz"]);
    }

    #[test]
    fn a_property_that_needs_another_feature_is_refused_by_name() {
        for (key, value) in [("delta.enableDeletionVectors", "TRUE"), ("delta.feature.rowTracking", "supported")] {
            let error = Protocol::needed_for(None, &metadata(DataType::Long, &[(key, value)])).unwrap_err();
            assert!(error.message.contains(key), "{error}");
        }
    }

    #[test]
    fn an_older_feature_is_an_obstacle_only_in_use() {
        let protocol = Protocol { min_reader_version: 2, min_writer_version: 6, ..Protocol::PLAIN };
        assert_eq!(protocol.obstacle_to_writing(&metadata(DataType::Long, &[])), None);
        let mut counted = metadata(DataType::Long, &[]);
        counted.schema.fields[0].metadata.insert("delta.identity.start".into(), 1.into());
        assert_eq!(protocol.obstacle_to_reading(&counted), None);
        assert!(protocol.obstacle_to_writing(&counted).unwrap().contains("identityColumns"));
    }
}
