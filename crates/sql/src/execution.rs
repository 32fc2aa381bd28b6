//! Running a plan within the memory limit. Sorts, groups and joins spill to temporary files past it.

use std::{sync::Arc, time::Duration};

use datafusion::{
    error::Result as DataFusionResult,
    execution::{SendableRecordBatchStream, SessionState, TaskContext, runtime_env::RuntimeEnvBuilder},
    logical_expr::LogicalPlan,
    physical_plan::execute_stream,
};
use futures::StreamExt;
use lakegate::{Code, Result, write::BatchStream};
use tokio::time::timeout;

use crate::{Engine, Interrupt, errors::from_datafusion, memory_pool::Shares};

const INTERRUPT_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// What each thread needs to sort and merge.
const LEAST_BYTES_FOR_A_THREAD: usize = 32 << 20;

#[derive(Clone)]
pub struct Execution {
    pub engine: Arc<Engine>,
    pub interrupt: Interrupt,
    pub memory_limit: usize,
}

impl Execution {
    /// `plan` has been optimized.
    pub fn batches(&self, state: &SessionState, plan: &LogicalPlan) -> Result<BatchStream<'static>> {
        let mut batches = self.start(state, plan, true)?.peekable();
        // A hash join cannot spill, and fails before it gives a row. One that sorts and merges can.
        if batches.peek().is_some_and(|first| first.as_ref().is_err_and(|error| error.code() == Code::MemoryLimit)) {
            drop(batches);
            return self.start(state, plan, false);
        }
        Ok(Box::new(batches))
    }

    fn start(&self, state: &SessionState, plan: &LogicalPlan, hashes_joins: bool) -> Result<BatchStream<'static>> {
        let Self { engine, interrupt, .. } = self.clone();
        let mut stream =
            engine.runtime.wait(self.stream(state.clone(), plan, hashes_joins)).map_err(from_datafusion)?;
        Ok(Box::new(std::iter::from_fn(move || {
            loop {
                if let Err(interrupted) = interrupt.check() {
                    return Some(Err(interrupted));
                }
                if let Ok(batch) = engine.runtime.wait(async { timeout(INTERRUPT_CHECK_INTERVAL, stream.next()).await })
                {
                    return batch.map(|batch| batch.map_err(from_datafusion));
                }
            }
        })))
    }

    async fn stream(
        &self,
        mut state: SessionState,
        plan: &LogicalPlan,
        hashes_joins: bool,
    ) -> DataFusionResult<SendableRecordBatchStream> {
        let options = state.config_mut().options_mut();
        let execution = &mut options.execution;
        // DataFusion joins by sorting only across partitions.
        let threads = execution.target_partitions.min(self.memory_limit / LEAST_BYTES_FOR_A_THREAD);
        execution.target_partitions = threads.max(if hashes_joins { 1 } else { 2 });
        execution.sort_spill_reservation_bytes =
            execution.sort_spill_reservation_bytes.min(self.memory_limit / 16 / execution.target_partitions);
        options.optimizer.prefer_hash_join = hashes_joins;
        let physical = state.query_planner().create_physical_plan(plan, &state).await?;
        let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(Shares::of(self.memory_limit)));
        let context = TaskContext::from(&state).with_runtime(runtime.build_arc()?);
        execute_stream(physical, Arc::new(context))
    }
}
