//! Where a chunk's records are: their lines and their own bytes, worked out only for the records that need them.

use std::{borrow::Cow, ops::Range};

use crate::{Records, arrow_values::ArrayReader};

/// A record is known by its range of bytes, and an Arrow row by the empty range at its index.
#[derive(Clone, Copy)]
pub enum RecordSource<'a> {
    /// `line` is that of `offset`.
    Text {
        bytes: &'a [u8],
        line_end: u8,
        offset: usize,
        line: u64,
    },
    Records(&'a Records),
    Batch {
        rows: &'a ArrayReader<'a>,
        count: usize,
        first_line: u64,
    },
}

impl<'a> RecordSource<'a> {
    pub fn bytes(&self) -> &'a [u8] {
        match self {
            Self::Text { bytes, .. } => bytes,
            Self::Records(records) => &records.bytes,
            Self::Batch { .. } => &[],
        }
    }

    /// The offset past the last record.
    pub fn end(&self) -> usize {
        if let Self::Batch { count, .. } = self { *count } else { self.bytes().len() }
    }

    pub fn kafka_key(&self, start: usize) -> Option<&'a [u8]> {
        if let Self::Records(records) = self { records.key_at(start) } else { None }
    }

    /// What the quarantine keeps of a record.
    pub fn record(&self, range: Range<usize>) -> Cow<'a, [u8]> {
        match self {
            Self::Batch { rows, .. } => rows.quarantined_form(range.start).into(),
            _ => self.bytes()[range].into(),
        }
    }

    /// The line of the record that starts at `start`, which is no earlier than the last one asked for.
    pub fn line_at(&mut self, start: usize) -> u64 {
        match self {
            Self::Text { bytes, line_end, offset, line } => {
                *line += memchr::memchr_iter(*line_end, &bytes[*offset..start]).count() as u64;
                *offset = start;
                *line
            }
            Self::Records(records) => records
                .spans
                .get(records.spans.partition_point(|span| span.range.end < start))
                .map_or(0, |span| span.line),
            Self::Batch { first_line, .. } => *first_line + start as u64,
        }
    }
}
