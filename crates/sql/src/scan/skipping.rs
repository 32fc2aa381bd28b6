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
    common::{Column, ScalarValue, pruning::PruningStatistics},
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
