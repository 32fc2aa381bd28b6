//! Writes a checkpoint as one file with the classic name, which every reader finds, V2 tables' included.

use std::sync::Arc;

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema},
    json::ReaderBuilder,
};
use chrono::{TimeDelta, Utc};
use lakegate_error::Result;
use lakegate_rules::keys;
use parquet::{
    arrow::{ArrowWriter, arrow_writer::ArrowWriterOptions},
    basic::Compression,
    file::properties::{EnabledStatistics, WriterProperties},
};
use serde_json::json;

use crate::{
    FileEntry, Snapshot,
    actions::Action,
    checkpoint::{BATCH_ROWS, Fallible, POINTER, classic_segment, extend_with_parsed, last},
    footer::footer_keys,
};

/// A checkpoint repeats every file and tombstone. Unless the table says how often, a large one is written more seldom.
const SMALL_INTERVAL: u64 = 10;
const LARGE_INTERVAL: u64 = 100;
const LARGE_ACTIONS: i64 = 1000;
/// Whoever opens the table parses the commits since the checkpoint, so this many files in them bring the next forward.
const MOST_FILE_ACTIONS: u64 = 10_000;

pub(crate) fn is_due(snapshot: &Snapshot) -> Result<bool> {
    let is_at = |interval| snapshot.version().is_multiple_of(interval);
    if let Some(interval) = snapshot.metadata().checkpoint_interval() {
        return Ok(is_at(interval));
    }
    Ok(is_at(LARGE_INTERVAL)
        || snapshot.file_actions_since_checkpoint() >= MOST_FILE_ACTIONS
        || (is_at(SMALL_INTERVAL) && last(snapshot.store())?.is_none_or(|last| last.size < LARGE_ACTIONS)))
}

/// Returns the same snapshot, which now starts from the checkpoint.
pub(crate) fn write(snapshot: Snapshot) -> Result<Snapshot> {
    write_with(snapshot, true)
}

/// It takes the place of any that the commit wrote.
pub(crate) fn write_without_tombstones(snapshot: Snapshot) -> Result<Snapshot> {
    write_with(snapshot, false)
}

fn write_with(snapshot: Snapshot, has_tombstones: bool) -> Result<Snapshot> {
    let (store, version, metadata) = (snapshot.store(), snapshot.version(), snapshot.metadata());
    let now = Utc::now().timestamp_millis();
    let is_kept = |time: Option<i64>, retention: Option<TimeDelta>| {
        retention.is_none_or(|retention| time.unwrap_or(0) > now - retention.num_milliseconds())
    };
    let (file_retention, txn_retention) =
        (metadata.deleted_file_retention(), metadata.interval(keys::TRANSACTION_RETENTION));
    let (stored_metadata, about) = (metadata.to_stored(), json!({"version": version}));
    let txns = snapshot.txns().filter(|txn| txn.last_updated.is_none() || is_kept(txn.last_updated, txn_retention));
    let table_actions: Vec<_> = [Action::Protocol(snapshot.protocol()), Action::MetaData(&stored_metadata)]
        .into_iter()
        .chain(snapshot.protocol().supports("v2Checkpoint").then_some(Action::CheckpointMetadata(&about)))
        .chain(txns.map(Action::Txn))
        .chain(snapshot.domains().values().map(Action::DomainMetadata))
        .collect();

    let segment = classic_segment(version, version);
    let path = &segment.checkpoint[0];
    let failure = |cause: Box<dyn std::error::Error>| store.failure("write", path, &*cause);
    let encoder = snapshot.fold_files_and_tombstones(
        || Encoder::start(&snapshot, &table_actions).map_err(failure),
        |encoder, entry| match &entry {
            FileEntry::Tombstone(tombstone)
                if !has_tombstones || !is_kept(tombstone.deletion_timestamp, file_retention) =>
            {
                Ok(())
            }
            _ => encoder.push(entry).map_err(failure),
        },
    )?;
    let (size, files) = (table_actions.len() + encoder.entries, encoder.files);
    let content = encoder.finish().map_err(failure)?;
    let pointer = json!({"version": version, "size": size, "sizeInBytes": content.len(), "numOfAddFiles": files});
    let is_written = if has_tombstones {
        store.put_if_absent(path, content.into())?
    } else {
        store.put(path, content.into()).map(|()| true)?
    };
    if is_written {
        store.put(POINTER, pointer.to_string().into())?;
    }
    Ok(snapshot.clone().starting_from(segment))
}

/// Holds one batch of files, and the rest only as compressed Parquet.
struct Encoder<'a> {
    snapshot: &'a Snapshot,
    writer: ArrowWriter<Vec<u8>>,
    waiting: Vec<FileEntry>,
    entries: usize,
    files: usize,
}

impl<'a> Encoder<'a> {
    fn start(snapshot: &'a Snapshot, table_actions: &[Action]) -> Fallible<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_key_value_metadata(footer_keys())
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
        let batch = to_batch(snapshot, table_actions)?;
        let mut writer = ArrowWriter::try_new_with_options(Vec::new(), batch.schema(), options)?;
        writer.write(&batch)?;
        // With row groups of their own, the files cost nothing to a writer that opens the table to append.
        writer.flush()?;
        Ok(Self { snapshot, writer, waiting: Vec::new(), entries: 0, files: 0 })
    }

    fn push(&mut self, entry: FileEntry) -> Fallible<()> {
        self.entries += 1;
        self.files += usize::from(matches!(entry, FileEntry::Live(_)));
        self.waiting.push(entry);
        if self.waiting.len() == BATCH_ROWS { self.write_waiting() } else { Ok(()) }
    }

    fn write_waiting(&mut self) -> Fallible<()> {
        let actions = self.waiting.iter().map(|entry| match entry {
            FileEntry::Live(file) => Action::Add(file),
            FileEntry::Tombstone(tombstone) => Action::Remove(tombstone),
        });
        self.writer.write(&to_batch(self.snapshot, &actions.collect::<Vec<_>>())?)?;
        self.waiting.clear();
        Ok(())
    }

    fn finish(mut self) -> Fallible<Vec<u8>> {
        if !self.waiting.is_empty() {
            self.write_waiting()?;
        }
        Ok(self.writer.into_inner()?)
    }
}

fn to_batch(snapshot: &Snapshot, actions: &[Action]) -> Fallible<RecordBatch> {
    let mut decoder = ReaderBuilder::new(Arc::new(schema(snapshot))).with_batch_size(actions.len()).build_decoder()?;
    decoder.serialize(actions)?;
    let batch = decoder.flush()?.ok_or("there are no actions")?;
    if !snapshot.metadata().is_enabled("delta.checkpoint.writeStatsAsStruct") {
        return Ok(batch);
    }
    let files = actions.iter().map(|action| if let Action::Add(file) = action { Some(*file) } else { None });
    extend_with_parsed(snapshot.metadata(), snapshot.mapping(), &batch, &files.collect::<Vec<_>>())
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
