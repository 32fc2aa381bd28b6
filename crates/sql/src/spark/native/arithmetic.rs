//! Arithmetic on numbers as in Spark's ANSI mode: a division keeps its fraction, and an overflow is an error.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, Decimal128Array, Float64Array},
    compute::{binary, kernels::numeric, try_binary},
    datatypes::{
        DataType::{self, Decimal128, Decimal256, Float32, Float64, Int64},
        Decimal128Type, Float64Type, i256,
    },
    error::ArrowError,
};
use datafusion::{
    common::{ScalarValue, plan_err},
    error::Result,
    logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit},
};

use super::{
    casts::cast,
    udf::{ReturnType, as_given, invoke, native},
};

const MAX_DIGITS: i32 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`
    IntegralDivide,
    Remainder,
}

/// Operations that apply from left to right, as one function of all their operands.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Chain {
    /// DataFusion tells expressions apart by their text, so this spells every operation.
    name: String,
    operations: Vec<Operation>,
    /// For each operand that is an integer literal, the decimal that it is beside another.
    literals: Vec<Option<DataType>>,
    signature: Signature,
}

/// The types that one operation casts its operands to, and the type that it gives.
struct OperationTypes {
    operands: [DataType; 2],
    result: DataType,
}

pub fn takes(data_type: &DataType) -> bool {
    data_type.is_numeric() || data_type.is_string() || data_type.is_null()
}

pub fn negate() -> ScalarUDF {
    native("negate", as_given, ReturnType::ByArguments(|types| types[0].clone()), |args, _| Ok(numeric::neg(&args[0])?))
}

/// Java's `pow`. DataFusion's fails on `pow(0, -1)`, and that of `datafusion-spark` loses the sign of `pow(-0.0D, -1)`.
pub fn pow() -> ScalarUDF {
    native(
        "spark_pow",
        |_| Ok(vec![Float64, Float64]),
        ReturnType::Fixed(Float64),
        |args, _| {
            let [bases, exponents] = [0, 1].map(|at| args[at].as_primitive::<Float64Type>());
            let powers: Float64Array = binary(bases, exponents, |base: f64, exponent: f64| {
                if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
            })?;
            Ok(Arc::new(powers))
        },
    )
}

impl Chain {
    pub fn of(left: Expr, operation: Operation, right: Expr) -> Expr {
        let (left, literal) = narrowed(left);
        let signature = Signature::user_defined(Volatility::Immutable);
        let start = Self { name: String::new(), operations: Vec::new(), literals: vec![literal], signature };
        start.extended(vec![left], operation, right)
    }

    /// A call of this chain on `operands`, and then of one more operation.
    pub fn extended(&self, mut operands: Vec<Expr>, operation: Operation, right: Expr) -> Expr {
        let (mut longer, (right, literal)) = (self.clone(), narrowed(right));
        longer.name += operation.symbol();
        longer.operations.push(operation);
        longer.literals.push(literal);
        operands.push(right);
        ScalarUDF::new_from_impl(longer).call(operands)
    }

    fn typing(&self, step: usize, left: &DataType, right: &DataType) -> Result<OperationTypes> {
        let first = self.literals[0].as_ref().filter(|_| step == 0 && right.is_decimal());
        let second = self.literals[step + 1].as_ref().filter(|_| left.is_decimal());
        self.operations[step].typing(first.unwrap_or(left), second.unwrap_or(right))
    }
}

/// An integer literal is an INT in Spark, and beside a decimal has only the digits that it shows.
fn narrowed(operand: Expr) -> (Expr, Option<DataType>) {
    let Expr::Literal(ScalarValue::Int64(Some(value)), _) = operand else { return (operand, None) };
    let digits = value.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
    (i32::try_from(value).map_or(operand, lit), Some(Decimal128(digits as u8, 0)))
}

impl ScalarUDFImpl for Chain {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        as_given(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let mut steps = types[1..].iter().enumerate();
        steps.try_fold(types[0].clone(), |left, (step, right)| Ok(self.typing(step, &left, right)?.result))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        invoke(&call, |operands, _| {
            operands[1..].iter().enumerate().try_fold(operands[0].clone(), |left, (step, right)| {
                let OperationTypes { operands: types, result } =
                    self.typing(step, left.data_type(), right.data_type())?;
                let values =
                    self.operations[step].apply(&cast(&left, &types[0])?, &cast(right, &types[1])?, &result)?;
                Ok(cast(&values, &result)?)
            })
        })
    }
}

impl Operation {
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::IntegralDivide => "DIV",
            Self::Remainder => "%",
        }
    }

    fn typing(self, left: &DataType, right: &DataType) -> Result<OperationTypes> {
        let number = |own: &DataType, other: &DataType| match own {
            DataType::Null if other.is_numeric() && !other.is_unsigned_integer() => other.clone(),
            _ if own.is_unsigned_integer() => Int64,
            _ if own.is_numeric() || !takes(own) => own.clone(),
            _ if self == Self::IntegralDivide || (other.is_integer() && self != Self::Divide) => Int64,
            _ => Float64,
        };
        let (left, right) = (number(left, right), number(right, left));
        let all_in =
            |common: DataType| Ok(OperationTypes { operands: [common.clone(), common.clone()], result: common });
        let is_integral = left.is_integer() && right.is_integer();
        match (self, exact_type(&left), exact_type(&right)) {
            (Self::IntegralDivide, Some(left), Some(right)) => {
                Ok(OperationTypes { operands: [left, right], result: Int64 })
            }
            (Self::Divide, ..) if is_integral => all_in(Float64),
            _ if is_integral => all_in(std::cmp::max_by_key(left, right, DataType::primitive_width)),
            (_, Some(Decimal128(p1, s1)), Some(Decimal128(p2, s2))) => Ok(self.decimal_typing((p1, s1), (p2, s2))),
            _ if self == Self::IntegralDivide || !takes(&left) || !takes(&right) => {
                plan_err!("{} cannot take {left} and {right}", self.symbol())
            }
            _ if self != Self::Divide && left == Float32 && right == Float32 => all_in(Float32),
            _ => all_in(Float64),
        }
    }

    /// The precision and scale of the result, from those of the operands.
    pub fn decimal_result(self, left: (u8, u8), right: (u8, u8)) -> (u8, u8) {
        match self.decimal_typing((left.0, left.1 as i8), (right.0, right.1 as i8)).result {
            Decimal128(precision, scale) => (precision, scale as u8),
            other => unreachable!("decimals give a decimal, not {other}"),
        }
    }

    /// Spark gives up digits after the point, down to six, before it gives up any before it.
    fn decimal_typing(self, left: (u8, i8), right: (u8, i8)) -> OperationTypes {
        let [(p1, s1), (p2, s2)] = [left, right].map(|(precision, scale)| (i32::from(precision), i32::from(scale)));
        let (whole, scale) = match self {
            Self::Add | Self::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
            Self::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Self::Divide | Self::IntegralDivide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
            Self::Remainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
        };
        let kept = scale.min((MAX_DIGITS - whole).max(6));
        let aligned = (p1 - s1).max(p2 - s2) + s1.max(s2);
        let needs_more_bits = self != Self::Divide && aligned.max(whole + scale) > MAX_DIGITS;
        let decimal = if needs_more_bits { Decimal256 } else { Decimal128 };
        OperationTypes {
            operands: [left, right].map(|(precision, scale)| decimal(precision, scale)),
            result: Decimal128((whole + kept).min(MAX_DIGITS) as u8, kept as i8),
        }
    }

    fn apply(self, left: &ArrayRef, right: &ArrayRef, result: &DataType) -> Result<ArrayRef, ArrowError> {
        match (self, result) {
            (Self::Add, _) => numeric::add(left, right),
            (Self::Subtract, _) => numeric::sub(left, right),
            (Self::Multiply, _) => numeric::mul(left, right),
            (Self::IntegralDivide, _) => divide_decimals([left, right], MAX_DIGITS as u8, 0, Rounding::Down),
            (Self::Divide, &Decimal128(precision, scale)) => {
                divide_decimals([left, right], precision, scale, Rounding::HalfUp)
            }
            (Self::Divide, _) => divide_floats([left, right], |left, right| left / right),
            (Self::Remainder, Float32 | Float64) => divide_floats([left, right], |left, right| left % right),
            (Self::Remainder, _) => numeric::rem(left, right),
        }
    }
}

/// The decimal that holds this type, if it is exact.
pub fn exact_type(data_type: &DataType) -> Option<DataType> {
    match data_type {
        Decimal128(..) => Some(data_type.clone()),
        DataType::Int8 | DataType::Null => Some(Decimal128(3, 0)),
        DataType::Int16 => Some(Decimal128(5, 0)),
        DataType::Int32 => Some(Decimal128(10, 0)),
        other => other.is_integer().then_some(Decimal128(20, 0)),
    }
}

fn divide_floats([left, right]: [&ArrayRef; 2], divide: fn(f64, f64) -> f64) -> Result<ArrayRef, ArrowError> {
    let (left, right) = (cast(left, &Float64)?, cast(right, &Float64)?);
    let checked = |left, right| if right == 0.0 { Err(ArrowError::DivideByZero) } else { Ok(divide(left, right)) };
    let values: Float64Array =
        try_binary(left.as_primitive::<Float64Type>(), right.as_primitive::<Float64Type>(), checked)?;
    Ok(Arc::new(values))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rounding {
    HalfUp,
    Down,
}

fn overflow() -> ArrowError {
    ArrowError::ArithmeticOverflow("the quotient has too many digits".into())
}

fn divide_decimals(
    operands: [&ArrayRef; 2],
    precision: u8,
    scale: i8,
    rounding: Rounding,
) -> Result<ArrayRef, ArrowError> {
    let [left, right] = operands.map(|side| side.as_primitive::<Decimal128Type>());
    let shift = i32::from(scale) - i32::from(left.scale()) + i32::from(right.scale());
    let shifted = |value, digits: i32| {
        let power = i256::from_i128(10).checked_pow(digits.max(0) as u32);
        power.and_then(|power| i256::from_i128(value).checked_mul(power)).ok_or_else(overflow)
    };
    let quotients: Decimal128Array = try_binary(left, right, |left, right| {
        let (dividend, divisor) = (shifted(left, shift)?.wrapping_abs(), shifted(right, -shift)?.wrapping_abs());
        let quotient = dividend.checked_div(divisor).ok_or(ArrowError::DivideByZero)?;
        let remainder = dividend % divisor;
        let rounds_up = rounding == Rounding::HalfUp && remainder >= divisor - remainder;
        let size = quotient.to_i128().and_then(|size| size.checked_add(rounds_up.into())).ok_or_else(overflow)?;
        Ok(if (left < 0) == (right < 0) { size } else { -size })
    })?;
    let quotients = quotients.with_precision_and_scale(precision, scale)?;
    quotients.validate_decimal_precision(precision)?;
    Ok(Arc::new(quotients))
}
