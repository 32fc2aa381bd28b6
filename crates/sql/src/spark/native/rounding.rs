//! `floor`, `ceil` and `round`. `datafusion-spark` gives the largest `BIGINT` for `ceil(1e30)`, and 1.0 for
//! `round(1.005D, 2)`.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Float64Array},
    compute::binary,
    datatypes::{DataType, Decimal128Type, Float64Type, Int64Type},
};
use datafusion::{error::Result, logical_expr::ScalarUDF};

use super::{
    arithmetic::exact_type,
    casts::arrow_cast,
    udf::{ReturnType, as_given, native},
};

/// `floor` and `ceil`, which give integers.
pub fn functions() -> Vec<ScalarUDF> {
    fn to_integer(values: &ArrayRef, float: fn(f64) -> f64, exact: fn(i128, i128) -> i128) -> Result<ArrayRef> {
        let whole: ArrayRef = match values.as_primitive_opt::<Decimal128Type>() {
            Some(decimals) => {
                let one = 10_i128.pow(decimals.scale().unsigned_abs().into());
                Arc::new(
                    decimals.unary::<_, Decimal128Type>(|value| exact(value, one)).with_precision_and_scale(38, 0)?,
                )
            }
            None => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(float)),
        };
        Ok(arrow_cast(&whole, &DataType::Int64)?)
    }
    let coerce = |types: &[DataType]| Ok(vec![exact_type(&types[0]).unwrap_or(DataType::Float64)]);
    let function = |name, kernel| native(name, coerce, ReturnType::Fixed(DataType::Int64), kernel);
    vec![
        function("spark_floor", |args, _| to_integer(&args[0], f64::floor, i128::div_euclid)),
        function("spark_ceil", |args, _| to_integer(&args[0], f64::ceil, |value, one| -(-value).div_euclid(one))),
    ]
}

/// `round` of a double, by the digits that it prints with: 1.005 rounds up, though the double is a little less.
pub fn round() -> ScalarUDF {
    fn shifted(value: f64, places: i64) -> Option<f64> {
        let text = format!("{value:e}");
        let (digits, exponent) = text.split_once('e')?;
        format!("{digits}e{}", exponent.parse::<i64>().ok()?.checked_add(places)?).parse().ok()
    }
    native("spark_round", as_given, ReturnType::Fixed(DataType::Float64), |args, _| {
        let rounded = |value, places: i64| shifted(shifted(value, places)?.round(), places.checked_neg()?);
        let (values, places) = (args[0].as_primitive::<Float64Type>(), args[1].as_primitive::<Int64Type>());
        let values: Float64Array = binary(values, places, |value, places| rounded(value, places).unwrap_or(value))?;
        Ok(Arc::new(values))
    })
}
