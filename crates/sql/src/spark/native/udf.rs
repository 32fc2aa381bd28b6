//! A scalar UDF from its name, its coercion, its return type and a kernel over arrays.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, AsArray},
    datatypes::DataType,
};
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility},
};

/// From the types of the arguments, the types to cast them to.
pub type Coerce = fn(&[DataType]) -> Result<Vec<DataType>>;
/// From arguments of one length, values of the given type.
pub type Kernel = fn(&[ArrayRef], &DataType) -> Result<ArrayRef>;

#[derive(Debug, Clone)]
pub enum ReturnType {
    Fixed(DataType),
    ByArguments(fn(&[DataType]) -> DataType),
}

#[derive(Debug)]
struct Native {
    name: String,
    signature: Signature,
    coerce: Coerce,
    return_type: ReturnType,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Own(Kernel),
    Library(Arc<ScalarUDF>),
}

/// Two functions of one name must be the same function.
pub fn native(name: impl Into<String>, coerce: Coerce, return_type: ReturnType, kernel: Kernel) -> ScalarUDF {
    let signature = Signature::user_defined(Volatility::Immutable);
    ScalarUDF::new_from_impl(Native { name: name.into(), signature, coerce, return_type, body: Body::Own(kernel) })
}

/// A function of `datafusion-spark`, named `spark_` and its own name.
///
/// The library leaves Spark's implicit casts to its caller. It is given only arrays, because some of its functions fail
/// on a scalar: `concat_ws` on that of a subquery, and `array_contains` on a null.
pub fn from_library(function: Arc<ScalarUDF>, coerce: Coerce, return_type: ReturnType) -> ScalarUDF {
    let (name, signature) = (format!("spark_{}", function.name()), Signature::user_defined(Volatility::Immutable));
    ScalarUDF::new_from_impl(Native { name, signature, coerce, return_type, body: Body::Library(function) })
}

pub fn as_given(types: &[DataType]) -> Result<Vec<DataType>> {
    Ok(types.to_vec())
}

/// Maps each value that has a pattern. A pattern is compiled once for as long as it repeats.
pub fn with_pattern<V, P, T>(
    values: impl Iterator<Item = Option<V>>,
    patterns: &ArrayRef,
    compile: impl Fn(&str) -> Result<P>,
    apply: impl Fn(V, &P) -> Result<T>,
) -> Result<Vec<Option<T>>> {
    let mut latest: Option<(&str, P)> = None;
    let mut one = |value, pattern| {
        let compiled = match latest.take().filter(|(text, _)| *text == pattern) {
            Some(same) => same,
            None => (pattern, compile(pattern)?),
        };
        apply(value, &latest.insert(compiled).1)
    };
    let pairs = values.zip(patterns.as_string::<i32>()).map(|(value, pattern)| value.zip(pattern));
    pairs.map(|pair| pair.map(|(value, pattern)| one(value, pattern)).transpose()).collect()
}

impl PartialEq for Native {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Native {}

impl Hash for Native {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Native {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        (self.coerce)(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(match &self.return_type {
            ReturnType::Fixed(data_type) => data_type.clone(),
            ReturnType::ByArguments(find) => find(types),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        match &self.body {
            Body::Own(kernel) => invoke(&call, kernel),
            Body::Library(function) => invoke(&call, |arrays, _| {
                let (args, number_rows) = (arrays.iter().cloned().map(ColumnarValue::Array).collect(), arrays[0].len());
                function
                    .invoke_with_args(ScalarFunctionArgs { args, number_rows, ..call.clone() })?
                    .into_array(number_rows)
            }),
        }
    }
}

pub fn invoke(
    call: &ScalarFunctionArgs,
    kernel: impl Fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    let values = kernel(&ColumnarValue::values_to_arrays(&call.args)?, call.return_type())?;
    Ok(match call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
        true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
        false => ColumnarValue::Array(values),
    })
}
