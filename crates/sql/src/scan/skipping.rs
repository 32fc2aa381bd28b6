//! Skipping the files whose statistics or partition rule a predicate out.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, BooleanArray, UInt64Array},
    compute::cast,
    datatypes::SchemaRef,
};
use datafusion::{
    catalog::Session,
    common::{Column, DFSchema, ScalarValue, pruning::PruningStatistics},
    error::Result as DataFusionResult,
    logical_expr::{Expr, utils::conjunction},
    physical_expr::{PhysicalExpr, utils::collect_columns},
    physical_optimizer::pruning::PruningPredicateBuilder,
};
use lakegate_delta::{AddFile, ColumnBounds, Snapshot};

struct Statistics<'a> {
    schema: &'a SchemaRef,
    files: &'a [AddFile],
    columns: HashMap<String, ColumnBounds>,
}

/// For each file, whether it may have a row that meets the predicate, which is over the columns of `schema`.
pub fn may_match(
    predicate: Arc<dyn PhysicalExpr>,
    schema: &SchemaRef,
    snapshot: &Snapshot,
    files: &[AddFile],
) -> Vec<bool> {
    let names = collect_columns(&predicate).into_iter().map(|column| column.name().to_owned());
    let columns = names.filter_map(|name| snapshot.column_bounds(files, &name).map(|bounds| (name, bounds))).collect();
    let pruning = PruningPredicateBuilder::new().with_file_schema(schema.clone()).try_build(predicate);
    // A predicate that cannot be tried on bounds only costs the reading of every file.
    pruning.and_then(|it| it.prune(&Statistics { schema, files, columns })).unwrap_or_else(|_| vec![true; files.len()])
}

/// A filter with a subquery has no physical form in a scan, and is only applied to the rows.
pub fn usable_filters(state: &dyn Session, filters: &[Expr], schema: &SchemaRef) -> DataFusionResult<Vec<Expr>> {
    let columns = DFSchema::try_from(schema.clone())?;
    Ok(filters.iter().filter(|&filter| state.create_physical_expr(filter.clone(), &columns).is_ok()).cloned().collect())
}

/// [`may_match`] for all of a scan's usable filters.
pub fn may_pass(
    state: &dyn Session,
    filters: &[Expr],
    schema: &SchemaRef,
    snapshot: &Snapshot,
    files: &[AddFile],
) -> DataFusionResult<Vec<bool>> {
    let Some(filter) = conjunction(filters.to_vec()) else { return Ok(vec![true; files.len()]) };
    let predicate = state.create_physical_expr(filter, &DFSchema::try_from(schema.clone())?)?;
    Ok(may_match(predicate, schema, snapshot, files))
}

impl Statistics<'_> {
    fn bound(&self, column: &Column, side: impl Fn(&ColumnBounds) -> &ArrayRef) -> Option<ArrayRef> {
        cast(side(self.columns.get(&column.name)?), self.schema.field_with_name(&column.name).ok()?.data_type()).ok()
    }
}

impl PruningStatistics for Statistics<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bound(column, |bounds| &bounds.min)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.bound(column, |bounds| &bounds.max)
    }

    fn num_containers(&self) -> usize {
        self.files.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.columns.get(&column.name)?.null_counts.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.files.iter().map(AddFile::num_records).collect::<UInt64Array>()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
