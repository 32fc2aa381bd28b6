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
    common::DFSchema,
    error::{DataFusionError, Result as Planned},
    logical_expr::{Expr, TableProviderFilterPushDown, TableType, utils::conjunction},
    physical_plan::ExecutionPlan,
};
use lakegate::{Error, Result, threads::lock};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_rules::Schema;

use super::{
    Emit, Reader, may_match, projected,
    rescued::{Asked, unseen},
    scan_with,
};
use crate::{errors::external, spark::Planner};

/// A file below this size is not worth a second look at its footer.
const SMALLEST_SPLIT: u64 = 1 << 20;
const COUNTED_ROWS: u64 = 1 << 16;

#[derive(Debug)]
pub struct DeltaTable {
    snapshot: Snapshot,
    files: Vec<AddFile>,
    schema: SchemaRef,
    scans: Mutex<Vec<Asked>>,
}

/// A file, or some of its row groups.
struct Piece {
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
    pub fn unseen_values(&self, planner: &Planner) -> Option<String> {
        // The statement may have committed, so a failure here is not its own.
        unseen(&self.snapshot, &self.files, &lock(&self.scans), planner)
            .unwrap_or_else(|error| Some(format!("rescued values could not be counted: {error}")))
    }
}

/// Deals the files out so that each thread has about the same number of bytes.
fn shares(snapshot: &Snapshot, files: Vec<AddFile>, threads: usize, has_columns: bool) -> Result<Vec<Vec<Piece>>> {
    let piece_bytes = (files.iter().map(|file| file.size).sum::<u64>() / (4 * threads as u64)).max(SMALLEST_SPLIT);
    let mut shares: Vec<(u64, Vec<Piece>)> = (0..threads).map(|_| Default::default()).collect();
    for file in files {
        let parts = match has_columns && threads > 1 && file.size > 2 * piece_bytes {
            true => snapshot.split_file(&file, piece_bytes)?.into_iter().map(Some).collect(),
            false => vec![None],
        };
        let bytes = file.size / parts.len().max(1) as u64;
        for piece in parts.into_iter().map(|row_groups| Piece { file: file.clone(), row_groups, bytes }) {
            let Some((load, pieces)) = shares.iter_mut().min_by_key(|(load, _)| *load) else { break };
            *load += piece.bytes;
            pieces.push(piece);
        }
    }
    shares.truncate(shares.iter().filter(|(_, pieces)| !pieces.is_empty()).count().max(1));
    Ok(shares.into_iter().map(|(_, pieces)| pieces).collect())
}

fn read(snapshot: &Snapshot, pieces: &[Piece], columns: &[usize], emit: Emit<'_>) -> Result<()> {
    for Piece { file, row_groups, .. } in pieces {
        let batches: Box<dyn Iterator<Item = Result<RecordBatch>>> = match columns {
            [] => Box::new(bare_rows(snapshot.count_rows(file)?)),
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
fn bare_rows(rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
    (0..rows).step_by(COUNTED_ROWS as usize).map(move |start| {
        let options = RecordBatchOptions::new().with_row_count(Some(COUNTED_ROWS.min(rows - start) as usize));
        RecordBatch::try_new_with_options(Arc::new(ArrowSchema::empty()), Vec::new(), &options).map_err(Error::refused)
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

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Planned<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Planned<Arc<dyn ExecutionPlan>> {
        let (mut files, all_columns) = (self.files.clone(), DFSchema::try_from(self.schema.clone())?);
        // One with a subquery has no physical form here, and is only applied to the rows.
        let is_usable = |filter: &&Expr| state.create_physical_expr(Expr::clone(filter), &all_columns).is_ok();
        let filters: Vec<_> = filters.iter().filter(is_usable).cloned().collect();
        if let Some(filter) = conjunction(filters.clone()) {
            let predicate = state.create_physical_expr(filter, &all_columns)?;
            let mut kept = may_match(predicate, &self.schema, &self.snapshot, &files).into_iter();
            files.retain(|_| kept.next() != Some(false));
        }
        let (schema, stored) = (projected(&self.schema, projection)?, &self.snapshot.metadata().schema);
        let columns: Arc<[usize]> = schema.fields().iter().filter_map(|field| stored.position(field.name())).collect();
        lock(&self.scans).push(Asked { columns: columns.to_vec(), filters });
        let (snapshot, threads, has_columns) =
            (self.snapshot.clone(), state.config().target_partitions(), !columns.is_empty());
        let shares = tokio::task::spawn_blocking(move || shares(&snapshot, files, threads, has_columns)).await;
        let reader = |pieces: Vec<Piece>| -> Reader {
            let (snapshot, columns) = (self.snapshot.clone(), columns.clone());
            Arc::new(move |emit| read(&snapshot, &pieces, &columns, emit))
        };
        let shares = shares.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))?.map_err(external)?;
        scan_with(schema, shares.into_iter().map(reader).collect(), limit)
    }
}
