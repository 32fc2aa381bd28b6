//! `CAST`, `TRY_CAST`, and the casts that give the arms of a choice one type.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use lakegate::Result;
use lakegate_rules::{DECLARED_TEXT_KEY, parse_definition};

use super::{
    times,
    types::{TimestampKind, Type},
    value::{Value, mismatch, unsupported},
};

/// A cast to a type as the query spells it.
pub fn written(value: Value, written: &str, is_try: bool) -> Result<Value> {
    let refusal = || unsupported(format!("a cast of {} to {written}", value.data_type));
    let (field, times) = parse_definition(written).map_err(|_| refusal())?;
    let data_type = match Type::of(&field.data_type, &mut times.into_iter()) {
        Type::Time(_, 7..) => return Err(refusal()),
        // Flink cuts or pads bytes to a length, which a schema does not keep.
        Type::Bytes if written != "BYTES" => return Err(refusal()),
        Type::Time(TimestampKind::Stored, digits) => Type::Time(TimestampKind::Zoneless, digits),
        data_type if data_type.is_nested() && value.data_type == Type::Null => {
            return value.map(data_type, &format!("CAST($1 AS {written})"));
        }
        data_type if data_type.is_nested() => return Err(refusal()),
        data_type => data_type,
    };
    let is_padded =
        field.metadata.get(DECLARED_TEXT_KEY).and_then(|it| it.as_str()).is_some_and(|it| it.starts_with("char"));
    let sized = match field.max_chars() {
        Some(length) if is_padded => format!("rpad(spark_substring($1, 1, {length}), {length})"),
        Some(length) => format!("spark_substring($1, 1, {length})"),
        None => "$1".into(),
    };
    cast(value, &data_type, is_try)?.map(data_type.clone(), &format!("CAST({sized} AS {})", data_type.planned()))
}

/// `DATE '…'` or `TIMESTAMP '…'`
pub fn time_literal(kind: &str, text: Value) -> Result<Value> {
    let digits = text.as_text().and_then(|it| it.split_once('.')).map_or(0, |(_, fraction)| fraction.len() as u32);
    match kind {
        "DATE" => cast(text, &Type::Date, false),
        "TIMESTAMP" if digits <= 6 => cast(text, &Type::Time(TimestampKind::Zoneless, digits), false),
        _ => Err(unsupported(format!("{kind} {}", text.expr))),
    }
}

/// `is_try` only bears on text. A number that is out of range fails the row, where Flink wraps it around.
pub fn cast(value: Value, to: &Type, is_try: bool) -> Result<Value> {
    let plain = format!("CAST($1 AS {})", to.planned());
    let template = match (&value.data_type, to) {
        (from, _) if from.is_number() && to.is_number() => return number(value, to),
        (from, _) if from == to => return Ok(value),
        (Type::Null, _) if to.is_nested() => return Ok(Value { data_type: to.clone(), ..value }),
        (Type::Null, _)
        | (Type::Boolean, Type::Integer(_))
        | (Type::Integer(_), Type::Boolean)
        | (Type::Text, Type::Bytes)
        | (Type::Bytes | Type::Date | Type::Integer(_) | Type::Float | Type::Double, Type::Text)
        | (Type::Date, Type::Time(..)) => plain,
        (Type::Decimal(..), Type::Text) => format!("CAST(CAST($1 AS {}) AS STRING)", value.data_type),
        (Type::Boolean, Type::Text) => "upper(CAST($1 AS STRING))".into(),
        (Type::Time(_, digits), Type::Text) => {
            let fraction = format!(".{}", "S".repeat(*digits as usize));
            format!("spark_format_time($1, 'yyyy-MM-dd HH:mm:ss{}')", fraction.trim_end_matches('.'))
        }
        (Type::Time(..), Type::Date) => return times::calendar(value)?.map(Type::Date, &plain),
        (&Type::Time(_, own), &Type::Time(timestamp_kind, digits)) => {
            return times::truncate(value.map(Type::Time(timestamp_kind, own), &plain)?, digits);
        }
        (Type::Text, _) if !to.is_nested() => return from_text(value, to, is_try),
        _ => return Err(unsupported(format!("a cast of {} to {to}", value.data_type))),
    };
    value.map(to.clone(), &template)
}

/// The planner's own types for literals and choices are wider than Flink's, so only a sum or a product is left uncast.
pub fn number(value: Value, to: &Type) -> Result<Value> {
    use BinaryOperator::{Minus, Multiply, Plus};
    let is_calculated =
        matches!(&value.expr, Expr::Nested(it) if matches!(**it, Expr::BinaryOp { op: Plus | Minus | Multiply, .. }));
    match (&value.data_type, to) {
        (from, _) if from == to && is_calculated => Ok(value),
        (Type::Float, Type::Decimal(..)) | (Type::Decimal(..), Type::Float) => {
            value.map(to.clone(), &format!("CAST(CAST($1 AS DOUBLE) AS {to})"))
        }
        _ => value.map(to.clone(), &format!("CAST($1 AS {to})")),
    }
}

fn from_text(text: Value, to: &Type, is_try: bool) -> Result<Value> {
    let read = match to {
        Type::Boolean => "flink_read_boolean($1)".into(),
        Type::Integer(_) => format!("TRY_CAST(flink_read_integer($1) AS {to})"),
        Type::Decimal(..) => format!("TRY_CAST(flink_decimal_text($1) AS {to})"),
        Type::Float | Type::Double => format!("CAST(flink_float_text($1) AS {to})"),
        Type::Date => "flink_read_date($1)".into(),
        _ => format!("CAST(flink_read_time($1) AS {})", to.planned()),
    };
    let template = if is_try { read } else { format!("flink_required({read}, $1, '{to}')") };
    match *to {
        Type::Time(timestamp_kind, digits) => {
            times::truncate(text.map(Type::Time(timestamp_kind, 6), &template)?, digits)
        }
        _ => text.map(to.clone(), &template),
    }
}

/// The type that all the values take, and each as that type.
pub fn unified(operation: &str, values: Vec<Value>) -> Result<(Type, Vec<Value>)> {
    let common = values.iter().try_fold(Type::Null, |common, value| common.common(&value.data_type));
    let common = common.ok_or_else(|| mismatch(operation, &values))?;
    let values = values.into_iter().map(|value| cast(value, &common, false)).collect::<Result<_>>()?;
    Ok((common, values))
}
