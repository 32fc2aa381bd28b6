//! The rows of a table that a query reads with `STREAM`.

use std::sync::Arc;

use arrow::datatypes::{DataType as Arrow, Field, Schema as ArrowSchema, SchemaRef};
use async_trait::async_trait;
use datafusion::{
    catalog::{Session, TableProvider},
    error::Result as DataFusionResult,
    logical_expr::{Expr, TableType},
    physical_plan::ExecutionPlan,
};
use lakegate::{
    error,
    jobs::{FileRows, RowReader},
};
use lakegate_rules::Schema;

use super::{
    exec::{PartitionReader, projected, scan_with},
    with_numbers,
};
use crate::{errors::to_datafusion, planner::Planner};

/// Rises from each row to the next.
pub const ARRIVAL_COLUMN: &str = "#arrival";
const ROW_BITS: u32 = 40;

#[derive(Debug)]
pub struct StreamTable {
    columns: Schema,
    schema: SchemaRef,
    /// None while the query is planned, since the rows depend on the fields that it reads.
    rows: Option<(RowReader, Arc<[FileRows]>)>,
}

impl StreamTable {
    pub fn new(
        planner: &Planner,
        columns: &Schema,
        rows: Option<(RowReader, Arc<[FileRows]>)>,
        has_arrival: bool,
    ) -> Self {
        let mut fields = planner.schema(columns).fields().to_vec();
        fields.extend(has_arrival.then(|| Arc::new(Field::new(ARRIVAL_COLUMN, Arrow::Int64, true))));
        Self { columns: columns.clone(), schema: Arc::new(ArrowSchema::new(fields)), rows }
    }
}

#[async_trait]
impl TableProvider for StreamTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let unbound =
            || error!(UnsupportedSql, "STREAM is supported only in INSERT INTO, and in the source of a MERGE");
        let (reader, files) = self.rows.as_ref().ok_or_else(|| to_datafusion(unbound()))?;
        let schema = projected(&self.schema, projection)?;
        let columns =
            Schema::new(schema.fields().iter().filter_map(|it| self.columns.field(it.name()).cloned()).collect());
        let threads = state.config().target_partitions().min(files.len()).max(1);
        let partition = |thread| -> PartitionReader {
            let (reader, files, columns) = (reader.clone(), files.clone(), columns.clone());
            Arc::new(move |emit| {
                for (number, rows) in (0_i64..).zip(files.iter()).skip(thread).step_by(threads) {
                    let mut arrivals = number << ROW_BITS..;
                    let wants_more = reader.read(rows, &columns, &mut |batch| {
                        let arrivals = arrivals.by_ref().take(batch.num_rows()).collect();
                        Ok(emit(with_numbers(&batch, [(ARRIVAL_COLUMN, arrivals)])?))
                    })?;
                    if !wants_more {
                        break;
                    }
                }
                Ok(())
            })
        };
        scan_with(schema, (0..threads).map(partition).collect(), limit)
    }
}
