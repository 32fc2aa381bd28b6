//! What the user says about a CSV file.

use std::str::FromStr;

use lakegate_error::{Code, Error, OptionName, Text, text};
use serde::{Deserialize, Serialize};

use crate::date_format;

/// What the user says about CSV input. Whatever is left open is found from the text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CsvOptions {
    pub delimiter: Option<u8>,
    /// Lines to pass over at the top, blank ones included, as an editor counts them.
    pub skip_rows: Option<usize>,
    /// Lines to pass over under the header, counted in the same way.
    pub skip_after_header: Option<usize>,
    /// Lines to pass over at the end, counted from the last that is not blank.
    pub skip_footer: Option<usize>,
    pub totals: Option<TotalsRows>,
    pub header: bool,
    pub no_header: bool,
    pub quote: Option<Symbol>,
    pub escape: Option<Symbol>,
    pub backslash_quotes: bool,
    /// The unquoted cells that are null in any column, in place of `\N`.
    pub nulls: Vec<String>,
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
    /// Refuses options that could never read a file correctly.
    pub fn validate(&self) -> Result<(), Error> {
        self.check().map_err(|why| Error::new(Code::InvalidOption, why))
    }

    fn check(&self) -> Result<(), Text> {
        self.delimiter.map_or(Ok(()), check_delimiter)?;
        let conflicts = [
            (self.header && self.no_header, OptionName::Header, OptionName::NoHeader),
            (self.skip_after_header.is_some() && self.no_header, OptionName::SkipAfterHeader, OptionName::NoHeader),
            (self.escape.is_some() && self.backslash_quotes, OptionName::Escape, OptionName::BackslashQuotes),
        ];
        if let Some((_, option, other)) = conflicts.into_iter().find(|(are_both_given, ..)| *are_both_given) {
            return Err(text!("{option} and {other} exclude each other", option, other));
        }
        if self.delimiter.is_some_and(|delimiter| self.reserves(delimiter)) {
            return Err(text!("{option} cannot also be the quote or the escape", option = OptionName::Delimiter));
        }
        self.date_formats.iter().try_for_each(|format| date_format::check(format))
    }

    /// Whether the byte is the quote or the escape, and so separates no cells.
    pub(super) fn reserves(&self, byte: u8) -> bool {
        [self.quote, self.escape].contains(&Some(Symbol::Byte(byte)))
    }

    pub(super) fn keeps_totals(&self) -> bool {
        self.totals.map_or(self.skip_footer == Some(0), |totals| totals == TotalsRows::Keep)
    }

    /// Whether an unquoted cell with this text is null in any column.
    #[inline]
    pub(crate) fn is_null(&self, cell: &[u8]) -> bool {
        if self.nulls.is_empty() { cell == b"\\N" } else { self.nulls.iter().any(|null| null.as_bytes() == cell) }
    }
}

pub(super) fn check_delimiter(delimiter: u8) -> Result<(), Text> {
    if delimiter.is_ascii() && !matches!(delimiter, b'"' | b'\r' | b'\n') {
        Ok(())
    } else {
        Err(text!(
            "{option} must be one ASCII character other than a double quote or a line end",
            option = OptionName::Delimiter
        ))
    }
}

/// A quote or an escape, or the lack of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Symbol {
    None,
    Byte(u8),
}

impl Symbol {
    pub(super) fn byte(self) -> Option<u8> {
        if let Self::Byte(byte) = self { Some(byte) } else { None }
    }
}

impl FromStr for Symbol {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_bytes() {
            b"none" | b"" => Ok(Self::None),
            b"double" => Ok(Self::Byte(b'"')),
            b"single" => Ok(Self::Byte(b'\'')),
            b"backslash" | b"\\\\" => Ok(Self::Byte(b'\\')),
            [byte] if !byte.is_ascii_alphanumeric() && !byte.is_ascii_whitespace() => Ok(Self::Byte(*byte)),
            _ => Err("expected one ASCII symbol, or none, double, single or backslash".into()),
        }
    }
}

/// What becomes of the rows that are labelled as totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TotalsRows {
    Keep,
    Skip,
}

impl FromStr for TotalsRows {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "keep" => Ok(Self::Keep),
            "skip" => Ok(Self::Skip),
            _ => Err("expected keep or skip".into()),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_parse_from_their_spelling() {
        assert_eq!(",".parse(), Ok(DecimalMark::Comma));
        assert_eq!(".".parse(), Ok(DecimalMark::Point));
        assert_eq!("DMY".parse(), Ok(DateOrder::Dmy));
        assert_eq!(
            ["none", "'", "double"].map(|text| text.parse::<Symbol>().unwrap().byte()),
            [None, Some(39), Some(34)]
        );
        assert!(["q", "é", "\n", "''"].iter().all(|text| text.parse::<Symbol>().is_err()));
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
