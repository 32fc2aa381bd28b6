//! What a stream tells its caller, and where the caller steps in.

use lakegate::{
    Result, TableHandle,
    write::{Report, Source, WriteOptions},
};

use crate::{Partition, StreamReport};

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A batch was committed or refused.
    Batch(&'a Report),
    /// The partitions that this process now reads, and how many the topics have.
    Reading {
        partitions: &'a [Partition],
        of: usize,
    },
    Progress(&'a Progress),
    /// Something is wrong, and the stream waits or goes on. The text holds no secret.
    Warning(&'a str),
}

#[derive(Debug, Clone)]
pub struct Progress {
    /// Since the last such event.
    pub records_per_second: f64,
    /// Offsets in this process's partitions that are not in the table yet. None while it has none, or Kafka
    /// does not answer.
    pub lag: Option<u64>,
    pub totals: StreamReport,
}

/// Where a caller steps in.
pub trait Hooks {
    fn event(&mut self, event: Event<'_>);

    /// Writes one batch. To transform its records, wrap `batch` in another source that passes `plan` and `record`
    /// on, and always commits. Each chunk is a `Body::Records` from one partition, with offsets for lines.
    fn write(&mut self, handle: &TableHandle, batch: &mut dyn Source, options: &WriteOptions) -> Result<Report> {
        lakegate::write::write(handle, batch, options)
    }
}
