//! The target of a statement that changes rows. Each row has its address, and the number of the source row that it met.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{ArrayRef, BooleanArray, Int64Array, RecordBatch},
    compute::filter_record_batch,
    datatypes::{DataType as Arrow, Field, Schema as ArrowSchema, SchemaRef},
};
use async_trait::async_trait;
use datafusion::{
    catalog::{Session, TableProvider},
    error::Result as DataFusionResult,
    logical_expr::{Expr, TableProviderFilterPushDown, TableType},
    physical_plan::ExecutionPlan,
};
use lakegate::{Code, Error, Result, write::RowAddress};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_rules::Schema;
use roaring::RoaringTreemap;

use super::{
    exec::{Emit, PartitionReader, projected, scan_with},
    skipping::{may_pass, usable_filters},
};
use crate::planner::Planner;

pub const ADDRESS_COLUMN: &str = "#address";
pub const SOURCE_ROW_COLUMN: &str = "#row";
const POSITION_BITS: u32 = 40;

/// A value of [`ADDRESS_COLUMN`] as its file and position.
pub fn row_address(address: i64) -> RowAddress {
    RowAddress { part: (address >> POSITION_BITS) as u32, position: (address & ((1 << POSITION_BITS) - 1)) as u64 }
}

/// Which rows a table shows.
#[derive(Debug)]
pub enum Shown {
    /// All but those at these addresses.
    AllBut(RoaringTreemap),
    /// By file, addresses in order, each with its source row.
    Only(HashMap<u32, Vec<(i64, i64)>>),
}

#[derive(Debug, Clone)]
pub struct AddressedTable {
    snapshot: Snapshot,
    files: Arc<[AddFile]>,
    shown: Arc<Shown>,
    schema: SchemaRef,
}

impl AddressedTable {
    /// Addresses count `files`.
    pub fn new(snapshot: &Snapshot, files: &Arc<[AddFile]>, shown: Shown, planner: &Planner) -> Self {
        let own = [ADDRESS_COLUMN, SOURCE_ROW_COLUMN].map(|name| Arc::new(Field::new(name, Arrow::Int64, true)));
        let fields = [&planner.schema(&snapshot.metadata().schema).fields()[..], &own].concat();
        let schema = Arc::new(ArrowSchema::new(fields));
        Self { snapshot: snapshot.clone(), files: files.clone(), shown: Arc::new(shown), schema }
    }

    /// Says whether the query wants more.
    fn read(&self, part: usize, columns: &[usize], emit: Emit<'_>) -> Result<bool> {
        let (file, first) = (&self.files[part], (part as i64) << POSITION_BITS);
        let (batches, mut rows): (_, Box<dyn Iterator<Item = (i64, i64)>>) = match &*self.shown {
            Shown::AllBut(_) => {
                let rows = self.snapshot.live_positions(file)?.map(move |position| (first | position as i64, 0));
                (self.snapshot.scan_file(file, columns, None)?, Box::new(rows))
            }
            Shown::Only(by_file) => {
                let Some(rows) = by_file.get(&(part as u32)) else { return Ok(true) };
                let fields = columns.iter().map(|&at| self.snapshot.metadata().schema.fields[at].clone());
                let positions = rows.iter().map(|(address, _)| row_address(*address).position).collect();
                let batches = self.snapshot.read_positions(file, &Schema::new(fields.collect()), &positions)?;
                (batches, Box::new(rows.iter().copied()))
            }
        };
        for batch in batches {
            let batch = batch?;
            let (addresses, source_rows): (Vec<_>, Vec<_>) = rows.by_ref().take(batch.num_rows()).unzip();
            let is_shown = match &*self.shown {
                Shown::AllBut(hidden) if !hidden.is_empty() => {
                    Some(BooleanArray::from_iter(addresses.iter().map(|at| Some(!hidden.contains(*at as u64)))))
                }
                _ => None,
            };
            let batch = with_numbers(&batch, [(ADDRESS_COLUMN, addresses), (SOURCE_ROW_COLUMN, source_rows)])?;
            let batch = is_shown.map_or(Ok(batch.clone()), |is_shown| filter_record_batch(&batch, &is_shown));
            if !emit(batch.map_err(Error::coded(Code::QueryFailed))?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The batch with these columns after its own.
pub fn with_numbers<const N: usize>(batch: &RecordBatch, numbers: [(&str, Vec<i64>); N]) -> Result<RecordBatch> {
    let own = batch.schema_ref().fields().iter().zip(batch.columns());
    let own = own.map(|(field, values)| (field.name().as_str(), values.clone(), true));
    let added = numbers.map(|(name, values)| (name, Arc::new(Int64Array::from(values)) as ArrayRef, true));
    RecordBatch::try_from_iter_with_nullable(own.chain(added)).map_err(Error::coded(Code::QueryFailed))
}

#[async_trait]
impl TableProvider for AddressedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let filters = usable_filters(state, filters, &self.schema)?;
        let kept = may_pass(state, &filters, &self.schema, &self.snapshot, &self.files)?;
        let parts: Vec<_> = (0..self.files.len()).filter(|&part| kept[part]).collect();
        let (schema, stored) = (projected(&self.schema, projection)?, &self.snapshot.metadata().schema);
        let mut columns: Vec<_> = schema.fields().iter().filter_map(|field| stored.position(field.name())).collect();
        // Rows are counted by reading a column.
        columns.extend(columns.is_empty().then_some(0));
        let threads = state.config().target_partitions().min(parts.len()).max(1);
        let reader = |thread| -> PartitionReader {
            let parts: Vec<_> = parts.iter().copied().skip(thread).step_by(threads).collect();
            let (table, columns) = (self.clone(), columns.clone());
            Arc::new(move |emit| {
                for &part in &parts {
                    if !table.read(part, &columns, emit)? {
                        break;
                    }
                }
                Ok(())
            })
        };
        scan_with(schema, (0..threads).map(reader).collect(), limit)
    }
}
