//! What the analyzer rules share.

use datafusion::{
    common::{
        DFSchema,
        tree_node::{Transformed, TreeNode},
    },
    error::Result,
    logical_expr::{Expr, LogicalPlan, expr_rewriter::NamePreserver, utils::merge_schema},
};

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
