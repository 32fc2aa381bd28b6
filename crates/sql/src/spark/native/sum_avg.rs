//! `sum` and `avg` with Spark's answers. DataFusion's `sum` wraps around, and its `avg` cuts a decimal's last digit.
//!
//! Each runs on a wider type, between a function that widens its input and one that narrows its result.

use arrow::datatypes::DataType;
use datafusion::logical_expr::ScalarUDF;

use super::{
    casts::cast,
    udf::{ReturnType, as_given, native},
};

/// What integers are summed as. A decimal that has this type gains a digit, so that the sum's type tells them apart.
const INTEGER_INPUT: DataType = DataType::Decimal128(19, 0);
const INTEGER_SUM: DataType = DataType::Decimal128(29, 0);

/// The functions that go inside and around this aggregate.
pub fn wrappers(aggregate: &str) -> Option<(&'static str, &'static str)> {
    match aggregate {
        "sum" => Some(("spark_sum_input", "spark_sum_result")),
        "avg" | "mean" => Some(("spark_avg_input", "spark_avg_result")),
        _ => None,
    }
}

pub fn functions() -> Vec<ScalarUDF> {
    let casting = |name, target: fn(&[DataType]) -> DataType| {
        native(name, as_given, ReturnType::ByArguments(target), |args, to| Ok(cast(&args[0], to)?))
    };
    vec![
        casting("spark_sum_input", |types| match &types[0] {
            integer if integer.is_integer() => INTEGER_INPUT,
            text if text.is_string() => DataType::Float64,
            &INTEGER_INPUT => DataType::Decimal128(20, 0),
            other => other.clone(),
        }),
        casting("spark_sum_result", |types| if types[0] == INTEGER_SUM { DataType::Int64 } else { types[0].clone() }),
        casting("spark_avg_input", |types| match &types[0] {
            DataType::Decimal128(precision, scale) => DataType::Decimal256(precision + 1, scale + 1),
            text if text.is_string() => DataType::Float64,
            other => other.clone(),
        }),
        casting("spark_avg_result", |types| match &types[0] {
            DataType::Decimal256(precision, scale) => {
                DataType::Decimal128((precision - 1).min(38), (scale - 1).min(38))
            }
            other => other.clone(),
        }),
    ]
}
