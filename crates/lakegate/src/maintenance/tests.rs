use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use lakegate_delta::Snapshot;

use super::*;
use crate::{
    Actor, At, TableHandle,
    alter::{ChangeOptions, Edits, alter, restore},
    testing::temporary,
    write::{Batches, Operation, Outcome, WriteOptions, write},
};

fn write_row(handle: &TableHandle, id: i64, options: &WriteOptions) {
    let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![id])) as ArrayRef)]).unwrap();
    let mut source = Batches::once("rows", &batch.schema(), Box::new(std::iter::once(Ok(batch)))).unwrap();
    assert_eq!(write(handle, &mut source, options).unwrap().outcome, Outcome::Committed);
}

fn files_and_rows(handle: &TableHandle) -> (usize, u64) {
    let snapshot = At::Latest.snapshot(handle).unwrap();
    let files = snapshot.files().unwrap();
    (files.len(), files.iter().map(|file| snapshot.count_rows(file).unwrap()).sum())
}

#[test]
fn a_long_running_writer_keeps_its_files_few() {
    let (_folder, store) = temporary();
    let mut options = WriteOptions::new(Actor::named("stream"));
    options.creation.properties.push(("delta.autoOptimize.autoCompact".into(), "true".into()));
    for id in 1..=110 {
        write_row(&store, id, &options);
        let (files, rows) = files_and_rows(&store);
        assert!(files < 50 && rows == id as u64, "{files} files hold {rows} of {id} rows");
    }
    assert_eq!(At::Latest.snapshot(&store).unwrap().version(), 111);
}

#[test]
fn short_lived_writers_of_a_large_table_take_turns_to_look_for_small_files() {
    let (_folder, store) = temporary();
    let mut options = WriteOptions::new(Actor::named("cron"));
    let properties = [("delta.autoOptimize.autoCompact", "true"), ("delta.checkpointInterval", "1000")];
    options.creation.properties = properties.map(|(key, value)| (key.into(), value.into())).into();
    write_row(&store, 0, &options);
    store.put("_delta_log/_last_checkpoint", r#"{"version":0,"size":100000}"#.into()).unwrap();
    for id in 1..=50 {
        assert_eq!(files_and_rows(&store), (id, id as u64));
        Snapshot::reload(&store).unwrap();
        write_row(&store, id as i64, &options);
    }
    assert_eq!(files_and_rows(&store), (1, 51));
}

#[test]
fn optimize_brings_back_no_row_that_was_overwritten_meanwhile() {
    let (_folder, store) = temporary();
    let options = WriteOptions::new(Actor::named("ops"));
    (0..3).for_each(|id| write_row(&store, id, &options));
    let overwritten = std::sync::Once::new();

    let optimized = optimize_files(&store, &OptimizeOptions::new(Actor::named("ops")), &|snapshot| {
        overwritten
            .call_once(|| write_row(&store, 9, &WriteOptions { operation: Operation::Overwrite, ..options.clone() }));
        snapshot.files()
    });

    assert_eq!((optimized.unwrap().files_removed, files_and_rows(&store)), (0, (1, 1)));
    assert_eq!(store.names("").unwrap().iter().filter(|name| name.ends_with(".parquet")).count(), 4);
}

#[test]
fn optimize_stores_no_column_that_a_restore_took_back_meanwhile() {
    let (_folder, store) = temporary();
    let (actor, restored) = (Actor::named("ops"), std::sync::Once::new());
    (0..2).for_each(|id| write_row(&store, id, &WriteOptions::new(actor.clone())));
    let by_hand = ChangeOptions::new(actor.clone());
    let add = lakegate_rules::parse_addition("a INT").unwrap();
    alter(&store, &Edits { add, ..Edits::default() }, &by_hand).unwrap();

    let optimized = optimize_files(&store, &OptimizeOptions::new(actor), &|snapshot| {
        restored.call_once(|| drop(restore(&store, At::Version(1), &by_hand).unwrap()));
        snapshot.files()
    });

    assert_eq!((optimized.unwrap().files_removed, files_and_rows(&store)), (2, (1, 2)));
    let file = store.get(&At::Latest.snapshot(&store).unwrap().files().unwrap()[0].path).unwrap().unwrap();
    let footer = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    assert_eq!(footer.file_metadata().schema_descr().num_columns(), 1);
}

#[test]
fn a_restore_trusts_no_file_that_a_vacuum_has_yet_to_delete() {
    let (_folder, store) = temporary();
    let actor = Actor::named("ops");
    (0..2).for_each(|id| write_row(&store, id, &WriteOptions::new(actor.clone())));
    optimize(&store, &OptimizeOptions::new(actor.clone())).unwrap();
    let files = store.list("").unwrap();
    let contents: Vec<_> = files.iter().map(|file| store.get(&file.path).unwrap().unwrap()).collect();
    let at_once = VacuumOptions { retention: Some(std::time::Duration::ZERO), force: true, ..VacuumOptions::default() };
    assert_eq!(vacuum(&store, &at_once).unwrap().version, 4);
    files.iter().zip(contents).for_each(|(file, content)| store.put(&file.path, content).unwrap());

    let restore = |version| restore(&store, At::Version(version), &ChangeOptions::new(actor.clone()));
    assert!(restore(1).unwrap_err().to_string().ends_with("the versions before 2 have been vacuumed"));
    restore(2).unwrap();
}

#[test]
#[cfg(unix)]
fn a_new_ledger_replaces_one_that_is_damaged_and_not_one_that_storage_fails_to_read() {
    let ((_folder, store), input) = (temporary(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&input, "{\"id\":1}\nbroken\n").unwrap();
    let (actor, on_violation) = (Actor::named("ops"), Some(lakegate_rules::OnViolation::Quarantine));
    let mut files =
        crate::load::Files::find(&[input.path().display().to_string()], &store, Default::default()).unwrap();
    write(&store, &mut files, &WriteOptions { on_violation, ..WriteOptions::new(actor.clone()) }).unwrap();
    let table = crate::Table::open(&store).unwrap();
    let mut transaction = crate::transaction::Transaction::on(&table, "WRITE", &actor).unwrap();
    let batch =
        crate::ledger::QuarantinedBatch { number: 0, ..table.ledger.quarantined_batches(&store).unwrap().remove(0) };
    (0..99).for_each(|_| transaction.ledger.quarantine(batch.clone()));
    assert_eq!(transaction.commit(|| ()).unwrap(), Some(1));
    let segment = store.describe(&store.list("_lakegate/segments").unwrap()[0].path);
    let options = RepairOptions { actor, new_ledger: true, dry_run: false, threads: 1 };
    let in_quarantine = || crate::Table::open(&store).unwrap().ledger.quarantined_records();

    // A link to itself is there, and cannot be read even by root.
    std::fs::remove_file(&segment).unwrap();
    std::os::unix::fs::symlink(&segment, &segment).unwrap();
    assert_eq!(repair(&store, &options).unwrap_err().kind(), crate::ErrorKind::Storage);
    assert_eq!(in_quarantine(), 100);

    std::fs::remove_file(&segment).unwrap();
    std::fs::write(&segment, "damaged").unwrap();
    repair(&store, &options).unwrap();
    assert_eq!(in_quarantine(), 0);
}
