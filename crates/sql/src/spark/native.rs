//! A function that is written here, for DataFusion to call.

use std::hash::{Hash, Hasher};

use arrow::{array::ArrayRef, datatypes::DataType};
use datafusion::{
    common::ScalarValue,
    error::Result,
    logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility},
};

/// From the types of the arguments, the types to cast them to.
pub type Coerce = fn(&[DataType]) -> Result<Vec<DataType>>;
/// From arguments of one length, values of the given type.
pub type Run = fn(&[ArrayRef], &DataType) -> Result<ArrayRef>;

#[derive(Debug, Clone)]
pub enum Returns {
    Fixed(DataType),
    ByArguments(fn(&[DataType]) -> DataType),
}

#[derive(Debug)]
struct Native {
    name: String,
    signature: Signature,
    coerce: Coerce,
    returns: Returns,
    run: Run,
}

/// Two functions of one name must be the same function.
pub fn native(name: impl Into<String>, coerce: Coerce, returns: Returns, run: Run) -> ScalarUDF {
    let signature = Signature::user_defined(Volatility::Immutable);
    ScalarUDF::new_from_impl(Native { name: name.into(), signature, coerce, returns, run })
}

pub fn as_given(types: &[DataType]) -> Result<Vec<DataType>> {
    Ok(types.to_vec())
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
        Ok(match &self.returns {
            Returns::Fixed(data_type) => data_type.clone(),
            Returns::ByArguments(find) => find(types),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let values = (self.run)(&ColumnarValue::values_to_arrays(&call.args)?, call.return_type())?;
        Ok(match call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&values, 0)?),
            false => ColumnarValue::Array(values),
        })
    }
}
