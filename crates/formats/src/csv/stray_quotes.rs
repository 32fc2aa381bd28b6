//! Quotes that are text, and would make one cell of the rows between them.

use std::ops::RangeInclusive;

use super::{Dialect, header::is_value};

fn lines(text: &[u8], dialect: Dialect) -> impl Iterator<Item = &[u8]> {
    text.split(move |&byte| dialect.ends_row(byte)).filter(|line| !line.trim_ascii().is_empty())
}

/// Whether nearly all these lines would have one of the `widths` if quotes were text.
pub(super) fn reads_as_rows(text: &[u8], dialect: Dialect, widths: &RangeInclusive<usize>) -> bool {
    let (mut all, mut aligned) = (0, 0);
    for line in lines(text, dialect) {
        all += 1;
        aligned += usize::from(widths.contains(&(1 + memchr::memchr_iter(dialect.delimiter, line).count())));
    }
    all > 0 && aligned * 4 >= all * 3
}

/// Whether the lines of one row could as well be rows of their own.
/// Commas are common in prose, so between those the lines must also have values in a column.
pub(super) fn may_hide_rows(row: &str, dialect: Dialect, widths: &RangeInclusive<usize>) -> bool {
    let has_values = |column: usize| {
        lines(row.as_bytes(), dialect).all(|line| {
            let cell = line.split(|&byte| byte == dialect.delimiter).nth(column);
            cell.and_then(|cell| str::from_utf8(cell).ok()).is_some_and(|cell| is_value(cell.trim()))
        })
    };
    *widths.start() > 1
        && reads_as_rows(row.as_bytes(), dialect, widths)
        && (dialect.may_lack_quoting() || (0..*widths.start()).any(has_values))
}

/// Whether each line is a whole row of its own, with no other quote and no space after a separator as in prose.
pub(super) fn may_hide_text_rows(row: &str, dialect: Dialect, widths: &RangeInclusive<usize>) -> bool {
    if *widths.start() < 2 || memchr::memchr_iter(dialect.quote_byte(), row.as_bytes()).count() != 2 {
        return false;
    }
    let lines = || row.split(['\n', char::from(dialect.line_end)]);
    let separator = char::from(dialect.delimiter);
    let is_row = |line: &str| {
        widths.contains(&line.split(separator).count())
            && line.split(separator).skip(1).all(|cell| dialect.padded || !cell.starts_with(' '))
    };
    // A row that starts with its number is not followed by one that starts with a word.
    let starts_with_value = |line: &str| line.split(separator).next().is_some_and(|cell| is_value(cell.trim()));
    lines().all(is_row) && !lines().any(starts_with_value)
}
