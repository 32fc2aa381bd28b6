//! One of a sink's parallel writers.

use std::{
    panic::resume_unwind,
    sync::mpsc::{SyncSender, sync_channel},
    thread::{self, JoinHandle},
};

use arrow::array::RecordBatch;

use super::{Sink, SinkPart, source::FeedReader, spool::Spool};
use crate::{
    Result, Table, error,
    write::{Job, JobPlan, Part, WriteOptions},
};

/// A push waits while this many batches are still to be validated.
const QUEUED_BATCHES: usize = 2;

/// Dropping it deletes what it has written since its last part.
pub struct SinkWriter {
    sink: Sink,
    open: Option<(Spool, Staging)>,
}

/// Validates and encodes batches on another thread. If that gives up, the commit does it, and meets the same trouble.
struct Staging {
    sender: SyncSender<Result<RecordBatch>>,
    thread: JoinHandle<Result<Option<(Job, Part)>>>,
}

impl SinkWriter {
    pub fn new(sink: Sink) -> Self {
        Self { sink, open: None }
    }

    /// After a failure, the writer must be dropped.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let (spool, staging) = match &mut self.open {
            Some(open) => open,
            none => none.insert((Spool::create(&self.sink.handle, batch.schema_ref())?, Staging::start(&self.sink))),
        };
        let _ = staging.sender.send(Ok(batch.clone()));
        spool.write(&batch)
    }

    /// Makes durable what has been pushed since the last part, if anything has.
    pub fn flush(&mut self) -> Result<Option<SinkPart>> {
        let Some((spool, Staging { sender, thread })) = self.open.take() else { return Ok(None) };
        drop(sender);
        let spool = spool.finish();
        let staged = thread.join().unwrap_or_else(|panic| resume_unwind(panic)).ok().flatten();
        let staged = staged.and_then(|staged| serde_json::to_string(&staged).ok());
        Ok(Some(SinkPart { spool: spool?, feed: self.sink.feed.clone(), staged }))
    }
}

impl Drop for SinkWriter {
    fn drop(&mut self) {
        if let Some((_, Staging { sender, thread })) = self.open.take() {
            let _ = sender.send(Err(error!(Interrupted, "the writer was dropped")));
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Staging {
    fn start(sink: &Sink) -> Self {
        let ((sender, receiver), sink) = (sync_channel(QUEUED_BATCHES), sink.clone());
        let reader = FeedReader::new(&sink.feed, Box::new(receiver.into_iter()));
        Self { sender, thread: thread::spawn(move || stage(&sink, reader)) }
    }
}

fn stage(sink: &Sink, mut reader: FeedReader) -> Result<Option<(Job, Part)>> {
    let table = Table::find(&sink.handle)?;
    // The processor gives each writer one core.
    let options = WriteOptions { threads: 1, ..sink.options_for(table.as_ref()) };
    // Changes to keys become files only in the commit, and a new table's records must agree on one schema.
    let has_files = match &table {
        Some(table) => table.policy()?.key.is_empty(),
        None => sink.feed.has_rows() && !options.creation.has_key(),
    };
    if !has_files {
        return Ok(None);
    }
    let JobPlan::Ready(job) = Job::plan(&sink.handle, &reader, &options)? else { return Ok(None) };
    Ok(job.stage_whole(&sink.handle, &mut reader, &options)?.map(|part| (*job, part)))
}
