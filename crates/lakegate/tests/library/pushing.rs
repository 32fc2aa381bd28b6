//! Pushed batches, and commits that are stored and repeated.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray},
    datatypes::Int64Type,
};
use lakegate::{
    Actor, Code, Context, Table, TableHandle, inspect,
    write::{Outcome, PreparedCommit, Sequence, WriteOptions, Writer},
};
use tempfile::TempDir;

fn options() -> WriteOptions {
    WriteOptions::new(Actor::named("sink"))
}

fn table_in(folder: &TempDir) -> TableHandle {
    Context::from_env().table(folder.path().to_str().unwrap()).unwrap()
}

fn ids(ids: &[i64]) -> RecordBatch {
    RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(ids.to_vec())) as ArrayRef)]).unwrap()
}

fn stored_commit(table: &TableHandle, batches: &[&[i64]], number: Option<i64>) -> String {
    let mut writer = Writer::open(table, ids(&[]).schema(), &options()).unwrap();
    batches.iter().for_each(|batch| writer.push(ids(batch)).unwrap());
    let sequence = number.map(|number| Sequence { writer: "sink".into(), number });
    serde_json::to_string(&writer.prepare(sequence).unwrap()).unwrap()
}

fn restored(stored: &str) -> PreparedCommit {
    serde_json::from_str(stored).unwrap()
}

fn verified_rows(table: &TableHandle) -> u64 {
    let verified = inspect::verify(table).unwrap();
    assert_eq!(verified.problems, []);
    verified.rows
}

#[test]
fn racing_repeats_of_a_stored_commit_have_one_effect() {
    let folder = TempDir::new().unwrap();
    let stored = stored_commit(&table_in(&folder), &[&[1, 2], &[3], &[4], &[5]], None);
    assert!(Table::find(&table_in(&folder)).unwrap().is_none());
    let commit = || restored(&stored).commit(&table_in(&folder), &options()).unwrap().outcome;
    let outcomes = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(commit)).map(|it| it.join().unwrap()));
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Outcome::Committed).count(), 1);
    assert_eq!(commit(), Outcome::Skipped);
    restored(&stored).discard(&table_in(&folder)).unwrap();
    assert_eq!(verified_rows(&table_in(&folder)), 5);
}

#[test]
fn a_number_is_committed_once_and_a_discarded_commit_never() {
    let folder = TempDir::new().unwrap();
    let table = table_in(&folder);
    let commit = |stored: &str| restored(stored).commit(&table, &options()).map(|report| report.outcome);
    assert_eq!(commit(&stored_commit(&table, &[&[1]], Some(7))).unwrap(), Outcome::Committed);
    assert_eq!(commit(&stored_commit(&table, &[&[1]], Some(7))).unwrap(), Outcome::Skipped);
    let discarded = stored_commit(&table, &[&[2]], Some(8));
    restored(&discarded).discard(&table).unwrap();
    assert_eq!(commit(&discarded).unwrap_err().code(), Code::StagedFilesLost);
    assert_eq!(verified_rows(&table), 1);
}

#[test]
fn a_writer_is_refused_when_it_opens_and_leaves_nothing_when_dropped() {
    let folder = TempDir::new().unwrap();
    let table = table_in(&folder);
    let mut dropped = Writer::open(&table, ids(&[]).schema(), &options()).unwrap();
    dropped.push(ids(&[1])).unwrap();
    let names = RecordBatch::try_from_iter([("name", Arc::new(StringArray::from(vec!["a"])) as ArrayRef)]).unwrap();
    assert_eq!(dropped.push(names.clone()).unwrap_err().code(), Code::InvalidInput);
    drop(dropped);
    assert_eq!(table.list("").unwrap(), []);
    restored(&stored_commit(&table, &[&[1]], None)).commit(&table, &options()).unwrap();
    assert_eq!(Writer::open(&table, names.schema(), &options()).err().unwrap().code(), Code::SchemaViolation);
}

#[test]
fn a_new_column_keeps_its_values_when_others_took_its_id_and_added_it_too() {
    let folder = TempDir::new().unwrap();
    let (table, mut options) = (table_in(&folder), options());
    let properties = [("delta.columnMapping.mode", "id"), ("lakegate.evolution", "auto")];
    options.creation.properties = properties.map(|(key, value)| (key.into(), value.into())).into();
    let prepare = |column: &str, value: i64| {
        let batch = RecordBatch::try_from_iter([(column, ids(&[value]).column(0).clone())]).unwrap();
        let mut writer = Writer::open(&table, batch.schema(), &options).unwrap();
        writer.push(batch).unwrap();
        writer.prepare(None).unwrap()
    };
    prepare("id", 1).commit(&table, &options).unwrap();
    let late = prepare("b", 4);
    prepare("a", 2).commit(&table, &options).unwrap();
    prepare("b", 3).commit(&table, &options).unwrap();
    late.commit(&table, &options).unwrap();

    let snapshot = Table::open(&table).unwrap().snapshot;
    let mut in_b = Vec::new();
    for file in snapshot.files().unwrap() {
        for batch in snapshot.read_file(&file).unwrap() {
            in_b.extend(batch.unwrap()["b"].as_primitive::<Int64Type>().iter().flatten());
        }
    }
    in_b.sort();
    assert_eq!(in_b, [3, 4]);
}
