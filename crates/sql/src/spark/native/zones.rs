//! Between instants and what a zone's clocks show.

use arrow::{
    datatypes::{DataType, TimeUnit},
    error::ArrowError,
};
use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;

pub fn timestamp_in(zone: Tz) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(zone.name().into()))
}

pub fn zone_of(data_type: &DataType) -> Result<Tz, ArrowError> {
    match data_type {
        DataType::Timestamp(_, Some(zone)) if &**zone != "+00:00" => {
            zone.parse().map_err(|_| ArrowError::CastError(format!("{zone} is not a time zone")))
        }
        _ => Ok(Tz::UTC),
    }
}

pub fn instant<Z: TimeZone>(micros: i64, zone: Z) -> Result<DateTime<Z>, ArrowError> {
    let instant = DateTime::from_timestamp_micros(micros).map(|instant| instant.with_timezone(&zone));
    instant.ok_or_else(|| ArrowError::CastError(format!("{micros} microseconds from 1970 is out of range")))
}

pub fn wall_clock(micros: i64, zone: impl TimeZone) -> Result<NaiveDateTime, ArrowError> {
    instant(micros, zone).map(|instant| instant.naive_local())
}

/// As in Java, a time that the clocks showed twice is the first, and one that they skipped has the offset from before.
pub fn micros_at(wall_clock: NaiveDateTime, zone: impl TimeZone) -> i64 {
    let offset = zone.offset_from_local_datetime(&wall_clock).earliest().unwrap_or_else(|| {
        zone.offset_from_utc_datetime(&wall_clock.checked_sub_signed(TimeDelta::days(1)).unwrap_or(wall_clock))
    });
    wall_clock.and_utc().timestamp_micros() - i64::from(offset.fix().local_minus_utc()) * 1_000_000
}
