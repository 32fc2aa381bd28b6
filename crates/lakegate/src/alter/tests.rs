//! A change that lost a race. Each test hides the files that it has already read, so reading one again would fail.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use lakegate_delta::AddFile;
use lakegate_rules::{Action, Change, DataType, FieldPath};

use super::*;
use crate::{
    Actor, Code, Result, Store, Table, TableHandle,
    ledger::Request,
    testing::temporary,
    transaction::{DataChange, Transaction},
    write::{Batches, Outcome, WriteOptions, write},
};

/// Returns the new file.
fn append(handle: &TableHandle, n: Option<i64>) -> AddFile {
    let column = |value| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    let batch =
        RecordBatch::try_from_iter_with_nullable([("id", column(Some(0)), true), ("n", column(n), true)]).unwrap();
    let mut source = Batches::once("rows", &batch.schema(), Box::new(std::iter::once(Ok(batch)))).unwrap();
    let report = write(handle, &mut source, &WriteOptions::new(Actor::named("stream"))).unwrap();
    assert_eq!(report.outcome, Outcome::Committed);
    Table::open(handle).unwrap().snapshot.files().unwrap().pop().unwrap()
}

fn hide(store: &Store, file: &AddFile) {
    assert!(store.size(&file.path).unwrap().is_some());
    store.delete(&file.path).unwrap();
}

/// An attempt up to its commit. Returns the rows in the files that it would add.
fn attempt(handle: &TableHandle, request: &Request, execution: &mut Execution) -> Result<u64> {
    let table = Table::open(handle)?;
    let mut transaction = Transaction::on(&table, "ALTER", &Actor::named("ann"))?;
    execution.execute(&table, request, 1, &mut transaction)?;
    Ok(transaction.commit.adds.iter().filter_map(AddFile::num_records).sum())
}

fn at_n(action: Action) -> Vec<Change> {
    vec![Change { path: FieldPath::of("n"), action }]
}

#[test]
fn a_check_reads_only_the_new_files_and_misses_none() {
    let changes = at_n(Action::Drop { from: DataType::Long, into: None });
    let cases = [
        (Request::Alter { changes: at_n(Action::ForbidNull) }, Some(1), None, Code::ValueWouldChange),
        (
            Request::Rollback {
                to: 0,
                changes,
                dropped_values: crate::ledger::DroppedValues::Absent,
                quarantines: false,
            },
            None,
            Some(1),
            Code::WouldLoseData,
        ),
    ];
    for (request, good, bad, code) in cases {
        let ((_folder, store), mut execution) = (temporary(), Execution::default());
        for _ in 0..2 {
            let files = [append(&store, good), append(&store, good)];
            attempt(&store, &request, &mut execution).unwrap();
            files.iter().for_each(|file| hide(&store, file));
        }
        append(&store, bad);
        append(&store, good);
        let refusal = attempt(&store, &request, &mut execution).unwrap_err();
        assert_eq!(refusal.code(), code, "{refusal}");
    }
}

#[test]
fn a_rewrite_outlasts_a_writer_that_keeps_removing_its_latest_file() {
    let ((_folder, store), mut execution) = (temporary(), Execution::default());
    let request = Request::Alter { changes: at_n(Action::Rename { to: "m".into() }) };
    let large = append(&store, Some(1));
    for round in 0..3 {
        let small = append(&store, Some(2));
        assert_eq!(attempt(&store, &request, &mut execution).unwrap(), 2);
        // The first two sources were merged, so they are wasted together, once.
        if round == 1 {
            hide(&store, &large);
        }
        let table = Table::open(&store).unwrap();
        let mut removal = Transaction::on(&table, "DELETE", &Actor::named("stream")).unwrap();
        removal.remove([small], DataChange::Yes);
        assert!(removal.commit(|| ()).unwrap().is_some());
    }
    assert_eq!(attempt(&store, &request, &mut execution).unwrap(), 1);
}
