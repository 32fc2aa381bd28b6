use std::{
    io::{self, Write},
    sync::Arc,
};

use lakegate_error::{Code, ErrorKind};
use parquet::file::reader::ChunkReader;

use super::*;

fn temporary() -> (tempfile::TempDir, Store) {
    const OWN: PrivateFolder =
        PrivateFolder { name: "_own", relocated: "_log/.own", durable: &["heads"], probe_file: "_own/probe" };
    let folder = tempfile::tempdir().unwrap();
    let location = format!("{}/订单 50%25 #1", folder.path().display());
    (folder, Store::open(&Storage::default().with_private_folder(&OWN), &location).unwrap())
}

#[test]
fn a_private_file_is_found_in_either_place() {
    let (_folder, store) = temporary();
    let paths = ["_own/heads/1.json", "_own/heads/2.json"];
    store.put(paths[0], "1".into()).unwrap();
    store.put("_log/.own/heads/2.json", "2".into()).unwrap();
    for folder in ["", "_own", "_own/heads"] {
        assert_eq!(store.list(folder).unwrap().iter().map(|file| &file.path).collect::<Vec<_>>(), paths);
    }
    assert_eq!(store.names("_own/heads").unwrap().len(), 2);
    assert_eq!(store.get(paths[1]).unwrap().unwrap(), "2");
    assert!(store.reader(paths[1]).is_ok() && store.size(paths[1]).unwrap() == Some(1));
    paths.iter().for_each(|path| store.delete(path).unwrap());
    assert!(store.list("").unwrap().is_empty());
}

#[test]
fn names_reach_the_disk_as_they_are() {
    let (folder, store) = temporary();
    assert!(store.list("").unwrap().is_empty() && folder.path().read_dir().unwrap().next().is_none());

    store.put("x=a%2Fb/one", "1".into()).unwrap();
    let mut upload = store.create("x=a%2Fb/two").unwrap();
    upload.write_all(b"22").unwrap();
    assert_eq!(upload.finish().unwrap(), 2);

    assert!(folder.path().join("订单 50%25 #1/x=a%2Fb/one").exists());
    let listed: Vec<_> = store.list("").unwrap().into_iter().map(|file| (file.path, file.size)).collect();
    assert_eq!(listed, [("x=a%2Fb/one".into(), 1), ("x=a%2Fb/two".into(), 2)]);
}

#[test]
fn the_first_put_if_absent_wins() {
    let (_folder, store) = temporary();
    assert!(store.put_if_absent("a", "first".into()).unwrap());
    assert!(!store.put_if_absent("a", "second".into()).unwrap());
    assert_eq!(store.get("a").unwrap().unwrap(), "first");
}

#[test]
fn an_unfinished_upload_leaves_nothing() {
    let (folder, store) = temporary();
    store.create("a/b").unwrap().write_all(b"half").unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn no_path_leads_out_of_the_table() {
    let (_folder, store) = temporary();
    assert!(store.put("../a", "1".into()).is_err() && store.create("../a").is_err());
}

#[test]
fn a_full_disk_is_named() {
    let (_folder, store) = temporary();
    let cause = parquet::errors::ParquetError::from(io::Error::from(io::ErrorKind::StorageFull));
    assert_eq!(store.failure("write", "a", &cause).code(), Code::NoSpace);
}

fn in_memory() -> Store {
    Store::over(&Storage::default(), Arc::new(object_store::memory::InMemory::new()), "memory")
}

#[test]
fn an_object_of_any_size_reads_back_from_any_place() {
    let store = in_memory();
    for size in [1, 2 << 20, (2 << 20) + 1, 8 << 20, (16 << 20) + 5] {
        let content: Vec<u8> = (0..251).collect::<Vec<_>>().repeat(size / 251 + 1)[..size].to_vec();
        let mut upload = store.create("a/b").unwrap();
        upload.write_all(&content).unwrap();
        assert_eq!(upload.finish().unwrap(), size as u64);
        let reader = store.reader("a/b").unwrap();
        for start in [size - 1, size / 3, 0] {
            assert!(reader.get_bytes(start as u64, size - start).unwrap() == content[start..], "{size} {start}");
        }
    }
    store.create("a/unfinished").unwrap().write_all(&vec![0; 9 << 20]).unwrap();
    assert_eq!([store.names("").unwrap(), store.names("a").unwrap()], [["a"], ["b"]]);
}

#[test]
fn calls_work_inside_a_runtime_and_on_its_blocking_threads() {
    let round_trip = || {
        let store = in_memory();
        store.put("a", "abc".into()).and_then(|()| store.get_range("a", 1..9)).unwrap()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let both = runtime.block_on(async { [round_trip(), tokio::task::spawn_blocking(round_trip).await.unwrap()] });
    assert_eq!(both, ["bc", "bc"]);
}

#[test]
fn other_schemes_are_unsupported() {
    assert_eq!(Store::open(&Storage::default(), "hdfs://lake/t").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_listing_can_start_late_and_a_folder_is_found_without_one() {
    let (_folder, on_disk) = temporary();
    for store in [on_disk, in_memory()] {
        for path in ["log/10.a", "log/11.a", "log/12.a", "log/0/13.a", "logs/14.a"] {
            store.put(path, "".into()).unwrap();
        }
        let mut names = store.names_after("log", "11").unwrap();
        names.sort_unstable();
        assert_eq!(names, ["11.a", "12.a"]);
        assert_eq!(["log", "log/0", "lo"].map(|folder| store.has_folder(folder).unwrap()), [true, true, false]);
    }
}
