//! Replaces the casts and operators for which DataFusion would give another value than Spark.

use arrow::datatypes::DataType;
use datafusion::{
    common::{DFSchema, ScalarValue, config::ConfigOptions, not_impl_err, tree_node::Transformed},
    error::Result,
    logical_expr::{BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, cast, lit},
    optimizer::AnalyzerRule,
};

use super::{
    native::{
        arithmetic::{self, Chain, Operation},
        casts::{OnFailure, replacement},
        rounding,
    },
    operators::DOTTED_MAP,
    rewrite::rewrite_expressions,
    type_planner::EXPLICIT_CAST,
};

/// Runs once the types are resolved, so it sees the casts that DataFusion added too.
#[derive(Debug)]
pub struct AnsiRewrite;

fn wrapping_operation(operator: Operator) -> Option<Operation> {
    match operator {
        Operator::Plus => Some(Operation::Add),
        Operator::Minus => Some(Operation::Subtract),
        Operator::Multiply => Some(Operation::Multiply),
        _ => None,
    }
}

fn strict(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let function = match &expr {
        Expr::Cast(Cast { expr, field })
            if field.name() != EXPLICIT_CAST
                && field.data_type().is_decimal()
                && expr.get_type(schema)?.is_floating() =>
        {
            return not_impl_err!("a DOUBLE beside a DECIMAL in this place; cast one to the other");
        }
        Expr::Literal(ScalarValue::Utf8(Some(key)), _) if key == DOTTED_MAP => {
            return not_impl_err!("a dot after a map; write m['key']");
        }
        Expr::Negative(value) if value.get_type(schema)?.is_signed_integer() => {
            return Ok(Transformed::yes(arithmetic::negate().call(vec![Expr::clone(value)])));
        }
        Expr::ScalarFunction(call) if call.name() == "round" && call.args[0].get_type(schema)?.is_floating() => {
            let digits = cast(call.args.get(1).cloned().unwrap_or(lit(0)), DataType::Int64);
            let rounded =
                rounding::round().call(vec![call.args[0].clone().cast_to(&DataType::Float64, schema)?, digits]);
            return Ok(Transformed::yes(rounded.cast_to(&expr.get_type(schema)?, schema)?));
        }
        Expr::Cast(Cast { expr, field }) => replacement(&expr.get_type(schema)?, field.data_type(), OnFailure::Fail)?,
        Expr::TryCast(TryCast { expr, field }) => {
            replacement(&expr.get_type(schema)?, field.data_type(), OnFailure::Null)?
        }
        // Those whose types were not known when they were planned. DataFusion's own would wrap around.
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if let Some(operation) = wrapping_operation(*op)
                && left.get_type(schema)?.is_signed_integer()
                && right.get_type(schema)?.is_signed_integer() =>
        {
            let checked = Chain::of(Expr::clone(left), operation, Expr::clone(right));
            return Ok(Transformed::yes(checked.cast_to(&expr.get_type(schema)?, schema)?));
        }
        _ => None,
    };
    Ok(match (function, expr) {
        (Some(function), Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. })) => {
            Transformed::yes(function.call(vec![*expr]))
        }
        (_, expr) => Transformed::no(expr),
    })
}

impl AnalyzerRule for AnsiRewrite {
    fn name(&self) -> &str {
        "spark_ansi"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_up_with_subqueries(|node| rewrite_expressions(node, strict))?.data)
    }
}
