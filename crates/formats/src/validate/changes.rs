//! What a record does to a table with a key, besides bringing a row.

#[derive(Debug, Clone, Default, PartialEq)]
pub struct RowChange {
    /// A delete needs only its key.
    pub is_delete: bool,
    /// Its place in its source's log. A greater one is later.
    pub position: Option<u128>,
    /// The columns, by the table's names, that have a placeholder because the source left their unchanged value out.
    pub unavailable: Vec<String>,
}

/// An event that removes every row before it.
#[derive(Debug, Clone, PartialEq)]
pub struct Truncate {
    /// Where its record starts in the chunk.
    pub offset: usize,
    pub position: Option<u128>,
}
