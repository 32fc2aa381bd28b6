//! The values that a query could not see, because they are in `_rescued_data` and not in their columns.

use std::collections::BTreeMap;

use datafusion::{
    common::DFSchema,
    logical_expr::{Expr, col, lit},
};
use lakegate::{
    Result,
    words::{counted, listed},
};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::rescued_waiting;
use lakegate_rules::{RESCUED_COLUMN, RequiredChangeKind};

use super::skipping::may_match;
use crate::{errors::from_datafusion, planner::Planner};

/// `Waiting` counts exactly for this many different rows.
const ROWS_AT_A_TIME: usize = 64;

/// What one scan asked of a table.
#[derive(Debug)]
pub struct ScanRequest {
    pub columns: Vec<usize>,
    pub filters: Vec<Expr>,
}

/// A file that statistics ruled out may have just the rescued value that the filter wanted, so only partitions do.
fn partition_filter(snapshot: &Snapshot, filters: &[Expr]) -> Expr {
    let metadata = snapshot.metadata();
    let is_partition =
        |name: &str| metadata.schema.field(name).is_some_and(|field| metadata.partition_columns.contains(&field.name));
    let usable = filters.iter().filter(|filter| filter.column_refs().iter().all(|it| is_partition(&it.name)));
    let or_rescued = |filter: &Expr| {
        filter.column_refs().into_iter().fold(filter.clone(), |all, it| all.or(Expr::Column(it.clone()).is_null()))
    };
    usable.map(or_rescued).fold(lit(true), Expr::and)
}

/// A note that counts them, if there are any.
pub fn rescued_values_note(
    snapshot: &Snapshot,
    files: &[AddFile],
    scans: &[ScanRequest],
    planner: &Planner,
) -> Result<Option<String>> {
    let schema = &snapshot.metadata().schema;
    let is_read = |column: usize| scans.iter().any(|scan| scan.columns.contains(&column));
    let Some(rescued) = schema.position(RESCUED_COLUMN) else { return Ok(None) };
    if !(0..schema.fields.len()).any(|column| column != rescued && is_read(column)) {
        return Ok(None);
    }
    let scanned = scans.iter().map(|scan| partition_filter(snapshot, &scan.filters)).fold(lit(false), Expr::or);
    let columns = DFSchema::try_from(planner.schema(schema)).map_err(from_datafusion)?;
    let predicate =
        planner.physical(scanned.and(col(RESCUED_COLUMN).is_not_null()), &columns).map_err(from_datafusion)?;
    let mut counts = BTreeMap::<_, u64>::new();
    for (file, _) in files.iter().zip(may_match(predicate, columns.inner(), snapshot, files)).filter(|(_, kept)| *kept)
    {
        for batch in snapshot.scan_file(file, &[rescued], None)? {
            let batch = batch?;
            let starts = (0..batch.num_rows()).step_by(ROWS_AT_A_TIME);
            let slices = starts.map(|start| batch.slice(start, ROWS_AT_A_TIME.min(batch.num_rows() - start)));
            for (waits, rows) in slices.flat_map(|rows| rescued_waiting(&rows, schema).into_groups()) {
                let paths = waits
                    .iter()
                    .filter(|wait| wait.kind != RequiredChangeKind::Column)
                    .map(|wait| &wait.path.segments()[0]);
                paths
                    .filter_map(|name| schema.position(name))
                    .filter(|at| is_read(*at))
                    .for_each(|at| *counts.entry(at).or_default() += rows);
            }
        }
    }
    let each = counts.iter().map(|(at, count)| format!("{} of {}", counted(*count, "value"), schema.fields[*at].name));
    let (each, table) = (each.collect::<Vec<_>>(), snapshot.store().location());
    Ok((!each.is_empty()).then(|| {
        format!(
            "the query read null for rescued values in {table}, and could not see {}; they are in {RESCUED_COLUMN}",
            listed(&each)
        )
    }))
}
