//! The driver over a source that follows a script.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use lakegate_formats::{Body, Chunk, Input, JsonForm, KafkaMetadata, Records, Syntax};
use lakegate_rules::OnViolation;

use super::*;
use crate::{
    Actor, Code, Error, Result, Table, TableHandle,
    testing::temporary,
    transaction::Transaction,
    write::{Checkpoint, Description, Operation, Outcome, Plan, Reading, Report, Source, SourceReader, WriteOptions},
};

const GOOD: &str = r#"{"id": 1}"#;
const NEVER: Duration = Duration::from_secs(3600);

/// What one poll does.
#[derive(Clone, Copy)]
enum Step {
    Record(&'static str),
    /// Later polls bring nothing until a write has been tried.
    AwaitWrite,
    Fail(Code),
    /// The next write fails, before or after its commit.
    FailWrite {
        code: Code,
        commits: bool,
    },
    /// The next batch turns out to be stale.
    Stale,
    Stop,
}

#[derive(Default)]
struct Scripted {
    script: VecDeque<Step>,
    stop: Arc<AtomicBool>,
    start_failure: Option<Code>,
    write_failure: Option<(Code, bool)>,
    is_stale: bool,
    /// All that was read, of which the table has `committed`.
    records: Vec<&'static str>,
    committed: usize,
    unread: Option<Records>,
}

fn stored_position(table: Option<&Table>) -> usize {
    let pipeline = table.and_then(|table| table.ledger.intake.streams.get("test"));
    pipeline.map_or(0, |pipeline| pipeline.topics["script"].partitions[&0].offset as usize)
}

impl SourceReader for Scripted {
    fn describe(&self) -> Description {
        Description::default()
    }

    fn rewind(&mut self, _: Reading) -> Result<()> {
        let records = self.unread.insert(Records::with_capacity(0));
        for (line, record) in self.records.iter().enumerate().skip(self.committed) {
            records.push_message(line as u64, record.as_bytes(), KafkaMetadata::default());
        }
        Ok(())
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        let input = Arc::new(Input::new("script".into(), Syntax::Json(JsonForm::Lines), None));
        Ok(self.unread.take().map(|records| Chunk { input, body: Body::Records(records) }))
    }
}

impl Checkpoint for Scripted {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        self.committed = stored_position(table);
        Ok(if self.committed == self.records.len() { Plan::Nothing } else { Plan::Changed })
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let topic = transaction.ledger.intake.streams.entry("test".into()).or_default().topics.entry("script".into());
        topic.or_default().partitions.entry(0).or_default().offset = self.records.len() as i64;
        Ok(())
    }
}

impl StreamSource for Scripted {
    fn start(&mut self, _: Option<&Table>, _: &mut EventLog<'_>) -> Result<()> {
        self.start_failure.take().map_or(Ok(()), |code| Err(Error::new(code, "no start")))
    }

    fn poll(&mut self, _: Duration, _: bool, _: &mut EventLog<'_>) -> Result<()> {
        match self.script.pop_front().expect("the stream ends with its script") {
            Step::Record(record) => self.records.push(record),
            Step::AwaitWrite => self.script.push_front(Step::AwaitWrite),
            Step::Fail(code) => return Err(Error::new(code, "no records")),
            Step::FailWrite { code, commits } => self.write_failure = Some((code, commits)),
            Step::Stale => self.is_stale = true,
            Step::Stop => self.stop.store(true, Ordering::Relaxed),
        }
        Ok(())
    }

    fn align(&mut self, _: &mut EventLog<'_>) -> Result<()> {
        Ok(())
    }

    /// Each record counts as half a MiB.
    fn pending(&self) -> Pending {
        let records = self.records.len() - self.committed;
        Pending { positions: records as u64, bytes: records << 19, blocks_reading: false }
    }

    fn is_at_end(&self) -> bool {
        self.script.is_empty()
    }

    fn seal(&mut self) -> bool {
        if self.is_stale {
            self.records.truncate(self.committed);
        }
        !std::mem::take(&mut self.is_stale)
    }

    fn write(&mut self, write: &mut dyn FnMut(&mut dyn Source) -> Result<Report>) -> Result<Written> {
        self.script.pop_front_if(|step| matches!(step, Step::AwaitWrite));
        if let Some((code, commits)) = self.write_failure.take() {
            commits.then(|| write(self)).transpose()?;
            return Err(Error::new(code, "no answer"));
        }
        let report = write(self)?;
        if report.outcome == Outcome::Committed {
            self.committed = self.records.len();
        }
        Ok(Written { report, tombstones: 0 })
    }

    fn lag(&self) -> Option<u64> {
        Some(self.script.len() as u64)
    }

    fn table_version(&self) -> Option<u64> {
        None
    }
}

#[derive(Default)]
struct Seen {
    /// The records in each.
    batches: Vec<u64>,
    warnings: Vec<Option<Code>>,
    /// The records written by each report of progress.
    progress: Vec<u64>,
}

impl Observer for Seen {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Batch(report) => self.batches.push(report.read),
            Event::Warning { code, .. } => self.warnings.push(code),
            Event::Progress(progress) => self.progress.push(progress.totals.report.written),
            Event::Reading { .. } => {}
        }
    }
}

struct Run {
    source: Scripted,
    batching: Batching,
    write: WriteOptions,
    seen: Seen,
    table: (tempfile::TempDir, TableHandle),
}

impl Run {
    /// It ends with the script, and commits nothing before then.
    fn of(script: &[Step]) -> Self {
        Self {
            source: Scripted { script: script.iter().copied().collect(), ..Scripted::default() },
            batching: Batching { max_latency: NEVER, until_end: true, ..Batching::default() },
            write: WriteOptions::new(Actor::default()),
            seen: Seen::default(),
            table: temporary(),
        }
    }

    fn run(&mut self) -> Result<StreamReport, Code> {
        let stop = self.source.stop.clone();
        run(&self.table.1, &mut self.source, self.batching, &self.write, &stop, &mut self.seen).map_err(|it| it.code())
    }

    /// The number of commits, and the position in the last.
    fn stored(&self) -> (u64, usize) {
        let table = Table::find(&self.table.1).unwrap();
        (table.as_ref().map_or(0, |table| table.version() + 1), stored_position(table.as_ref()))
    }
}

#[test]
fn a_full_batch_commits_early_and_the_end_commits_the_rest() {
    let mut run = Run::of(&[Step::Record(GOOD); 5]);
    run.batching.max_batch = 1;
    let totals = run.run().unwrap();
    assert_eq!((totals.commits, totals.report.written, totals.report.version), (3, 5, Some(2)));
    assert_eq!(run.seen.batches, [2, 2, 1]);
}

#[test]
fn a_small_batch_commits_when_it_is_due_and_progress_counts_it() {
    let (mut run, soon) = (Run::of(&[Step::AwaitWrite, Step::Stop]), Duration::from_millis(1));
    (run.source.records, run.batching) =
        (vec![GOOD], Batching { max_latency: soon, log_every: soon, ..Batching::default() });
    run.run().unwrap();
    assert_eq!((run.seen.batches, run.seen.progress.last()), (vec![1], Some(&1)));
}

#[test]
fn a_stop_commits_what_was_read_and_reads_no_more() {
    let mut run = Run::of(&[Step::Record(GOOD), Step::Stop, Step::Record(GOOD)]);
    run.batching.until_end = false;
    assert_eq!((run.run().unwrap().report.written, run.stored()), (1, (1, 1)));
}

#[test]
fn an_outage_in_any_state_is_waited_out() {
    let write = Step::FailWrite { code: Code::Unavailable, commits: false };
    let mut run = Run::of(&[Step::Fail(Code::Unavailable), Step::Fail(Code::Unavailable), write, Step::Record(GOOD)]);
    run.source.start_failure = Some(Code::Unavailable);
    assert_eq!((run.run().unwrap().report.written, run.stored()), (1, (1, 1)));
    // The second failure to poll is a repeat.
    assert_eq!(run.seen.warnings, [Some(Code::Unavailable); 3]);
}

#[test]
fn a_batch_whose_commit_is_unknown_is_committed_once() {
    for commits in [false, true] {
        let mut run = Run::of(&[Step::FailWrite { code: Code::CommitUnknown, commits }, Step::Record(GOOD)]);
        run.run().unwrap();
        assert_eq!((run.stored(), run.seen.warnings), ((1, 1), vec![Some(Code::CommitUnknown)]));
    }
}

#[test]
fn a_stop_during_an_outage_fails_only_if_the_stream_had_started() {
    let mut run =
        Run::of(&[Step::Record(GOOD), Step::FailWrite { code: Code::Unavailable, commits: false }, Step::Stop]);
    assert_eq!((run.run().err(), run.stored()), (Some(Code::Unavailable), (0, 0)));
    run.source.start_failure = Some(Code::Unavailable);
    assert_eq!(run.run().unwrap().report.outcome, Outcome::Skipped);
}

#[test]
fn a_lasting_failure_is_not_retried() {
    assert_eq!(Run::of(&[Step::Fail(Code::StorageFailed)]).run().err(), Some(Code::StorageFailed));
}

#[test]
fn a_refusal_ends_the_stream_and_keeps_the_earlier_counts() {
    for refusal in [Step::Record("oops"), Step::Fail(Code::StreamGap)] {
        let mut run = Run::of(&[Step::Record(GOOD), Step::Record(GOOD), refusal, Step::Record(GOOD), Step::Stop]);
        (run.batching.max_batch, run.write.on_violation) = (1, Some(OnViolation::Fail));
        let report = run.run().unwrap().report;
        assert_eq!((report.outcome, report.written, run.stored()), (Outcome::Refused, 2, (1, 2)));
    }
}

#[test]
fn bad_first_records_wait_for_one_that_makes_the_table() {
    let mut run = Run::of(&[Step::AwaitWrite, Step::Record(GOOD)]);
    (run.source.records, run.batching.max_latency) = (vec!["oops"], Duration::from_millis(1));
    let report = run.run().unwrap().report;
    assert_eq!((report.written, report.quarantined, run.seen.warnings.len()), (1, 1, 1));
}

#[test]
fn a_stale_batch_is_dropped() {
    let mut run = Run::of(&[Step::Stale, Step::Record(GOOD), Step::Record(GOOD), Step::Record(GOOD)]);
    run.batching.max_batch = 1;
    assert_eq!((run.run().unwrap().report.written, run.stored()), (1, (1, 1)));
}
