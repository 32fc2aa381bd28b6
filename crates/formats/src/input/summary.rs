//! What is known of a file once it has been read.

use serde::{Deserialize, Serialize};

use super::Fingerprint;

/// Where the text of a file that can grow ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextEnd {
    /// Bytes of UTF-8, after any byte order mark.
    pub offset: u64,
    /// Whether the last record lacked its line end.
    pub open: bool,
    /// Whether a line end alone would not finish that record, as inside quotes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
}

/// What reading a file to its end learned about it.
#[derive(Debug, Clone)]
pub struct ReadSummary {
    pub content: Fingerprint,
    pub end: Option<TextEnd>,
    /// Whether it has nothing but white space.
    pub blank: bool,
    pub skipped_rows: SkippedRows,
}

/// The lines of a CSV file that were found not to be records.
#[derive(Debug, Clone, Default)]
pub struct SkippedRows {
    /// How many lines above the header were taken for a title.
    pub title_lines: usize,
    pub units_line: Option<usize>,
    pub totals_lines: Vec<u64>,
}
