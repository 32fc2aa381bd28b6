//! Spark's legacy calendar, which is Julian before 15 October 1582. Its values are rebased to the proleptic Gregorian
//! ones that Spark reads, which have the same year, month, day and wall clock.

use arrow::{
    array::{Array, ArrayData, ArrayRef, AsArray, RecordBatch, make_array},
    compute::{cast, min},
    datatypes::{ArrowPrimitiveType, DataType as ArrowType, Date32Type, TimeUnit, TimestampMicrosecondType},
    error::ArrowError,
};
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, Offset, TimeDelta, TimeZone};
use chrono_tz::Tz;
use parquet::{
    basic::{ConvertedType, LogicalType, Type as PhysicalType},
    file::metadata::FileMetaData,
    schema::types::ColumnDescriptor,
};

use super::value_of;
use crate::columns::with_children;

/// From these on, the calendars agree: 1582-10-15, and 1900-01-01T00:00Z.
pub const FIRST_GREGORIAN_DAY: i32 = -141_427;
pub const FIRST_AGREED_MICROS: i64 = -2_208_988_800_000_000;

pub const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
const SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const LEGACY_DATETIME: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96: &str = "org.apache.spark.legacyINT96";
const TIME_ZONE: &str = "org.apache.spark.timeZone";

/// Spark rebases by a table that it made from an older time zone database, in which these have other offsets.
const REVISED_ZONES: &str = "Africa/Blantyre Africa/Bujumbura Africa/Casablanca Africa/El_Aaiun Africa/Gaborone \
    Africa/Harare Africa/Kigali Africa/Lubumbashi Africa/Lusaka Africa/Maputo America/Asuncion America/Chihuahua \
    America/Godthab America/Matamoros America/Nipigon America/Nuuk America/Ojinaga America/Rainy_River \
    America/Scoresbysund America/Thunder_Bay America/Yellowknife Antarctica/Casey Antarctica/Vostok Asia/Almaty \
    Asia/Amman Asia/Choibalsan Asia/Damascus Asia/Manila Asia/Qostanay Europe/Uzhgorod Europe/Zaporozhye \
    CET CST6CDT EET EST EST5EDT HST MET MST MST7MDT PST8PDT WET";

/// How to rebase the columns that are read from one file.
pub struct Rebase {
    /// For each of Parquet's columns that is read, whether it is in the legacy calendar.
    legacy: Vec<bool>,
    /// Spark before 2.4.6 does not name its version, and other writers copy the rest of its footer.
    is_certain: bool,
    zone: Option<WriterZone>,
}

impl Rebase {
    /// None if none of these columns is in the legacy calendar. Spark compares versions as text, too.
    pub fn of(footer: &FileMetaData, leaves: impl IntoIterator<Item = usize>) -> Option<Self> {
        let version = value_of(footer, SPARK_VERSION_KEY);
        version.or(value_of(footer, SCHEMA))?;
        let is_legacy = |since, key| version.is_none_or(|it| it < since) || value_of(footer, key).is_some();
        let (datetime, int96) = (is_legacy("3.0.0", LEGACY_DATETIME), is_legacy("3.1.0", LEGACY_INT96));
        let columns = leaves.into_iter().map(|leaf| footer.schema_descr().column(leaf));
        let legacy: Vec<_> = columns
            .map(|it| if it.physical_type() == PhysicalType::INT96 { int96 } else { datetime && is_rebased(&it) })
            .collect();
        let zone = value_of(footer, TIME_ZONE).and_then(WriterZone::parse);
        legacy.contains(&true).then_some(Self { legacy, is_certain: version.is_some(), zone })
    }

    pub fn apply(&self, batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
        let (schema, mut columns, _) = batch.into_parts();
        let mut legacy = self.legacy.iter().copied();
        for (column, field) in columns.iter_mut().zip(schema.fields()) {
            if let Some(rebased) = self.nested(&column.to_data(), field.name(), &mut legacy)? {
                *column = make_array(rebased);
            }
        }
        RecordBatch::try_new(schema, columns)
    }

    /// None if no value changes.
    fn nested(
        &self,
        data: &ArrayData,
        column: &str,
        legacy: &mut dyn Iterator<Item = bool>,
    ) -> Result<Option<ArrayData>, ArrowError> {
        if data.child_data().is_empty() {
            return if legacy.next() == Some(true) { self.leaf(&make_array(data.clone()), column) } else { Ok(None) };
        }
        let (mut children, mut changed) = (data.child_data().to_vec(), false);
        for child in &mut children {
            if let Some(rebased) = self.nested(child, column, legacy)? {
                (*child, changed) = (rebased, true);
            }
        }
        changed.then(|| with_children(data.clone(), data.data_type(), children)).transpose()
    }

    fn leaf(&self, array: &ArrayRef, column: &str) -> Result<Option<ArrayData>, ArrowError> {
        match array.data_type() {
            ArrowType::Timestamp(_, zone) => {
                let micros = ArrowType::Timestamp(TimeUnit::Microsecond, zone.clone());
                let rebase = |micros| self.zone?.rebase(micros);
                self.values::<TimestampMicrosecondType>(array, &micros, FIRST_AGREED_MICROS, rebase, column)
            }
            _ => self.values::<Date32Type>(array, &ArrowType::Date32, FIRST_GREGORIAN_DAY, rebase_days, column),
        }
    }

    fn values<T: ArrowPrimitiveType>(
        &self,
        array: &ArrayRef,
        plain_type: &ArrowType,
        first_agreed: T::Native,
        rebase: impl Fn(T::Native) -> Option<T::Native>,
        column: &str,
    ) -> Result<Option<ArrayData>, ArrowError> {
        let plain = cast(array, plain_type)?;
        if min(plain.as_primitive::<T>()).is_none_or(|earliest| earliest >= first_agreed) {
            return Ok(None);
        }
        let rebased = plain.as_primitive::<T>().try_unary::<_, T, _>(|value| match value < first_agreed {
            true => rebase(value).filter(|_| self.is_certain).ok_or_else(|| self.refusal(column)),
            false => Ok(value),
        })?;
        Ok(Some(cast(&rebased.with_data_type(plain_type.clone()), array.data_type())?.to_data()))
    }

    fn refusal(&self, column: &str) -> ArrowError {
        let cause = match self.zone {
            _ if !self.is_certain => "its footer does not say which calendar Spark wrote it in",
            None => "its footer names no time zone in which it can be rebased from Spark's legacy calendar",
            Some(_) => "it is too far back to rebase from Spark's legacy calendar",
        };
        ArrowError::ExternalError(Box::new(CannotRebase { column: column.into(), cause }))
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{column} has a value from before 1900, and {cause}; rewrite the file with Spark 3.2 or later in its writer's time \
     zone, with the rebase modes LEGACY for reading and CORRECTED for writing"
)]
struct CannotRebase {
    column: String,
    cause: &'static str,
}

/// Dates and instants are. Timestamps with no zone came to Spark after the legacy calendar.
fn is_rebased(column: &ColumnDescriptor) -> bool {
    match column.logical_type_ref() {
        Some(LogicalType::Timestamp(timestamp)) if !timestamp.is_adjusted_to_u_t_c => false,
        _ => matches!(
            column.converted_type(),
            ConvertedType::DATE | ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS
        ),
    }
}

/// A Julian 29 February that the Gregorian calendar lacks becomes 1 March.
fn rebase_days(days: i32) -> Option<i32> {
    if days >= FIRST_GREGORIAN_DAY {
        return Some(days);
    }
    // Counted from the Julian 1 March of the year 0, so that a leap day ends its year.
    let since_march = i64::from(days) + 719_470;
    let year = (4 * since_march + 3).div_euclid(1461);
    let day_of_year = since_march - (1461 * year).div_euclid(4);
    let march = NaiveDate::from_ymd_opt(year.try_into().ok()?, 3, 1)?;
    Some(march.to_epoch_days() + day_of_year as i32)
}

#[derive(Clone, Copy)]
struct WriterZone {
    /// Java's old calendar has today's standard offset for all time before 1900.
    standard_seconds: i32,
    /// None for a fixed offset.
    region: Option<Tz>,
}

impl WriterZone {
    fn parse(name: &str) -> Option<Self> {
        let offset = ["GMT", "UTC", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if let Some(seconds) = fixed_seconds(offset) {
            return Some(Self { standard_seconds: seconds, region: None });
        }
        let region: Tz = name.parse().ok().filter(|_| !REVISED_ZONES.split(' ').any(|revised| revised == name))?;
        let in_month = |month| Some(offset_at(region, NaiveDate::from_ymd_opt(2037, month, 1)?.into()));
        Some(Self { standard_seconds: in_month(1)?.min(in_month(7)?), region: Some(region) })
    }

    fn rebase(self, micros: i64) -> Option<i64> {
        let legacy = DateTime::from_timestamp_micros(micros)?.naive_utc();
        let legacy = legacy.checked_add_offset(FixedOffset::east_opt(self.standard_seconds)?)?;
        let local = NaiveDate::from_epoch_days(rebase_days(legacy.date().to_epoch_days())?)?.and_time(legacy.time());
        let offset = self.region.map_or(Some(self.standard_seconds), |region| local_offset(region, local))?;
        Some(local.and_utc().timestamp_micros() - i64::from(offset) * 1_000_000)
    }
}

/// Reads `+08:00`, `+0800` and `+8`. Nothing and `Z` are zero.
fn fixed_seconds(offset: &str) -> Option<i32> {
    match offset {
        "" | "Z" => Some(0),
        _ if offset.len() <= 3 && offset.starts_with(['+', '-']) => offset.parse().ok().map(|hours: i32| hours * 3600),
        _ => offset.parse().ok().map(|offset: FixedOffset| offset.local_minus_utc()),
    }
}

fn offset_at(zone: Tz, utc: NaiveDateTime) -> i32 {
    zone.offset_from_utc_datetime(&utc).fix().local_minus_utc()
}

/// As in Spark, a repeated time is the later one, and a skipped time has the offset from before the gap.
fn local_offset(zone: Tz, local: NaiveDateTime) -> Option<i32> {
    match zone.offset_from_local_datetime(&local).latest() {
        Some(offset) => Some(offset.fix().local_minus_utc()),
        None => Some(offset_at(zone, local.checked_sub_signed(TimeDelta::days(2))?)),
    }
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;

    use super::*;

    #[test]
    fn every_julian_day_keeps_its_year_month_and_day() {
        // The day before the first Gregorian one was 4 October.
        let (mut year, mut month, mut day) = (1582, 10, 4);
        for days in (-800_000..FIRST_GREGORIAN_DAY).rev() {
            let expected = NaiveDate::from_ymd_opt(year, month, day).or(NaiveDate::from_ymd_opt(year, 3, 1));
            assert_eq!(rebase_days(days).and_then(NaiveDate::from_epoch_days), expected);
            day -= 1;
            if day == 0 {
                (year, month) = if month == 1 { (year - 1, 12) } else { (year, month - 1) };
                let like_year = if year % 4 == 0 { 2024 } else { 2023 };
                day = NaiveDate::from_ymd_opt(like_year, month, 1).unwrap().num_days_in_month().into();
            }
        }
    }

    #[test]
    fn a_zone_is_read_as_java_spells_it() {
        for (name, hours) in [("GMT+8", 8), ("UTC-03:00", -3), ("+08:00", 8), ("Z", 0), ("Europe/Dublin", 0)] {
            assert_eq!(WriterZone::parse(name).map(|zone| zone.standard_seconds), Some(hours * 3600), "{name}");
        }
        assert!(WriterZone::parse("Mars/Olympus").is_none());
    }
}
