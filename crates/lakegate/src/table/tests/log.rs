use chrono::{DateTime, TimeDelta};

use super::*;
use crate::table::log::commit_path;

fn file(number: u64) -> AddFile {
    let partition_values = [("p".into(), None)].into();
    AddFile { path: format!("{}%20.parquet", 99 - number), partition_values, size: number, ..AddFile::default() }
}

/// Version n adds file n and sets a `txn` to -n. Version 5 also removes file 2.
fn table_of(store: &Store, versions: u64) -> Metadata {
    let mut metadata = metadata(&[("id", DataType::Long), ("p", DataType::TimestampNtz)]);
    metadata.partition_columns.push("p".into());
    metadata.properties.insert("owner".into(), "ops".into());
    apply(
        store,
        Commit { metadata: Some(metadata.clone()), txns: vec![("once".into(), i64::MAX)], ..Commit::default() },
    );
    for version in 1..=versions {
        let removes = Vec::from_iter((version == 5).then(|| Removal { file: file(2), data_change: true }));
        let txns = vec![("falling".into(), -(version as i64))];
        apply(store, Commit { adds: vec![file(version)], removes, txns, ..Commit::default() });
    }
    metadata
}

#[test]
fn everything_survives_checkpoints_and_log_clean_up() {
    let (_folder, store) = temporary();
    let metadata = table_of(&store, 21);
    (0..20).for_each(|version| store.delete(&commit_path(version)).unwrap());

    let snapshot = Snapshot::reload(&store).unwrap().unwrap();

    assert_eq!((snapshot.version(), snapshot.metadata()), (21, &metadata));
    assert!(snapshot.protocol().supports("timestampNtz"));
    assert_eq!(Vec::from_iter(snapshot.txn_versions()), [("falling", -21), ("once", i64::MAX)]);
    let (files, tombstones) = snapshot.files_and_tombstones().unwrap();
    assert_eq!(files, Vec::from_iter((1..=21).filter(|&number| number != 2).map(file)));
    assert_eq!(Vec::from_iter(tombstones.into_iter().map(|tombstone| tombstone.path)), [file(2).path]);
    assert!(Snapshot::at(&store, 3).unwrap_err().message.contains("10 to 21"));
}

#[test]
fn a_gap_in_the_log_is_an_error() {
    let (_folder, store) = temporary();
    table_of(&store, 3);
    store.delete(&commit_path(2)).unwrap();
    assert!(Snapshot::reload(&store).unwrap_err().message.contains("2.json"));
}

#[test]
fn a_checkpoint_that_lacks_a_part_is_passed_over() {
    let (_folder, store) = temporary();
    table_of(&store, 3);
    store.put(&commit_path(2).replace("json", "checkpoint.0000000001.0000000002.parquet"), "".into()).unwrap();
    assert_eq!(Snapshot::reload(&store).unwrap().unwrap().files().unwrap().len(), 3);
}

#[test]
fn the_second_writer_of_a_version_loses_even_with_the_same_change() {
    let (_folder, store) = temporary();
    let change = Commit { metadata: Some(metadata(&[("id", DataType::Long)])), ..Commit::default() };
    assert_eq!(commit(&store, None, &change).unwrap(), Attempt::Committed(0));
    assert_eq!(commit(&store, None, &change).unwrap(), Attempt::Lost);
}

#[test]
fn nothing_is_committed_past_a_feature_that_is_not_honoured() {
    let (_folder, store) = temporary();
    table_of(&store, 0);
    let protocol = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["icebergCompatV1"]}}"#;
    store.put(&commit_path(1), protocol.into()).unwrap();
    let snapshot = Snapshot::latest(&store).unwrap().unwrap();
    snapshot.check_readable().unwrap();
    assert!(commit(&store, Some(&snapshot), &Commit::default()).unwrap_err().message.contains("icebergCompatV1"));
}

#[test]
fn a_time_names_the_version_that_was_newest() {
    let (_folder, store) = temporary();
    for (version, millis) in [(0, 1000), (1, 2000)] {
        store.put(&commit_path(version), format!(r#"{{"commitInfo":{{"timestamp":{millis}}}}}"#).into()).unwrap();
    }
    let at = |millis| version_at(&store, DateTime::UNIX_EPOCH + TimeDelta::milliseconds(millis)).ok();
    assert_eq!([999, 1000, 1999, 2000].map(at), [None, Some(0), Some(0), Some(1)]);
}
