//! A sink's checkpoints, whatever becomes of the table before their commit.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, BinaryArray, BooleanArray, Int64Array, RecordBatch, StringArray},
    json::ArrayWriter,
};
use lakegate::{
    Code, Context, Table, TableHandle, inspect,
    sink::{Committed, Content, Sink, SinkPart, SinkWriter},
    write::{Outcome, Report},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

pub fn request<R: DeserializeOwned>(options: Value) -> R {
    serde_json::from_value(options).unwrap()
}

pub fn sink_of(table: &TableHandle, content: &Content, options: Value) -> Sink {
    Sink::new(table.prepare(request(options)).unwrap(), content, "job", true).unwrap()
}

/// As a checkpoint gives it back.
fn part_of(sink: &Sink, batch: RecordBatch) -> SinkPart {
    let mut writer = SinkWriter::new(sink.clone());
    writer.push(batch).unwrap();
    request(json!(writer.flush().unwrap()))
}

pub fn records(sink: &Sink, records: &[Value]) -> SinkPart {
    let values = BinaryArray::from_iter_values(records.iter().map(Value::to_string));
    part_of(sink, RecordBatch::try_from_iter([("record", Arc::new(values) as ArrayRef)]).unwrap())
}

/// By id.
pub fn rows_of(table: &TableHandle) -> Vec<Value> {
    assert_eq!(inspect::verify(table).unwrap().problems, []);
    let (table, mut writer) = (Table::open(table).unwrap(), ArrayWriter::new(Vec::new()));
    for file in table.snapshot.files().unwrap() {
        table.snapshot.read_file(&file).unwrap().for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    }
    writer.finish().unwrap();
    let mut rows: Vec<Value> = serde_json::from_slice(&writer.into_inner()).unwrap_or_default();
    rows.sort_by_key(|row| row["id"].as_i64());
    rows
}

fn table_with(create: Option<Value>) -> (TempDir, TableHandle, Sink) {
    let folder = TempDir::new().unwrap();
    let table = Context::from_env().table(folder.path().to_str().unwrap()).unwrap();
    create.into_iter().for_each(|create| _ = table.create(request(create)).unwrap());
    let sink = sink_of(&table, &Content::Records, json!({"format": "json"}));
    (folder, table, sink)
}

fn commit(sink: &Sink, parts: &[(i64, SinkPart)]) -> Report {
    let Committed::Done(report) = sink.commit("job", parts, false).unwrap() else { panic!("it was deferred") };
    *report
}

fn data_files(table: &TableHandle) -> Vec<String> {
    Vec::from_iter(table.names("").unwrap().into_iter().filter(|name| name.ends_with(".parquet")))
}

#[test]
fn the_writers_files_are_committed_as_they_are_with_their_drift() {
    let (_folder, table, sink) = table_with(Some(json!({"schema": "id BIGINT", "layer": "dwd"})));
    let parts = [1, 2].map(|id| (1, records(&sink, &[json!({"id": id}), json!({"id": 9, "geo": {"x": id}})])));
    let (staged, report) = (data_files(&table), commit(&sink, &parts));
    assert_eq!((report.written, report.quarantined, report.proposals), (2, 2, vec![1]));
    assert_eq!((staged.len(), data_files(&table)), (2, staged));
    assert_eq!(commit(&sink, &parts).outcome, Outcome::Skipped);
    assert!(table.list("_lakegate/pending").unwrap().is_empty());
}

#[test]
fn writers_that_disagree_on_a_new_field_lose_nothing() {
    let (_folder, table, sink) = table_with(Some(json!({"schema": "id BIGINT", "env": "dev"})));
    let sent = [json!({"id": 1, "n": 1}), json!({"id": 2, "n": 2.5}), json!({"id": 3, "more": true})];
    commit(&sink, &sent.map(|record| (1, records(&sink, &[record]))));
    assert_eq!(json!(rows_of(&table)), json!([{"id": 1, "n": 1.0}, {"id": 2, "n": 2.5}, {"id": 3, "more": true}]));
    assert_eq!(data_files(&table).len(), Table::open(&table).unwrap().snapshot.files().unwrap().len());
}

#[test]
fn a_checkpoint_outlasts_a_new_schema_and_a_vacuum() {
    let (folder, table, sink) = table_with(Some(json!({"schema": "id BIGINT, n INT"})));
    let parts = [(1, records(&sink, &[json!({"id": 1, "n": 1}), json!({"id": 2, "more": "x"})]))];
    let days_ago = std::time::SystemTime::now() - std::time::Duration::from_hours(24 * 9);
    for file in table.list("").unwrap().iter().filter(|file| !file.path.starts_with("_delta_log")) {
        std::fs::File::open(folder.path().join(&file.path)).unwrap().set_modified(days_ago).unwrap();
    }
    assert_eq!(table.vacuum(request(json!({}))).unwrap().files, 2);
    table.alter(request(json!({"add": "more STRING", "drop": "n", "rewrite": true}))).unwrap();
    assert_eq!((commit(&sink, &parts).quarantined, rows_of(&table)), (1, vec![json!({"id": 2, "more": "x"})]));
}

#[test]
fn a_refused_checkpoint_is_whole_when_the_job_allows_it() {
    let (_folder, table, lenient) = table_with(Some(json!({"schema": "id BIGINT"})));
    let strict = sink_of(&table, &Content::Records, json!({"format": "json", "on_violation": "fail"}));
    let parts = [(1, records(&strict, &[json!({"id": 1}), json!({"id": "x"}), json!({"id": 2})]))];
    assert_eq!(commit(&strict, &parts).outcome, Outcome::Refused);
    assert_eq!((commit(&lenient, &parts).quarantined, rows_of(&table).len()), (1, 2));
}

#[test]
fn a_new_table_waits_for_a_record_that_gives_it_a_column() {
    let (_folder, table, sink) = table_with(None);
    let parts = [(1, records(&sink, &[json!("text")])), (2, records(&sink, &[json!({"id": 1})]))];
    assert!(matches!(sink.commit("job", &parts[..1], false).unwrap(), Committed::Deferred));
    assert_eq!((commit(&sink, &parts).quarantined, rows_of(&table).len()), (1, 1));
    assert!(sink.resume("job", 2, &parts).unwrap().is_none());
    assert_eq!(sink.resume("job", 1, &[]).unwrap_err().code(), Code::WouldDuplicate);
}

#[test]
fn a_second_job_from_one_savepoint_is_not_taken_for_the_first() {
    let (_folder, table, sink) = table_with(Some(json!({"schema": "id BIGINT"})));
    let [first, second] = [1, 2].map(|id| [(1, records(&sink, &[json!({"id": id})]))]);
    commit(&sink, &first);
    assert_eq!(sink.commit("job", &second, false).err().unwrap().code(), Code::WouldDuplicate);
    assert_eq!(sink.resume("job", 1, &second).unwrap_err().code(), Code::WouldDuplicate);
    let again = sink_of(&table, &Content::Records, json!({"format": "json", "again": true}));
    let pending = again.resume("job", 1, &second).unwrap().unwrap();
    again.commit("new name", &Vec::from_iter(pending.into_iter().map(|part| (1, part))), false).unwrap();
    assert_eq!(rows_of(&table), [json!({"id": 1}), json!({"id": 2})]);
}

#[test]
fn a_stream_cannot_overwrite() {
    let (_folder, table, _) = table_with(None);
    let load = table.prepare(request(json!({"format": "json", "mode": "overwrite"}))).unwrap();
    assert_eq!(Sink::new(load, &Content::Records, "job", true).unwrap_err().code(), Code::InvalidOption);
}

#[test]
fn a_delete_is_never_quarantined_as_a_row() {
    let changes = |ids: Vec<i64>, deletes: Vec<bool>| {
        let more: ArrayRef = Arc::new(StringArray::from(vec!["x"; ids.len()]));
        let (ids, deletes): (ArrayRef, ArrayRef) =
            (Arc::new(Int64Array::from(ids)), Arc::new(BooleanArray::from(deletes)));
        RecordBatch::try_from_iter_with_nullable([("id", ids, true), ("more", more, true), ("", deletes, true)])
            .unwrap()
    };
    let batch = changes(vec![1, 2, 1], vec![false, false, true]);
    let content = Content::Changelog(batch.project(&[0, 1]).unwrap().schema());
    for (key, outcome) in [("BIGINT", Outcome::Committed), ("BOOLEAN", Outcome::Refused)] {
        let (_folder, table, _) = table_with(Some(json!({"schema": format!("id {key} PRIMARY KEY"), "layer": "dwd"})));
        let sink = sink_of(&table, &content, json!({}));
        assert_eq!(commit(&sink, &[(1, part_of(&sink, batch.clone()))]).outcome, outcome);
        if outcome == Outcome::Committed {
            table.approve(request(json!({"proposal": "1"}))).unwrap();
            assert_eq!(Vec::from_iter(rows_of(&table).iter().map(|row| row["id"].clone())), [2]);
        }
    }
}
