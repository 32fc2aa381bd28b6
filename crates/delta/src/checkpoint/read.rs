//! Reads a checkpoint in any of its forms: classic, in parts, or V2 as Parquet or JSON, with or without sidecars.

use arrow::{
    array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StructArray},
    compute::filter_record_batch,
    json::{WriterBuilder, writer::LineDelimited},
};
use lakegate_error::{Code, Error, Result};
use lakegate_store::{FileReader, Store};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder},
    },
    file::metadata::{ColumnChunkMetaData, ParquetMetaData},
};
use serde::de::DeserializeOwned;

use super::{Fallible, parsed};
use crate::{
    Metadata,
    actions::{FileAction, TableAction},
    footer::read_footer,
    location::decode_uri,
    log::{actions_in, parse_actions, required},
};

pub(crate) const SIDECAR_FOLDER: &str = "_delta_log/_sidecars";
pub(crate) const BATCH_ROWS: usize = 4096;

/// Takes a batch of actions, and their `stats_parsed` if those were read.
type Visit<'a, A> = &'a mut dyn FnMut(Vec<A>, Option<ArrayRef>) -> Result<()>;

/// All but the files. A checkpoint that is empty or damaged gives an error of the kind `Storage`.
pub(crate) fn read_table_actions(store: &Store, parts: &[String]) -> Result<Vec<TableAction>> {
    let empty = |path| Error::damaged(format!("read {}", store.describe(path)), "the checkpoint is empty");
    let mut all = Vec::<TableAction>::new();
    for path in parts {
        let outcome = read(store, path, &["metaData", "protocol", "txn", "domainMetadata"], &mut |actions, _| {
            all.extend(actions);
            Ok(())
        });
        // Servers answer a request for the end of an empty object in many ways.
        outcome.map_err(|error| if matches!(store.size(path), Ok(Some(0))) { empty(path) } else { error })?;
    }
    match parts.first() {
        Some(path) if all.iter().all(|action| action.meta_data.is_none()) => Err(empty(path)),
        _ => Ok(all),
    }
}

/// Visits the actions of these `kinds`, those in sidecars included.
pub(crate) fn read_file_actions(
    store: &Store,
    metadata: &Metadata,
    path: &str,
    kinds: &[&str],
    visit: &mut dyn FnMut(FileAction) -> Result<()>,
) -> Result<()> {
    let mut pending = vec![path.to_owned()];
    let mut columns = [kinds, &["sidecar"]].concat();
    while let Some(path) = pending.pop() {
        read(store, &path, &columns, &mut |mut actions: Vec<FileAction>, stats| {
            pending.extend(actions.iter().filter_map(sidecar_path).filter(|_| columns.contains(&"sidecar")));
            let stats = stats.and_then(|stats| parsed::statistics_as_json(metadata, &stats).ok());
            for (action, stats) in actions.iter_mut().zip(stats.into_iter().flatten()) {
                action.add.iter_mut().for_each(|add| add.stats = add.stats.take().or(stats.clone()));
            }
            actions.into_iter().try_for_each(&mut *visit)
        })?;
        // A sidecar has none of its own.
        columns.truncate(kinds.len());
    }
    Ok(())
}

pub(crate) fn sidecars(store: &Store, path: &str) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    read(store, path, &["sidecar"], &mut |actions, _| {
        paths.extend(actions.iter().filter_map(sidecar_path));
        Ok(())
    })?;
    Ok(paths)
}

/// However it is spelled, a sidecar is in the table's own folder for them.
fn sidecar_path(action: &FileAction) -> Option<String> {
    Some(format!("{SIDECAR_FOLDER}/{}", decode_uri(action.sidecar.as_ref()?.path.rsplit('/').next()?)))
}

fn read<A: DeserializeOwned>(store: &Store, path: &str, columns: &[&str], visit: Visit<'_, A>) -> Result<()> {
    if path.ends_with(".json") {
        return visit(actions_in(store, path, &required(store, path)?).collect::<Result<_>>()?, None);
    }
    let file = store.reader(path)?;
    let damaged = |cause: Box<dyn std::error::Error>| match file.failure(&*cause) {
        error if error.code() == Code::Damaged => error.with_hint(
            "a checkpoint only repeats the log: if the one before it and the commits since are there, move it away",
        ),
        error => error,
    };
    for batch in open(file.clone(), columns).map_err(damaged)? {
        let (actions, stats) = batch.map_err(Into::into).and_then(|batch| decode(&batch)).map_err(damaged)?;
        visit(actions, stats)?;
    }
    Ok(())
}

fn open(file: FileReader, columns: &[&str]) -> Fallible<ParquetRecordBatchReader> {
    let footer = read_footer(&file)?;
    let (schema, groups) = (footer.parquet_schema(), footer.metadata().row_groups());
    // The `_parsed` structs repeat statistics and partition values in the table's own types.
    let lacks_statistics = null_count(footer.metadata(), "add.stats")
        .is_none_or(|nulls| Some(nulls) != null_count(footer.metadata(), "add.path"));
    let is_repeat = |name: &String| name.ends_with("_parsed") && !(name == parsed::STATISTICS && lacks_statistics);
    let is_wanted = |path: &[String]| columns.contains(&path[0].as_str()) && !path.get(1).is_some_and(is_repeat);
    let leaves: Vec<_> =
        (0..schema.num_columns()).filter(|&leaf| is_wanted(schema.column(leaf).path().parts())).collect();
    let is_all_null = |chunk: &ColumnChunkMetaData| nulls_in(chunk) == Some(chunk.num_values() as u64);
    let used = (0..groups.len()).filter(|&at| !leaves.iter().all(|&leaf| is_all_null(groups[at].column(leaf))));
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer.clone())
        .with_row_groups(used.collect())
        .with_projection(ProjectionMask::leaves(schema, leaves))
        .with_batch_size(BATCH_ROWS);
    Ok(reader.build()?)
}

fn decode<A: DeserializeOwned>(batch: &RecordBatch) -> Fallible<(Vec<A>, Option<ArrayRef>)> {
    let (batch, stats) = take_statistics(without_empty_rows(batch)?)?;
    let mut lines = WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(Vec::new());
    lines.write(&batch)?;
    Ok((parse_actions(&lines.into_inner()).collect::<Result<_, _>>()?, stats))
}

fn nulls_in(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.statistics()?.null_count_opt()
}

fn null_count(footer: &ParquetMetaData, column: &str) -> Option<u64> {
    let leaf =
        footer.file_metadata().schema_descr().columns().iter().position(|leaf| leaf.path().string() == column)?;
    footer.row_groups().iter().map(|group| nulls_in(group.column(leaf))).sum()
}

fn without_empty_rows(batch: &RecordBatch) -> Fallible<RecordBatch> {
    let has_action = |row| batch.columns().iter().any(|column| column.is_valid(row));
    let kept = BooleanArray::from((0..batch.num_rows()).map(has_action).collect::<Vec<_>>());
    Ok(filter_record_batch(batch, &kept)?)
}

fn take_statistics(batch: RecordBatch) -> Fallible<(RecordBatch, Option<ArrayRef>)> {
    let add = batch.column_by_name("add").and_then(|add| add.as_struct_opt());
    let Some((add, (position, _))) = add.and_then(|add| Some((add, add.fields().find(parsed::STATISTICS)?))) else {
        return Ok((batch, None));
    };
    let (fields, mut columns, nulls) = add.clone().into_parts();
    let (mut fields, stats) = (fields.to_vec(), columns.remove(position));
    fields.remove(position);
    Ok((parsed::with_add(&batch, StructArray::try_new(fields.into(), columns, nulls)?)?, Some(stats)))
}
