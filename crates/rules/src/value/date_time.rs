//! ISO 8601 dates and times.

use chrono::{DateTime, LocalResult, Offset, TimeZone};
use chrono_tz::Tz;

use crate::Reason;

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
const DAYS_BEFORE_1970: i32 = 719_162;
const DAYS_BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
/// The years 1 to 9999, which every reader can show.
const READABLE_MICROS: std::ops::Range<i64> = -DAYS_BEFORE_1970 as i64 * MICROS_PER_DAY..2_932_897 * MICROS_PER_DAY;

/// A date, with or without a time and an offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IsoDateTime {
    /// The written date and time, counted from 1970 as if in UTC.
    pub local_micros: i64,
    pub offset_seconds: Option<i32>,
    pub has_time: bool,
    /// Whether digits past the microsecond were dropped.
    pub rounded: bool,
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> Option<u32> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| u32::from(tens) * 10 + u32::from(ones))
}

/// Days since 1970 of `YYYY-MM-DD`. Going through a calendar library takes a twentieth of a CSV load.
#[inline(always)]
pub fn parse_date(bytes: &[u8]) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = bytes else { return None };
    let year = two_digits(y1, y2)? * 100 + two_digits(y3, y4)?;
    let (month, day) = (two_digits(m1, m2)? as usize, two_digits(d1, d2)?);
    let &[before, through] = DAYS_BEFORE_MONTH.get(month.wrapping_sub(1)..)?.first_chunk()?;
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let length = through - before + u32::from(is_leap && month == 2);
    let years = year.checked_sub(1).filter(|_| (1..=length).contains(&day))?;
    let days = years * 365 + years / 4 - years / 100 + years / 400 + before + u32::from(is_leap && month > 2) + day - 1;
    Some(days as i32 - DAYS_BEFORE_1970)
}

#[inline(always)]
fn parse_offset(bytes: &[u8]) -> Option<i32> {
    let (sign, hours, minutes) = match *bytes.strip_prefix(b" ").unwrap_or(bytes) {
        [b'Z' | b'z'] | [b'U', b'T', b'C'] => return Some(0),
        [sign, h1, h2, b':', m1, m2] | [sign, h1, h2, m1, m2] => (sign, two_digits(h1, h2)?, two_digits(m1, m2)?),
        [_, _, _, b':', _, _, b':', _, _] => return parse_offset_with_seconds(bytes),
        [sign, h1, h2] => (sign, two_digits(h1, h2)?, 0),
        _ => return None,
    };
    let seconds = (hours <= 18 && minutes < 60).then_some((hours * 3600 + minutes * 60) as i32)?;
    match sign {
        b'+' => Some(seconds),
        b'-' => Some(-seconds),
        _ => None,
    }
}

/// Local mean time, which zones had before standard time, has such offsets.
#[cold]
fn parse_offset_with_seconds(bytes: &[u8]) -> Option<i32> {
    let [start @ .., b':', s1, s2] = bytes else { return None };
    let seconds = two_digits(*s1, *s2).filter(|&seconds| seconds < 60)? as i32;
    Some(parse_offset(start)? + if start.contains(&b'-') { -seconds } else { seconds })
}

impl IsoDateTime {
    #[inline(always)]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (date, time) = bytes.split_at_checked(10)?;
        let midnight = i64::from(parse_date(date)?) * MICROS_PER_DAY;
        let &[b'T' | b't' | b' ', h1, h2, b':', m1, m2, ref rest @ ..] = time else {
            let date_alone = Self { local_micros: midnight, offset_seconds: None, has_time: false, rounded: false };
            return time.is_empty().then_some(date_alone);
        };
        let (hour, minute) = (two_digits(h1, h2)?, two_digits(m1, m2)?);
        let (mut second, mut micros, mut rounded, mut rest) = (0, 0, false, rest);
        if let &[b':', s1, s2, ref after @ ..] = rest {
            (second, rest) = (two_digits(s1, s2)?, after);
            if let [b'.' | b',', b'0'..=b'9', ..] = rest {
                rest = &rest[1..];
                let mut worth = MICROS_PER_SECOND as u32;
                while let &[digit @ b'0'..=b'9', ref after @ ..] = rest {
                    worth /= 10;
                    micros += u32::from(digit - b'0') * worth;
                    rounded |= worth == 0 && digit != b'0';
                    rest = after;
                }
            }
        }
        if hour > 23 || minute > 59 || second > 59 {
            return None;
        }
        let offset_seconds = if rest.is_empty() { None } else { Some(parse_offset(rest)?) };
        let seconds = i64::from(hour * 3600 + minute * 60 + second);
        let local_micros = midnight + seconds * MICROS_PER_SECOND + i64::from(micros);
        Some(Self { local_micros, offset_seconds, has_time: true, rounded })
    }

    /// Whether it says no more than a date does.
    pub fn is_zoneless_midnight(&self) -> bool {
        self.offset_seconds.is_none() && !self.rounded && self.local_micros % MICROS_PER_DAY == 0
    }

    /// Microseconds since 1970 in UTC, and whether the clocks showed this time twice, of which this is the first.
    /// A time that `zone` skipped has none.
    #[inline(always)]
    pub fn instant(&self, zone: Tz) -> Option<(i64, bool)> {
        let (offset, repeated) = match self.offset_seconds {
            Some(offset) => (offset, false),
            None if zone == Tz::UTC => (0, false),
            None => self.offset_in(zone)?,
        };
        let micros = self.local_micros - i64::from(offset) * MICROS_PER_SECOND;
        Self::is_readable(micros).then_some((micros, repeated))
    }

    /// Why [`Self::instant`] gives none.
    pub fn why_no_instant(&self, zone: Tz) -> Option<Reason> {
        Some(match self.offset_seconds {
            _ if self.instant(zone).is_some() => return None,
            Some(_) => Reason::YearOutOfRange {},
            None if self.offset_in(zone).is_none() => Reason::SkippedTime { zone: zone.to_string() },
            None => Reason::YearOutOfRangeInZone { zone: zone.to_string() },
        })
    }

    fn offset_in(&self, zone: Tz) -> Option<(i32, bool)> {
        let local = DateTime::from_timestamp_micros(self.local_micros)?.naive_utc();
        match zone.offset_from_local_datetime(&local) {
            LocalResult::Single(offset) => Some((offset.fix().local_minus_utc(), false)),
            LocalResult::Ambiguous(first, _) => Some((first.fix().local_minus_utc(), true)),
            LocalResult::None => None,
        }
    }

    #[inline]
    pub fn is_readable(micros: i64) -> bool {
        READABLE_MICROS.contains(&micros)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instant(text: &str, zone: Tz) -> Option<(String, bool)> {
        let (micros, repeated) = IsoDateTime::parse(text.as_bytes())?.instant(zone)?;
        Some((DateTime::from_timestamp_micros(micros)?.naive_utc().to_string(), repeated))
    }

    #[test]
    fn dates_agree_with_the_calendar() {
        for year in [1, 4, 100, 1582, 1900, 1969, 1970, 2000, 2024, 2026, 2100, 9999] {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let text = format!("{year:04}-{month:02}-{day:02}");
                let expected = chrono::NaiveDate::from_ymd_opt(year, month, day).map(|date| date.to_epoch_days());
                assert_eq!(parse_date(text.as_bytes()), expected, "{text}");
            }
        }
    }

    #[test]
    fn offsets_are_applied() {
        for text in ["2026-01-05T08:00:00+08:00", "2026-01-04 19:00-0500", "2026-01-05 00:00:00.000 UTC", "2026-01-05"]
        {
            assert_eq!(instant(text, Tz::UTC), Some(("2026-01-05 00:00:00".into(), false)), "{text}");
        }
        assert_eq!(instant("9999-12-31T23:59:59.999999Z", Tz::UTC).unwrap().0, "9999-12-31 23:59:59.999999");
        assert_eq!(instant("0001-01-01T00:00Z", Tz::UTC).unwrap().0, "0001-01-01 00:00:00");
    }

    #[test]
    fn what_no_calendar_has_is_refused() {
        for text in ["2026-02-30", "0000-01-01", "2026-01-05T24:00", "2026-01-05T", "9999-12-31T23:00-02:00"] {
            assert_eq!(instant(text, Tz::UTC), None, "{text}");
        }
    }

    #[test]
    fn daylight_saving_is_not_hidden() {
        assert_eq!(instant("2026-03-29 02:30", Tz::Europe__Berlin), None);
        assert_eq!(instant("2026-10-25 02:30", Tz::Europe__Berlin), Some(("2026-10-25 00:30:00".into(), true)));
    }

    #[test]
    fn only_digits_that_matter_count_as_rounded() {
        assert!(!IsoDateTime::parse(b"2026-01-05T00:00:00.123456000").unwrap().rounded);
        assert!(IsoDateTime::parse(b"2026-01-05T00:00:00.1234567").unwrap().rounded);
    }
}
