//! Why a policy, a property or a ticket is refused.

use thiserror::Error;

/// Text that is not a value of the kind asked for.
#[derive(Debug, Clone, PartialEq, Eq, Error)]
#[error("'{given}' is not valid: {advice}")]
pub struct ValueError {
    pub given: String,
    pub advice: String,
}

impl ValueError {
    pub(super) fn new(given: &str, advice: impl Into<String>) -> Self {
        Self { given: given.to_owned(), advice: advice.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum PolicyError {
    #[error("unknown property '{key}'; did you mean {nearest}?")]
    UnknownKey { key: String, nearest: &'static str },
    #[error("a property needs a name")]
    EmptyKey,
    #[error("{key}: {problem}")]
    BadValue { key: String, problem: ValueError },
    #[error("{first} and {second} disagree; give only one of them")]
    Conflict { first: String, second: String },
    #[error(
        "a frozen table cannot be lenient, because rescuing a value adds a column; \
         set lakegate.validation=strict or choose another lakegate.evolution"
    )]
    LenientFrozen,
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum TicketError {
    #[error("this table needs a ticket for every change of its schema or policy")]
    Missing,
    #[error("the ticket '{ticket}' does not match this table's pattern {pattern}")]
    Mismatch { ticket: String, pattern: String },
}
