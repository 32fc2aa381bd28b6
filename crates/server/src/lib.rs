//! lakegate's gateway, review page, metrics and Delta Sharing.
