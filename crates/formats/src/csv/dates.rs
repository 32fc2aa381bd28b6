//! The spellings of dates and times that need no pattern.

use super::DateOrder;
use super::numbers::split_digits;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// What a date's spelling says about its meaning.
#[derive(Clone, Copy, Debug)]
pub(super) enum Date<'a> {
    Certain(DateTime<'a>),
    /// Day and month are different numbers before the year. At least one order is possible.
    ByOrder {
        dmy: Option<DateTime<'a>>,
        mdy: Option<DateTime<'a>>,
    },
    TwoDigitYear,
}

/// A date with its fields in range. Whether the month has that day is left to the caller.
#[derive(Clone, Copy, Debug)]
pub(super) struct DateTime<'a> {
    year: u32,
    month: u32,
    day: u32,
    time: Option<Time<'a>>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Time<'a> {
    hour: u32,
    minute: u32,
    second: u32,
    fraction: &'a str,
    offset_minutes: Option<i32>,
}

/// The fields of a date as they stand in the cell.
enum Fields<'a> {
    Named { year: &'a str, month: u32, day: u32 },
    YearLast { first: u32, second: u32, year: &'a str },
}

impl<'a> Date<'a> {
    pub(super) fn parse(cell: &'a str) -> Option<Self> {
        if cell.len() < "1/1/26".len() || !cell.as_bytes()[0].is_ascii_alphanumeric() {
            return None;
        }
        let mut cursor = Cursor(cell);
        let fields = cursor.date()?;
        let time = if cursor.0.is_empty() { None } else { Some(cursor.time()?) };
        let date_time = |year: &str, month, day| {
            let in_range = (1..=12).contains(&month) && (1..=31).contains(&day);
            in_range.then(|| DateTime { year: value(year), month, day, time })
        };
        let (year, date) = match fields {
            Fields::Named { year, month, day } => (year, Self::Certain(date_time(year, month, day)?)),
            Fields::YearLast { first, second, year } if first == second => {
                (year, Self::Certain(date_time(year, first, second)?))
            }
            Fields::YearLast { first, second, year } => {
                let (dmy, mdy) = (date_time(year, second, first), date_time(year, first, second));
                dmy.or(mdy)?;
                (year, Self::ByOrder { dmy, mdy })
            }
        };
        match year.len() {
            4 => Some(date),
            2 => Some(Self::TwoDigitYear),
            _ => None,
        }
    }

    /// The order that this date proves, by being impossible in the other.
    pub(super) fn proven_order(&self) -> Option<DateOrder> {
        match self {
            Self::ByOrder { mdy: None, .. } => Some(DateOrder::Dmy),
            Self::ByOrder { dmy: None, .. } => Some(DateOrder::Mdy),
            _ => None,
        }
    }
}

impl DateTime<'_> {
    pub(super) fn iso<'x>(&self, scratch: &'x mut String) -> &'x str {
        scratch.clear();
        push_pair(scratch, "", self.year / 100);
        push_pair(scratch, "", self.year % 100);
        push_pair(scratch, "-", self.month);
        push_pair(scratch, "-", self.day);
        let Some(time) = self.time else { return scratch };
        push_pair(scratch, "T", time.hour);
        push_pair(scratch, ":", time.minute);
        push_pair(scratch, ":", time.second);
        if !time.fraction.is_empty() {
            scratch.push('.');
            scratch.push_str(time.fraction);
        }
        if let Some(minutes) = time.offset_minutes {
            push_pair(scratch, if minutes < 0 { "-" } else { "+" }, minutes.unsigned_abs() / 60);
            push_pair(scratch, ":", minutes.unsigned_abs() % 60);
        }
        scratch
    }
}

fn push_pair(out: &mut String, before: &str, pair: u32) {
    out.push_str(before);
    out.extend([pair / 10, pair % 10].map(|digit| char::from(b'0' + digit as u8)));
}

/// The value of at most four digits.
fn value(digits: &str) -> u32 {
    digits.bytes().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}

/// The part of a cell that is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn date(&mut self) -> Option<Fields<'a>> {
        let Some(first) = self.digits(4) else { return self.date_from_a_name() };
        if self.eat("年") {
            let month = self.small_number().filter(|_| self.eat("月"))?;
            let day = self.small_number().filter(|_| self.eat("日") || self.eat("号"))?;
            return Some(Fields::Named { year: first, month, day });
        }
        if first.len() <= 2 {
            let mut named = Cursor(self.0);
            if let Some(fields) = named.month_and_year(value(first)) {
                *self = named;
                return Some(fields);
            }
        }
        let separator = ["-", "/", "."].into_iter().find(|separator| self.eat(separator))?;
        if first.len() == 4 {
            let month = self.small_number().or_else(|| self.name(&MONTHS)).filter(|_| self.eat(separator))?;
            return Some(Fields::Named { year: first, month, day: self.small_number()? });
        }
        let second = self.digits(2).filter(|_| first.len() <= 2 && self.eat(separator))?;
        let year = self.digits(4)?;
        let is_version = separator == "." && year.len() == 2 && first.len() + second.len() < 4 && self.0.is_empty();
        (!is_version).then(|| Fields::YearLast { first: value(first), second: value(second), year })
    }

    /// `January 5, 2026`, or a date with a month's name after a weekday.
    fn date_from_a_name(&mut self) -> Option<Fields<'a>> {
        if self.name(&WEEKDAYS).is_some() {
            self.skip_punctuation();
            if let Some(day) = self.small_number() {
                return self.month_and_year(day);
            }
        }
        let month = self.name(&MONTHS)?;
        self.skip_punctuation();
        let day = self.small_number()?;
        self.skip_ordinal();
        self.skip_punctuation();
        Some(Fields::Named { year: self.digits(4)?, month, day })
    }

    /// What follows the day in `5th Jan 2026`.
    fn month_and_year(&mut self, day: u32) -> Option<Fields<'a>> {
        self.skip_ordinal();
        self.skip_punctuation();
        let month = self.name(&MONTHS)?;
        self.skip_punctuation();
        Some(Fields::Named { year: self.digits(4)?, month, day })
    }

    /// All that follows the date.
    fn time(&mut self) -> Option<Time<'a>> {
        let _ = self.eat("T") || self.eat(",");
        self.skip_spaces();
        let mut afternoon = self.half_of_day(&["上午"], &["下午"]);
        self.skip_spaces();
        let mut time = Time { hour: self.small_number()?, ..Time::default() };
        let has_clock = self.after_hour(&mut time)?;
        self.skip_spaces();
        afternoon = afternoon.or_else(|| self.half_of_day(&["am", "a.m."], &["pm", "p.m."]));
        match afternoon {
            Some(afternoon) if (1..=12).contains(&time.hour) => time.hour = time.hour % 12 + 12 * u32::from(afternoon),
            None if has_clock => {}
            _ => return None,
        }
        self.skip_spaces();
        if !self.0.is_empty() {
            time.offset_minutes = Some(self.zone()?);
        }
        (self.0.is_empty() && time.hour < 24 && time.minute < 60 && time.second < 60).then_some(time)
    }

    /// Reads minutes and seconds, and says whether anything marked the number before them as an hour.
    fn after_hour(&mut self, time: &mut Time<'a>) -> Option<bool> {
        if self.eat("时") || self.eat("時") || self.eat("点") {
            for (field, unit) in [(&mut time.minute, "分"), (&mut time.second, "秒")] {
                let Some(number) = self.small_number() else { break };
                *field = self.eat(unit).then_some(number)?;
            }
            return Some(true);
        }
        if !self.eat(":") {
            return Some(false);
        }
        time.minute = self.small_number()?;
        if self.eat(":") {
            time.second = self.small_number()?;
            if self.eat(".") || self.eat(",") {
                time.fraction = self.digits(usize::MAX)?;
            }
        }
        Some(true)
    }

    /// Minutes east of UTC.
    fn zone(&mut self) -> Option<i32> {
        if (self.eat("Z") || self.eat("UTC") || self.eat("GMT")) && self.0.is_empty() {
            return Some(0);
        }
        let sign = if self.eat("-") { -1 } else { self.eat("+").then_some(1)? };
        let digits = self.digits(4)?;
        let (hours, minutes) = match digits.len() {
            3 => return None,
            4 => (value(&digits[..2]), value(&digits[2..])),
            _ if self.eat(":") => (value(digits), self.small_number()?),
            _ => (value(digits), 0),
        };
        // Go prints `+0000 UTC`.
        if hours + minutes == 0 {
            self.eat(" UTC");
        }
        (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes) as i32)
    }

    /// Whether it is afternoon, if one of these words comes next.
    fn half_of_day(&mut self, morning: &[&str], afternoon: &[&str]) -> Option<bool> {
        if morning.iter().any(|word| self.eat(word)) {
            return Some(false);
        }
        afternoon.iter().any(|word| self.eat(word)).then_some(true)
    }

    /// The position, from 1, of the name that comes next, in full or cut to three letters.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let (word, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
        let found =
            names.iter().position(|name| word.eq_ignore_ascii_case(if word.len() == 3 { &name[..3] } else { name }))?;
        self.0 = rest;
        Some(found as u32 + 1)
    }

    /// The whole run of digits that comes next, unless it is empty or longer than `most`.
    fn digits(&mut self, most: usize) -> Option<&'a str> {
        let (digits, rest) = split_digits(self.0);
        (1..=most).contains(&digits.len()).then(|| {
            self.0 = rest;
            digits
        })
    }

    fn small_number(&mut self) -> Option<u32> {
        self.digits(2).map(value)
    }

    /// Passes `word`, in any case, if it comes next.
    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let found = self.0.split_at_checked(word.len()).filter(|(next, _)| next.eq_ignore_ascii_case(word));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn skip_ordinal(&mut self) {
        let _ = self.eat("st") || self.eat("nd") || self.eat("rd") || self.eat("th");
    }

    fn skip_punctuation(&mut self) {
        self.0 = self.0.trim_start_matches([' ', ',', '.', '-', '/']);
    }

    fn skip_spaces(&mut self) {
        self.0 = self.0.trim_start_matches([' ', '\u{A0}', '\u{202F}']);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certain_spellings_become_iso() {
        let cases = [
            ("2026/1/5", "2026-01-05"),
            ("2026.1.5", "2026-01-05"),
            ("2026-1-5 7:05", "2026-01-05T07:05:00"),
            ("05/05/2026", "2026-05-05"),
            ("2026年1月5日", "2026-01-05"),
            ("2026年1月5日 下午3时4分5秒", "2026-01-05T15:04:05"),
            ("2026/1/5 上午12:30:00", "2026-01-05T00:30:00"),
            ("5 Jan 2026", "2026-01-05"),
            ("05-SEPT-2026", "2026-09-05"),
            ("January 5th, 2026, 12:10\u{202F}PM", "2026-01-05T12:10:00"),
            ("Jan 5 2026 5 p.m.", "2026-01-05T17:00:00"),
            ("Mon, 05 Jan 2026 10:00:00 GMT", "2026-01-05T10:00:00+00:00"),
            ("2026-01-05T10:00:00.123456789Z", "2026-01-05T10:00:00.123456789+00:00"),
            ("2026-01-05 10:00:00,5 -0330", "2026-01-05T10:00:00.5-03:30"),
            ("2026-01-05 10:00:00 +0000 UTC", "2026-01-05T10:00:00+00:00"),
            ("2026-01-05 10:00 UTC+8", "2026-01-05T10:00:00+08:00"),
        ];
        for (cell, expected) in cases {
            let Some(Date::Certain(date_time)) = Date::parse(cell) else { panic!("{cell} is not certain") };
            assert_eq!(date_time.iso(&mut String::new()), expected);
        }
    }

    #[test]
    fn a_two_digit_year_is_not_completed() {
        for cell in ["3/22/20 23:45", "05/05/26", "25.01.26", "5-Jan-26", "26年1月5日"] {
            assert!(matches!(Date::parse(cell), Some(Date::TwoDigitYear)), "{cell}");
        }
    }

    #[test]
    fn lookalikes_are_not_dates() {
        let dates = ["1.2.10", "10.1.20.30", "13/13/2026", "2026-13-01", "2026/1-5", "May 2026", "Maybe 5 2026"];
        let times = ["2026-01-05 7", "2026-01-05 25:00", "2026-01-05 13:00 PM", "2026-01-05 10:00 CST"];
        for cell in dates.into_iter().chain(times) {
            assert!(Date::parse(cell).is_none(), "{cell}");
        }
    }
}
