//! The fields of each table that a query reads.

use std::collections::HashSet;

use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    logical_expr::{Expr, LogicalPlan},
};
use lakegate::Result;
use lakegate_rules::{FieldPath, Schema, fold};

use crate::{errors::from_datafusion, field_paths::path_of, query::PlannedQuery};

impl PlannedQuery {
    /// The fields of the table `key`, in the spelling of its `schema`. Where the plan does not say which part of a
    /// column is used, all of it counts. `text` is the statement's, of which this query may be only a part.
    pub fn fields_read(&self, key: &str, schema: &Schema, text: &str) -> Result<Vec<FieldPath>> {
        let plan = self.optimized(&self.plan)?;
        let (mut columns, mut parts, mut has_union) = (HashSet::new(), HashSet::new(), false);
        let visited = plan.apply_with_subqueries(|node| {
            has_union |= matches!(node, LogicalPlan::Union(_));
            if let LogicalPlan::TableScan(scan) = node
                && scan.table_name.to_vec().join(".") == key
            {
                columns.extend(scan.projected_schema.fields().iter().map(|field| field.name().clone()));
                columns.extend(scan.filters.iter().flat_map(Expr::column_refs).map(|it| it.name.clone()));
            }
            node.apply_expressions(|expr| {
                expr.apply(|inner| {
                    let path = path_of(inner, schema).map(|path| parts.insert(path));
                    Ok(if path.is_some() { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue })
                })
            })
        });
        visited.map_err(from_datafusion)?;

        let text = text.to_lowercase();
        let is_named = |name: &str| text.contains(name) || text.contains('*') || text.contains("natural");
        let mut paths = Vec::new();
        for field in schema.fields.iter().filter(|it| columns.contains(&*fold(&it.name)) && is_named(&fold(&it.name))) {
            let whole = FieldPath::of(&field.name);
            let own: Vec<_> = parts.iter().filter(|part| part.is_within(&whole)).cloned().collect();
            let is_output = plan.schema().has_column_with_unqualified_name(&fold(&field.name));
            paths.extend(if has_union || is_output || own.is_empty() || own.contains(&whole) {
                vec![whole]
            } else {
                own
            });
        }
        paths.sort();
        Ok(paths)
    }
}
