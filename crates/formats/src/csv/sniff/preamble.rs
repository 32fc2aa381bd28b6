//! The lines above a table that are known not to be part of it.

use memchr::memchr2;

use crate::csv::{dialect::DELIMITERS, options::check_delimiter};

/// Lines as an editor counts them, each with its line end. Quotes play no part, since a title's may not pair up.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = match memchr2(b'\n', b'\r', text.as_bytes()) {
            Some(at) if text[at..].starts_with("\r\n") => at + 2,
            Some(at) => at + 1,
            None => text.len(),
        };
        let (line, rest) = text.split_at(end);
        text = rest;
        Some(line).filter(|line| !line.is_empty())
    })
}

/// The lines that are known not to be the table: Excel's `sep=;`, and those that the user skips.
#[derive(Default)]
pub struct Preamble {
    pub end: usize,
    pub delimiter: Option<u8>,
    pub skipped: usize,
}

impl Preamble {
    pub fn of(sample: &str, skip_rows: usize) -> Self {
        let mut preamble = Self { delimiter: lines(sample).next().and_then(declared_delimiter), ..Self::default() };
        let declaring = usize::from(preamble.delimiter.is_some());
        for (number, line) in lines(sample).take(skip_rows.max(declaring)).enumerate() {
            preamble.end += line.len();
            preamble.skipped += usize::from(number >= declaring && !is_blank(line));
        }
        preamble
    }
}

pub fn is_blank(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_whitespace() || DELIMITERS.contains(&byte))
}

fn declared_delimiter(line: &str) -> Option<u8> {
    let (key, rest) = line.trim_start_matches('"').as_bytes().split_at_checked(4)?;
    let (&delimiter, padding) = rest.split_first()?;
    let is_padding = |byte: &u8| *byte == delimiter || *byte == b'"' || byte.is_ascii_whitespace();
    let declares = key.eq_ignore_ascii_case(b"sep=") && padding.iter().all(is_padding);
    (declares && check_delimiter(delimiter).is_ok()).then_some(delimiter)
}
