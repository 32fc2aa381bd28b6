//! The properties and hidden columns of Delta's table features.

pub(crate) const CHANGE_TYPE: &str = "_change_type";
pub(crate) const RESERVED_COLUMNS: [&str; 3] = [CHANGE_TYPE, "_commit_version", "_commit_timestamp"];

pub(crate) const ENABLED: &str = "delta.enableRowTracking";
pub(crate) const SUSPENDED: &str = "delta.rowTrackingSuspended";
/// The properties that name the columns in which copied rows keep their id and version, and how those names start.
pub(crate) const COLUMNS: [(&str, &str); 2] = [
    ("delta.rowTracking.materializedRowIdColumnName", "_row-id-col-"),
    ("delta.rowTracking.materializedRowCommitVersionColumnName", "_row-commit-version-col-"),
];

pub(crate) const IN_COMMIT_TIMESTAMPS: &str = "delta.enableInCommitTimestamps";
