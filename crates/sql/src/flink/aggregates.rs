//! Aggregates and window functions.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName,
};
use lakegate::Result;

use super::{
    casts,
    types::Type,
    value::{Value, mismatch, unsupported},
};

const KNOWN: [&str; 10] = ["count", "sum", "avg", "min", "max", "row_number", "rank", "dense_rank", "lag", "lead"];
/// Their answers follow the order in which Flink happens to meet the rows.
const UNORDERED: [&str; 5] = ["first_value", "last_value", "array_agg", "listagg", "collect"];

/// Whether a function is an aggregate or a window function. One that depends on the order of rows is refused.
pub fn is_aggregate(name: &str) -> Result<bool> {
    if UNORDERED.contains(&name) {
        let hint = "its answer depends on the order of the rows; pick one with ROW_NUMBER() OVER (… ORDER BY …)";
        return Err(unsupported(name.to_uppercase()).with_hint(hint));
    }
    Ok(KNOWN.contains(&name))
}

/// The call `like`, with its `DISTINCT`, `FILTER` and `OVER`, of another function on other arguments.
fn with_arguments(like: &Function, name: &str, values: &[Value], data_type: Type) -> Value {
    let mut function = Function { name: ObjectName::from(vec![Ident::new(name)]), ..like.clone() };
    if let FunctionArguments::List(list) = &mut function.args {
        list.args = values.iter().map(|it| FunctionArg::Unnamed(FunctionArgExpr::Expr(it.expr.clone()))).collect();
    }
    Value { expr: Expr::Function(function), data_type }
}

/// `call` has its clauses translated, and `values` are its arguments.
pub fn call(name: &str, call: &Function, values: Vec<Value>) -> Result<Value> {
    let is_ranking = matches!(name, "row_number" | "rank" | "dense_rank");
    match (name, &values[..]) {
        (_, []) if is_ranking => with_arguments(call, name, &[], Type::BIGINT).map(Type::BIGINT, "CAST($1 AS BIGINT)"),
        (_, [value]) if value.data_type.is_nested() => Err(mismatch(name.to_uppercase(), &values)),
        ("count", [_]) => Ok(with_arguments(call, name, &values, Type::BIGINT)),
        ("min" | "max", [value]) if value.data_type.is_floating() => {
            let comparable = value.clone().map(Type::Double, "flink_comparable($1)")?;
            casts::number(with_arguments(call, name, &[comparable], Type::Double), &value.data_type)
        }
        ("min" | "max" | "lag" | "lead", [value]) => Ok(with_arguments(call, name, &values, value.data_type.clone())),
        ("lag" | "lead", [value, rows]) if rows.as_integer().is_some_and(|it| it > 0) => {
            Ok(with_arguments(call, name, &values, value.data_type.clone()))
        }
        ("sum" | "avg", [Value { data_type: Type::Double, .. }]) => {
            Ok(with_arguments(call, name, &values, Type::Double))
        }
        ("sum" | "avg", [value]) if let Some((_, scale)) = value.data_type.exact() => {
            let total = Type::Decimal(38, scale);
            let sum = with_arguments(call, "sum", &[casts::number(value.clone(), &total)?], total.clone());
            let parts = [sum, with_arguments(call, "count", &values, Type::BIGINT)];
            let (data_type, template) = match (name, &value.data_type) {
                ("sum", Type::Decimal(..)) => (total, "$1".into()),
                ("sum", integer) => (integer.clone(), format!("CAST($1 AS {integer})")),
                (_, Type::Decimal(..)) => (Type::Decimal(38, scale.max(6)), "$1 / $2".into()),
                (_, integer) => (integer.clone(), format!("CAST(CAST($1 AS BIGINT) DIV $2 AS {integer})")),
            };
            Value::new(data_type, &template, &parts)
        }
        _ => Err(mismatch(name.to_uppercase(), &values)),
    }
}
