//! A file on disk as one load sees it: the same file at the same length, however often it is read.

use std::{
    fs::{self, File, Metadata},
    io,
};

use lakegate_formats::input::{FileIdentity, OpenFile};

use super::find::Found;
use crate::{Cause, Code, Error, Result};

#[derive(Debug, Clone)]
pub struct Pinned {
    pub identity: FileIdentity,
    pub length: u64,
    /// Unless it is kept open, it is opened by its path for each reading.
    open_file: Option<OpenFile>,
}

impl Pinned {
    fn of(metadata: &Metadata) -> Self {
        Self { identity: FileIdentity::of(metadata), length: metadata.len(), open_file: None }
    }

    /// None if the file has gone since it was listed.
    pub fn new(found: &Found) -> Result<Option<Self>> {
        match fs::metadata(&found.file.path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            metadata => Ok(Some(Self::of(&metadata.map_err(|cause| unreadable(found, cause))?))),
        }
    }

    /// Keeps the file open, so that a rename cannot take it away.
    pub fn keep_open(&mut self, found: &Found) -> Result<()> {
        self.open_file = Some(open(found, Some(self))?);
        Ok(())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.identity, self.length) == (other.identity, other.length)
    }

    /// Whether nothing has happened at the file's path.
    pub fn is_untouched(&self, found: &Found) -> bool {
        Self::new(found).is_ok_and(|now| now.is_some_and(|now| now.is_same_as(self)))
    }

    /// Whether the bytes that the load set out to read are still to be had.
    pub fn is_readable(&self, found: &Found) -> bool {
        self.open_file.as_ref().map_or_else(|| self.is_untouched(found), OpenFile::is_intact)
    }
}

fn unreadable(found: &Found, cause: impl Into<Cause>) -> Error {
    Error::storage(format!("read {}", found.file.source), cause)
}

pub fn moved_away(found: &Found) -> Error {
    unreadable(found, "it was moved, replaced or deleted during the load")
        .with_code(Code::InputChanged)
        .with_hint("nothing was written; try again")
}

/// Opens a pinned file, or else the load's own copy of a stream or an object.
pub fn open(found: &Found, pinned: Option<&Pinned>) -> Result<OpenFile> {
    if let Some(open_file) = pinned.and_then(|pinned| pinned.open_file.clone()) {
        return Ok(open_file);
    }
    let file = File::open(&found.file.path).map_err(|cause| unreadable(found, cause))?;
    let now = Pinned::of(&file.metadata().map_err(|cause| unreadable(found, cause))?);
    let then = pinned.unwrap_or(&now);
    if (now.identity.inode, now.identity.created) != (then.identity.inode, then.identity.created) {
        return Err(moved_away(found));
    }
    OpenFile::new(file, then.length).map_err(|cause| unreadable(found, cause))
}
