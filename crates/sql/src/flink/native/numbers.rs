//! Doubles as Java computes them, and text as Flink's casts read it.

use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray};
use datafusion::{common::exec_err, error::Result, logical_expr::ScalarUDF};
use regex::Regex;

use super::row_udf::{per_row, unsupported_value};
use crate::spark::native::udf::{ReturnType, as_given, native};

static DECIMAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$").expect("the pattern is fixed"));

pub fn functions() -> Vec<ScalarUDF> {
    let first = || ReturnType::ByArguments(|types| types[0].clone());
    vec![
        native("flink_computed", as_given, first(), |args, _| Ok(args[0].clone())),
        native("flink_required", as_given, first(), |args, _| required(args)),
        per_row!("flink_divide", |left: f64, right: f64| -> Float64Array { Ok(Some(left / right)) }),
        per_row!("flink_sqrt", |value: f64| -> Float64Array { Ok(Some(value.sqrt())) }),
        per_row!("flink_ln", |value: f64| -> Float64Array { Ok(Some(value.ln())) }),
        per_row!("flink_log10", |value: f64| -> Float64Array { Ok(Some(value.log10())) }),
        per_row!("flink_sign", |value: f64| -> Float64Array {
            Ok(Some(if value == 0.0 { value } else { value.signum() }))
        }),
        // Flink's planner turns NOT (a < b) into a >= b, which differs for NaN. Adding zero takes a zero's sign.
        per_row!("flink_comparable", |value: f64| -> Float64Array {
            if value.is_nan() { Err(unsupported_value("NaN has no order")) } else { Ok(Some(value + 0.0)) }
        }),
        per_row!("flink_read_boolean", |text: &str| -> BooleanArray {
            let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
            let is_true = is_among(["t", "true", "y", "yes", "1"]);
            Ok((is_true || is_among(["f", "false", "n", "no", "0"])).then_some(is_true))
        }),
        per_row!("flink_read_integer", |text: &str| -> Int64Array { Ok(integer(text)) }),
        per_row!("flink_decimal_text", |text: &str| -> StringArray { decimal_text(java_trim(text)) }),
        per_row!("flink_float_text", |text: &str| -> StringArray { float_text(java_trim(text)) }),
    ]
}

/// What was read, the text, and what it should have been.
fn required(args: &[ArrayRef]) -> Result<ArrayRef> {
    let [texts, kinds] = [1, 2].map(|at| args[at].as_string::<i32>());
    match (0..texts.len()).find(|&row| args[0].is_null(row) && texts.is_valid(row)) {
        Some(row) => exec_err!("'{}' cannot be read as {}", texts.value(row), kinds.value(row)),
        None => Ok(args[0].clone()),
    }
}

fn java_trim(text: &str) -> &str {
    text.trim_matches(|it| it <= ' ')
}

/// A fraction is dropped.
fn integer(text: &str) -> Option<i64> {
    let text = text.trim_matches(' ');
    match text.split_once('.') {
        Some((_, fraction)) if !fraction.bytes().all(|it| it.is_ascii_digit()) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
        None => text.parse().ok(),
    }
}

/// Flink reads `1e`, a bare point and full-width digits as some decimals, and not as others.
fn decimal_text(text: &str) -> Result<Option<&str>> {
    static NEARLY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[+-]?(\d+\.?\d*|\.\d*)([eE][+-]?\d*)?$").expect("the pattern is fixed"));
    match DECIMAL.is_match(text) {
        false if NEARLY.is_match(text) => Err(unsupported_value(format!("'{text}' is not exactly a number"))),
        is_number => Ok(is_number.then_some(text)),
    }
}

fn float_text(text: &str) -> Result<Option<&str>> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with("0x") && unsigned.contains(['p', 'P']) {
        return Err(unsupported_value(format!("'{text}' is hexadecimal")));
    }
    let digits = Some(text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text)).filter(|it| DECIMAL.is_match(it));
    Ok(digits.or(["NaN", "Infinity"].contains(&unsigned).then_some(text)))
}
