//! Functions of arrays.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, Int32Array, new_null_array},
    compute::{is_null, nullif, or},
    datatypes::DataType,
};
use datafusion::{
    common::exec_err,
    error::Result,
    functions_nested::concat::{array_concat_inner, array_concat_udf},
    logical_expr::ScalarUDF,
};

use super::udf::{ReturnType, as_given, native};

/// DataFusion would count the elements of inner arrays, and `datafusion-spark` gives -1 for a null.
pub fn size() -> ScalarUDF {
    native("spark_size", as_given, ReturnType::Fixed(DataType::Int32), sizes)
}

fn sizes(args: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let offsets = match args[0].data_type() {
        DataType::List(_) => args[0].as_list::<i32>().offsets(),
        DataType::Map(..) => args[0].as_map().offsets(),
        DataType::Null => return Ok(new_null_array(result, args[0].len())),
        other => return exec_err!("size takes an array or a map, not {other}"),
    };
    Ok(Arc::new(Int32Array::new(offsets.lengths().map(|length| length as i32).collect(), args[0].nulls().cloned())))
}

/// `||` of two arrays, which is null if either is.
pub fn concat() -> ScalarUDF {
    let coerce = |types: &[DataType]| array_concat_udf().coerce_types(types);
    native("spark_concat_arrays", coerce, ReturnType::ByArguments(|types| types[0].clone()), |args, _| {
        Ok(nullif(&array_concat_inner(args)?, &or(&is_null(&args[0])?, &is_null(&args[1])?)?)?)
    })
}
