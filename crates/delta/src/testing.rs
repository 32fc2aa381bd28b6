use lakegate_store::{Storage, Store};

use crate::{DeltaLog, SnapshotCache};

pub fn open(location: &str) -> DeltaLog {
    DeltaLog::new(Store::open(&Storage::default(), location).unwrap(), &SnapshotCache::default())
}

pub fn temporary() -> (tempfile::TempDir, DeltaLog) {
    let folder = tempfile::tempdir().unwrap();
    let log = open(&format!("{}/订单 50%25 #1", folder.path().display()));
    (folder, log)
}
