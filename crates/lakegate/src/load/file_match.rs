//! How a file relates to what the table has loaded.

use lakegate_formats::input::{Fingerprint, TextEnd};

use super::rotation::Renaming;
use crate::ledger::{Loaded, LoadedContent};

/// Why an entry may be about a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Inode,
    /// `gzip` and `mv` to another disk make a new inode, and keep the time of modification.
    Time,
    Path,
    Name(Renaming),
}

impl Link {
    pub const STRONGEST_FIRST: [Self; 6] = [
        Self::Inode,
        Self::Time,
        Self::Path,
        Self::Name(Renaming::Compressed),
        Self::Name(Renaming::Suffixed),
        Self::Name(Renaming::Numbered),
    ];
}

#[derive(Debug, Clone, PartialEq)]
pub struct Trace {
    pub link: Link,
    /// Where its contents were loaded from.
    pub path: String,
    pub entry: Loaded,
}

impl Trace {
    pub fn new(link: Link, key: String, entry: Loaded) -> Self {
        Self { link, path: entry.path.clone().unwrap_or(key), entry }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Seen {
    #[default]
    New,
    /// New content at a path that was loaded before.
    Replaced,
    Grown(TextEnd),
    Loaded,
    /// Another file of this load has all of its content, and is the one that it was copied from.
    Duplicate,
    /// It was listed, and is no longer there.
    Gone,
}

/// Content that was loaded, and that a file starts with.
#[derive(Debug, Clone, PartialEq)]
pub struct Earlier {
    pub link: Link,
    pub path: String,
    pub loaded: LoadedContent,
    /// Whether the file at that path still has it, so that this file is a copy.
    pub is_still_there: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileMatch {
    pub seen: Seen,
    /// The one that the file goes on from comes last.
    pub earlier: Vec<Earlier>,
    /// What to remember of a file that is not read.
    pub known_as: Option<LoadedContent>,
    /// Contents that an overwrite forgot, and that this file repeats.
    pub forgotten: Vec<Fingerprint>,
}

impl FileMatch {
    pub fn of(seen: Seen) -> Self {
        Self { seen, ..Self::default() }
    }
}
