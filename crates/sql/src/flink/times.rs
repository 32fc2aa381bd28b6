//! Dates and times: their fields, their precision, and arithmetic.

use datafusion::sql::sqlparser::ast::{self, Expr, Interval};
use lakegate::Result;

use super::{
    types::{TimestampKind, Type},
    value::{Value, mismatch, unsupported},
};

const DAY: i64 = 86_400;

enum Span {
    Months(i64),
    Seconds(i64),
}

fn span(unit: &str) -> Result<Span> {
    Ok(match unit.trim_end_matches('s') {
        "year" => Span::Months(12),
        "quarter" => Span::Months(3),
        "month" => Span::Months(1),
        "week" => Span::Seconds(7 * DAY),
        "day" => Span::Seconds(DAY),
        "hour" => Span::Seconds(3600),
        "minute" => Span::Seconds(60),
        "second" => Span::Seconds(1),
        _ => return Err(unsupported(format!("the unit {}", unit.to_uppercase()))),
    })
}

/// The time of this type that is so many microseconds from 1970.
fn from_micros(data_type: &Type, micros: &str) -> String {
    match data_type {
        Type::Time(TimestampKind::Instant, _) => format!("spark_from_units({micros}, 6)"),
        _ => format!("flink_from_micros({micros})"),
    }
}

/// The time with this many digits of a second's fraction.
pub fn truncate(time: Value, digits: u32) -> Result<Value> {
    let Type::Time(timestamp_kind, own) = time.data_type else { return Ok(time) };
    let data_type = Type::Time(timestamp_kind, digits);
    if own <= digits {
        return Ok(Value { data_type, ..time });
    }
    let template = from_micros(&data_type, &format!("flink_truncate_micros(spark_unix_micros($1), {digits})"));
    time.map(data_type, &template)
}

/// A date or a time, as what a calendar and a clock show.
pub fn calendar(time: Value) -> Result<Value> {
    match time.data_type {
        Type::Time(_, digits) => {
            time.map(Type::Time(TimestampKind::Zoneless, digits), "flink_since_1970(CAST($1 AS TIMESTAMP_NTZ))")
        }
        _ => Ok(time),
    }
}

/// `EXTRACT`, and the functions that stand for one.
pub fn extract(field: &str, time: Value) -> Result<Value> {
    let part = match (field, &time.data_type) {
        ("year" | "quarter" | "month" | "week" | "day" | "doy", Type::Date | Type::Time(..))
        | ("hour" | "minute" | "second", Type::Time(..)) => format!("date_part('{field}', $1)"),
        ("dow", Type::Date | Type::Time(..)) => "date_part('dow', $1) + 1".into(),
        _ => return Err(mismatch(format!("EXTRACT({})", field.to_uppercase()), &[time])),
    };
    calendar(time)?.map(Type::BIGINT, &format!("CAST({part} AS BIGINT)"))
}

/// `FLOOR(time TO unit)`. Flink misplaces the start of an instant's day when the clocks change.
pub fn floor(time: Value, unit: &str) -> Result<Value> {
    let template = match (unit, &time.data_type) {
        ("year" | "month", Type::Date) => format!("spark_truncate_date($1, '{unit}')"),
        ("year" | "month", Type::Time(TimestampKind::Zoneless, _)) => {
            format!("CAST(spark_truncate_date(CAST(flink_since_1970($1) AS DATE), '{unit}') AS TIMESTAMP_NTZ)")
        }
        ("day" | "hour" | "minute" | "second", Type::Time(TimestampKind::Zoneless, _))
            if let Span::Seconds(length) = span(unit)? =>
        {
            format!("flink_floor_time($1, {length})")
        }
        _ => return Err(mismatch(format!("FLOOR(… TO {})", unit.to_uppercase()), &[time])),
    };
    Value::new(time.data_type.clone(), &template, &[time])
}

pub fn add_interval(time: Value, is_back: bool, interval: &Interval) -> Result<Value> {
    let count = match (&*interval.value, &interval.last_field) {
        (Expr::Value(it), None) if let ast::Value::SingleQuotedString(text) = &it.value => text.parse::<i32>().ok(),
        _ => None,
    };
    let (count, unit) = count.zip(interval.leading_field.as_ref()).ok_or_else(|| unsupported(interval))?;
    let count = if is_back { -i64::from(count) } else { count.into() };
    let count = Value { expr: Expr::value(ast::Value::Number(count.to_string(), false)), data_type: Type::INT };
    add(time, count, &unit.to_string().to_lowercase())
}

/// An instant's day is 24 hours, and Flink counts its months in UTC.
pub fn add(time: Value, count: Value, unit: &str) -> Result<Value> {
    let count_of = |length| format!("CAST($2 AS BIGINT) * {length}");
    let template = match (&time.data_type, &count.data_type, span(unit)?) {
        (Type::Date, Type::Integer(_), Span::Months(months)) => {
            format!("add_months($1, CAST({} AS INT))", count_of(months))
        }
        (Type::Date, Type::Integer(_), Span::Seconds(length @ DAY..)) => {
            format!("spark_add_days($1, {})", count_of(length / DAY))
        }
        (Type::Time(TimestampKind::Zoneless, _), Type::Integer(_), Span::Months(months)) => {
            format!("flink_add_months(flink_since_1970($1), {})", count_of(months))
        }
        (Type::Time(..), Type::Integer(_), Span::Seconds(length)) => {
            from_micros(&time.data_type, &format!("spark_unix_micros($1) + {}", count_of(length * 1_000_000)))
        }
        _ => return Err(mismatch(format!("adding a {}", unit.to_uppercase()), &[time, count])),
    };
    Value::new(time.data_type.clone(), &template, &[time, count])
}

/// `TIMESTAMPDIFF`, which counts whole units between whole milliseconds.
pub fn between(start: Value, end: Value, unit: &str) -> Result<Value> {
    let template = match (&start.data_type, &end.data_type, span(unit)?) {
        (Type::Date, Type::Date, Span::Seconds(DAY)) => "date_diff($2, $1)".into(),
        (
            Type::Time(TimestampKind::Zoneless, _),
            Type::Time(TimestampKind::Zoneless, _),
            Span::Seconds(length @ ..=DAY),
        ) => {
            let micros =
                "flink_truncate_micros(spark_unix_micros($2), 3) - flink_truncate_micros(spark_unix_micros($1), 3)";
            format!("CAST(({micros}) DIV {} AS INT)", length * 1_000_000)
        }
        _ => return Err(mismatch(format!("TIMESTAMPDIFF({})", unit.to_uppercase()), &[start, end])),
    };
    Value::new(Type::INT, &template, &[start, end])
}
