//! Operators, field access and casts, planned as Spark reads them.

use arrow::datatypes::{DataType, Field};
use datafusion::{
    common::{
        Column, DFSchema, ScalarValue, TableReference,
        config::ConfigOptions,
        not_impl_err,
        tree_node::{Transformed, TreeNode},
    },
    error::Result,
    functions::core::expr_fn::get_field,
    logical_expr::{
        BinaryExpr, Cast, Expr, ExprSchemable, GetFieldAccess, LogicalPlan, TryCast, cast,
        expr_rewriter::NamePreserver,
        lit,
        planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, RawScalarExpr},
        utils::merge_schema,
        when,
    },
    optimizer::AnalyzerRule,
    sql::sqlparser::ast::BinaryOperator,
};
use lakegate_rules::fold;

use super::{
    WRITTEN_CAST, arithmetic,
    casts::{OnFailure, replacement},
    unify::UNIFYING,
};

/// Stands for the key of `m.key`, which has lost its case. It is refused later, since planning passes over an error.
const DOTTED_MAP: &str = "\0dotted";

#[derive(Debug)]
pub struct Operators;

/// An integer literal is an INT in Spark, and beside a decimal has only the digits that it shows.
fn narrowed(operand: Expr, other: Option<&DataType>) -> Expr {
    match operand {
        Expr::Literal(ScalarValue::Int64(Some(value)), _) if other.is_some_and(DataType::is_decimal) => {
            lit(ScalarValue::Decimal128(Some(value.into()), value.unsigned_abs().to_string().len() as u8, 0))
        }
        Expr::Literal(ScalarValue::Int64(Some(value)), _) if let Ok(value) = i32::try_from(value) => lit(value),
        other => other,
    }
}

/// A field's name as its struct spells it, and its type.
fn spelt(parent: &DataType, name: &str) -> (String, DataType) {
    let DataType::Struct(fields) = parent else { return (name.to_owned(), DataType::Null) };
    let found = fields.iter().find(|field| fold(field.name()) == fold(name));
    found.map_or((name.to_owned(), DataType::Null), |field| (field.name().clone(), field.data_type().clone()))
}

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Divide, Minus, Modulo, Multiply, MyIntegerDivide, Plus, StringConcat};
        let RawBinaryExpr { op, left, right } = raw;
        if !matches!(op, Plus | Minus | Multiply | Modulo | Divide | MyIntegerDivide | StringConcat) {
            return Ok(PlannerResult::Original(RawBinaryExpr { op, left, right }));
        }
        let types = [&left, &right].map(|operand| operand.get_type(schema).ok());
        let text = |operand: Expr, data_type: &Option<DataType>| match data_type {
            Some(scalar) if scalar.is_primitive() => cast(operand, DataType::Utf8),
            _ => operand,
        };
        let (left, right) = match op {
            StringConcat => (text(left, &types[0]), text(right, &types[1])),
            _ => (narrowed(left, types[1].as_ref()), narrowed(right, types[0].as_ref())),
        };
        Ok(match op {
            Divide => PlannerResult::Planned(arithmetic::divide().call(vec![left, right])),
            MyIntegerDivide => PlannerResult::Planned(arithmetic::divide_whole().call(vec![left, right])),
            op => PlannerResult::Original(RawBinaryExpr { op, left, right }),
        })
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let parent = raw.expr.get_type(schema)?;
        let field_access = match raw.field_access {
            GetFieldAccess::NamedStructField { name: ScalarValue::Utf8(Some(name)) } => {
                GetFieldAccess::NamedStructField { name: spelt(&parent, &name).0.into() }
            }
            GetFieldAccess::ListIndex { key } if !matches!(parent, DataType::Map(..)) => {
                GetFieldAccess::ListIndex { key: Box::new(when(key.clone().gt_eq(lit(0)), *key + lit(1_i64)).end()?) }
            }
            GetFieldAccess::ListRange { .. } => return not_impl_err!("a slice of an array"),
            other => other,
        };
        Ok(PlannerResult::Original(RawFieldAccessExpr { field_access, expr: raw.expr }))
    }

    fn plan_scalar(&self, raw: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        let RawScalarExpr { func, mut args } = raw;
        if func.name() == "array_element" && matches!(args[0].get_type(schema), Ok(DataType::Map(..))) {
            return Ok(PlannerResult::Planned(datafusion::functions::core::get_field().call(args)));
        }
        // DataFusion does not read text as a date among these arguments.
        if UNIFYING.contains(&func.name())
            && let Some(time) = args.iter().filter_map(|arg| arg.get_type(schema).ok()).find(DataType::is_temporal)
        {
            for text in args.iter_mut().filter(|arg| arg.get_type(schema).is_ok_and(|it| it.is_string())) {
                *text = cast(std::mem::take(text), time.clone());
            }
        }
        Ok(PlannerResult::Original(RawScalarExpr { func, args }))
    }

    fn plan_compound_identifier(
        &self,
        column: &Field,
        table: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let start = (Expr::Column(Column::new(table.cloned(), column.name())), column.data_type().clone());
        let (field, _) = names.iter().fold(start, |(parent, data_type), name| {
            let (spelling, inner) = spelt(&data_type, name);
            match data_type {
                DataType::Map(..) => (get_field(parent, DOTTED_MAP), inner),
                _ => (get_field(parent, spelling), inner),
            }
        });
        Ok(PlannerResult::Planned(field))
    }
}

/// Runs once the types are settled, so it sees the casts that DataFusion added too.
#[derive(Debug)]
pub struct Strictness;

fn strict(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let function = match &expr {
        Expr::Cast(Cast { expr, field })
            if field.name() != WRITTEN_CAST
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
        Expr::ScalarFunction(call) if call.name() == "round" && call.args[0].get_type(schema)? == DataType::Float64 => {
            let digits = cast(call.args.get(1).cloned().unwrap_or(lit(0)), DataType::Int64);
            return Ok(Transformed::yes(arithmetic::round().call(vec![call.args[0].clone(), digits])));
        }
        Expr::Cast(Cast { expr, field }) => replacement(&expr.get_type(schema)?, field.data_type(), OnFailure::Fail)?,
        Expr::TryCast(TryCast { expr, field }) => {
            replacement(&expr.get_type(schema)?, field.data_type(), OnFailure::Null)?
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match arithmetic::checked(*op) {
            Some(checked) if left.get_type(schema)?.is_integer() && right.get_type(schema)?.is_integer() => {
                Some(checked)
            }
            _ => None,
        },
        _ => None,
    };
    Ok(match (function, expr) {
        (Some(function), Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. })) => {
            Transformed::yes(function.call(vec![*expr]))
        }
        (Some(function), Expr::BinaryExpr(BinaryExpr { left, right, .. })) => {
            Transformed::yes(function.call(vec![*left, *right]))
        }
        (_, expr) => Transformed::no(expr),
    })
}

impl AnalyzerRule for Strictness {
    fn name(&self) -> &str {
        "spark_strictness"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        Ok(plan.transform_up_with_subqueries(|node| rewrite_expressions(node, strict))?.data)
    }
}

/// Rewrites a node's expressions from the inside out. Its columns keep their names.
pub fn rewrite_expressions(
    node: LogicalPlan,
    rewrite: impl Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    let (schema, names) = (merge_schema(&node.inputs()), NamePreserver::new(&node));
    let node = node.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|inner| rewrite(inner, &schema))?.update_data(|expr| name.restore(expr)))
    })?;
    node.map_data(LogicalPlan::recompute_schema)
}
