//! Checkpoints: a version's actions as Parquet. Rows pass through JSON, so that actions have one definition.

use std::{error::Error as StdError, sync::Arc};

use arrow::{
    array::{BooleanArray, RecordBatch},
    compute::filter_record_batch,
    datatypes::{DataType, Field, Schema},
    json::{ReaderBuilder, WriterBuilder, writer::LineDelimited},
};
use chrono::Utc;
use parquet::{
    arrow::{
        ArrowWriter, ProjectionMask,
        arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
        arrow_writer::ArrowWriterOptions,
    },
    basic::Compression,
    file::{
        metadata::RowGroupMetaData,
        properties::{EnabledStatistics, WriterProperties},
    },
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    Snapshot,
    actions::Action,
    log::{FOLDER, parse_actions},
};
use crate::{Result, Store, store::FileReader};

const BATCH_ROWS: usize = 4096;

type Fallible<T> = Result<T, Box<dyn StdError>>;

/// Visits the actions of the kinds named in `columns`, a batch at a time.
pub(super) fn read<A: DeserializeOwned>(
    store: &Store,
    path: &str,
    columns: &[&str],
    visit: impl FnMut(Vec<A>),
) -> Result<()> {
    decode(store.reader(path)?, columns, visit).map_err(|cause| store.failure("read", path, &*cause))
}

fn decode<A: DeserializeOwned>(file: FileReader, columns: &[&str], mut visit: impl FnMut(Vec<A>)) -> Fallible<()> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options)?;
    // The `_parsed` structs repeat statistics and partition values in the table's own types.
    let is_wanted = |path: &[String]| {
        columns.contains(&path[0].as_str()) && !path.get(1).is_some_and(|name| name.ends_with("_parsed"))
    };
    let schema = builder.parquet_schema();
    let leaves: Vec<_> =
        (0..schema.num_columns()).filter(|&leaf| is_wanted(schema.column(leaf).path().parts())).collect();
    let groups = 0..builder.metadata().num_row_groups();
    let groups = groups.filter(|&group| !is_all_null(builder.metadata().row_group(group), &leaves)).collect();
    let projection = ProjectionMask::leaves(schema, leaves);

    for batch in builder.with_projection(projection).with_row_groups(groups).with_batch_size(BATCH_ROWS).build()? {
        let mut lines = WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(Vec::new());
        lines.write(&without_empty_rows(&batch?)?)?;
        visit(parse_actions(&lines.into_inner())?);
    }
    Ok(())
}

fn is_all_null(group: &RowGroupMetaData, leaves: &[usize]) -> bool {
    leaves.iter().map(|&leaf| group.column(leaf)).all(|column| {
        column.statistics().and_then(|statistics| statistics.null_count_opt()) == Some(column.num_values() as u64)
    })
}

fn without_empty_rows(batch: &RecordBatch) -> Fallible<RecordBatch> {
    let has_action = |row| batch.columns().iter().any(|column| column.is_valid(row));
    let kept = BooleanArray::from((0..batch.num_rows()).map(has_action).collect::<Vec<_>>());
    Ok(filter_record_batch(batch, &kept)?)
}

pub(super) fn write(snapshot: &Snapshot) -> Result<()> {
    let (store, version) = (snapshot.store(), snapshot.version());
    let (files, mut tombstones) = snapshot.files_and_tombstones()?;
    if let Some(retention) = snapshot.metadata().deleted_file_retention() {
        let expiry = Utc::now().timestamp_millis() - retention.num_milliseconds();
        tombstones.retain(|tombstone| tombstone.deletion_timestamp.unwrap_or(0) > expiry);
    }
    let metadata = snapshot.metadata().to_stored();
    let table_actions = [Action::Protocol(snapshot.protocol()), Action::MetaData(&metadata)];
    let table_actions: Vec<_> = table_actions.into_iter().chain(snapshot.txns().map(Action::Txn)).collect();
    let file_actions: Vec<_> = files.iter().map(Action::Add).chain(tombstones.iter().map(Action::Remove)).collect();

    // With row groups of their own, the files cost nothing to a writer that opens the table to append.
    let path = format!("{FOLDER}/{version:020}.checkpoint.parquet");
    let content = encode([&table_actions, &file_actions]).map_err(|cause| store.failure("write", &path, &*cause))?;
    let pointer = json!({
        "version": version,
        "size": table_actions.len() + file_actions.len(),
        "sizeInBytes": content.len(),
        "numOfAddFiles": files.len(),
    });
    if store.put_if_absent(&path, content.into())? {
        store.put(&format!("{FOLDER}/_last_checkpoint"), pointer.to_string().into())?;
    }
    Ok(())
}

fn encode(row_groups: [&[Action]; 2]) -> Fallible<Vec<u8>> {
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?;
    let mut decoder = ReaderBuilder::new(schema).with_batch_size(BATCH_ROWS).build_decoder()?;
    for actions in row_groups {
        for actions in actions.chunks(BATCH_ROWS) {
            decoder.serialize(actions)?;
            decoder.flush()?.iter().try_for_each(|batch| writer.write(batch))?;
        }
        writer.flush()?;
    }
    Ok(writer.into_inner()?)
}

/// The fields of the features that lakegate honours; it commits to no table that has others.
fn schema() -> Schema {
    let text = |name| Field::new(name, DataType::Utf8, true);
    let int = |name| Field::new(name, DataType::Int32, true);
    let long = |name| Field::new(name, DataType::Int64, true);
    let flag = |name| Field::new(name, DataType::Boolean, true);
    let list = |name| Field::new_list(name, text("element"), true);
    let map = |name| Field::new_map(name, "key_value", text("key").with_nullable(false), text("value"), false, true);
    let group = |name, fields: Vec<Field>| Field::new_struct(name, fields, true);
    let file = |more: [Field; 3]| {
        [text("path"), map("partitionValues"), long("size"), flag("dataChange")].into_iter().chain(more).collect()
    };
    Schema::new(vec![
        group("txn", vec![text("appId"), long("version"), long("lastUpdated")]),
        group("add", file([long("modificationTime"), text("stats"), map("tags")])),
        group("remove", file([long("deletionTimestamp"), flag("extendedFileMetadata"), map("tags")])),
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
    ])
}
