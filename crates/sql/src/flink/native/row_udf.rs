//! A scalar UDF from a function of one row's values.

use arrow::{
    array::{ArrayRef, AsArray},
    datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampMicrosecondType},
};
use chrono::{DateTime, NaiveDateTime};
use datafusion::error::DataFusionError;

/// A function of one row's values, which is null if any of them is.
macro_rules! per_row {
    ($name:literal, |$($argument:ident: $kind:ty),+| -> $array:ty $body:block) => {{
        use $crate::{flink::native::row_udf::Argument, spark::native::udf::{ReturnType, native}};
        let result = arrow::array::Array::data_type(&<$array>::new_null(0)).clone();
        native($name, |_| Ok(vec![$(<$kind>::TYPE),+]), ReturnType::Fixed(result), |args, _| {
            let mut columns = args.iter();
            $(let mut $argument = <$kind>::values(columns.next().expect("the planner has counted them"));)+
            let row = |_| -> datafusion::error::Result<_> {
                let ($(Some($argument),)+) = ($($argument.next().flatten(),)+) else { return Ok(None) };
                $body
            };
            Ok(std::sync::Arc::new((0..args[0].len()).map(row).collect::<datafusion::error::Result<$array>>()?))
        })
    }};
}
pub(super) use per_row;

/// Fails the row, where Flink would give a value that nobody means.
pub fn unsupported_value(why: impl std::fmt::Display) -> DataFusionError {
    DataFusionError::Execution(format!("{why}, so Flink's answer cannot be given"))
}

pub trait Argument<'a>: Sized {
    const TYPE: DataType;

    fn values(array: &'a ArrayRef) -> impl Iterator<Item = Option<Self>>;
}

impl<'a> Argument<'a> for &'a str {
    const TYPE: DataType = DataType::Utf8;

    fn values(array: &'a ArrayRef) -> impl Iterator<Item = Option<Self>> {
        array.as_string::<i32>().iter()
    }
}

impl<'a> Argument<'a> for bool {
    const TYPE: DataType = DataType::Boolean;

    fn values(array: &'a ArrayRef) -> impl Iterator<Item = Option<Self>> {
        array.as_boolean().iter()
    }
}

impl<'a> Argument<'a> for i64 {
    const TYPE: DataType = DataType::Int64;

    fn values(array: &'a ArrayRef) -> impl Iterator<Item = Option<Self>> {
        array.as_primitive::<Int64Type>().iter()
    }
}

impl<'a> Argument<'a> for f64 {
    const TYPE: DataType = DataType::Float64;

    fn values(array: &'a ArrayRef) -> impl Iterator<Item = Option<Self>> {
        array.as_primitive::<Float64Type>().iter()
    }
}

/// Microseconds from 1970, on a clock with no zone.
pub struct Micros(pub i64);

impl Micros {
    pub fn time(&self) -> Result<NaiveDateTime, DataFusionError> {
        DateTime::from_timestamp_micros(self.0)
            .map(|it| it.naive_utc())
            .ok_or_else(|| unsupported_value("a time is out of range"))
    }
}

impl<'a> Argument<'a> for Micros {
    const TYPE: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

    fn values(array: &'a ArrayRef) -> impl Iterator<Item = Option<Self>> {
        array.as_primitive::<TimestampMicrosecondType>().iter().map(|micros| micros.map(Micros))
    }
}
