//! What a write does with the rows that the table has.

use lakegate_delta::AddFile;

use crate::keys::RowAddress;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Operation {
    /// Keeps them, and reads none.
    #[default]
    Append,
    /// Removes them all.
    Overwrite,
    /// Removes them all, and takes the schema from the input if the policy allows.
    OverwriteSchema,
    /// Removes those that meet this predicate, which every new row must meet too.
    Replace(String),
    /// Removes those that meet this predicate. It has no input.
    Delete(String),
    /// Removes the rows that its source [names](super::Checkpoint::edited_rows), each for a new one.
    Update,
    /// The same, and it may also insert and delete rows.
    Merge,
}

/// The stored rows that a statement has picked.
#[derive(Debug, Clone, Default)]
pub struct EditedRows {
    /// The files that addresses count.
    pub files: Vec<AddFile>,
    pub deleted: Vec<RowAddress>,
    /// For each row of the input, the stored row that it updates.
    pub replaced: Vec<Option<RowAddress>>,
}

impl Operation {
    /// The predicate of a `DELETE` with no condition, and so of `TRUNCATE`.
    pub const EVERY_ROW: &str = "true";

    pub(super) fn truncates(&self) -> bool {
        matches!(self, Self::Delete(predicate) if predicate == Self::EVERY_ROW)
    }

    pub fn predicate(&self) -> Option<&str> {
        if let Self::Replace(predicate) | Self::Delete(predicate) = self { Some(predicate) } else { None }
    }

    /// Whether it is a statement that changes rows: all of it or none, and with no commit if it changes nothing.
    pub fn is_statement(&self) -> bool {
        matches!(self, Self::Delete(_) | Self::Update | Self::Merge)
    }

    /// Whether any row can stay.
    pub fn keeps_rows(&self) -> bool {
        !matches!(self, Self::Overwrite | Self::OverwriteSchema)
    }

    /// The `mode` in the commit's parameters, in Spark's words.
    pub(super) fn mode(&self) -> Option<&'static str> {
        (!self.is_statement()).then_some(if *self == Self::Append { "Append" } else { "Overwrite" })
    }
}
