//! Counts, shares, sizes, intervals and time zones as people write them.

use std::{fmt, ops::RangeInclusive, str::FromStr, time::Duration};

use chrono_tz::{TZ_VARIANTS, Tz};

use super::{ValueError, nearest};

/// The most records that a load may quarantine or rescue before it is refused whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MaxBad {
    Count(u64),
    /// In millionths of a percent, so that the boundary is exact.
    Percent(u32),
}

const ONE_PERCENT: u32 = 1_000_000;

impl MaxBad {
    pub fn exceeded(self, bad: u64, read: u64) -> bool {
        match self {
            Self::Count(most) => bad > most,
            Self::Percent(most) => {
                u128::from(bad) * 100 * u128::from(ONE_PERCENT) > u128::from(most) * u128::from(read)
            }
        }
    }

    /// Whether some load passes this limit and fails `other`.
    pub fn allows_more_than(self, other: Self) -> bool {
        match (self, other) {
            (Self::Count(this), Self::Count(other)) => this > other,
            (Self::Percent(this), Self::Percent(other)) => this > other,
            (Self::Count(this), Self::Percent(other)) => this > 0 && other < 100 * ONE_PERCENT,
            (Self::Percent(this), Self::Count(_)) => this > 0,
        }
    }
}

impl FromStr for MaxBad {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let parsed = match text.trim().strip_suffix('%') {
            Some(share) => times(share.trim(), ONE_PERCENT.into())
                .and_then(|share| u32::try_from(share).ok())
                .filter(|share| *share <= 100 * ONE_PERCENT)
                .map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Count),
        };
        parsed.ok_or_else(|| ValueError::new(text, "give a count such as 100, or a share from 0% to 100%"))
    }
}

impl fmt::Display for MaxBad {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Percent(share) => write!(out, "{}%", f64::from(*share) / f64::from(ONE_PERCENT)),
        }
    }
}

/// A plain decimal number times `unit`, rounded down.
fn times(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{whole}{fraction}");
    let digits: u128 = digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())??;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits.checked_mul(unit.into())? / divisor).try_into().ok()
}

/// Bytes, from `4096`, `64MiB` or `10MB`. A lone letter (`1g`) is binary, as in Spark.
pub fn parse_size(text: &str) -> Result<u64, ValueError> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(lower.len()));
    let multiple = |(prefix, power): (char, u32)| match unit.strip_prefix(prefix)? {
        "" | "i" | "ib" => Some(1024u64.pow(power)),
        "b" => Some(1000u64.pow(power)),
        _ => None,
    };
    let unit = match unit {
        "" | "b" | "bytes" => (!number.contains('.')).then_some(1),
        _ => "kmgt".chars().zip(1..).find_map(multiple),
    };
    unit.and_then(|unit| times(number.trim(), unit))
        .ok_or_else(|| ValueError::new(text, "give a size such as 4096, 64MiB or 1GiB"))
}

/// A wait or a time-out, from `200ms`, `1.5s` or `2 minutes`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| c.is_ascii_alphabetic())?);
    let millis = match unit {
        "ms" => 1,
        "s" | "sec" | "second" | "seconds" => 1_000,
        "m" | "min" | "minute" | "minutes" => 60_000,
        "h" | "hour" | "hours" => 3_600_000,
        _ => return None,
    };
    times(number.trim(), millis * 1_000_000).map(Duration::from_nanos)
}

/// The shortest text that [`parse_size`] reads as exactly `bytes`.
pub(super) fn exact_size(bytes: u64) -> String {
    let binary = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    let decimal = [("TB", 1_000_000_000_000), ("GB", 1_000_000_000), ("MB", 1_000_000), ("KB", 1_000)];
    let exact = binary.into_iter().chain(decimal).filter(|(_, unit)| bytes > 0 && bytes.is_multiple_of(*unit));
    exact.max_by_key(|(_, unit)| *unit).map_or(bytes.to_string(), |(name, unit)| format!("{}{name}", bytes / unit))
}

pub(super) fn parse_count(text: &str, range: RangeInclusive<i32>) -> Result<i32, ValueError> {
    let advice = || match (range.start(), range.end()) {
        (least, &i32::MAX) => format!("give a whole number of at least {least}"),
        (least, most) => format!("give a whole number from {least} to {most}"),
    };
    text.trim().parse().ok().filter(|count| range.contains(count)).ok_or_else(|| ValueError::new(text, advice()))
}

/// Each unit with its length in microseconds. Delta refuses months and years, whose length varies.
const INTERVAL_UNITS: [(&str, u64); 7] = [
    ("week", 604_800_000_000),
    ("day", 86_400_000_000),
    ("hour", 3_600_000_000),
    ("minute", 60_000_000),
    ("second", 1_000_000),
    ("millisecond", 1_000),
    ("microsecond", 1),
];

/// The length of an interval in microseconds, and the smallest unit that it names.
fn read_interval(text: &str) -> Result<(u64, (&'static str, u64)), ValueError> {
    let lower = text.trim().to_ascii_lowercase();
    let words: Vec<_> = lower.strip_prefix("interval").unwrap_or(&lower).split_whitespace().collect();
    let add = |(total, smallest): (u64, (&'static str, u64)), pair: &[&str]| {
        let [count, name] = pair else { return None };
        let unit = INTERVAL_UNITS.into_iter().find(|(unit, _)| *unit == name.strip_suffix('s').unwrap_or(name))?;
        let total = total.checked_add(count.parse::<u64>().ok()?.checked_mul(unit.1)?)?;
        Some((total, if unit.1 < smallest.1 { unit } else { smallest }))
    };
    let read = words.chunks(2).try_fold((0, INTERVAL_UNITS[0]), add).filter(|_| !words.is_empty());
    read.ok_or_else(|| ValueError::new(text, "give weeks, days, hours, minutes or seconds, as in 'interval 7 days'"))
}

/// A Delta retention, such as `interval 7 days`.
pub fn parse_interval(text: &str) -> Result<Duration, ValueError> {
    read_interval(text).map(|(micros, _)| Duration::from_micros(micros))
}

/// One number and one unit after `interval`, the only form that every Delta reader understands.
pub(super) fn canonical_interval(text: &str) -> Result<String, ValueError> {
    let (micros, (name, unit)) = read_interval(text)?;
    Ok(format!("interval {} {name}{}", micros / unit, if micros == unit { "" } else { "s" }))
}

/// A zone by name, ignoring case, or by a whole-hour offset such as `+08:00` or `UTC+8`.
pub fn parse_time_zone(text: &str) -> Result<Tz, ValueError> {
    let upper = text.trim().to_ascii_uppercase();
    let offset = upper.strip_prefix("UTC").or(upper.strip_prefix("GMT")).unwrap_or(&upper).trim_start();
    if offset == "Z" {
        return Ok(Tz::UTC);
    }
    if offset.starts_with(['+', '-']) {
        let hours = offset.strip_suffix(":00").or(offset.strip_suffix("00").filter(|hours| hours.len() == 3));
        let zone = match hours.unwrap_or(offset).parse::<i8>() {
            Ok(0) => Some(Tz::UTC),
            // The zone database counts hours west, so its signs are the opposite of ISO 8601's.
            Ok(hours) => format!("Etc/GMT{:+}", -i16::from(hours)).parse().ok(),
            Err(_) => None,
        };
        let advice = "an offset is whole hours from -12:00 to +14:00; otherwise name the zone, as in Asia/Kolkata";
        return zone.ok_or_else(|| ValueError::new(text, advice));
    }
    Tz::from_str_insensitive(text.trim()).map_err(|_| {
        // China's time goes by names whose nearest spellings are hours away from it.
        let nearest = match upper.as_str() {
            "CST" => "Asia/Shanghai or America/Chicago",
            name if name.contains("BEIJING") || name.starts_with("CHINA") || name.contains("北京") => "Asia/Shanghai",
            _ => nearest(text.trim(), TZ_VARIANTS.iter().map(|zone| zone.name())),
        };
        ValueError::new(text, format!("did you mean {nearest}? Give a zone's name, or an offset such as +08:00"))
    })
}

/// The zone's name, or its offset where the name's reversed sign would mislead.
pub(super) fn zone_text(zone: Tz) -> String {
    match zone.name().strip_prefix("Etc/GMT").and_then(|hours| hours.parse::<i16>().ok()) {
        Some(0) => Tz::UTC.name().to_owned(),
        Some(west) => format!("{:+03}:00", -west),
        None => zone.name().to_owned(),
    }
}
