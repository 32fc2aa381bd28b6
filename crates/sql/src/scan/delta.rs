//! One version of a Delta table.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use arrow::{
    array::{RecordBatch, RecordBatchOptions},
    datatypes::{Schema as ArrowSchema, SchemaRef},
};
use async_trait::async_trait;
use datafusion::{
    catalog::{Session, TableProvider},
    error::{DataFusionError, Result as DataFusionResult},
    logical_expr::{Expr, TableProviderFilterPushDown, TableType},
    physical_plan::ExecutionPlan,
};
use lakegate::{Code, Error, Result, threads::lock};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_rules::Schema;

use super::{
    exec::{Emit, PartitionReader, projected, scan_with},
    rescued::{ScanRequest, rescued_values_note},
    skipping::{may_pass, usable_filters},
};
use crate::{errors::to_datafusion, planner::Planner};

/// A file below this size is not worth a second look at its footer.
const MIN_SPLIT_BYTES: u64 = 1 << 20;
const ROWS_PER_BATCH: u64 = 1 << 16;

#[derive(Debug)]
pub struct DeltaTable {
    pub snapshot: Snapshot,
    files: Vec<AddFile>,
    schema: SchemaRef,
    scans: Mutex<Vec<ScanRequest>>,
}

/// A file, or some of its row groups.
struct Split {
    file: AddFile,
    row_groups: Option<Range<usize>>,
    bytes: u64,
}

impl DeltaTable {
    /// Those of `columns` that the snapshot lacks are null.
    pub fn new(snapshot: Snapshot, columns: &Schema, planner: &Planner) -> Result<Self> {
        Ok(Self { files: snapshot.files()?, schema: planner.schema(columns), snapshot, scans: Mutex::default() })
    }

    /// A note on the rescued values of the columns that have been scanned.
    pub fn rescued_values_note(&self, planner: &Planner) -> Option<String> {
        // The statement may have committed, so a failure here is not its own.
        rescued_values_note(&self.snapshot, &self.files, &lock(&self.scans), planner)
            .unwrap_or_else(|error| Some(format!("rescued values could not be counted: {error}")))
    }
}

/// Distributes the files so that each thread has about the same number of bytes.
fn partitions(snapshot: &Snapshot, files: Vec<AddFile>, threads: usize, has_columns: bool) -> Result<Vec<Vec<Split>>> {
    let split_bytes = (files.iter().map(|file| file.size).sum::<u64>() / (4 * threads as u64)).max(MIN_SPLIT_BYTES);
    let mut partitions: Vec<(u64, Vec<Split>)> = (0..threads).map(|_| Default::default()).collect();
    for file in files {
        let parts = match has_columns && threads > 1 && file.size > 2 * split_bytes {
            true => snapshot.split_file(&file, split_bytes)?.into_iter().map(Some).collect(),
            false => vec![None],
        };
        let bytes = file.size / parts.len().max(1) as u64;
        for split in parts.into_iter().map(|row_groups| Split { file: file.clone(), row_groups, bytes }) {
            let Some((load, splits)) = partitions.iter_mut().min_by_key(|(load, _)| *load) else { break };
            *load += split.bytes;
            splits.push(split);
        }
    }
    partitions.truncate(partitions.iter().filter(|(_, splits)| !splits.is_empty()).count().max(1));
    Ok(partitions.into_iter().map(|(_, splits)| splits).collect())
}

fn read(snapshot: &Snapshot, splits: &[Split], columns: &[usize], emit: Emit<'_>) -> Result<()> {
    for Split { file, row_groups, .. } in splits {
        let batches: Box<dyn Iterator<Item = Result<RecordBatch>>> = match columns {
            [] => Box::new(rows_without_columns(snapshot.count_rows(file)?)),
            _ => Box::new(snapshot.scan_file(file, columns, row_groups.clone())?),
        };
        for batch in batches {
            if !emit(batch?) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Rows with no columns, which the log alone can count.
fn rows_without_columns(rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
    (0..rows).step_by(ROWS_PER_BATCH as usize).map(move |start| {
        let options = RecordBatchOptions::new().with_row_count(Some(ROWS_PER_BATCH.min(rows - start) as usize));
        RecordBatch::try_new_with_options(Arc::new(ArrowSchema::empty()), Vec::new(), &options)
            .map_err(Error::coded(Code::QueryFailed))
    })
}

#[async_trait]
impl TableProvider for DeltaTable {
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
        let (mut files, filters) = (self.files.clone(), usable_filters(state, filters, &self.schema)?);
        let mut kept = may_pass(state, &filters, &self.schema, &self.snapshot, &files)?.into_iter();
        files.retain(|_| kept.next() != Some(false));
        let (schema, stored) = (projected(&self.schema, projection)?, &self.snapshot.metadata().schema);
        let columns: Arc<[usize]> = schema.fields().iter().filter_map(|field| stored.position(field.name())).collect();
        lock(&self.scans).push(ScanRequest { columns: columns.to_vec(), filters });
        let (snapshot, threads, has_columns) =
            (self.snapshot.clone(), state.config().target_partitions(), !columns.is_empty());
        let partitions = tokio::task::spawn_blocking(move || partitions(&snapshot, files, threads, has_columns)).await;
        let reader = |splits: Vec<Split>| -> PartitionReader {
            let (snapshot, columns) = (self.snapshot.clone(), columns.clone());
            Arc::new(move |emit| read(&snapshot, &splits, &columns, emit))
        };
        let partitions =
            partitions.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))?.map_err(to_datafusion)?;
        scan_with(schema, partitions.into_iter().map(reader).collect(), limit)
    }
}
