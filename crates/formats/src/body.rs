//! The records of a chunk, in the form in which they were read.

use std::{fs::File, ops::Range, sync::Arc};

use arrow::array::RecordBatch;
use lakegate_rules::{Conversion, FieldPath};

use crate::RowChange;

/// The last millisecond of the year 9999.
const LATEST_MILLIS: i64 = 253_402_300_799_999;

#[derive(Debug)]
pub enum Body {
    /// Records that the decoder cuts apart.
    Text { bytes: Vec<u8>, first_line: u64 },
    /// Records that were cut apart earlier.
    Records(Records),
    /// Rows of typed input. A row's number stands in for its line.
    Batch {
        batch: RecordBatch,
        first_line: u64,
        /// What was converted in reading them.
        conversions: Vec<CountedConversion>,
        /// For each row, if they were computed from change events.
        changes: Vec<RowChange>,
    },
    /// One record that is too large to have in memory.
    Oversize { file: Arc<File>, start: String, line: u64, arrival: Option<u64> },
}

impl Body {
    pub fn batch(batch: RecordBatch, first_line: u64) -> Self {
        Self::Batch { batch, first_line, conversions: Vec::new(), changes: Vec::new() }
    }

    pub fn metadata(&self, line: u64) -> KafkaMetadata {
        let Self::Records(records) = self else { return KafkaMetadata::default() };
        records.metadata(line).cloned().unwrap_or_default()
    }

    /// When the record at this offset first arrived, if it is replayed into a table with a key.
    pub fn arrival(&self, offset: usize) -> Option<u64> {
        match self {
            Self::Records(Records { arrivals, spans, .. }) if !arrivals.is_empty() => {
                arrivals.get(spans.partition_point(|span| span.range.start <= offset).checked_sub(1)?).copied()
            }
            Self::Oversize { arrival, .. } => *arrival,
            _ => None,
        }
    }

    pub fn is_replayed(&self) -> bool {
        self.arrival(0).is_some()
    }

    /// The text that records are read from. Typed rows have none.
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Text { bytes, .. } | Self::Records(Records { bytes, .. }) => bytes,
            Self::Batch { .. } | Self::Oversize { .. } => &[],
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Records {
    pub(crate) bytes: Vec<u8>,
    pub(crate) spans: Vec<Span>,
    /// By record, as far as any has one.
    metadata: Vec<KafkaMetadata>,
    /// By record, if they are replayed into a table with a key.
    arrivals: Vec<u64>,
}

pub type CountedConversion = ((Arc<FieldPath>, Conversion), u64);

#[derive(Debug, Clone)]
pub(crate) struct Span {
    pub range: Range<usize>,
    pub line: u64,
}

impl Records {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn push(&mut self, line: u64, record: &[u8]) {
        self.push_with(line, |bytes| bytes.extend_from_slice(record));
    }

    pub fn push_with(&mut self, line: u64, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.spans.push(Span { range: start..self.bytes.len(), line });
        // Even an empty record then has an offset of its own.
        self.bytes.push(b'\n');
    }

    /// Gives the last record its arrival. The records of one chunk all have one, or none does.
    pub fn set_arrival(&mut self, arrival: Option<u64>) {
        self.arrivals.extend(arrival);
    }

    pub(crate) fn arrival_of(&self, record: usize) -> Option<u64> {
        self.arrivals.get(record).copied()
    }

    /// Gives the last record its Kafka metadata.
    pub fn set_metadata(&mut self, metadata: KafkaMetadata) {
        if metadata != KafkaMetadata::default() {
            self.metadata.resize(self.spans.len().saturating_sub(1), KafkaMetadata::default());
            self.metadata.push(metadata);
        }
    }

    /// Records that have metadata are in order of line.
    pub(crate) fn metadata(&self, line: u64) -> Option<&KafkaMetadata> {
        self.metadata.get(self.spans.binary_search_by_key(&line, |span| span.line).ok()?)
    }

    /// The Kafka key of the record that has this offset.
    pub(crate) fn key_at(&self, offset: usize) -> Option<&[u8]> {
        self.metadata.get(self.spans.partition_point(|span| span.range.end < offset))?.key.as_deref()
    }

    /// Each record with its line and its Kafka metadata.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &[u8], KafkaMetadata)> {
        let metadata = |at: usize| self.metadata.get(at).cloned().unwrap_or_default();
        self.spans.iter().enumerate().map(move |(at, span)| (span.line, &self.bytes[span.range.clone()], metadata(at)))
    }

    /// The last record, and its Kafka key.
    pub fn last(&self) -> Option<(&[u8], Option<&[u8]>)> {
        self.spans.last().map(|span| (&self.bytes[span.range.clone()], self.key_at(span.range.start)))
    }

    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub(crate) fn spans_from(&self, offset: usize) -> &[Span] {
        &self.spans[self.spans.partition_point(|span| span.range.start < offset)..]
    }
}

/// What a Kafka message has besides its value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KafkaMetadata {
    pub key: Option<Vec<u8>>,
    /// Milliseconds.
    pub timestamp: Option<i64>,
}

impl KafkaMetadata {
    /// A producer may put any number there, and readers fail on a time past the year 9999.
    pub(crate) fn micros(&self) -> Option<i64> {
        self.timestamp.filter(|millis| (0..=LATEST_MILLIS).contains(millis)).map(|millis| millis * 1000)
    }
}
