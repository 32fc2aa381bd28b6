//! The functions that are written here, because neither DataFusion's nor Spark's give Flink's answer.

mod numbers;
mod row_udf;
mod text;
mod times;

use datafusion::logical_expr::ScalarUDF;

pub use times::LOCAL_TIME;

pub fn functions() -> impl Iterator<Item = ScalarUDF> {
    [numbers::functions(), text::functions(), times::functions()].into_iter().flatten()
}
