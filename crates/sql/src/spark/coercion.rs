//! The type in which Spark compares or combines values, where DataFusion would choose one that loses something.
//!
//! It would take a double into a decimal of 15 places, and a timestamp into nanoseconds, which end in the year 2262.
//! Between an integer and a string it would take the string, in which 10 is less than 9.

use std::sync::Arc;

use arrow::datatypes::DataType;
use chrono_tz::Tz;
use datafusion::{
    common::{DFSchema, ScalarValue, config::ConfigOptions, tree_node::Transformed},
    error::Result,
    logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Union, cast},
    optimizer::AnalyzerRule,
};

use super::{native::zones::timestamp_in, rewrite::rewrite_expressions};

/// Their arguments all take one type.
pub const SAME_TYPE_FUNCTIONS: [&str; 6] = ["coalesce", "greatest", "least", "make_array", "nullif", "nvl"];

/// Runs before DataFusion resolves the types.
#[derive(Debug)]
pub struct SparkCoercion(pub Tz);

impl SparkCoercion {
    fn timestamp(&self) -> DataType {
        timestamp_in(self.0)
    }

    fn common_type(&self, types: &[DataType]) -> Option<DataType> {
        let types: Vec<_> = types.iter().filter(|it| !it.is_null()).collect();
        let any = |test: fn(&DataType) -> bool| types.iter().any(|it| test(it));
        let all = |test: fn(&DataType) -> bool| types.iter().all(|it| test(it) || it.is_string());
        if types.windows(2).all(|pair| pair[0] == pair[1]) {
            None
        } else if all(DataType::is_numeric) {
            let has_text = any(DataType::is_string);
            match any(DataType::is_floating) || (has_text && any(DataType::is_decimal)) {
                true => Some(DataType::Float64),
                false => (has_text && any(DataType::is_integer)).then_some(DataType::Int64),
            }
        } else if !all(|it| matches!(it, DataType::Timestamp(..) | DataType::Date32)) {
            None
        } else if any(|it| matches!(it, DataType::Timestamp(_, Some(_)))) {
            Some(self.timestamp())
        } else {
            types.into_iter().find(|it| matches!(it, DataType::Timestamp(..))).cloned()
        }
    }

    fn unify<'a>(&self, group: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> Result<()> {
        let group: Vec<_> = group.into_iter().collect();
        let Ok(types) = group.iter().map(|expr| expr.get_type(schema)).collect::<Result<Vec<_>>>() else {
            return Ok(());
        };
        let Some(common) = self.common_type(&types) else { return Ok(()) };
        for (expr, _) in group.into_iter().zip(types).filter(|(_, own)| *own != common) {
            *expr = cast(std::mem::take(expr), common.clone());
        }
        Ok(())
    }

    /// A date and some hours make a timestamp.
    fn add_interval(&self, date: &mut Expr, interval: &Expr, schema: &DFSchema) {
        let is_whole_days =
            matches!(interval, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(it)), _) if it.nanoseconds == 0);
        let is_interval = matches!(interval.get_type(schema), Ok(DataType::Interval(_) | DataType::Duration(_)));
        match date.get_type(schema) {
            Ok(DataType::Date32) if is_interval && !is_whole_days => {
                *date = cast(std::mem::take(date), self.timestamp())
            }
            _ => {}
        }
    }

    fn expression(&self, mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
        use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, Minus, NotEq, Plus};
        match &mut expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom,
                right,
            }) => {
                self.unify([&mut **left, &mut **right], schema)?;
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Plus | Minus, right }) => {
                self.add_interval(left, right, schema);
                self.add_interval(right, left, schema);
            }
            Expr::Between(it) => self.unify([&mut *it.expr, &mut *it.low, &mut *it.high], schema)?,
            Expr::InList(it) => self.unify(std::iter::once(&mut *it.expr).chain(&mut it.list), schema)?,
            Expr::Case(it) => {
                if let Some(operand) = it.expr.as_deref_mut() {
                    self.unify(
                        std::iter::once(operand).chain(it.when_then_expr.iter_mut().map(|(when, _)| &mut **when)),
                        schema,
                    )?;
                }
                self.unify(
                    it.when_then_expr.iter_mut().map(|(_, then)| &mut **then).chain(it.else_expr.as_deref_mut()),
                    schema,
                )?;
            }
            Expr::ScalarFunction(call) if SAME_TYPE_FUNCTIONS.contains(&call.name()) => {
                self.unify(&mut call.args, schema)?
            }
            _ => return Ok(Transformed::no(expr)),
        }
        Ok(Transformed::yes(expr))
    }

    fn union(&self, node: LogicalPlan) -> Result<LogicalPlan> {
        let LogicalPlan::Union(Union { inputs, schema }) = &node else { return Ok(node) };
        let types =
            |index| inputs.iter().map(|input| input.schema().field(index).data_type().clone()).collect::<Vec<_>>();
        let common: Vec<_> = (0..schema.fields().len()).map(|index| self.common_type(&types(index))).collect();
        if common.iter().all(Option::is_none) {
            return Ok(node);
        }
        let unified = |input: &Arc<LogicalPlan>| {
            let columns = input.schema().iter().zip(&common).map(|((table, field), common)| match common {
                Some(common) => {
                    cast((table, field).into(), common.clone()).alias_qualified(table.cloned(), field.name())
                }
                None => (table, field).into(),
            });
            LogicalPlanBuilder::from(input.clone()).project(columns)?.build().map(Arc::new)
        };
        Ok(LogicalPlan::Union(Union::try_new_with_loose_types(inputs.iter().map(unified).collect::<Result<_>>()?)?))
    }
}

impl AnalyzerRule for SparkCoercion {
    fn name(&self) -> &str {
        "spark_coercion"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            rewrite_expressions(node, |expr, schema| self.expression(expr, schema))?.map_data(|node| self.union(node))
        });
        Ok(rewritten?.data)
    }
}
