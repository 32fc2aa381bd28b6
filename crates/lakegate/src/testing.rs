use crate::{Context, StorageOptions, TableHandle};

pub fn temporary() -> (tempfile::TempDir, TableHandle) {
    let folder = tempfile::tempdir().unwrap();
    let handle = Context::new(StorageOptions::default()).table(&format!("{}/订单 50%25 #1", folder.path().display()));
    (folder, handle.unwrap())
}
