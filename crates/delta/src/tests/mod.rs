//! Tests that write a table and read it back.

mod files;
mod log;
mod recent;
mod scan;
mod statistics;

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch},
    compute::concat_batches,
};
use lakegate_formats::columns::arrow_schema;
use lakegate_rules::{DataType, Field, Schema};

use super::*;
use crate::{DeltaLog, testing::temporary};

fn schema(fields: &[(&str, DataType)]) -> Schema {
    Schema::new(fields.iter().map(|(name, data_type)| Field::new(*name, data_type.clone())).collect())
}

fn metadata(fields: &[(&str, DataType)]) -> Metadata {
    Metadata::new(schema(fields), Vec::new(), Default::default())
}

fn batch(schema: &Schema, columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(arrow_schema(schema), columns).unwrap()
}

fn from_json(schema: &Schema, lines: &str) -> RecordBatch {
    let mut reader = arrow::json::ReaderBuilder::new(arrow_schema(schema)).build(lines.as_bytes()).unwrap();
    reader.next().unwrap().unwrap()
}

fn write_files(store: &DeltaLog, metadata: &Metadata, batches: &[RecordBatch]) -> Vec<AddFile> {
    let (sink, schema) = (FileSink::new(store, metadata, false), Arc::new(metadata.schema.clone()));
    let mut writer = sink.writer();
    batches.iter().for_each(|batch| writer.write(&schema, batch.clone()).unwrap());
    writer.finish().unwrap();
    sink.finish(&schema, 2).unwrap()
}

fn apply(store: &DeltaLog, change: Commit) -> Snapshot {
    let base = Snapshot::latest(store).unwrap();
    assert_ne!(commit(store, base.as_ref(), &change).unwrap().version().unwrap(), None);
    Snapshot::latest(store).unwrap().unwrap()
}

fn create(store: &DeltaLog, metadata: &Metadata, adds: Vec<AddFile>) -> Snapshot {
    apply(store, Commit { metadata: Some(metadata.clone()), adds, ..Commit::default() })
}

fn read_all(snapshot: &Snapshot) -> RecordBatch {
    let files = snapshot.files().unwrap();
    let batches: Vec<_> = files.iter().flat_map(|file| snapshot.read_file(file).unwrap()).map(Result::unwrap).collect();
    concat_batches(&arrow_schema(&snapshot.metadata().schema), &batches).unwrap()
}
