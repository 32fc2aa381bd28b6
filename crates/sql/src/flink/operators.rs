//! Arithmetic, comparisons and subscripts.

use datafusion::sql::sqlparser::ast::Expr;
use lakegate::Result;

use super::{
    casts,
    types::{TimestampKind, Type},
    value::{Value, mismatch},
};
use crate::spark::native::arithmetic::Operation;

/// The planner's arithmetic fails on an overflow, where Flink's wraps around or gives null.
pub fn calculate(left: Value, operator: &str, right: Value) -> Result<Value> {
    let (template, operands) = (format!("$1 {operator} $2"), [left, right]);
    let each_as =
        |data_type: &Type| operands.iter().map(|it| casts::number(it.clone(), data_type)).collect::<Result<Vec<_>>>();
    let (left, right) = (&operands[0].data_type, &operands[1].data_type);
    let common = left.common(right).filter(|_| left.is_number() && right.is_number());
    match (operator, common, left.exact().zip(right.exact())) {
        ("/", Some(data_type @ Type::Integer(_)), _) => {
            Value::new(data_type.clone(), &format!("CAST($1 DIV $2 AS {data_type})"), &operands)
        }
        ("%", Some(data_type @ Type::Integer(_)), _) => {
            Value::new(right.clone(), &format!("CAST($1 % $2 AS {right})"), &each_as(&data_type)?)
        }
        ("%", ..) => Err(mismatch(operator, &operands)),
        ("/", Some(data_type @ (Type::Float | Type::Double)), _) => {
            Value::new(data_type.clone(), &format!("CAST(flink_divide($1, $2) AS {data_type})"), &each_as(&data_type)?)
        }
        (_, Some(data_type @ (Type::Integer(_) | Type::Float | Type::Double)), _) => {
            Value::new(data_type.clone(), &template, &each_as(&data_type)?)
        }
        (_, _, Some((left, right))) => {
            let operation = match operator {
                "*" => Operation::Multiply,
                "/" => Operation::Divide,
                _ => Operation::Add,
            };
            // Flink sizes a decimal result as Spark does.
            let (precision, scale) = operation.decimal_result(left, right);
            let decimal = |it: &Value, (precision, scale)| casts::number(it.clone(), &Type::Decimal(precision, scale));
            let decimals = [decimal(&operands[0], left)?, decimal(&operands[1], right)?];
            Value::new(Type::Decimal(precision, scale), &template, &decimals)
        }
        _ => Err(mismatch(operator, &operands)),
    }
}

/// A literal beside a date or a time is one too.
fn coerce_literal(value: Value, other: &Type) -> Result<Value> {
    match other {
        Type::Date | Type::Time(..) if value.as_text().is_some() => casts::cast(value, other, false),
        _ => Ok(value),
    }
}

pub fn compare(left: Value, operator: &str, right: Value) -> Result<Value> {
    let right = coerce_literal(right, &left.data_type)?;
    let mut pair = [coerce_literal(left, &right.data_type)?, right];
    let (left, right) = (&pair[0].data_type, &pair[1].data_type);
    let is_exact = left.exact().is_some() && right.exact().is_some();
    match left.common(right).or((left.is_floating() && right.is_floating()).then_some(Type::Double)) {
        Some(data_type) if data_type.is_floating() => {
            for side in &mut pair {
                *side = casts::cast(side.clone(), &data_type, false)?.map(Type::Double, "flink_comparable($1)")?;
            }
        }
        Some(data_type) if !data_type.is_nested() => {}
        None if is_exact => {}
        _ => {
            let is_instant = |it: &Value| matches!(it.data_type, Type::Time(TimestampKind::Instant, _));
            let error = mismatch(operator, &pair);
            return Err(if pair.iter().any(is_instant) { error.with_hint("cast one to the other") } else { error });
        }
    }
    Value::new(Type::Boolean, &format!("$1 {operator} $2"), &pair)
}

/// Flink casts the list to the subject's type, so that 7 is among 7.5 and 263. Such a list is refused.
pub fn in_list(subject: Value, list: Vec<Value>) -> Result<Value> {
    let mut exprs = Vec::new();
    for item in list {
        let item = coerce_literal(item, &subject.data_type)?;
        let is_accepted = match (&subject.data_type, item.as_integer()) {
            (Type::Integer(bits), Some(integer)) => matches!(integer >> (bits - 1), -1 | 0),
            (Type::Decimal(precision, scale), Some(integer)) => {
                i128::from(integer).abs() < 10_i128.pow((precision - scale).into())
            }
            (data_type, _) => {
                !data_type.is_floating()
                    && !data_type.is_nested()
                    && data_type.common(&item.data_type).as_ref() == Some(data_type)
            }
        };
        if !is_accepted {
            return Err(mismatch("IN", &[subject, item]));
        }
        exprs.push(item.expr);
    }
    Ok(Value {
        expr: Expr::InList { expr: subject.expr.into(), list: exprs, negated: false },
        data_type: Type::Boolean,
    })
}

/// An array counts from 1, and a place outside it is null.
pub fn element(parent: Value, key: Value) -> Result<Value> {
    let (data_type, template) = match (&parent.data_type, &key.data_type) {
        (Type::Array(data_type), Type::Integer(..=32)) => {
            (data_type, "array_element($1, CASE WHEN $2 > 0 THEN $2 END)")
        }
        (Type::Map(keys, data_type), Type::Text) if **keys == Type::Text => {
            (data_type, "array_element(map_extract($1, $2), 1)")
        }
        _ => return Err(mismatch("[]", &[parent, key])),
    };
    Value::new(Type::clone(data_type), template, &[parent, key])
}
