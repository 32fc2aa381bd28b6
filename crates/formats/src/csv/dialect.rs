//! What the user says about a CSV file, and how its cells and rows are separated.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::date_format;

/// What the user settles about CSV input. Whatever is left open is found from the text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CsvOptions {
    pub delimiter: Option<u8>,
    /// Lines to pass over at the top, blank ones included, as an editor counts them.
    pub skip_rows: Option<usize>,
    pub no_header: bool,
    pub backslash_quotes: bool,
    pub decimal: Option<DecimalMark>,
    pub date_order: Option<DateOrder>,
    /// Strftime patterns, tried in order before the built-in spellings.
    pub date_formats: Vec<String>,
}

/// A delimiter as people type it.
pub fn parse_delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        [byte] => Ok(*byte),
        b"tab" | b"\\t" => Ok(b'\t'),
        b"\\001" | b"\\x01" | b"\\u0001" => Ok(1),
        _ => Err("expected one ASCII character, tab, or \\001 for Hive's".into()),
    }
}

impl CsvOptions {
    /// Refuses a delimiter or a date format that could never read a file correctly.
    pub fn validate(&self) -> Result<(), String> {
        self.delimiter.map_or(Ok(()), check_delimiter)?;
        self.date_formats.iter().try_for_each(|format| date_format::check(format))
    }
}

pub(super) fn check_delimiter(delimiter: u8) -> Result<(), String> {
    if delimiter.is_ascii() && !matches!(delimiter, b'"' | b'\r' | b'\n') {
        Ok(())
    } else {
        Err("--delimiter must be one ASCII character other than a double quote or a line end".into())
    }
}

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "." | "point" => Ok(Self::Point),
            "," | "comma" => Ok(Self::Comma),
            _ => Err(format!("`{text}` is not a decimal mark; use `.` or `,`")),
        }
    }
}

/// Whether the day or the month comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            _ => Err(format!("`{text}` is not a date order; use `dmy` or `mdy`")),
        }
    }
}

/// How one file separates its cells and rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialect {
    /// An ASCII character.
    pub delimiter: u8,
    /// `\n`, or `\r` in old Mac files. A `\n` ends a row in those too, since editors append one.
    pub line_end: u8,
    /// A space follows every separator, so that one space is not data.
    pub padded: bool,
    /// Inside quotes, a backslash escapes a quote or a backslash, as in the files that Spark writes.
    #[serde(default)]
    pub backslash_quotes: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self { delimiter: b',', line_end: b'\n', padded: false, backslash_quotes: false }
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

    /// The byte that, besides a quote, means something inside quotes.
    #[inline]
    pub(super) fn escape(self) -> u8 {
        if self.backslash_quotes { b'\\' } else { b'"' }
    }

    /// Whether the byte may stand between a separator and an opening quote.
    #[inline]
    pub(super) fn is_space(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != b' '
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_parse_from_their_spelling() {
        assert_eq!(",".parse(), Ok(DecimalMark::Comma));
        assert_eq!(".".parse(), Ok(DecimalMark::Point));
        assert_eq!("DMY".parse(), Ok(DateOrder::Dmy));
        assert!("ymd".parse::<DateOrder>().unwrap_err().contains("mdy"));
    }

    #[test]
    fn a_delimiter_that_cannot_separate_is_refused() {
        for (delimiter, valid) in [(b'"', false), (b'\n', false), (0xA7, false), (1, true), (b' ', true)] {
            let options = CsvOptions { delimiter: Some(delimiter), ..CsvOptions::default() };
            assert_eq!(options.validate().is_ok(), valid, "{delimiter}");
        }
    }
}
