//! A write whose batches are pushed by the caller, as a sink's are.

use std::{
    panic::resume_unwind,
    sync::mpsc::{SyncSender, sync_channel},
    thread::{self, JoinHandle},
};

use arrow::{array::RecordBatch, datatypes::SchemaRef};

use super::{Batches, Job, JobPlan, Part, PreparedCommit, Sequence, WriteOptions};
use crate::{Result, TableHandle, error};

/// A push waits while this many batches are still to be validated.
const QUEUED_BATCHES: usize = 2;

/// Validates and writes batches as they come. Dropping it deletes what it has written.
pub struct Writer {
    handle: TableHandle,
    job: Job,
    schema: SchemaRef,
    running: Option<Running>,
}

type Running = (SyncSender<Result<RecordBatch>>, JoinHandle<Result<Part>>);

impl Writer {
    /// It fails at once if the policy would refuse rows of this schema.
    pub fn open(handle: &TableHandle, schema: SchemaRef, options: &WriteOptions) -> Result<Self> {
        let (sender, receiver) = sync_channel(QUEUED_BATCHES);
        let mut batches = Batches::once("the pushed batches", &schema, Box::new(receiver.into_iter()))?;
        let job = match Job::plan(handle, &batches, options)? {
            JobPlan::Ready(job) => *job,
            JobPlan::Refused(report) => return Err(report.error.expect("a refusal has its error")),
        };
        let (task, table, options) = (job.clone(), handle.clone(), options.clone());
        let thread = thread::spawn(move || task.stage(&table, &mut batches, &options));
        Ok(Self { handle: handle.clone(), job, schema, running: Some((sender, thread)) })
    }

    /// A failure to write may show only in a later call.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.schema_ref().fields() != self.schema.fields() {
            return Err(error!(InvalidInput, "a batch does not have the schema that its writer was opened with"));
        }
        match &self.running {
            Some((sender, _)) if sender.send(Ok(batch)).is_ok() => Ok(()),
            _ => self.finish().map(drop),
        }
    }

    /// Finishes the files. Nothing is in the table until the result is committed.
    pub fn prepare(mut self, sequence: Option<Sequence>) -> Result<PreparedCommit> {
        let part = self.finish()?;
        self.job.prepare(&self.handle, vec![part], sequence)
    }

    fn finish(&mut self) -> Result<Part> {
        let (sender, thread) = self.running.take().ok_or_else(|| error!(Interrupted, "the writer has failed"))?;
        drop(sender);
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            let _ = sender.send(Err(error!(Interrupted, "the writer was dropped")));
            let _ = thread.join();
        }
    }
}
