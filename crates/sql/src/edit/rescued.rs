//! A rescued value is null in its column, so a statement that reads the column would misjudge its row.
//!
//! Such a statement is refused, unless it reads `_rescued_data` too, and so has said what it wants done with those rows.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use datafusion::{
    common::{DFSchema, tree_node::TreeNodeRecursion},
    logical_expr::{Expr, LogicalPlan, TableScan, col},
};
use lakegate::{Code, Error, Result, error};
use lakegate_formats::{columns::reshape_to, rescued_paths, without_rescued};
use lakegate_rules::{FieldPath, NameRules, RESCUED_COLUMN, Schema, fold};

use super::queries::{Queries, TARGET};
use crate::{errors::from_datafusion, query::PlannedQuery, scan::may_match, script::Assignment};

/// The scan of the target in an optimized plan, with the columns that it reads.
pub fn target_scan(plan: &LogicalPlan) -> Option<(TableScan, Vec<String>)> {
    let mut found = None;
    let _ = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && scan.table_name.table() == TARGET
        {
            found = Some((scan.clone(), scan.projected_schema.fields().iter().map(|it| it.name().clone()).collect()));
        }
        Ok(TreeNodeRecursion::Continue)
    });
    found
}

/// Which of a row's rescued values a statement reads.
struct Reads {
    schema: Schema,
    names: NameRules,
    /// By their folded names.
    columns: Vec<String>,
}

impl Reads {
    fn new(queries: &Queries<'_>, mut columns: Vec<String>) -> Result<Self> {
        if columns.iter().any(|name| name == RESCUED_COLUMN) {
            columns.clear();
        }
        let (schema, names) = (queries.table.schema().clone(), NameRules::new(&queries.table.policy()?, &[]));
        columns.retain(|name| schema.field(name).is_some());
        Ok(Self { schema, names, columns })
    }

    fn among(&self, rescued: Option<&str>) -> Vec<FieldPath> {
        let mut paths =
            rescued.filter(|_| !self.columns.is_empty()).map_or(Vec::new(), |it| rescued_paths(it, &self.names));
        paths.retain(|path| self.schema.type_at(path).is_some() && self.columns.contains(&column_of(path)));
        paths
    }
}

fn column_of(path: &FieldPath) -> String {
    fold(&path.segments()[0]).into_owned()
}

fn refusal(path: &FieldPath) -> Error {
    error!(QueryFailed, "the statement reads {path}, and would take a rescued value of it for null; nothing was written", path)
        .with_hint(format!(
            "say what holds for such rows by reading {RESCUED_COLUMN} in the same condition or value, as in AND {RESCUED_COLUMN} IS NULL"
        ))
}

impl Queries<'_> {
    fn has_rescued_column(&self) -> bool {
        self.table.schema().field(RESCUED_COLUMN).is_some()
    }

    /// A row is in doubt unless a filter rules it out by values that were not rescued.
    pub fn check_conditions(&self, optimized: impl FnOnce() -> Result<LogicalPlan>) -> Result<()> {
        let plan = self.has_rescued_column().then(optimized).transpose()?;
        let Some((scan, columns)) = plan.as_ref().and_then(target_scan) else { return Ok(()) };
        let (reads, snapshot) = (Reads::new(self, columns)?, &self.table.snapshot);
        if reads.columns.is_empty() {
            return Ok(());
        }
        let names = reads.columns.iter().map(String::as_str).chain([RESCUED_COLUMN]);
        let positions = Vec::from_iter(names.filter_map(|name| reads.schema.position(name)));
        let schema =
            self.planner.schema(&Schema::new(positions.iter().map(|&at| reads.schema.fields[at].clone()).collect()));
        let qualified =
            DFSchema::try_from_qualified_schema(scan.table_name.clone(), &schema).map_err(from_datafusion)?;
        let physical = |expr: &Expr| self.planner.physical(expr.clone(), &qualified);
        let filters = Vec::from_iter(scan.filters.iter().filter_map(|it| Some((it.column_refs(), physical(it).ok()?))));
        let has_rescued = physical(&col(RESCUED_COLUMN).is_not_null()).map_err(from_datafusion)?;
        let kept = may_match(has_rescued, &schema, snapshot, &self.files);
        for (file, _) in self.files.iter().zip(kept).filter(|(_, kept)| *kept) {
            for batch in snapshot.scan_file(file, &positions, None)? {
                self.session.settings.interrupt.check()?;
                let batch = reshape_to(&batch?, &schema).map_err(Error::coded(Code::QueryFailed))?;
                let verdicts = Vec::from_iter(filters.iter().filter_map(|(columns, filter)| {
                    let passes = filter.evaluate(&batch).and_then(|it| it.into_array(batch.num_rows())).ok()?;
                    Some((columns, passes.as_boolean_opt().cloned()?))
                }));
                for (row, rescued) in batch.column(positions.len() - 1).as_string::<i32>().iter().enumerate() {
                    let unseen = reads.among(rescued);
                    let Some(first) = unseen.first() else { continue };
                    let is_ruled_out = verdicts.iter().any(|(columns, passes)| {
                        let is_certain = columns.iter().all(|it| unseen.iter().all(|path| column_of(path) != it.name));
                        is_certain && (passes.is_null(row) || !passes.value(row))
                    });
                    if !is_ruled_out {
                        return Err(refusal(first));
                    }
                }
            }
        }
        Ok(())
    }
}

/// The `_rescued_data` that an updated row keeps.
pub struct CarriedRescues {
    reads: Reads,
    assigned: Vec<FieldPath>,
}

impl CarriedRescues {
    /// `plan` selects expressions from the rows that are updated.
    pub fn new(
        queries: &Queries<'_>,
        assignments: &[Assignment],
        plan: impl Fn(&[String]) -> Result<Arc<PlannedQuery>>,
    ) -> Result<Option<Self>> {
        let (assigned, values): (Vec<_>, Vec<_>) =
            assignments.iter().map(|it| (it.path.clone(), format!("({})", it.value))).unzip();
        if !queries.has_rescued_column() || assigned.iter().any(|path| column_of(path) == RESCUED_COLUMN) {
            return Ok(None);
        }
        let query = plan(&values)?;
        let columns = target_scan(&query.optimized(&query.plan)?).map_or(Vec::new(), |(_, columns)| columns);
        Ok(Some(Self { reads: Reads::new(queries, columns)?, assigned }))
    }

    /// Drops the rescued values of the assigned fields, which a replay could otherwise move into them.
    pub fn carry(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let (mut columns, at) = (rows.columns().to_vec(), rows.schema().index_of(RESCUED_COLUMN).ok());
        let Some((at, rescued)) = at.and_then(|at| Some((at, rows.column(at).as_string_opt::<i32>()?))) else {
            return Ok(rows.clone());
        };
        if let Some(path) = rescued.iter().find_map(|rescued| self.reads.among(rescued).pop()) {
            return Err(refusal(&path));
        }
        let kept = rescued.iter().map(|rescued| without_rescued(rescued?, &self.reads.names, &self.assigned));
        columns[at] = Arc::new(kept.collect::<StringArray>());
        RecordBatch::try_new(rows.schema(), columns).map_err(Error::coded(Code::QueryFailed))
    }
}
