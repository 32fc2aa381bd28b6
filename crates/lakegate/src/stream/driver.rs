//! The states of a running stream.
//!
//! ```text
//! Starting → Deciding ⇄ Polling ←───────────────┐
//!               ├→ Sealing → Committing → CatchingUp → Ending
//!               └→ Ending
//! ```
//!
//! A state that meets an outage is entered again after a pause. Nothing is read meanwhile, so nothing piles up.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use lakegate_rules::OnViolation;

use super::{Batching, Event, EventLog, Observer, Progress, StreamReport, StreamSource, Written};
use crate::{
    Error, ErrorKind, Result, Table, TableHandle, text,
    write::{Outcome, Recent, WriteOptions, write},
};

/// A stream that is meant to end gives up if it cannot even start within this time.
pub const START_TIMEOUT: Duration = Duration::from_secs(15);
/// How soon a request to stop is noticed.
const TICK: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum State {
    Starting,
    /// Whether to read on, commit or end.
    Deciding(Batch),
    Polling(Batch),
    Sealing(Trigger),
    Committing(Trigger),
    /// The source follows the table's new position.
    CatchingUp(Trigger),
    Ending,
    Refused,
}

/// The batch that is being gathered.
#[derive(Clone, Copy)]
enum Batch {
    /// No new record can have arrived before `since`. `tried` positions are pending and have made no table.
    Empty {
        since: Instant,
        tried: u64,
    },
    Open {
        due: Instant,
    },
}

/// When and why a batch was closed.
#[derive(Clone, Copy)]
struct Trigger {
    at: Instant,
    is_last: bool,
    is_full: bool,
}

struct Driver<'a> {
    handle: &'a TableHandle,
    source: &'a mut dyn StreamSource,
    batching: Batching,
    write: &'a WriteOptions,
    stop: &'a AtomicBool,
    log: EventLog<'a>,
    recent: Recent,
    totals: StreamReport,
    /// When progress was last reported, and the records read by then.
    reported: (Instant, u64),
}

/// Streams until the table refuses a batch, the end that was asked for is reached, or `stop` is set. What was read
/// before a stop is committed.
pub fn run(
    handle: &TableHandle,
    source: &mut dyn StreamSource,
    batching: Batching,
    write: &WriteOptions,
    stop: &AtomicBool,
    observer: &mut dyn Observer,
) -> Result<StreamReport> {
    batching.validate()?;
    let (log, recent, totals) = (EventLog::new(observer), Recent::default(), StreamReport::new());
    let mut driver =
        Driver { handle, source, batching, write, stop, log, recent, totals, reported: (Instant::now(), 0) };
    let outcome = driver.run();
    let Driver { source, mut log, mut totals, .. } = driver;
    source.take_notices(&mut log);
    totals.report.version = totals.report.version.max(source.table_version());
    match outcome {
        Ok(()) => Ok(totals),
        Err(error) if error.kind() == ErrorKind::Refused => Ok(totals.refused(error)),
        Err(error) => Err(error),
    }
}

impl Driver<'_> {
    fn run(&mut self) -> Result<()> {
        let mut state = State::Starting;
        loop {
            state = match state {
                State::Starting => {
                    match self.retry_with_backoff(self.batching.until_end.then_some(START_TIMEOUT), Self::start) {
                        Err(error) if error.kind() == ErrorKind::Unavailable && self.is_stopped() => State::Ending,
                        started => started?,
                    }
                }
                State::Deciding(batch) => self.align().map(|()| self.decide(batch))?,
                State::Polling(batch) => self.retry_with_backoff(None, |driver| driver.poll(batch))?,
                State::Sealing(trigger) if self.source.seal() => State::Committing(trigger),
                State::Sealing(trigger) => State::Polling(Batch::Empty { since: trigger.at, tried: 0 }),
                State::Committing(trigger) => self.retry_with_backoff(None, |driver| driver.commit(trigger))?,
                State::CatchingUp(trigger) => self.align().map(|()| self.after_commit(trigger))?,
                State::Ending if self.is_stopped() => return Ok(()),
                State::Ending => return self.source.check_complete(),
                State::Refused => return Ok(()),
            }
        }
    }

    fn start(&mut self) -> Result<State> {
        // What the first batch would find out, though that may be hours away.
        let (table, creation) = (Table::find(self.handle)?, &self.write.creation);
        match &table {
            Some(table) => {
                table.snapshot.check_writable()?;
                creation.check_properties_agree(table)?;
                creation.check_partitions_agree(table)?;
            }
            None => drop(creation.metadata(Default::default())?),
        }
        self.source.start(table.as_ref(), &mut self.log)?;
        Ok(State::Deciding(match self.source.commits_at_start() {
            true => Batch::Open { due: Instant::now() },
            false => Batch::Empty { since: Instant::now(), tried: 0 },
        }))
    }

    fn align(&mut self) -> Result<()> {
        self.retry_with_backoff(None, |driver| driver.source.align(&mut driver.log))
    }

    fn decide(&self, batch: Batch) -> State {
        let (now, pending, latency) = (Instant::now(), self.source.pending(), self.batching.max_latency);
        let batch = match batch {
            // After a slow commit the time is already up, and the batch still needs a moment to fill.
            Batch::Empty { since, tried } if pending.positions > tried => {
                Batch::Open { due: (since + latency).max(now + latency / 4) }
            }
            Batch::Empty { .. } => Batch::Empty { since: now, tried: pending.positions },
            open => open,
        };
        let (is_last, is_full) = (self.must_end(), pending.bytes >= self.batching.max_batch_bytes());
        let is_due = matches!(batch, Batch::Open { due } if due <= now);
        if is_due || (pending.positions > 0 && (is_last || is_full || pending.blocks_reading)) {
            State::Sealing(Trigger { at: now, is_last, is_full })
        } else if is_last {
            State::Ending
        } else {
            State::Polling(batch)
        }
    }

    fn poll(&mut self, batch: Batch) -> Result<State> {
        self.report_progress();
        let (time, is_idle) = match batch {
            Batch::Empty { .. } => (TICK, true),
            Batch::Open { due } => (due.saturating_duration_since(Instant::now()).min(TICK), false),
        };
        self.source.poll(time, is_idle, &mut self.log)?;
        Ok(State::Deciding(batch))
    }

    /// After a commit whose outcome is unknown, this runs again, and the batch's plan finds out from the table.
    fn commit(&mut self, trigger: Trigger) -> Result<State> {
        let options =
            WriteOptions { stream: Some(self.recent), history_name: "STREAMING UPDATE", ..self.write.clone() };
        let Written { report, tombstones } = self.source.write(&mut |batch| write(self.handle, batch, &options))?;
        let can_grow = !trigger.is_last && !trigger.is_full;
        let next = match (report.outcome, &report.error) {
            (Outcome::Committed, _) => {
                self.recent.add(&report);
                self.totals.tombstones += tombstones;
                State::CatchingUp(trigger)
            }
            // Bad records can be quarantined only by a table, and only a good one can make it. So they wait for one.
            (Outcome::Refused, error)
                if can_grow && report.version.is_none() && options.on_violation != Some(OnViolation::Fail) =>
            {
                let cause = error.as_ref().map(Error::message).cloned().unwrap_or_default();
                self.log.warn_once(&text!("waiting for more records: {cause}", cause), error.as_ref().map(Error::code));
                return Ok(State::CatchingUp(trigger));
            }
            (Outcome::Refused, _) => State::Refused,
            (Outcome::Skipped | Outcome::Checked, _) => {
                self.totals.tombstones += if can_grow { 0 } else { tombstones };
                return Ok(State::CatchingUp(trigger));
            }
        };
        self.log.emit(Event::Batch(&report));
        self.totals.add(report);
        Ok(next)
    }

    fn after_commit(&self, trigger: Trigger) -> State {
        // A commit can show that the table is not where it was thought to be, so the end is checked again.
        if trigger.is_last && self.must_end() {
            return State::Ending;
        }
        State::Polling(Batch::Empty { since: trigger.at, tried: self.source.pending().positions })
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn must_end(&self) -> bool {
        self.is_stopped() || (self.batching.until_end && self.source.is_at_end())
    }

    fn retry_with_backoff<T>(
        &mut self,
        limit: Option<Duration>,
        mut step: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (started, mut pause) = (Instant::now(), TICK);
        loop {
            let error = match step(self) {
                Err(error) if error.kind() == ErrorKind::Unavailable => error,
                outcome => return outcome,
            };
            self.source.take_notices(&mut self.log);
            if self.is_stopped() || limit.is_some_and(|limit| started.elapsed() >= limit) {
                return Err(error);
            }
            self.log.waiting(&error);
            let until = Instant::now() + pause;
            while Instant::now() < until && !self.is_stopped() {
                thread::sleep(TICK);
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn report_progress(&mut self) {
        let (elapsed, read) = (self.reported.0.elapsed(), self.totals.report.read);
        if elapsed >= self.batching.log_every {
            self.log.emit(Event::Progress(&Progress {
                records_per_second: (read - self.reported.1) as f64 / elapsed.as_secs_f64(),
                lag: self.source.lag(),
                totals: self.totals.clone(),
            }));
            self.reported = (Instant::now(), read);
        }
    }
}
