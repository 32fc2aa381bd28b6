//! How a file's cells and rows are separated.

use serde::{Deserialize, Serialize};

/// The separators that are found without being named.
pub(super) const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', HIVE_DELIMITER];
pub(super) const HIVE_DELIMITER: u8 = 1;
/// No UTF-8 text has this byte, so a search for it finds nothing.
const ABSENT: u8 = 0xFF;

/// How one file separates its cells and rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    /// An ASCII character.
    pub delimiter: u8,
    /// `\n`, or `\r` in old Mac files. A `\n` ends a row in those too, since editors append one.
    pub line_end: u8,
    /// A space follows every separator, so that one space is not data.
    pub padded: bool,
    pub quote: Option<u8>,
    /// Makes the next character text, inside quotes or outside, as in the dumps of Hive, MySQL and PostgreSQL.
    pub escape: Option<u8>,
    /// Inside quotes, a backslash escapes a quote or a backslash, as in the files that Spark writes.
    pub backslash_quotes: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            delimiter: b',',
            line_end: b'\n',
            padded: false,
            quote: Some(b'"'),
            escape: None,
            backslash_quotes: false,
        }
    }
}

impl Dialect {
    #[inline]
    pub(super) fn ends_row(self, byte: u8) -> bool {
        byte == b'\n' || byte == self.line_end
    }

    #[inline]
    pub(super) fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || self.ends_row(byte)
    }

    #[inline]
    pub(super) fn quote_byte(self) -> u8 {
        self.quote.unwrap_or(ABSENT)
    }

    /// The byte that, besides a quote, means something inside quotes.
    #[inline]
    pub(super) fn escape_in_quotes(self) -> u8 {
        if self.backslash_quotes { b'\\' } else { self.escape.unwrap_or(self.quote_byte()) }
    }

    /// Whether the byte may stand between a separator and an opening quote.
    #[inline]
    pub(super) fn is_space(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' '
    }

    /// Whether the byte can be part of a blank row.
    #[inline]
    pub(super) fn is_filler(self, byte: u8) -> bool {
        byte == self.delimiter || byte.is_ascii_whitespace()
    }

    /// Whether files with this separator often have no quoting, as database dumps have none.
    pub(super) fn may_lack_quoting(self) -> bool {
        !matches!(self.delimiter, b',' | b';' | b' ')
    }
}
