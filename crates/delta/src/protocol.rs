//! Which of Delta's features a table needs, and which of them lakegate honours.

use lakegate_error::{Result, error};
use lakegate_rules::{DataType, GENERATION_KEY, keys::FEATURE_PREFIX};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Metadata,
    feature_names::{ENABLED, IN_COMMIT_TIMESTAMPS},
    mapping::Mapping,
};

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
const HONOURED_READER_FEATURES: [&str; 7] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
];
const HONOURED_WRITER_FEATURES: [&str; 8] = [
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "domainMetadata",
    "generatedColumns",
    "inCommitTimestamp",
    "invariants",
    "rowTracking",
];
/// Honoured in a table that has them, but only another engine can give them to one. The variant features ask nothing
/// until a column has the type, and then the schema is refused.
const INHERITED_FEATURES: [&str; 6] = [
    "checkpointProtection",
    "clustering",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];
/// A writer feature that no other writer knows, so that each of them refuses the table.
const EXCLUSIVE_FEATURE: &str = "lakegate";
/// The key of field metadata that lists the narrower types which files may still have.
pub const TYPE_CHANGES: &str = "delta.typeChanges";
const MIN_READER_KEY: &str = "delta.minReaderVersion";
const MIN_WRITER_KEY: &str = "delta.minWriterVersion";

/// The prefixes of field metadata that put a feature to use.
const FIELD_FEATURES: [(&str, &str); 2] =
    [("delta.identity.", "identityColumns"), ("CURRENT_DEFAULT", "allowColumnDefaults")];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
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
            return Err(error!(
                UnsupportedFeature,
                "{cause} needs the Delta feature {feature}, which lakegate does not support", cause, feature
            ));
        }
        let mut protocol = current.cloned().unwrap_or(Self::PLAIN);
        let asked = |key| metadata.property(key).and_then(|version| version.parse().ok()).unwrap_or(1);
        protocol.raise_to(asked(MIN_READER_KEY), asked(MIN_WRITER_KEY));
        let has_widening = protocol.supports("typeWidening-preview");
        let has_required_field = metadata.schema.walk().iter().any(|(_, field)| !field.nullable);
        for (feature, needed) in [
            ("appendOnly", metadata.append_only()),
            ("invariants", has_required_field),
            ("checkConstraints", metadata.constraints().next().is_some()),
            ("generatedColumns", metadata.schema.fields.iter().any(|it| it.metadata.contains_key(GENERATION_KEY))),
            ("changeDataFeed", metadata.has_change_feed()),
            ("columnMapping", Mapping::of(metadata) != Mapping::None),
            ("deletionVectors", metadata.is_enabled("delta.enableDeletionVectors")),
            ("inCommitTimestamp", metadata.is_enabled(IN_COMMIT_TIMESTAMPS)),
            ("rowTracking", metadata.is_enabled(ENABLED)),
            (
                "v2Checkpoint",
                metadata.property("delta.checkpointPolicy").is_some_and(|it| it.eq_ignore_ascii_case("v2")),
            ),
            ("timestampNtz", metadata.schema.contains(&|data_type| *data_type == DataType::TimestampNtz)),
            ("typeWidening", metadata.type_widening() && !has_widening),
        ] {
            if needed {
                protocol.add(feature);
            }
        }
        for key in metadata.properties.keys() {
            let Some(feature) = key.strip_prefix(FEATURE_PREFIX) else { continue };
            if !is_honoured(feature) && !protocol.supports(feature) {
                return Err(error!(UnsupportedFeature, "{key} asks for a feature that lakegate does not support", key));
            }
            protocol.add(feature);
        }
        if current != Some(&protocol) {
            protocol.drop_idle_lists();
        }
        Ok(protocol)
    }

    /// Some writers leave empty lists in an older protocol, where they mean nothing and must not be filled.
    pub(crate) fn drop_idle_lists(&mut self) {
        self.reader_features.take_if(|_| self.min_reader_version < LISTING_READER);
        self.writer_features.take_if(|_| self.min_writer_version < LISTING_WRITER);
    }

    /// Gives the table lakegate's own feature, or takes it away.
    pub(crate) fn set_exclusive(&mut self, is_exclusive: bool) {
        if is_exclusive {
            self.add(EXCLUSIVE_FEATURE);
        } else if self.supports(EXCLUSIVE_FEATURE) {
            self.writer_features.iter_mut().for_each(|listed| listed.retain(|name| name != EXCLUSIVE_FEATURE));
            self.stop_listing();
        }
    }

    /// Goes back to the older writer version that has just the listed features, if there is one. More writers know it.
    fn stop_listing(&mut self) {
        let listed = self.writer_features.as_ref().map_or(0, Vec::len);
        let has_the_same = |version: &u32| {
            let mut implied = LEGACY_FEATURES.iter().filter(|(_, since)| since <= version);
            implied.clone().count() == listed && implied.all(|(name, _)| self.supports(name))
        };
        if let Some(version) =
            (2..LISTING_WRITER).find(has_the_same).filter(|_| self.min_reader_version < LISTING_READER)
        {
            (self.min_writer_version, self.writer_features) = (version, None);
        }
    }

    /// Whether the table's writers may use this feature.
    pub fn supports(&self, feature: &str) -> bool {
        match self.min_writer_version {
            LISTING_WRITER.. => self.writer_features.iter().flatten().any(|listed| listed == feature),
            version => legacy_version(feature).is_some_and(|since| since <= version),
        }
    }

    /// Whether readers must heed `delta.columnMapping.mode`.
    pub(crate) fn maps_columns(&self) -> bool {
        self.min_reader_version == 2 || self.reader_features.iter().flatten().any(|name| name == "columnMapping")
    }

    /// Whether this protocol is all that a property asks for.
    pub fn fulfils(&self, key: &str, value: &str) -> bool {
        match key {
            MIN_READER_KEY => value.parse().is_ok_and(|asked: u32| asked <= self.min_reader_version),
            MIN_WRITER_KEY => value.parse().is_ok_and(|asked: u32| asked <= self.min_writer_version),
            _ => key.strip_prefix(FEATURE_PREFIX).is_some_and(|feature| self.supports(feature)),
        }
    }

    /// Keeps every feature. A version that lists them starts with those that the older one implied.
    fn raise_to(&mut self, reader: u32, writer: u32) {
        if reader == 2 && self.min_reader_version < 2 {
            self.min_reader_version = 2;
            self.add("columnMapping");
        }
        let writer = if reader >= LISTING_READER { LISTING_WRITER } else { writer };
        if writer >= LISTING_WRITER && self.min_writer_version < LISTING_WRITER {
            let implied = LEGACY_FEATURES.iter().filter(|(name, _)| self.supports(name));
            self.writer_features = Some(implied.map(|(name, _)| name.to_string()).collect());
        }
        self.min_writer_version = self.min_writer_version.max(writer);
        if reader >= LISTING_READER && self.min_reader_version < LISTING_READER {
            self.reader_features = Some(Vec::from_iter(self.supports("columnMapping").then(|| "columnMapping".into())));
            self.min_reader_version = LISTING_READER;
        }
    }

    pub(crate) fn add(&mut self, feature: &str) {
        let binds_readers = HONOURED_READER_FEATURES.contains(&feature);
        let list = |listed: &mut Option<Vec<String>>| {
            listed
                .iter_mut()
                .filter(|listed| !listed.iter().any(|it| it == feature))
                .for_each(|it| it.push(feature.into()));
        };
        match legacy_version(feature) {
            Some(writer) => self.raise_to(if binds_readers { 2 } else { 1 }, writer),
            None => self.raise_to(if binds_readers { LISTING_READER } else { 1 }, LISTING_WRITER),
        }
        list(&mut self.writer_features);
        if binds_readers {
            list(&mut self.reader_features);
        }
        if feature == "rowTracking" {
            self.add("domainMetadata");
        }
    }

    /// What keeps lakegate from reading the table, if anything does.
    pub(crate) fn obstacle_to_reading(&self, metadata: &Metadata) -> Option<String> {
        if self.min_reader_version > LISTING_READER {
            return Some(format!("Delta reader version {}", self.min_reader_version));
        }
        name_unhonoured(&self.reader_features).or_else(|| unknown_type_change(metadata))
    }

    pub(crate) fn obstacle_to_writing(&self, metadata: &Metadata) -> Option<String> {
        if self.min_writer_version > LISTING_WRITER {
            return Some(format!("Delta writer version {}", self.min_writer_version));
        }
        if Mapping::of(metadata) != Mapping::None && !self.maps_columns() {
            return Some("delta.columnMapping.mode under a protocol without the feature columnMapping".into());
        }
        let in_use = || unhonoured_in_use(metadata).map(|(name, cause)| format!("the Delta feature {name} ({cause})"));
        self.obstacle_to_reading(metadata).or_else(|| name_unhonoured(&self.writer_features)).or_else(in_use)
    }
}

/// Whether a property asks for a protocol, and means nothing after that.
pub(crate) fn is_protocol_request(key: &str) -> bool {
    key.starts_with(FEATURE_PREFIX) || [MIN_READER_KEY, MIN_WRITER_KEY].contains(&key)
}

/// Files are read by casting them, which is right only for the changes that Delta defines.
fn unknown_type_change(metadata: &Metadata) -> Option<String> {
    let is_known = |change: &Value| match ["fromType", "toType"].map(|end| DataType::deserialize(&change[end])) {
        [Ok(DataType::Date), Ok(DataType::TimestampNtz)] => true,
        [Ok(from), Ok(to)] => from.is_assignable_to(&to) && from != DataType::TimestampNtz,
        _ => false,
    };
    metadata.schema.walk().into_iter().find_map(|(path, field)| {
        let change = field.metadata.get(TYPE_CHANGES)?.as_array()?.iter().find(|change| !is_known(change))?;
        Some(format!("typeWidening from {} to {} in the column {path}", change["fromType"], change["toType"]))
    })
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
    match &names
        .filter(|name| !is_honoured(name) && !INHERITED_FEATURES.contains(name) && !is_dormant(name))
        .filter(|name| *name != EXCLUSIVE_FEATURE)
        .collect::<Vec<_>>()[..]
    {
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
        ("compatibility.symlinkformatmanifest.enabled", "true") => "symlinkFormatManifest",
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
    fn an_exclusive_table_gets_its_protocol_back() {
        for writer in [2, 4] {
            let before = Protocol { min_writer_version: writer, ..Protocol::PLAIN };
            let mut protocol = before.clone();
            protocol.set_exclusive(true);
            assert!(protocol.supports("lakegate") && protocol.min_reader_version == 1);
            protocol.set_exclusive(false);
            assert_eq!(protocol, before);
        }
    }

    #[test]
    fn an_older_protocol_gains_no_list_of_features() {
        let current = Protocol { reader_features: Some(vec![]), writer_features: Some(vec![]), ..Protocol::PLAIN };
        let feed = metadata(DataType::Long, &[("delta.enableChangeDataFeed", "true")]);
        let expected = Protocol { min_writer_version: 4, ..Protocol::PLAIN };
        assert_eq!(Protocol::needed_for(Some(&current), &feed).unwrap(), expected);
    }

    #[test]
    fn a_property_that_needs_another_feature_is_refused_by_name() {
        for (key, value) in [("delta.enableIcebergCompatV2", "TRUE"), ("delta.feature.variantType", "supported")] {
            let error = Protocol::needed_for(None, &metadata(DataType::Long, &[(key, value)])).unwrap_err();
            assert!(error.to_string().contains(key), "{error}");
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
