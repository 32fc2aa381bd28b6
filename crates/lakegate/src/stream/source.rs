//! What the driver asks of an input that goes on growing.

use std::time::Duration;

use super::EventLog;
use crate::{
    Result, Table,
    write::{Report, Source},
};

/// What a source has read and the table does not have yet.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pending {
    /// How far the source is ahead of the table's position, in its own unit, such as offsets.
    pub positions: u64,
    pub bytes: usize,
    /// Whether the source can read no further until this is committed.
    pub blocks_reading: bool,
}

pub struct Written {
    pub report: Report,
    /// Messages in the batch that had no value.
    pub tombstones: u64,
}

/// A call that fails with [`ErrorKind::Unavailable`](crate::ErrorKind::Unavailable) is repeated after a pause.
pub trait StreamSource {
    /// Connects, and finds where to begin.
    fn start(&mut self, table: Option<&Table>, log: &mut EventLog<'_>) -> Result<()>;

    /// Whether a first commit is needed even if no record comes.
    fn commits_at_start(&self) -> bool {
        false
    }

    /// Reads for up to `time`, or until the batch is full. While `is_idle`, no batch is due, so there is time for
    /// slow checks.
    fn poll(&mut self, time: Duration, is_idle: bool, log: &mut EventLog<'_>) -> Result<()>;

    /// Makes what is pending start at the table's position, whoever moved it. It follows each poll and each write.
    fn align(&mut self, log: &mut EventLog<'_>) -> Result<()>;

    fn pending(&self) -> Pending;

    /// Whether all that an `until_end` stream is to read has been read.
    fn is_at_end(&self) -> bool;

    /// Makes a batch of what is pending. False if that turned out to be stale, and was dropped.
    fn seal(&mut self) -> bool {
        true
    }

    /// Hands the batch to `write`, whose plan must leave out whatever the table has by then.
    fn write(&mut self, write: &mut dyn FnMut(&mut dyn Source) -> Result<Report>) -> Result<Written>;

    /// The positions that this process is to read and the table does not have yet, if that is known.
    fn lag(&self) -> Option<u64>;

    /// The table's version when the source last read its position.
    fn table_version(&self) -> Option<u64>;

    /// Fails if the source has reached its end and left some input unread.
    fn check_complete(&self) -> Result<()> {
        Ok(())
    }

    /// Logs what the source has heard meanwhile, which may explain a failure.
    fn take_notices(&mut self, _log: &mut EventLog<'_>) {}
}
