//! `sum` and `avg` with Spark's answers. DataFusion's `sum` wraps around, and its `avg` cuts a decimal's last digit.
//!
//! Each runs on a wider type, between a function that widens its input and one that narrows its result.

use arrow::{
    array::ArrayRef,
    compute::{CastOptions, cast_with_options},
    datatypes::DataType,
};
use datafusion::{error::Result, logical_expr::ScalarUDF};

use super::native::{Returns, as_given, native};

/// What integers are summed as. A decimal that has this type gains a digit, so that the sum's type tells them apart.
const INTEGER_TERM: DataType = DataType::Decimal128(19, 0);
const INTEGER_SUM: DataType = DataType::Decimal128(29, 0);

/// The functions that go inside and around this aggregate.
pub fn wrappers(aggregate: &str) -> Option<(&'static str, &'static str)> {
    match aggregate {
        "sum" => Some(("spark_term", "spark_total")),
        "avg" | "mean" => Some(("spark_sample", "spark_mean")),
        _ => None,
    }
}

pub fn functions() -> [ScalarUDF; 4] {
    let casting =
        |name, target: fn(&[DataType]) -> DataType| native(name, as_given, Returns::ByArguments(target), cast);
    [
        casting("spark_term", |types| match &types[0] {
            integer if integer.is_integer() => INTEGER_TERM,
            &INTEGER_TERM => DataType::Decimal128(20, 0),
            other => other.clone(),
        }),
        casting("spark_total", |types| if types[0] == INTEGER_SUM { DataType::Int64 } else { types[0].clone() }),
        casting("spark_sample", |types| match &types[0] {
            DataType::Decimal128(precision, scale) => DataType::Decimal256(precision + 1, scale + 1),
            other => other.clone(),
        }),
        casting("spark_mean", |types| match &types[0] {
            DataType::Decimal256(precision, scale) => {
                DataType::Decimal128((precision - 1).min(38), (scale - 1).min(38))
            }
            other => other.clone(),
        }),
    ]
}

/// Arrow rounds a decimal half up, as Spark does, and fails on a value that is out of range.
fn cast(arguments: &[ArrayRef], to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(&arguments[0], to, &CastOptions { safe: false, ..CastOptions::default() })?)
}
