//! What a write does with the rows that the table has.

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
}

impl Operation {
    pub fn predicate(&self) -> Option<&str> {
        if let Self::Replace(predicate) = self { Some(predicate) } else { None }
    }

    /// Whether any row can stay.
    pub fn keeps_rows(&self) -> bool {
        !matches!(self, Self::Overwrite | Self::OverwriteSchema)
    }

    /// The `mode` in the commit's parameters, in Spark's words.
    pub(super) fn mode(&self) -> &'static str {
        if *self == Self::Append { "Append" } else { "Overwrite" }
    }
}
