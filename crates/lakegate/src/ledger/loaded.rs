//! What has been loaded from each path.

use lakegate_formats::input::{FileIdentity, Fingerprint, TextEnd};
use serde::{Deserialize, Serialize};

/// Starts the keys that all files modified in one second share.
const TIME_PREFIX: &str = "\0modified:";
/// Starts the keys that all files of one name share.
const NAME_PREFIX: &str = "\0name:";
pub(super) const IDENTITIES_KEY: &str = "\0identities";
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loaded {
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contents: Vec<LoadedContent>,
    /// While the file still has this stamp, it has the last of its contents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
    /// Contents that an overwrite under ledger format 1 forgot, while it left their records in the quarantine.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forgotten: Vec<Forgotten>,
    /// Where the content was loaded from, in an entry whose key is not that path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// In one entry of its own: see [`Ledger::identities_since`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forgotten {
    #[serde(flatten)]
    pub content: Fingerprint,
    /// Its records that were quarantined at the overwrite, less those discarded since.
    pub records: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadedContent {
    #[serde(flatten)]
    pub content: Fingerprint,
    /// Set if the file can grow.
    pub end: Option<TextEnd>,
    /// Set for a file on disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileIdentity>,
    /// Whether the file has since been loaded further.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continued: bool,
}

/// What storage says of a file without reading it. It changes whenever the content does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(pub String);

/// Whether the entry belongs to no single load.
pub(super) fn is_shared_key(key: &str) -> bool {
    [TIME_PREFIX, NAME_PREFIX, IDENTITIES_KEY].iter().any(|start| key.starts_with(start))
}

impl Loaded {
    /// The keys under which a file is found once it has another path: by its inode, by the second in which it was
    /// modified, and by that second with its content.
    pub fn inode_key(file: &FileIdentity) -> Option<String> {
        file.id().map(|(inode, created)| format!("\0inode:{created}:{inode}"))
    }

    pub fn time_key(file: &FileIdentity) -> String {
        format!("{TIME_PREFIX}{}", file.modified / 1_000_000_000)
    }

    pub fn time_and_content_key(file: &FileIdentity, content: &Fingerprint) -> String {
        format!("\0content:{}:{}", file.modified / 1_000_000_000, content.hash)
    }

    /// Files in different `key=value` folders can share an inode, or a time and content, so each has a second key.
    pub fn with_key_for_folders(key: String, path: &str) -> impl Iterator<Item = String> + use<> {
        let folders: Vec<_> = path.rsplit(['/', '\\']).skip(1).filter(|name| name.contains('=')).collect();
        let own = (!folders.is_empty()).then(|| format!("{key}:{}", folders.join("/")));
        std::iter::once(key).chain(own)
    }

    /// Its entry has only the path at which a file of this name was last loaded.
    pub fn name_key(name: &str) -> String {
        format!("{NAME_PREFIX}{name}")
    }
}
