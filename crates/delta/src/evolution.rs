//! What Delta's features ask of a commit that changes the table's metadata.

use lakegate_error::{Code, Error, Result, error};
use lakegate_rules::fold;
use uuid::Uuid;

use crate::{
    Metadata, Protocol, Snapshot, TYPE_CHANGES,
    feature_names::{COLUMNS, ENABLED, IN_COMMIT_TIMESTAMPS, RESERVED_COLUMNS, SUSPENDED},
    mapping::{Assigner, MAX_ID, MODE, Mapping},
    protocol::is_protocol_request,
};

const TIMESTAMPS_SINCE: [&str; 2] =
    ["delta.inCommitTimestampEnablementVersion", "delta.inCommitTimestampEnablementTimestamp"];

/// Whether a table can have this metadata after `base`, or from its start.
pub fn check_metadata(base: Option<&Snapshot>, metadata: &Metadata) -> Result<()> {
    complete(base, &mut metadata.clone(), 0).map(drop)
}

/// Fills in what the features keep in the metadata, and returns the protocol that goes with it.
/// `timestamp` is the commit's.
pub(crate) fn complete(base: Option<&Snapshot>, metadata: &mut Metadata, timestamp: i64) -> Result<Protocol> {
    let protocol = Protocol::needed_for(base.map(Snapshot::protocol), metadata)?;
    let before = base.map(Snapshot::metadata);
    refuse_ignored_settings(before, metadata)?;
    // Spark takes these as orders, and stores only their effect.
    let is_stored = |key: &String| before.is_some_and(|before| before.properties.contains_key(key));
    metadata.properties.retain(|key, _| !is_protocol_request(key) || is_stored(key));
    map_columns(before, metadata)?;
    check_clustering(metadata)?;
    check_change_feed(metadata)?;

    if metadata.is_enabled(ENABLED) {
        if metadata.is_enabled(SUSPENDED) {
            return Err(error!(InvalidProperty, "rows cannot be tracked while {key} is set", key = SUSPENDED));
        }
        for (key, prefix) in COLUMNS {
            let name = before.and_then(|before| before.property(key)).map(str::to_owned);
            metadata.properties.insert(key.into(), name.unwrap_or_else(|| format!("{prefix}{}", Uuid::new_v4())));
        }
    }
    metadata.properties.retain(|key, _| !TIMESTAMPS_SINCE.contains(&key.as_str()));
    if let Some(base) = base.filter(|_| metadata.is_enabled(IN_COMMIT_TIMESTAMPS)) {
        for (key, now) in TIMESTAMPS_SINCE.into_iter().zip([base.version() as i64 + 1, timestamp]) {
            let since = match base.metadata().is_enabled(IN_COMMIT_TIMESTAMPS) {
                true => base.metadata().property(key).map(str::to_owned),
                false => Some(now.to_string()),
            };
            metadata.properties.extend(since.map(|since| (key.to_owned(), since)));
        }
    }
    Ok(protocol)
}

/// Another engine may have set these, as they bind no writer. Nobody should think that lakegate obeys them.
fn refuse_ignored_settings(before: Option<&Metadata>, metadata: &Metadata) -> Result<()> {
    let ignored = |metadata: &Metadata| {
        let has_no_statistics = metadata.is_disabled("delta.checkpoint.writeStatsAsJson")
            && !metadata.is_enabled("delta.checkpoint.writeStatsAsStruct");
        [
            has_no_statistics.then_some("delta.checkpoint.writeStatsAsJson=false without writeStatsAsStruct=true"),
            metadata.is_enabled("delta.tuneFileSizesForRewrites").then_some("delta.tuneFileSizesForRewrites"),
        ]
    };
    let earlier = before.map(ignored).unwrap_or_default();
    match ignored(metadata).into_iter().flatten().find(|setting| !earlier.contains(&Some(setting))) {
        Some(setting) => Err(error!(UnsupportedFeature, "lakegate does not support {setting}")),
        None => Ok(()),
    }
}

fn map_columns(before: Option<&Metadata>, metadata: &mut Metadata) -> Result<()> {
    let (mode, earlier) = (Mapping::of(metadata), before.map(Mapping::of));
    if let Some(last_id) = before.and_then(|before| before.property(MAX_ID)) {
        metadata.properties.insert(MAX_ID.into(), last_id.into());
    }
    let last_id = match (earlier.unwrap_or(mode), mode) {
        (Mapping::None, Mapping::None) => return Ok(()),
        (Mapping::None, Mapping::Name) => Assigner::of(metadata).assign_in_place(&mut metadata.schema),
        (earlier, _) if earlier == mode => Assigner::of(metadata).assign(&mut metadata.schema),
        _ => {
            let message = format!("{MODE} can change only from none to name: the table's files could not be read");
            return Err(Error::new(Code::UnsupportedFeature, message)
                .with_hint("load the rows into a new table that has the other mode"));
        }
    };
    metadata.properties.insert(MAX_ID.into(), last_id.to_string());
    Ok(())
}

fn check_clustering(metadata: &Metadata) -> Result<()> {
    let refuse = |what: String| {
        let error = error!(FieldInUse, "the table uses the Delta feature clustering, so it cannot {what}");
        Err(error.with_hint("change its CLUSTER BY in Spark first"))
    };
    if !metadata.clustering_columns.is_empty() && !metadata.partition_columns.is_empty() {
        return refuse("be partitioned".into());
    }
    let is_gone = |path: &&_| Mapping::of(metadata).fields_along(&metadata.schema, path).is_none();
    metadata.clustering_columns.iter().find(is_gone).map_or(Ok(()), |path| refuse(format!("lose its column {path}")))
}

fn check_change_feed(metadata: &Metadata) -> Result<()> {
    let is_reserved = |name: &&str| metadata.schema.fields.iter().any(|field| fold(&field.name) == *name);
    match RESERVED_COLUMNS.into_iter().filter(|_| metadata.has_change_feed()).find(is_reserved) {
        Some(name) => {
            Err(error!(ImpossibleChange, "{name} is reserved in a table with delta.enableChangeDataFeed", name)
                .with_hint(format!("give the field another column with lakegate.aliases={name}=OTHER_NAME")))
        }
        None => Ok(()),
    }
}

impl Snapshot {
    /// What it takes to read this version's files under its schema. `DROP FEATURE` may have taken that away since.
    pub fn features_for_its_files(&self) -> Vec<&'static str> {
        let was_widened = self.metadata().schema.walk().iter().any(|(_, it)| it.metadata.contains_key(TYPE_CHANGES));
        let widening = ["typeWidening", "typeWidening-preview"].into_iter();
        widening.filter(|feature| was_widened && self.protocol().supports(feature)).collect()
    }
}

impl Metadata {
    /// This metadata with the schema and partitions of an earlier version, whose files it must then read.
    /// The properties are the policy, which does not rewind.
    pub fn restored_to(&self, old: &Snapshot) -> Result<Self> {
        let Metadata { mut schema, partition_columns, .. } = old.metadata().clone();
        match (old.mapping(), Mapping::of(self)) {
            (Mapping::None, Mapping::Name) => _ = Assigner::of(self).assign_in_place(&mut schema),
            (then, now) if then == now => {}
            _ => {
                return Err(error!(
                    UnsupportedFeature,
                    "cannot restore version {version}: {MODE} has changed",
                    version = old.version()
                ));
            }
        }
        Ok(Self { schema, partition_columns, ..self.clone() })
    }
}
