use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta};
use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;
use crate::log::commit_path;

fn file(number: u64) -> AddFile {
    let partition_values = [("p".into(), None)].into();
    AddFile { path: format!("{}%20.parquet", 99 - number), partition_values, size: number, ..AddFile::default() }
}

/// Version n adds file n and sets a `txn` to -n. Version 5 also removes file 2.
fn table_of(store: &DeltaLog, versions: u64) -> Metadata {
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

fn tombstones(snapshot: &Snapshot) -> Vec<String> {
    let step = |paths: &mut Vec<_>, entry| {
        paths.extend(if let FileEntry::Tombstone(tombstone) = entry { Some(tombstone.path) } else { None });
        Ok(())
    };
    snapshot.fold_files_and_tombstones(|| Ok(Vec::new()), step).unwrap()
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
    let (files, tombstones) = (snapshot.files().unwrap(), tombstones(&snapshot));
    assert_eq!(files, Vec::from_iter((1..=21).filter(|&number| number != 2).map(file)));
    assert_eq!(tombstones, [file(2).path]);
    assert!(Snapshot::at(&store, 3).unwrap_err().to_string().contains("10 to 21"));
}

#[test]
fn commits_add_up_the_same_wherever_the_checkpoints_fall() {
    let ((_folder, store), mut random) = (temporary(), StdRng::seed_from_u64(3));
    table_of(&store, 0);
    let with_vector = |number, vector: u8| {
        let json = format!(r#"{{"storageType":"i","pathOrInlineDv":"{vector}","sizeInBytes":1,"cardinality":1}}"#);
        AddFile { deletion_vector: (vector > 0).then(|| serde_json::from_str(&json).unwrap()), ..file(number) }
    };
    let (mut live, mut removed) = (BTreeMap::new(), BTreeSet::new());
    for _ in 0..45 {
        let mut change = Commit::default();
        for number in BTreeSet::from([(); 3].map(|()| random.random_range(0..6))) {
            let after = random.random_bool(0.7).then(|| random.random_range(0..3));
            if let Some(before) = live.remove(&number).filter(|before| Some(*before) != after) {
                change.removes.push(Removal { file: with_vector(number, before), data_change: true });
                removed.insert((number, before));
            }
            if let Some(vector) = after {
                change.adds.push(with_vector(number, vector));
                live.insert(number, vector);
                removed.remove(&(number, vector));
            }
        }
        let snapshot = apply(&store, change);
        let (mut files, mut tombstones) = (snapshot.files().unwrap(), tombstones(&snapshot));
        files.sort_by_key(|file| file.size);
        tombstones.sort_by(|a, b| b.cmp(a));
        assert_eq!(files, Vec::from_iter(live.iter().map(|(number, vector)| with_vector(*number, *vector))));
        assert_eq!(tombstones, Vec::from_iter(removed.iter().map(|(number, _)| file(*number).path)));
    }
}

#[test]
fn the_pointer_to_the_last_checkpoint_is_only_a_hint() {
    let (_folder, store) = temporary();
    table_of(&store, 21);
    for pointer in [r#"{"version":10,"size":1}"#, r#"{"version":21,"size":1}"#, r#"{"version":90,"size":1}"#, "{"] {
        store.put("_delta_log/_last_checkpoint", pointer.into()).unwrap();
        let (latest, earlier) = (Snapshot::reload(&store).unwrap().unwrap(), Snapshot::at(&store, 4).unwrap());
        assert_eq!([latest, earlier].map(|it| it.files().unwrap().len()), [20, 4], "{pointer}");
        assert!(Snapshot::at(&store, 22).unwrap_err().to_string().ends_with("0 to 21"));
    }
}

#[test]
fn a_damaged_checkpoint_is_passed_over() {
    let (_folder, store) = temporary();
    table_of(&store, 21);
    store.put(&commit_path(20).replace("json", "checkpoint.parquet"), "PAR1".into()).unwrap();
    assert_eq!(Snapshot::reload(&store).unwrap().unwrap().files().unwrap().len(), 20);
}

#[test]
fn a_gap_in_the_log_is_an_error() {
    let (_folder, store) = temporary();
    table_of(&store, 3);
    store.delete(&commit_path(2)).unwrap();
    assert!(Snapshot::reload(&store).unwrap_err().to_string().contains("2.json"));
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
    assert_eq!(commit(&store, None, &change).unwrap().version().unwrap(), Some(0));
    assert_eq!(commit(&store, None, &change).unwrap().version().unwrap(), None);
}

#[test]
fn nothing_is_committed_past_a_feature_that_is_not_honoured() {
    let (_folder, store) = temporary();
    table_of(&store, 0);
    let protocol = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["icebergCompatV1"]}}"#;
    store.put(&commit_path(1), protocol.into()).unwrap();
    let snapshot = Snapshot::latest(&store).unwrap().unwrap();
    snapshot.check_readable().unwrap();
    assert!(commit(&store, Some(&snapshot), &Commit::default()).unwrap_err().to_string().contains("icebergCompatV1"));
}

#[test]
fn a_time_names_the_version_that_was_newest() {
    let (_folder, store) = temporary();
    for (version, millis) in [(0, 1000), (1, 2000), (2, 2000), (3, 3000), (4, 4000)] {
        store.put(&commit_path(version), format!(r#"{{"commitInfo":{{"timestamp":{millis}}}}}"#).into()).unwrap();
    }
    let at = |millis| version_at(&store, DateTime::UNIX_EPOCH + TimeDelta::milliseconds(millis)).ok();
    assert_eq!([999, 1000, 1999, 2000, 3999, 9000].map(at), [None, Some(0), Some(0), Some(2), Some(3), Some(4)]);
}
