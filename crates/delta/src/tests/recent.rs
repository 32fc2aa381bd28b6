//! A process that keeps writing starts from the version that it saw last, and is never misled by it.

use super::*;
use crate::log::commit_path;

fn append(name: &str) -> Commit {
    Commit { adds: vec![AddFile { path: name.into(), ..AddFile::default() }], ..Commit::default() }
}

fn table_of(store: &DeltaLog, appends: u64, properties: &[(&str, &str)]) -> Snapshot {
    let mut metadata = metadata(&[("id", DataType::Long)]);
    metadata.properties.extend(properties.iter().map(|(key, value)| (key.to_string(), value.to_string())));
    let created = create(store, &metadata, Vec::new());
    (0..appends).fold(created, |_, number| apply(store, append(&number.to_string())))
}

/// The same table, with a cache of its own.
fn as_another_process(store: &DeltaLog) -> DeltaLog {
    crate::testing::open(store.location())
}

#[test]
fn appending_reads_neither_the_checkpoint_nor_earlier_commits() {
    let (_folder, store) = temporary();
    table_of(&store, 12, &[]);
    for file in store.list("_delta_log").unwrap().iter().filter(|file| file.path != commit_path(12)) {
        store.put(&file.path, "damaged".into()).unwrap();
    }
    assert_eq!(apply(&store, append("more")).version(), 13);
    assert!(Snapshot::reload(&store).is_err());
}

#[test]
fn commits_and_clean_up_by_others_are_seen() {
    let (_folder, store) = temporary();
    table_of(&store, 2, &[("delta.logRetentionDuration", "0 hours")]);
    let (other, mut count) = (as_another_process(&store), 2);
    for appends in [1, 7, 25, 3] {
        let stale = Snapshot::latest(&store).unwrap().unwrap();
        (count..count + appends).for_each(|number| _ = apply(&other, append(&number.to_string())));
        count += appends;

        assert_eq!(commit(&store, Some(&stale), &append("late")).unwrap().version().unwrap(), None);
        let seen = Snapshot::latest(&store).unwrap().unwrap();
        assert_eq!((seen.version(), seen.files().unwrap().len() as u64), (count, count));
    }
    assert_eq!(store.get(&commit_path(29)).unwrap(), None);
}

#[test]
fn a_table_that_is_made_anew_is_not_taken_for_the_old_one() {
    let (_folder, store) = temporary();
    let old = table_of(&store, 2, &[]);
    std::fs::remove_dir_all(store.location()).unwrap();
    assert!(Snapshot::latest(&store).unwrap().is_none());
    let new = table_of(&as_another_process(&store), 2, &[]);

    assert_eq!(commit(&store, Some(&old), &append("late")).unwrap().version().unwrap(), None);
    assert_eq!(Snapshot::latest(&store).unwrap().unwrap().metadata().id, new.metadata().id);
}

#[test]
fn a_large_table_is_checkpointed_more_seldom() {
    let (_folder, store) = temporary();
    table_of(&store, 0, &[]);
    let adds = (0..1000).flat_map(|number| append(&format!("many-{number}")).adds).collect();
    apply(&store, Commit { adds, ..Commit::default() });
    (2..=100).for_each(|number| _ = apply(&store, append(&number.to_string())));
    assert_eq!(Vec::from_iter(crate::listing::Listing::read(&store).unwrap().checkpoints.into_keys()), [10, 100]);
}

#[test]
fn very_many_new_files_bring_a_checkpoint_forward() {
    let (_folder, store) = temporary();
    table_of(&store, 0, &[]);
    let many = |round| (0..6000).flat_map(move |number| append(&format!("{round}-{number}")).adds).collect();
    apply(&store, Commit { adds: many(1), ..Commit::default() });
    apply(&as_another_process(&store), Commit { adds: many(2), ..Commit::default() });
    let snapshot = apply(&as_another_process(&store), append("one"));
    assert_eq!(Vec::from_iter(crate::listing::Listing::read(&store).unwrap().checkpoints.into_keys()), [2]);
    assert_eq!((snapshot.files().unwrap().len(), snapshot.checkpointed_files().unwrap()), (12_001, 12_000));
}

#[test]
fn a_slow_write_does_not_commit_a_file_that_was_vacuumed() {
    let (_folder, store) = temporary();
    let (base, mut slow) = (table_of(&store, 0, &[]), append("gone.parquet"));
    slow.adds[0].modification_time = (chrono::Utc::now() - UNCOMMITTED_GRACE * 2).timestamp_millis();
    assert!(commit(&store, Some(&base), &slow).unwrap_err().to_string().contains("vacuumed"));
}
