//! A scan whose partitions are read by blocking code.

use std::{fmt, sync::Arc};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use datafusion::{
    error::Result as DataFusionResult,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_plan::{
        ExecutionPlan,
        stream::RecordBatchReceiverStreamBuilder,
        streaming::{PartitionStream, StreamingTableExec},
    },
};
use lakegate::Result;
use lakegate_formats::columns::reshape_to;

use crate::errors::to_datafusion;

/// How many batches a reader may be ahead of the query.
const READ_AHEAD: usize = 4;

/// Takes a batch, and says whether the query wants more.
pub type Emit<'a> = &'a mut dyn FnMut(RecordBatch) -> bool;
/// One thread's partition of a scan. Storage blocks, so it runs outside the query's own threads.
pub type PartitionReader = Arc<dyn Fn(Emit<'_>) -> Result<()> + Send + Sync>;

struct ScanPartition {
    schema: SchemaRef,
    read: PartitionReader,
}

impl fmt::Debug for ScanPartition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("ScanPartition")
    }
}

impl PartitionStream for ScanPartition {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), READ_AHEAD);
        let (sender, schema, read) = (stream.tx(), self.schema.clone(), self.read.clone());
        stream.spawn_blocking(move || {
            read(&mut |batch| sender.blocking_send(reshape_to(&batch, &schema).map_err(Into::into)).is_ok())
                .map_err(to_datafusion)
        });
        stream.build()
    }
}

/// A scan whose readers run in parallel. Their batches need only have the columns of `schema`, by name.
pub fn scan_with(
    schema: SchemaRef,
    readers: Vec<PartitionReader>,
    limit: Option<usize>,
) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
    let partitions =
        readers.into_iter().map(|read| Arc::new(ScanPartition { schema: schema.clone(), read }) as _).collect();
    Ok(Arc::new(StreamingTableExec::try_new(schema, partitions, None, [], false, limit)?))
}

pub fn projected(schema: &SchemaRef, projection: Option<&[usize]>) -> DataFusionResult<SchemaRef> {
    Ok(projection.map(|columns| schema.project(columns)).transpose()?.map_or_else(|| schema.clone(), Arc::new))
}
