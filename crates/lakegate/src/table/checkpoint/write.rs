//! Writes a checkpoint as one file with the classic name, which every reader finds, V2 tables' included.

use std::sync::Arc;

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema},
    json::ReaderBuilder,
};
use chrono::{TimeDelta, Utc};
use lakegate_rules::keys;
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    file::properties::{EnabledStatistics, WriterProperties},
};
use serde_json::json;

use super::{BATCH_ROWS, Fallible, POINTER, classic_segment, last, parsed};
use crate::{
    Result,
    table::{Snapshot, actions::Action},
};

/// A checkpoint repeats every file and tombstone. Unless the table says how often, a large one is written more seldom.
const SMALL_INTERVAL: u64 = 10;
const LARGE_INTERVAL: u64 = 100;
const LARGE_ACTIONS: i64 = 1000;

pub(in crate::table) fn is_due(snapshot: &Snapshot) -> bool {
    let is_at = |interval| snapshot.version().is_multiple_of(interval);
    let is_small = || last(snapshot.store()).is_none_or(|last| last.size < LARGE_ACTIONS);
    snapshot
        .metadata()
        .checkpoint_interval()
        .map_or_else(|| is_at(LARGE_INTERVAL) || (is_at(SMALL_INTERVAL) && is_small()), is_at)
}

/// Returns the same snapshot, which now starts from the checkpoint.
pub(in crate::table) fn write(snapshot: Snapshot) -> Result<Snapshot> {
    let (store, version, metadata) = (snapshot.store(), snapshot.version(), snapshot.metadata());
    let now = Utc::now().timestamp_millis();
    let is_kept = |time: Option<i64>, retention: Option<TimeDelta>| {
        retention.is_none_or(|retention| time.unwrap_or(0) > now - retention.num_milliseconds())
    };
    let (files, mut tombstones) = snapshot.files_and_tombstones()?;
    let (file_retention, txn_retention) =
        (metadata.deleted_file_retention(), metadata.interval(keys::TRANSACTION_RETENTION));
    tombstones.retain(|tombstone| is_kept(tombstone.deletion_timestamp, file_retention));
    let (stored_metadata, about) = (metadata.to_stored(), json!({"version": version}));
    let txns = snapshot.txns().filter(|txn| txn.last_updated.is_none() || is_kept(txn.last_updated, txn_retention));
    let table_actions: Vec<_> = [Action::Protocol(snapshot.protocol()), Action::MetaData(&stored_metadata)]
        .into_iter()
        .chain(snapshot.protocol().supports("v2Checkpoint").then_some(Action::CheckpointMetadata(&about)))
        .chain(txns.map(Action::Txn))
        .chain(snapshot.domains().values().map(Action::DomainMetadata))
        .collect();
    let file_actions: Vec<_> = files.iter().map(Action::Add).chain(tombstones.iter().map(Action::Remove)).collect();

    // With row groups of their own, the files cost nothing to a writer that opens the table to append.
    let segment = classic_segment(version, version);
    let path = &segment.checkpoint[0];
    let content =
        encode(&snapshot, [&table_actions, &file_actions]).map_err(|cause| store.failure("write", path, &*cause))?;
    let pointer = json!({
        "version": version,
        "size": table_actions.len() + file_actions.len(),
        "sizeInBytes": content.len(),
        "numOfAddFiles": files.len(),
    });
    if store.put_if_absent(path, content.into())? {
        store.put(POINTER, pointer.to_string().into())?;
    }
    Ok(snapshot.clone().with_segment(segment))
}

fn encode(snapshot: &Snapshot, row_groups: [&[Action]; 2]) -> Fallible<Vec<u8>> {
    let schema = Arc::new(schema(snapshot));
    let mut decoder = ReaderBuilder::new(schema).with_batch_size(BATCH_ROWS).build_decoder()?;
    let mut to_batch = |actions: &[Action]| -> Fallible<RecordBatch> {
        decoder.serialize(actions)?;
        let batch = decoder.flush()?.ok_or("there are no actions")?;
        if !snapshot.metadata().is_enabled("delta.checkpoint.writeStatsAsStruct") {
            return Ok(batch);
        }
        let files = actions.iter().map(|action| if let Action::Add(file) = action { Some(*file) } else { None });
        parsed::extend(snapshot, &batch, &files.collect::<Vec<_>>())
    };
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), to_batch(&row_groups[0][..1])?.schema(), options)?;
    for actions in row_groups {
        for actions in actions.chunks(BATCH_ROWS) {
            writer.write(&to_batch(actions)?)?;
        }
        writer.flush()?;
    }
    Ok(writer.into_inner()?)
}

/// The fields of the features that lakegate honours; it commits to no table that has others.
fn schema(snapshot: &Snapshot) -> Schema {
    let text = |name| Field::new(name, DataType::Utf8, true);
    let int = |name| Field::new(name, DataType::Int32, true);
    let long = |name| Field::new(name, DataType::Int64, true);
    let flag = |name| Field::new(name, DataType::Boolean, true);
    let list = |name| Field::new_list(name, text("element"), true);
    let map = |name| Field::new_map(name, "key_value", text("key").with_nullable(false), text("value"), false, true);
    let group = |name, fields: Vec<Field>| Field::new_struct(name, fields, true);
    let vector =
        vec![text("storageType"), text("pathOrInlineDv"), int("offset"), int("sizeInBytes"), long("cardinality")];
    let file = |own: Vec<Field>| {
        let first = vec![text("path"), map("partitionValues"), long("size"), flag("dataChange")];
        let last = vec![group("deletionVector", vector.clone()), long("baseRowId"), long("defaultRowCommitVersion")];
        [first, own, last].concat()
    };
    let mut fields = vec![
        group("txn", vec![text("appId"), long("version"), long("lastUpdated")]),
        group("add", file(vec![long("modificationTime"), text("stats"), map("tags"), text("clusteringProvider")])),
        group("remove", file(vec![long("deletionTimestamp"), flag("extendedFileMetadata")])),
        group(
            "metaData",
            vec![
                text("id"),
                text("name"),
                text("description"),
                group("format", vec![text("provider"), map("options")]),
                text("schemaString"),
                list("partitionColumns"),
                map("configuration"),
                long("createdTime"),
            ],
        ),
        group(
            "protocol",
            vec![int("minReaderVersion"), int("minWriterVersion"), list("readerFeatures"), list("writerFeatures")],
        ),
        group("domainMetadata", vec![text("domain"), text("configuration"), flag("removed")]),
    ];
    if snapshot.protocol().supports("v2Checkpoint") {
        fields.push(group("checkpointMetadata", vec![long("version"), map("tags")]));
        fields.push(group("sidecar", vec![text("path"), long("sizeInBytes"), long("modificationTime"), map("tags")]));
    }
    Schema::new(fields)
}
