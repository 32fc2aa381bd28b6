//! Operators and field access, planned as Spark reads them.

use arrow::datatypes::{DataType, Field};
use datafusion::{
    common::{Column, DFSchema, ScalarValue, TableReference, not_impl_err},
    error::Result,
    functions::core::expr_fn::get_field,
    logical_expr::{
        Expr, ExprSchemable, GetFieldAccess, cast,
        expr::ScalarFunction,
        lit,
        planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, RawScalarExpr},
        when,
    },
    sql::sqlparser::ast::BinaryOperator,
};
use lakegate_rules::fold;

use super::{
    coercion::SAME_TYPE_FUNCTIONS,
    native::{
        arithmetic::{self, Chain, Operation},
        library, lists,
    },
};

/// DataFusion's planning takes time with the cube of an expression's depth, so operators past this many in a row join
/// one call. Those up to here stay apart, since a `GROUP BY a + b` must be found again in `a + b + 1`.
const MAX_CHAIN_DEPTH: usize = 8;

/// Stands for the key of `m.key`, which has lost its case. It is refused later, since planning ignores an error.
pub const DOTTED_MAP: &str = "\0dotted";

#[derive(Debug)]
pub struct SparkExprPlanner;

fn operation(operator: &BinaryOperator) -> Option<Operation> {
    Some(match operator {
        BinaryOperator::Plus => Operation::Add,
        BinaryOperator::Minus => Operation::Subtract,
        BinaryOperator::Multiply => Operation::Multiply,
        BinaryOperator::Divide => Operation::Divide,
        BinaryOperator::MyIntegerDivide => Operation::IntegralDivide,
        BinaryOperator::Modulo => Operation::Remainder,
        _ => return None,
    })
}

fn call_of(expr: &Expr) -> Option<&ScalarFunction> {
    if let Expr::ScalarFunction(call) = expr { Some(call) } else { None }
}

fn chain_of(call: &ScalarFunction) -> Option<&Chain> {
    call.func.inner().downcast_ref()
}

fn is_chain(call: &ScalarFunction) -> bool {
    chain_of(call).is_some()
}

fn is_concat(call: &ScalarFunction) -> bool {
    call.name() == library::CONCAT
}

/// Whether calls of one kind are nested in first arguments as deeply as they may be.
fn is_deepest(outermost: &ScalarFunction, is_link: fn(&ScalarFunction) -> bool) -> bool {
    let calls = std::iter::successors(Some(outermost), |call| call_of(call.args.first()?));
    calls.take_while(|call| is_link(call)).count() >= MAX_CHAIN_DEPTH
}

fn calculate(left: Expr, operation: Operation, right: Expr) -> Expr {
    match left {
        Expr::ScalarFunction(mut call) if is_deepest(&call, is_chain) => {
            let operands = std::mem::take(&mut call.args);
            chain_of(&call).expect("it is a link").extended(operands, operation, right)
        }
        left => Chain::of(left, operation, right),
    }
}

fn concatenate(left: Expr, right: Expr) -> Expr {
    match left {
        Expr::ScalarFunction(mut call) if is_deepest(&call, is_concat) => {
            call.args.push(right);
            Expr::ScalarFunction(call)
        }
        left => library::concat().call(vec![left, right]),
    }
}

/// A field's name as its struct spells it, and its type.
fn resolve_field(parent: &DataType, name: &str) -> (String, DataType) {
    let DataType::Struct(fields) = parent else { return (name.to_owned(), DataType::Null) };
    let found = fields.iter().find(|field| fold(field.name()) == fold(name));
    found.map_or((name.to_owned(), DataType::Null), |field| (field.name().clone(), field.data_type().clone()))
}

impl ExprPlanner for SparkExprPlanner {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let RawBinaryExpr { op, left, right } = raw;
        // Asking a chain for its type would read all of it again, for each operand that joins it.
        let both = |is_link: fn(&ScalarFunction) -> bool, takes: fn(&DataType) -> bool| {
            let is_taken =
                |it: &Expr| call_of(it).is_some_and(is_link) || it.get_type(schema).is_ok_and(|it| takes(&it));
            is_taken(&left) && is_taken(&right)
        };
        Ok(match operation(&op) {
            Some(operation)
                if matches!(operation, Operation::Divide | Operation::IntegralDivide)
                    || both(is_chain, arithmetic::takes) =>
            {
                PlannerResult::Planned(calculate(left, operation, right))
            }
            None if op == BinaryOperator::StringConcat && both(is_concat, |it| !it.is_nested() && !it.is_binary()) => {
                PlannerResult::Planned(concatenate(left, right))
            }
            // DataFusion would join the array that is not null.
            None if op == BinaryOperator::StringConcat && both(|_| false, |it| matches!(it, DataType::List(_))) => {
                PlannerResult::Planned(lists::concat().call(vec![left, right]))
            }
            _ => PlannerResult::Original(RawBinaryExpr { op, left, right }),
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
                GetFieldAccess::NamedStructField { name: resolve_field(&parent, &name).0.into() }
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
        if SAME_TYPE_FUNCTIONS.contains(&func.name())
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
            let (spelling, inner) = resolve_field(&data_type, name);
            match data_type {
                DataType::Map(..) => (get_field(parent, DOTTED_MAP), inner),
                _ => (get_field(parent, spelling), inner),
            }
        });
        Ok(PlannerResult::Planned(field))
    }
}
