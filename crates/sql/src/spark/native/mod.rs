//! Spark's functions as DataFusion UDFs. [`library`] has those of `datafusion-spark`; the other modules implement those
//! that it lacks or gets wrong.

pub mod arithmetic;
mod bytes;
pub mod calendar;
pub mod casts;
mod from_json;
pub mod json_path;
pub mod library;
pub mod lists;
pub mod regexes;
pub mod rounding;
pub mod sum_avg;
pub mod time_patterns;
mod to_json;
pub mod udf;
pub mod zones;

use chrono_tz::Tz;
use datafusion::logical_expr::ScalarUDF;

/// Those that are called by name.
pub fn functions(zone: Tz) -> impl Iterator<Item = ScalarUDF> {
    let families = [
        bytes::functions(),
        calendar::functions(zone),
        vec![arithmetic::pow(), from_json::function(zone), json_path::function(), lists::size(), to_json::function()],
        regexes::functions(),
        rounding::functions(),
        library::functions(),
        time_patterns::functions(zone),
        sum_avg::functions(),
    ];
    families.into_iter().flatten()
}
