//! Why an input cannot be read.

use std::io;

use lakegate_error::{OptionName, Text, text};

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// The file is not what it should be. The text says what to do about it.
    #[error("{0}")]
    Unreadable(Text),
    /// The user's options do not say enough.
    #[error("{0}")]
    Usage(Text),
    /// A record is too large even to quarantine, so reading stopped inside it.
    #[error("the record at line {line} does not end within {} MiB, which is too large even to quarantine", most_bytes >> 20)]
    Endless { line: u64, start: String, most_bytes: u64 },
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for InputError {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(Self::Io)
    }
}

impl InputError {
    pub fn not_utf8(line: u64) -> Self {
        Self::Unreadable(text!(
            "line {line} is not UTF-8; name the file's encoding, as in {gbk} or {western}",
            gbk = OptionName::Encoding.is("gbk"),
            western = OptionName::Encoding.is("windows-1252")
        ))
    }
}
