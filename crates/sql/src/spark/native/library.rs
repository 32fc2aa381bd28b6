//! The functions of `datafusion-spark` that give Spark's answers, with Spark's implicit casts.

use std::sync::Arc;

use arrow::datatypes::DataType::{self, Binary, Boolean, Date32, Float64, Int32, Int64, Utf8};
use datafusion::{
    common::plan_err,
    error::Result,
    logical_expr::{ScalarUDF, binary::comparison_coercion},
};
use datafusion_spark::function::{array, datetime, hash, math, string, url};

use super::udf::{Coerce, ReturnType, as_given, from_library};

pub const CONCAT: &str = "spark_concat";

pub fn functions() -> Vec<ScalarUDF> {
    let function = |function, coerce: Coerce, result| from_library(function, coerce, ReturnType::Fixed(result));
    let like_first = || ReturnType::ByArguments(|types| types[0].clone());
    let mut functions = vec![
        function(hash::crc32(), one_binary, Int64),
        function(hash::sha1(), one_binary, Utf8),
        function(hash::sha2(), |types| Ok(vec![binary(&types[0])?, Int32]), Utf8),
        function(math::bin(), |_| Ok(vec![Int64]), Utf8),
        function(math::hex(), |types| if types[0].is_numeric() { Ok(vec![Int64]) } else { one_binary(types) }, Utf8),
        function(math::rint(), |_| Ok(vec![Float64]), Float64),
        function(math::unhex(), |_| Ok(vec![Utf8]), Binary),
        concat(),
        function(string::char(), |_| Ok(vec![Int64]), Utf8),
        function(string::concat_ws(), strings_or_arrays, Utf8),
        function(string::length(), |types| Ok(vec![string_or_binary(types)]), Int32),
        from_library(string::substring(), |types| Ok(vec![string_or_binary(&types[..1]), Int64, Int64]), like_first()),
        function(url::url_decode(), |_| Ok(vec![Utf8]), Utf8),
        function(url::url_encode(), |_| Ok(vec![Utf8]), Utf8),
        function(datetime::last_day(), |_| Ok(vec![Date32]), Date32),
        function(datetime::monthname(), |_| Ok(vec![Date32]), Utf8),
        function(datetime::unix_micros(), as_given, Int64),
        function(datetime::unix_millis(), as_given, Int64),
        function(datetime::weekday(), |_| Ok(vec![Date32]), Int32),
        from_library(
            array::slice(),
            |types| Ok(vec![DataType::new_list(element(&types[0])?, true), Int64, Int64]),
            like_first(),
        ),
        function(array::spark_array_contains(), array_and_element, Boolean),
    ];
    // These have no kernel, and rewrite themselves into operators. They keep their names, and their callers cast.
    functions.extend([datetime::add_months(), datetime::date_diff(), datetime::unix_date()].map(Arc::unwrap_or_clone));
    functions
}

/// `concat` and `||`, where one null makes the whole null.
pub fn concat() -> ScalarUDF {
    let coerce: Coerce = |types| Ok(vec![string_or_binary(types); types.len()]);
    from_library(string::concat(), coerce, ReturnType::ByArguments(|types| types[0].clone()))
}

fn string_or_binary(types: &[DataType]) -> DataType {
    if types.iter().all(DataType::is_binary) { Binary } else { Utf8 }
}

/// A separator, and then the values to join.
fn strings_or_arrays(types: &[DataType]) -> Result<Vec<DataType>> {
    let is_list = |at: usize| at > 0 && matches!(types[at], DataType::List(_));
    Ok((0..types.len()).map(|at| if is_list(at) { DataType::new_list(Utf8, true) } else { Utf8 }).collect())
}

fn element(array: &DataType) -> Result<DataType> {
    match array {
        DataType::List(item) => Ok(item.data_type().clone()),
        DataType::Null => Ok(DataType::Null),
        other => plan_err!("an array is needed, not {other}"),
    }
}

/// The elements and the value that is sought among them take one type. Spark does not convert strings here.
fn array_and_element(types: &[DataType]) -> Result<Vec<DataType>> {
    let (element, sought) = (element(&types[0])?, &types[1]);
    let common = match (&element, sought) {
        (DataType::Null, only) | (only, DataType::Null) => Some(only.clone()),
        _ if element.is_string() != sought.is_string() => None,
        (float, number) | (number, float) if float.is_floating() && number.is_numeric() => Some(Float64),
        _ => comparison_coercion(&element, sought),
    };
    let Some(common) = common else { return plan_err!("an array of {element} cannot contain {sought}") };
    Ok(vec![DataType::new_list(common.clone(), true), common])
}

/// A string stands for its UTF-8.
fn binary(data_type: &DataType) -> Result<DataType> {
    match data_type.is_string() || data_type.is_binary() || data_type.is_null() {
        true => Ok(Binary),
        false => plan_err!("a string or bytes are needed, not {data_type}; cast the value to STRING"),
    }
}

pub fn one_binary(types: &[DataType]) -> Result<Vec<DataType>> {
    Ok(vec![binary(&types[0])?])
}
