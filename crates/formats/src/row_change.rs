//! What a record does to a table with a key, besides bringing a row.

use std::ops::Range;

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

/// One change of an event that has several, as an event of its own. That is what the quarantine keeps.
#[derive(Debug, Clone)]
pub struct Excerpt {
    event: Range<usize>,
    /// Parts of the event, in order, each with the text that takes its place.
    edits: Vec<(Range<usize>, String)>,
}

impl Excerpt {
    pub fn new(event: Range<usize>, mut edits: Vec<(Range<usize>, String)>) -> Self {
        edits.sort_by_key(|(part, _)| part.start);
        Self { event, edits }
    }

    pub fn of(&self, chunk: &[u8]) -> Vec<u8> {
        let (mut bytes, mut at) = (Vec::new(), self.event.start);
        for (part, text) in &self.edits {
            bytes.extend([&chunk[at..part.start], text.as_bytes()].into_iter().flatten());
            at = part.end;
        }
        bytes.extend_from_slice(&chunk[at..self.event.end]);
        bytes
    }
}
