//! The loop of a stream: read, commit, refresh, and retry through outages.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use lakegate::{
    ErrorKind, Result, Table, TableHandle,
    words::listed,
    write::{Outcome, Recent, WriteOptions},
};
use lakegate_rules::OnViolation;

use crate::{
    Event, Hooks, Partition, Progress, Start, StreamOptions, StreamReport,
    batch::{Batch, PartitionBuffer},
    client::{Client, Notices, REQUEST_TIME},
    gaps,
    job::Job,
    marks::Marks,
    options::Reset,
    positions::Positions,
    reader::{Reader, UNKNOWN_END},
    settings::Settings,
    stalled_partitions::StalledPartitions,
    start,
    topic_checker::TopicChecker,
    watermarks::{Watermarks, no_leader},
};

/// How soon a request to stop is noticed.
const TICK: Duration = Duration::from_millis(100);
/// How often the ends of the topics, new partitions and the table's positions are looked up.
const WATERMARKS_EVERY: Duration = Duration::from_secs(5);
/// How often a partition that has stopped short of its end is looked into.
const PROBE_EVERY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A run that is meant to end gives up if it cannot even begin within this time.
const FIRST_CONTACT: Duration = Duration::from_secs(15);
const REPEAT_WARNING_AFTER: Duration = Duration::from_secs(30);

struct Stream<'a> {
    handle: &'a TableHandle,
    options: &'a StreamOptions,
    hooks: &'a mut dyn Hooks,
    topics: BTreeSet<&'a str>,
    reader: Reader<'a>,
    topic_checker: TopicChecker,
    reset: Reset,
    job: Job<'a>,
    positions: Positions,
    watermarks: Watermarks,
    /// When Kafka was last asked, and whether it answered.
    last_fetch: (Instant, bool),
    probed: Instant,
    began: Instant,
    /// The partitions that were last said to be read.
    announced: Vec<Partition>,
    recent: Recent,
    totals: StreamReport,
    /// When progress was last reported, and the records read by then.
    reported: (Instant, u64),
    warned: HashMap<String, Instant>,
    stalled_partitions: StalledPartitions,
}

impl<'a> Stream<'a> {
    fn new(handle: &'a TableHandle, options: &'a StreamOptions, hooks: &'a mut dyn Hooks) -> Result<Self> {
        let settings = Settings::of(options)?;
        for key in &settings.ignored {
            hooks.event(Event::Warning(&format!(
                "{key} is ignored: the table keeps the positions, and the start option sets the first"
            )));
        }
        Ok(Self {
            handle,
            options,
            hooks,
            topics: options.topics.iter().map(String::as_str).collect(),
            reader: Reader::new(Client::new(&settings)?, options),
            topic_checker: TopicChecker::new(&settings)?,
            reset: settings.reset,
            job: Job::new(options, settings.group),
            positions: Positions::new(options.pipeline()),
            watermarks: Watermarks::default(),
            last_fetch: (Instant::now(), false),
            probed: Instant::now(),
            began: Instant::now(),
            announced: Vec::new(),
            recent: Recent::default(),
            totals: StreamReport::new(),
            reported: (Instant::now(), 0),
            warned: HashMap::new(),
            stalled_partitions: StalledPartitions::default(),
        })
    }

    fn run_to_end(mut self) -> Result<StreamReport> {
        let outcome = match self.retry_with_backoff(self.options.until_end.then_some(FIRST_CONTACT), Self::begin) {
            Err(error) if error.kind() == ErrorKind::Unavailable && self.is_stopped() => Ok(()),
            begun => begun.and_then(|()| self.poll_and_commit()).and_then(|()| self.check_all_were_read()),
        };
        self.take_notices();
        Client::close_all(self.topic_checker.into_clients().chain([self.reader.client]));
        self.totals.report.version = self.totals.report.version.max(self.positions.version);
        match outcome {
            Ok(()) => Ok(self.totals),
            Err(error) if error.kind() == ErrorKind::Refused => Ok(self.totals.refused(error)),
            Err(error) => Err(error),
        }
    }

    fn begin(&mut self) -> Result<()> {
        let table = Table::find(self.handle)?;
        self.check_creation(table.as_ref())?;
        if self.job.begin(table.as_ref())? {
            self.warn("the query has changed, and goes on where the earlier one stopped; a second job needs a pipeline of its own");
        }
        self.positions.read(table.as_ref());
        self.refresh_watermarks()?;
        self.reader.client.serve()?;
        // Left to itself, the client can take a second to look for the leaders.
        self.topics.iter().try_for_each(|topic| self.reader.client.leaders(topic).map(drop))?;
        self.reader.client.has_signed_in = true;
        let asked =
            start::asked_for(self.options, self.reset, &mut self.topic_checker, &self.watermarks, &self.positions)?;
        self.positions.starts.extend(asked);
        self.close_gaps()?;
        if self.options.until_end {
            let end = |partition| self.watermarks.bounds.get(partition).map_or(UNKNOWN_END, |bounds| bounds.end);
            self.reader.ends = Some(self.watermarks.partitions().map(|it| (it.clone(), end(it))).collect());
        }
        if self.reader.client.is_in_group && !self.is_at_end() {
            self.reader.client.join(&self.topics)?;
        }
        Ok(())
    }

    /// What the first batch would find out, though that may be hours away.
    fn check_creation(&self, table: Option<&Table>) -> Result<()> {
        let creation = &self.options.write.creation;
        let Some(table) = table else { return creation.metadata(Default::default()).map(drop) };
        table.snapshot.check_writable()?;
        creation.check_properties_agree(table)?;
        creation.check_partitions_agree(table)
    }

    fn poll_and_commit(&mut self) -> Result<()> {
        let StreamOptions { max_latency, max_batch_bytes, .. } = *self.options;
        // A start such as `latest` would mean something else after a crash, and a declared schema makes a table.
        let mut due = (self.options.start != Start::Earliest || self.options.declared.is_some()).then(Instant::now);
        // `unheard_since` is the earliest that the next record can have arrived. `tried` records gave no table.
        let (mut unheard_since, mut tried) = (Instant::now(), 0);
        loop {
            self.retry_with_backoff(None, Self::follow)?;
            let (now, pending) = (Instant::now(), self.reader.pending());
            if pending > tried {
                // After a slow commit the time is already up, and the batch still needs a moment to fill.
                due.get_or_insert((unheard_since + max_latency).max(now + max_latency / 4));
            } else if due.is_none() {
                (unheard_since, tried) = (now, pending);
            }
            let is_last = self.is_stopped() || self.is_at_end();
            let is_full = self.reader.bytes() >= max_batch_bytes;
            let must_write = is_last || is_full || self.reader.may_have_gap;
            if due.is_some_and(|due| due <= now) || (must_write && pending > 0) {
                self.reader.pass_markers();
                let may_wait = !is_last && !is_full;
                let is_replaced = self.is_any_topic_replaced();
                if is_replaced == Some(true) {
                    self.reader.forget();
                    self.retry_with_backoff(None, Self::recover)?;
                    (due, tried) = (None, 0);
                    continue;
                }
                self.retry_with_backoff(None, |running| running.commit(may_wait, is_replaced.is_some()))?;
                if self.totals.report.outcome == Outcome::Refused {
                    return Ok(());
                }
                self.retry_with_backoff(None, Self::follow)?;
                (due, unheard_since, tried) = (None, now, self.reader.pending());
            }
            // A commit can show that the table is not where it was thought to be, so the end is checked again.
            if is_last && (self.is_stopped() || self.is_at_end()) {
                return Ok(());
            }
            if self.reader.may_have_gap {
                self.retry_with_backoff(None, Self::recover)?;
            } else if due.is_none() && self.last_fetch.0.elapsed() >= WATERMARKS_EVERY {
                self.retry_with_backoff(None, Self::refresh)?;
            }
            self.report_progress();
            self.reader.read(due.map_or(TICK, |due| due.saturating_duration_since(Instant::now()).min(TICK)))?;
            if self.options.until_end || due.is_none() {
                self.reader.pass_markers();
            }
            if self.probed.elapsed() >= PROBE_EVERY {
                self.pass_empty_tails()?;
            }
        }
    }

    /// The client passes empty offsets without a word, and does not say in which topic it has found an end.
    fn pass_empty_tails(&mut self) -> Result<()> {
        self.reader.pass_markers();
        match self.topic_checker.past_empty_offsets(&self.reader.drained_early(&self.watermarks), REQUEST_TIME) {
            Err(error) if error.kind() == ErrorKind::Unavailable => {}
            offsets => self.reader.pass_to(&offsets?),
        }
        self.probed = Instant::now();
        Ok(())
    }

    /// A run that is meant to end fails, with all else in the table, if it could not begin in some partition.
    fn check_all_were_read(&self) -> Result<()> {
        let unread: Vec<_> = self.reader.ends.iter().flatten().filter(|(_, end)| **end == UNKNOWN_END).collect();
        if unread.is_empty() || self.is_stopped() || self.totals.report.outcome == Outcome::Refused {
            return Ok(());
        }
        Err(no_leader(unread.into_iter().map(|(partition, _)| partition))
            .with_hint("the other partitions are in the table; run this again when their brokers are back"))
    }

    fn is_stopped(&self) -> bool {
        self.options.stop.load(Ordering::Relaxed)
    }

    /// Other members' partitions count too, so that the whole of the topics is in the table when any member ends.
    fn is_at_end(&self) -> bool {
        let is_done = |(partition, end): (&Partition, &i64)| match self.reader.buffer(partition) {
            Some(buffer) => buffer.next >= buffer.end,
            None if *end == UNKNOWN_END => self.began.elapsed() >= FIRST_CONTACT,
            None => self.positions.of(partition) >= Some(*end),
        };
        self.reader.ends.as_ref().is_some_and(|ends| ends.iter().all(is_done))
    }

    /// Repeats a step while it fails for a transient reason. Kafka is not polled meanwhile, so nothing piles up.
    fn retry_with_backoff(
        &mut self,
        limit: Option<Duration>,
        mut step: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (started, mut pause) = (Instant::now(), TICK);
        loop {
            let error = match step(self) {
                Err(error) if error.kind() == ErrorKind::Unavailable => error,
                outcome => return outcome,
            };
            self.take_notices();
            if self.is_stopped() || limit.is_some_and(|limit| started.elapsed() >= limit) {
                return Err(error);
            }
            self.warn(&format!("waiting: {error}"));
            let until = Instant::now() + pause;
            while Instant::now() < until && !self.is_stopped() {
                thread::sleep(TICK);
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Takes in what the client has reported.
    fn take_notices(&mut self) {
        let Notices { moves, log_lines, was_rebalanced } = self.reader.client.notices();
        self.reader.follow_group(moves);
        // A rebalance pauses even the partitions that stay, and drops what was fetched of them.
        self.reader.is_misplaced |= was_rebalanced;
        self.warn_of(&log_lines);
    }

    fn warn_of(&mut self, log_lines: &[String]) {
        log_lines.iter().for_each(|log_line| self.warn(&format!("Kafka: {log_line}")));
    }

    /// Brings the reader in line with the group and the table.
    fn follow(&mut self) -> Result<()> {
        self.take_notices();
        if !self.reader.client.is_in_group && self.reader.owned.len() != self.watermarks.partition_count() {
            self.reader.owned.extend(self.watermarks.partitions().cloned());
        }
        if self.reader.readable().count() > self.reader.buffers.len() {
            self.read_positions()?;
            if self.reader.readable().any(|partition| self.positions.of(partition).is_none()) {
                self.refresh_watermarks()?;
            }
        }
        self.reader.follow_table(&self.positions)?;
        // A cooperative rebalance can take partitions and give none.
        if !self.reader.readable().eq(&self.announced) {
            self.announced = self.reader.readable().cloned().collect();
            if !self.announced.is_empty() {
                self.hooks.event(Event::Reading { partitions: &self.announced, of: self.watermarks.partition_count() });
            }
        }
        Ok(())
    }

    /// The marks that a broker can answer for.
    fn marks(&self) -> Marks {
        let mut marks = self.positions.marks.clone();
        marks.retain(|partition, _| self.watermarks.bounds.contains_key(partition));
        marks
    }

    /// The client reads on in a new topic that has grown past its offsets, so each batch is checked once it is read.
    /// None if Kafka does not say: what was read is committed all the same, and a later check covers it.
    fn is_any_topic_replaced(&self) -> Option<bool> {
        let mut read: Vec<_> = self.reader.buffers.iter().filter(|buffer| buffer.next > buffer.from).collect();
        read.dedup_by_key(|buffer| buffer.partition.topic.clone());
        let marks = self.marks();
        read.iter().try_fold(false, |found, buffer| {
            Some(found || self.topic_checker.is_replaced(&buffer.partition, &marks, REQUEST_TIME).ok()?)
        })
    }

    fn commit(&mut self, may_wait: bool, is_topic_verified: bool) -> Result<()> {
        let options =
            WriteOptions { stream: Some(self.recent), history_name: "STREAMING UPDATE", ..self.options.write.clone() };
        let (buffers, cluster) = (&self.reader.buffers, self.watermarks.cluster);
        let mut batch = Batch::new(self.options, &self.job, buffers, &mut self.positions, cluster, is_topic_verified);
        let report = self.hooks.write(self.handle, &mut batch, &options)?;
        let (mut reached, marks, tombstones) = (batch.reached(), batch.marks(), batch.tombstones());
        match report.outcome {
            Outcome::Committed => {
                self.positions.stored.extend(reached.clone());
                self.positions.marks.extend(marks);
                reached.retain(|partition, _| self.reader.owned.contains(partition));
                self.reader.client.commit_group_offsets(&reached);
                self.recent.add(&report);
                self.totals.tombstones += tombstones;
            }
            // Bad records can be quarantined only by a table, and only a good one can make it. So they wait for one.
            Outcome::Refused
                if may_wait && report.version.is_none() && options.on_violation != Some(OnViolation::Fail) =>
            {
                self.warn(&format!(
                    "waiting for more records: {}",
                    report.error.iter().map(ToString::to_string).collect::<String>()
                ));
                return Ok(());
            }
            Outcome::Refused => {}
            Outcome::Skipped | Outcome::Checked => {
                self.totals.tombstones += if may_wait { 0 } else { tombstones };
                return Ok(());
            }
        }
        self.hooks.event(Event::Batch(&report));
        self.totals.add(report);
        Ok(())
    }

    fn read_positions(&mut self) -> Result<()> {
        let table = Table::find(self.handle)?;
        self.positions.read(table.as_ref());
        self.job.check(table.as_ref())
    }

    fn refresh_watermarks(&mut self) -> Result<()> {
        let is_known = self.topics.iter().all(|topic| self.positions.knows(topic));
        let watermarks = self.topic_checker.fetch_watermarks(&self.topics, is_known);
        self.last_fetch =
            (Instant::now(), watermarks.as_ref().is_ok_and(|watermarks| watermarks.leaderless.is_empty()));
        // Unless they explain a failure, they repeat the reader's or are about marks that have expired.
        let log_lines = self.topic_checker.client.notices().log_lines;
        self.watermarks = watermarks.inspect_err(|_| self.warn_of(&log_lines))?;
        self.reader.pause_leaderless(&self.watermarks);
        if !self.watermarks.leaderless.is_empty() {
            self.warn(&format!("waiting: {}", no_leader(&self.watermarks.leaderless)));
        }
        for (partition, bounds) in &self.watermarks.bounds {
            self.positions.starts.entry(partition.clone()).or_insert(bounds.first);
        }
        Ok(())
    }

    /// The positions must have been read before the watermarks.
    fn close_gaps(&mut self) -> Result<()> {
        let watermarks = self.topic_checker.widened(&self.watermarks, |partition| self.positions.of(partition))?;
        for (partition, start) in &mut self.positions.starts {
            // Nothing is stored for a start, so nothing was promised.
            let bounds = watermarks.bounds.get(partition);
            *start = bounds.filter(|it| !(it.first..=it.end).contains(start)).map_or(*start, |it| it.first);
        }
        let found =
            gaps::find(&self.positions, &watermarks, &self.topic_checker.compare(&self.marks(), FIRST_CONTACT)?);
        if !found.is_empty() {
            for gap in gaps::resolve(self.handle, self.options, &found, &watermarks)? {
                self.hooks.event(Event::Warning(&format!("accepted a gap: {gap}")));
            }
            self.read_positions()?;
        }
        self.reader.resume(&self.watermarks);
        Ok(())
    }

    /// The client stops a partition whose position it cannot fetch.
    fn recover(&mut self) -> Result<()> {
        self.read_positions()?;
        self.refresh_watermarks()?;
        self.close_gaps()?;
        (self.reader.may_have_gap, self.reader.is_misplaced) = (false, true);
        self.follow()
    }

    /// Finds new partitions, the lag, and positions that a restore or another process has moved.
    fn refresh(&mut self) -> Result<()> {
        self.read_positions()?;
        let cluster = self.watermarks.cluster;
        match self.refresh_watermarks() {
            // The partitions that can be read are read meanwhile.
            Err(error) if error.kind() == ErrorKind::Unavailable => self.warn(&format!("waiting: {error}")),
            Err(error) => return Err(error),
            Ok(()) if cluster != self.watermarks.cluster => self.reader.may_have_gap = true,
            Ok(()) if self.reader.paused.iter().any(|it| self.watermarks.bounds.contains_key(it)) => {
                self.reader.may_have_gap = true;
            }
            Ok(()) => self.warn_of_stalled_partitions(),
        }
        self.follow()
    }

    fn warn_of_stalled_partitions(&mut self) {
        self.stalled_partitions.watch(&self.reader.owned, &self.positions, &self.watermarks);
        let stalled = self.stalled_partitions.stalled(self.options.max_latency);
        if !stalled.is_empty() {
            let cause = "every member of a group must write to the same table, under the same pipeline";
            self.warn(&format!("no process is writing the records of {}: {cause}", listed(&stalled)));
        }
    }

    fn report_progress(&mut self) {
        let (elapsed, read) = (self.reported.0.elapsed(), self.totals.report.read);
        if elapsed < self.options.progress_every {
            return;
        }
        let behind = |buffer: &PartitionBuffer| {
            self.watermarks
                .bounds
                .get(&buffer.partition)
                .map_or(0, |bounds| bounds.end)
                .max(buffer.next)
                .abs_diff(buffer.from)
        };
        self.hooks.event(Event::Progress(&Progress {
            records_per_second: (read - self.reported.1) as f64 / elapsed.as_secs_f64(),
            lag: (self.last_fetch.1 && !self.reader.buffers.is_empty())
                .then(|| self.reader.buffers.iter().map(behind).sum()),
            totals: self.totals.clone(),
        }));
        self.reported = (Instant::now(), read);
    }

    /// Warnings that differ only in their numbers count as the same.
    fn warn(&mut self, text: &str) {
        self.warned.retain(|_, at| at.elapsed() < REPEAT_WARNING_AFTER);
        let gist = text.replace(|letter: char| letter.is_ascii_digit(), "");
        if let Entry::Vacant(unsaid) = self.warned.entry(gist) {
            unsaid.insert(Instant::now());
            self.hooks.event(Event::Warning(text));
        }
    }
}

/// Streams until it is stopped, reaches the end that was asked for, or the table refuses a batch.
pub fn stream(handle: &TableHandle, options: &StreamOptions, hooks: &mut dyn Hooks) -> Result<StreamReport> {
    Stream::new(handle, options, hooks)?.run_to_end()
}
