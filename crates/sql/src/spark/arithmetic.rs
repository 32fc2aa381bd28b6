//! Arithmetic as in Spark's ANSI mode: a division keeps its fraction, and an overflow is an error.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array},
    compute::{binary, kernels::numeric, try_binary},
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, i256},
    error::ArrowError,
};
use datafusion::{
    common::plan_err,
    error::Result,
    logical_expr::{Operator, ScalarUDF},
};

use super::{
    casts::arrow_cast,
    native::{Returns, Run, as_given, native},
};

const MOST_DIGITS: i32 = 38;

/// The operator on two integers of one type, where DataFusion's would wrap around.
pub fn checked(operator: Operator) -> Option<ScalarUDF> {
    let run: Run = match operator {
        Operator::Plus => |operands, _| Ok(numeric::add(&operands[0], &operands[1])?),
        Operator::Minus => |operands, _| Ok(numeric::sub(&operands[0], &operands[1])?),
        Operator::Multiply => |operands, _| Ok(numeric::mul(&operands[0], &operands[1])?),
        _ => return None,
    };
    Some(native(operator.to_string(), as_given, Returns::ByArguments(|types| types[0].clone()), run))
}

pub fn negate() -> ScalarUDF {
    native("negate", as_given, Returns::ByArguments(|types| types[0].clone()), |given, _| Ok(numeric::neg(&given[0])?))
}

/// `floor` and `ceil`, which give integers.
pub fn whole_numbers() -> [ScalarUDF; 2] {
    fn to_whole(values: &ArrayRef, real: fn(f64) -> f64, exact: fn(i128, i128) -> i128) -> Result<ArrayRef> {
        let whole: ArrayRef = match values.as_primitive_opt::<Decimal128Type>() {
            Some(decimals) => {
                let one = 10_i128.pow(decimals.scale().unsigned_abs().into());
                Arc::new(
                    decimals.unary::<_, Decimal128Type>(|value| exact(value, one)).with_precision_and_scale(38, 0)?,
                )
            }
            None => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(real)),
        };
        Ok(arrow_cast(&whole, &DataType::Int64)?)
    }
    let coerce = |types: &[DataType]| Ok(exact_types(types).unwrap_or(vec![DataType::Float64]));
    let function = |name, run| native(name, coerce, Returns::Fixed(DataType::Int64), run);
    [
        function("spark_floor", |given, _| to_whole(&given[0], f64::floor, i128::div_euclid)),
        function("spark_ceil", |given, _| to_whole(&given[0], f64::ceil, |value, one| -(-value).div_euclid(one))),
    ]
}

/// `/`
pub fn divide() -> ScalarUDF {
    let coerce = |types: &[DataType]| match exact_types(types) {
        Some(decimals) if types.iter().any(DataType::is_decimal) => Ok(decimals),
        _ if types.iter().all(|it| it.is_numeric() || it.is_null() || it.is_string()) => Ok(vec![DataType::Float64; 2]),
        _ => plan_err!("cannot divide {} by {}", types[0], types[1]),
    };
    native("/", coerce, Returns::ByArguments(quotient_type), |operands, result| match *result {
        DataType::Decimal128(precision, scale) => divide_decimals(operands, precision, scale, Rest::Rounded),
        _ => {
            let [left, right] = [0, 1].map(|side| operands[side].as_primitive::<Float64Type>());
            let quotient = |left, right| if right == 0.0 { Err(ArrowError::DivideByZero) } else { Ok(left / right) };
            let quotients: Float64Array = try_binary(left, right, quotient)?;
            Ok(Arc::new(quotients))
        }
    })
}

/// `DIV`
pub fn divide_whole() -> ScalarUDF {
    let coerce =
        |types: &[DataType]| exact_types(types).map_or_else(|| plan_err!("DIV takes integers and decimals"), Ok);
    native("div", coerce, Returns::Fixed(DataType::Int64), |operands, _| {
        let quotients = divide_decimals(operands, MOST_DIGITS as u8, 0, Rest::Dropped)?;
        let narrowed = |quotient| i64::try_from(quotient).map_err(|_| overflow());
        let quotients: Int64Array =
            quotients.as_primitive::<Decimal128Type>().try_unary::<_, Int64Type, _>(narrowed)?;
        Ok(Arc::new(quotients))
    })
}

/// `round` of a double, by the digits that it prints with: 1.005 rounds up, though the double is a little less.
pub fn round() -> ScalarUDF {
    fn shifted(value: f64, places: i64) -> Option<f64> {
        let text = format!("{value:e}");
        let (digits, exponent) = text.split_once('e')?;
        format!("{digits}e{}", exponent.parse::<i64>().ok()?.checked_add(places)?).parse().ok()
    }
    native("spark_round", as_given, Returns::Fixed(DataType::Float64), |given, _| {
        let rounded = |value, places: i64| shifted(shifted(value, places)?.round(), places.checked_neg()?);
        let (values, places) = (given[0].as_primitive::<Float64Type>(), given[1].as_primitive::<Int64Type>());
        let values: Float64Array = binary(values, places, |value, places| rounded(value, places).unwrap_or(value))?;
        Ok(Arc::new(values))
    })
}

/// The decimals that hold these types, if all are exact.
fn exact_types(types: &[DataType]) -> Option<Vec<DataType>> {
    let exact = |data_type: &DataType| match data_type {
        DataType::Decimal128(..) => Some(data_type.clone()),
        DataType::Int8 | DataType::Null => Some(DataType::Decimal128(3, 0)),
        DataType::Int16 => Some(DataType::Decimal128(5, 0)),
        DataType::Int32 => Some(DataType::Decimal128(10, 0)),
        other => other.is_integer().then_some(DataType::Decimal128(20, 0)),
    };
    types.iter().map(exact).collect()
}

/// Spark gives up digits after the point, down to six, before it gives up any before it.
fn quotient_type(types: &[DataType]) -> DataType {
    let &[DataType::Decimal128(p1, s1), DataType::Decimal128(p2, s2)] = types else { return DataType::Float64 };
    let whole = i32::from(p1) - i32::from(s1) + i32::from(s2);
    let scale = (i32::from(s1) + i32::from(p2) + 1).max(6).min((MOST_DIGITS - whole).max(6));
    DataType::Decimal128((whole + scale).min(MOST_DIGITS) as u8, scale as i8)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    Rounded,
    Dropped,
}

fn overflow() -> ArrowError {
    ArrowError::ArithmeticOverflow("the quotient has too many digits".into())
}

fn divide_decimals(operands: &[ArrayRef], precision: u8, scale: i8, rest: Rest) -> Result<ArrayRef> {
    let [left, right] = [0, 1].map(|side| operands[side].as_primitive::<Decimal128Type>());
    let shift = i32::from(scale) - i32::from(left.scale()) + i32::from(right.scale());
    let shifted = |value, digits: i32| {
        let power = i256::from_i128(10).checked_pow(digits.max(0) as u32);
        power.and_then(|power| i256::from_i128(value).checked_mul(power)).ok_or_else(overflow)
    };
    let quotients: Decimal128Array = try_binary(left, right, |left, right| {
        let (dividend, divisor) = (shifted(left, shift)?.wrapping_abs(), shifted(right, -shift)?.wrapping_abs());
        let quotient = dividend.checked_div(divisor).ok_or(ArrowError::DivideByZero)?;
        let remainder = dividend % divisor;
        let rounds_up = rest == Rest::Rounded && remainder >= divisor - remainder;
        let size = quotient.to_i128().and_then(|size| size.checked_add(rounds_up.into())).ok_or_else(overflow)?;
        Ok(if (left < 0) == (right < 0) { size } else { -size })
    })?;
    let quotients = quotients.with_precision_and_scale(precision, scale)?;
    quotients.validate_decimal_precision(precision)?;
    Ok(Arc::new(quotients))
}
