//! Where the ledger's files are, and how a commit names its head.

use lakegate_store::PrivateFolder;

pub(crate) const LEDGER_FOLDER: &str = "_lakegate";
pub(crate) const SEGMENTS_FOLDER: &str = "_lakegate/segments/";
pub(crate) const QUARANTINE_FOLDER: &str = "_lakegate/held/";
/// A task's changes to a table with a key, until its job is committed.
pub(crate) const STAGED_CHANGES_FOLDER: &str = "_lakegate/changes/";
/// A sink's input, until its checkpoint is committed.
pub(crate) const SPOOL_FOLDER: &str = "_lakegate/pending/";
pub(crate) const PROBE_FILE: &str = "_lakegate/put-if-absent";

/// Trino's vacuum deletes all that is outside `_delta_log`, so in a bucket, the only storage that Trino writes to, the
/// ledger is inside it. The rest of `_lakegate` can be lost, and is also written where there is no table.
pub(crate) const PRIVATE_FOLDER: PrivateFolder = PrivateFolder {
    name: LEDGER_FOLDER,
    // It sorts before every version, so a listing of the log that starts at one does not pass through it.
    relocated: "_delta_log/.lakegate",
    durable: &["heads", "segments", "held", "deletes", "pending"],
    probe_file: PROBE_FILE,
};

/// The `txn` whose version names the head. It only rises, since Trino's checkpoints keep a `txn`'s highest version.
pub const LEDGER_TXN: &str = "lakegate.head";

pub const HEADS_FOLDER: &str = "_lakegate/heads";

pub fn head_path(head: i64) -> String {
    format!("{HEADS_FOLDER}/{head:019}.json")
}
