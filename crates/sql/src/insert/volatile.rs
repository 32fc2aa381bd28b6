//! The columns of a query that differ from one run to the next, such as `now() AS loaded_at`.

use std::collections::HashSet;

use datafusion::{
    common::{
        Column,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    logical_expr::{Expr, LogicalPlan, Volatility},
};
use lakegate_rules::fold;

use super::projection::TargetProjection;

/// Those that do not tell one row from another, by the names that they are written under. One that a condition reads does,
/// as the day does in a daily snapshot.
pub fn volatile_columns(projection: &TargetProjection) -> Vec<String> {
    let mut tested = HashSet::new();
    let _ = projection.plan.apply_with_subqueries(|node| {
        if !matches!(node, LogicalPlan::Projection(_)) {
            let expressions = node.expressions();
            tested.extend(expressions.iter().flat_map(Expr::column_refs).map(|it| fold(&it.name).into_owned()));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    let names = projection.labels.fields().iter().map(|field| field.name()).enumerate();
    let names = names.filter(|(index, name)| is_volatile(&projection.plan, *index) && !tested.contains(&*fold(name)));
    names.map(|(_, name)| name.clone()).collect()
}

fn is_volatile(plan: &LogicalPlan, index: usize) -> bool {
    let inputs = plan.inputs();
    let below = |column: &Column| {
        inputs.iter().any(|input| input.schema().maybe_index_of_column(column).is_some_and(|at| is_volatile(input, at)))
    };
    match plan {
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => inputs.iter().any(|input| is_volatile(input, index)),
        LogicalPlan::Projection(projection) => {
            let varies = |it: &Expr| match it {
                Expr::ScalarFunction(call) => call.func.signature().volatility != Volatility::Immutable,
                Expr::Column(column) => below(column),
                _ => false,
            };
            projection.expr[index].exists(|it| Ok(varies(it))).unwrap_or(false)
        }
        _ => below(&plan.schema().qualified_field(index).into()),
    }
}
