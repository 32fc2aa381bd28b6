//! Dates in a strftime pattern that the user gave.

use std::borrow::Cow;
use std::fmt::Write;

use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime};
use lakegate_error::{OptionName, Text, text};

/// A cell that a pattern matched.
pub struct Matched {
    date: NaiveDate,
    time: Option<NaiveTime>,
    offset: Option<FixedOffset>,
}

impl Matched {
    pub fn iso<'x>(&self, scratch: &'x mut String) -> &'x str {
        scratch.clear();
        // Writing to a string cannot fail.
        let _ = match (self.time, self.offset) {
            (None, _) => write!(scratch, "{}", self.date),
            (Some(time), None) => write!(scratch, "{}T{time}", self.date),
            (Some(time), Some(offset)) => write!(scratch, "{}T{time}{offset}", self.date),
        };
        scratch
    }
}

/// The cell under the first of the patterns that matches all of it.
#[inline]
pub fn first_match(cell: &str, formats: &[String]) -> Option<Matched> {
    formats.iter().find_map(|format| parse(cell, &with_python_fraction(format)))
}

/// The text in ISO 8601, if one of the patterns matches all of it.
pub fn date_by_format(text: &str, formats: &[String]) -> Option<String> {
    first_match(text, formats).map(|found| found.iso(&mut String::new()).to_owned())
}

/// Refuses a pattern that is not strftime, or that cannot give a whole date without losing part of the cell.
pub fn check(format: &str) -> Result<(), Text> {
    let refuse = |why: &str| Err(text!("{option} `{format}` {why}", option = OptionName::DateFormat));
    let pattern = with_python_fraction(format);
    for item in StrftimeItems::new(&pattern) {
        match item {
            Item::Error => return refuse("is not a strftime pattern, such as `%d/%m/%y %H:%M`"),
            Item::Fixed(Fixed::TimezoneName) => return refuse("has %Z, but a zone's name is ambiguous; use %z"),
            Item::Numeric(Numeric::Nanosecond, _) => return refuse("has %f with no point before it; use %3f or %6f"),
            _ => {}
        }
    }
    let mut example = String::new();
    let written = write!(example, "{}", DateTime::UNIX_EPOCH.format(&pattern));
    if written.is_err() || parse(&example, &pattern).is_none() {
        return refuse("must give a year, a month and a day, as `%Y-%m-%d` does, and %p beside %I");
    }
    Ok(())
}

/// People write `.%f` for a fraction, but chrono would read `.5` there as five nanoseconds.
fn with_python_fraction(format: &str) -> Cow<'_, str> {
    if format.contains(".%f") { format.replace(".%f", "%.f").into() } else { format.into() }
}

fn parse(cell: &str, format: &str) -> Option<Matched> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, cell, StrftimeItems::new(format)).ok()?;
    let matched = match parsed.timestamp() {
        Some(_) => {
            let date_time = parsed.to_naive_datetime_with_offset(0).ok()?;
            Matched { date: date_time.date(), time: Some(date_time.time()), offset: FixedOffset::east_opt(0) }
        }
        None => from_fields(parsed)?,
    };
    // chrono lets %Y take `26` as the year 26.
    if !(1000..=9999).contains(&matched.date.year()) {
        return None;
    }
    // It also takes one digit for two, which makes `2026111` a guess under `%Y%m%d`.
    if cell.bytes().all(|byte| byte.is_ascii_digit()) {
        let mut again = String::new();
        write!(again, "{}", matched.date.and_time(matched.time.unwrap_or_default()).and_utc().format(format)).ok()?;
        return (again == cell).then_some(matched);
    }
    Some(matched)
}

fn from_fields(mut parsed: Parsed) -> Option<Matched> {
    let date = parsed.to_naive_date().ok()?;
    if parsed.hour_mod_12().is_none() && parsed.minute().is_none() {
        return Some(Matched { date, time: None, offset: None });
    }
    if parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    Some(Matched { date, time: Some(parsed.to_naive_time().ok()?), offset: parsed.to_fixed_offset().ok() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_reads_its_cells() {
        let cases = [
            ("%m/%d/%y %H:%M", "3/22/20 23:45", Some("2020-03-22T23:45:00")),
            ("%Y%m%d", "20260105", Some("2026-01-05")),
            ("%Y%m%d", "2026111", None),
            ("%d/%m/%Y", "5/1/26", None),
            ("%F %Hh", "2026-01-05 17h", Some("2026-01-05T17:00:00")),
            ("%F %T.%f %z", "2026-01-05 01:02:03.5 +0800", Some("2026-01-05T01:02:03.500+08:00")),
            ("%s", "86400", Some("1970-01-02T00:00:00+00:00")),
        ];
        for (format, cell, expected) in cases {
            assert_eq!(check(format), Ok(()));
            let mut scratch = String::new();
            assert_eq!(first_match(cell, &[format.into()]).map(|found| found.iso(&mut scratch)), expected, "{cell}");
        }
    }

    #[test]
    fn a_pattern_that_would_misread_is_refused() {
        for format in ["%Q", "dd/MM/yyyy", "%Y-%m", "%F %I:%M", "%F %T %Z", "%F %T,%f", ""] {
            assert!(check(format).is_err(), "{format}");
        }
    }
}
