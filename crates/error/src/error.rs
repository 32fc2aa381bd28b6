//! Errors, sorted by what the caller can do about them.

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The data, the schema or the policy said no. Nothing changed.
    Refused,
    /// The request is wrong: an option, a property, a name, a missing file or table.
    Invalid,
    /// The table needs a feature or a format that this release does not have.
    Unsupported,
    /// Storage failed, or what it holds is damaged.
    Storage,
    /// A server did not answer, or is overloaded. The same request may work later.
    Unavailable,
}

/// Parquet and Arrow pass a cause on as text, so these words are what keeps an outage known as one.
const UNAVAILABLE: &str = ": the service is unavailable: ";

pub const FULL_DISK_HINT: &str = "free some space and try again";
pub const FULL_BUCKET_HINT: &str = "free some space or raise the bucket's quota, and try again";

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// What went wrong, where and why.
    pub message: String,
    /// What to do next.
    pub hint: Option<String>,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), hint: None }
    }

    pub fn refused(message: impl Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// `doing` completes "cannot ...", as in "write lake/orders/part-0.parquet".
    pub fn storage(doing: impl Display, cause: impl Display) -> Self {
        let message = format!("cannot {doing}: {cause}");
        Self::new(if message.contains(UNAVAILABLE) { ErrorKind::Unavailable } else { ErrorKind::Storage }, message)
    }

    pub fn unavailable(doing: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, format!("cannot {doing}{UNAVAILABLE}{cause}"))
    }

    pub fn is_lack_of_room(&self) -> bool {
        matches!(self.hint.as_deref(), Some(FULL_DISK_HINT | FULL_BUCKET_HINT))
    }

    pub fn with_hint(mut self, hint: impl Display) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}
