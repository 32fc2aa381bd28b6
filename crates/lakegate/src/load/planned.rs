//! One file of a load, and what is known of it so far.

use std::{path::Path, sync::Arc};

use lakegate_formats::{
    Declared,
    input::{FileIdentity, InputError, OpenFile, ReadSummary, Tail},
};

use super::{
    file_match::{FileMatch, Link, Seen, Trace},
    find::Found,
    pinned::{self, Pinned},
};
use crate::{Error, Result, write::input_error};

pub(super) struct Planned {
    pub found: Found,
    pub sheet: Option<String>,
    /// Set for a file on disk, unless it has gone.
    pub pinned: Option<Pinned>,
    pub file_match: FileMatch,
    /// Set if the file extends a line that an earlier load took as it was.
    pub cut: Option<Arc<Tail>>,
    /// Set if reading stops at this length, before a half-written line.
    pub whole_lines: Option<u64>,
    pub typed: Option<Declared>,
    pub consumed: Option<ReadSummary>,
}

impl Planned {
    pub fn is_pending(&self) -> bool {
        matches!(self.file_match.seen, Seen::New | Seen::Replaced | Seen::Grown(_))
    }

    /// Streams have no path, and those of objects and downloads are URLs.
    pub fn is_on_disk(&self) -> bool {
        self.found.path.as_ref().is_some_and(|path| Path::new(path).is_absolute())
    }

    pub fn is_gone(&self) -> bool {
        self.is_on_disk() && self.pinned.is_none()
    }

    pub fn is_blank(&self) -> bool {
        self.consumed.as_ref().is_some_and(|consumed| consumed.blank)
    }

    /// How much of its content an earlier load has read.
    pub fn loaded_bytes(&self) -> u64 {
        self.file_match.earlier.last().map_or(0, |earlier| earlier.loaded.content.bytes)
    }

    pub fn identity(&self) -> Option<FileIdentity> {
        self.pinned.as_ref().map(|pinned| pinned.identity)
    }

    /// Whether the entry of its path shows that the file has not changed since it was loaded.
    pub fn has_stamp_in(&self, traces: &[Trace]) -> bool {
        traces.first().is_some_and(|Trace { link, entry, .. }| {
            *link == Link::Path
                && !entry.contents.is_empty()
                && entry.stamp.is_some()
                && entry.stamp == self.found.stamp
        })
    }

    pub fn open(&self) -> Result<OpenFile> {
        pinned::open(&self.found, self.pinned.as_ref())
    }

    pub fn error(&self, error: InputError) -> Error {
        input_error(&self.found.file.source, error)
    }
}
