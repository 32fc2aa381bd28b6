//! Kafka as a source of the micro-batch driver: its groups, watermarks, gaps and topic checks.

use std::{
    collections::BTreeSet,
    mem,
    time::{Duration, Instant},
};

use lakegate::{
    Code, ErrorKind, OptionName, Result, Table, TableHandle,
    stream::{self, Event, EventLog, Observer, Pending, START_TIMEOUT, StreamReport, StreamSource, Written},
    text,
    words::listed,
    write::{Outcome, Report, Source},
};

use crate::{
    Partition, Start, StreamOptions,
    batch::{Batch, PartitionBuffer},
    client::{Client, Notices, REQUEST_TIME},
    gaps,
    job::Job,
    marks::Marks,
    options::Reset,
    positions::Positions,
    reader::{Reader, UNKNOWN_END},
    router::Router,
    settings::Settings,
    stalled_partitions::StalledPartitions,
    start,
    topic_checker::TopicChecker,
    watermarks::{Watermarks, no_leader},
};

/// How often the ends of the topics, new partitions and the table's positions are looked up.
const WATERMARKS_EVERY: Duration = Duration::from_secs(5);
/// How often a partition that has stopped short of its end is looked into.
const PROBE_EVERY: Duration = Duration::from_secs(1);

/// Streams until it is stopped, reaches the end that was asked for, or the table refuses a batch.
pub fn stream(handle: &TableHandle, options: &StreamOptions, observer: &mut dyn Observer) -> Result<StreamReport> {
    stream_routed(handle, options, None, observer)
}

/// With a router, the table gets only the messages that are no other table's.
pub(crate) fn stream_routed(
    handle: &TableHandle,
    options: &StreamOptions,
    router: Option<&mut Router<'_>>,
    observer: &mut dyn Observer,
) -> Result<StreamReport> {
    let mut route = router.map(|router| {
        move |buffers: &[PartitionBuffer], cluster, is_verified| {
            router.write((handle, options), buffers, cluster, is_verified)
        }
    });
    let mut source =
        KafkaSource { route: route.as_mut().map(|route| route as _), ..KafkaSource::new(handle, options)? };
    let totals = stream::run(handle, &mut source, options.batching, &options.write, &options.stop, observer);
    Client::close_all(source.topic_checker.into_clients().chain([source.reader.client]));
    totals
}

type Route<'a> = &'a mut dyn FnMut(&[PartitionBuffer], Option<i64>, bool) -> Result<Vec<PartitionBuffer>>;

struct KafkaSource<'a> {
    route: Option<Route<'a>>,
    handle: &'a TableHandle,
    options: &'a StreamOptions,
    topics: BTreeSet<&'a str>,
    reader: Reader<'a>,
    topic_checker: TopicChecker,
    reset: Reset,
    /// The user's settings that have no effect, until that has been logged.
    ignored_settings: Vec<String>,
    job: Job<'a>,
    positions: Positions,
    watermarks: Watermarks,
    watermarks_asked: Instant,
    /// Whether every partition's leader answered then.
    are_ends_known: bool,
    /// Whether Kafka confirmed the topics after the sealed batch was read.
    is_topic_verified: bool,
    probed: Instant,
    began: Instant,
    /// The partitions that were last logged as being read.
    announced: Vec<Partition>,
    stalled_partitions: StalledPartitions,
}

impl StreamSource for KafkaSource<'_> {
    fn start(&mut self, table: Option<&Table>, log: &mut EventLog<'_>) -> Result<()> {
        for key in mem::take(&mut self.ignored_settings) {
            let start = OptionName::Start;
            log.warn(text!("{key} is ignored: the table keeps the positions, and {start} sets the first", start));
        }
        if self.job.begin(table)? {
            log.warn(text!(
                "the query has changed, and goes on where the earlier one stopped; a second job needs its own {pipeline}",
                pipeline = OptionName::Pipeline
            ));
        }
        self.positions.read(table);
        self.refresh_watermarks(log)?;
        self.reader.client.serve()?;
        // Left to itself, the client can take a second to look for the leaders.
        self.topics.iter().try_for_each(|topic| self.reader.client.leaders(topic).map(drop))?;
        self.reader.client.is_authenticated = true;
        let asked = start::asked_for(
            &self.options.kafka,
            self.reset,
            &mut self.topic_checker,
            &self.watermarks,
            &self.positions,
        )?;
        self.positions.starts.extend(asked);
        self.close_gaps(log)?;
        if self.options.batching.until_end {
            let end = |partition| self.watermarks.bounds.get(partition).map_or(UNKNOWN_END, |bounds| bounds.end);
            self.reader.ends = Some(self.watermarks.partitions().map(|it| (it.clone(), end(it))).collect());
        }
        if self.reader.client.is_in_group && !self.is_at_end() {
            self.reader.client.join(&self.topics)?;
        }
        Ok(())
    }

    /// A start such as `latest` would mean something else after a crash, and a declared schema makes a table.
    fn commits_at_start(&self) -> bool {
        self.options.kafka.start != Start::Earliest || self.options.declared.is_some()
    }

    fn poll(&mut self, time: Duration, is_idle: bool, log: &mut EventLog<'_>) -> Result<()> {
        if self.reader.may_have_gap {
            self.recover(log)?;
        } else if is_idle && self.watermarks_asked.elapsed() >= WATERMARKS_EVERY {
            self.refresh(log)?;
        }
        self.reader.read(time)?;
        if self.options.batching.until_end || is_idle {
            self.reader.pass_markers();
        }
        if self.probed.elapsed() >= PROBE_EVERY {
            self.pass_empty_tails()?;
        }
        Ok(())
    }

    /// It follows the group too.
    fn align(&mut self, log: &mut EventLog<'_>) -> Result<()> {
        self.take_notices(log);
        if !self.reader.client.is_in_group && self.reader.owned.len() != self.watermarks.partition_count() {
            self.reader.owned.extend(self.watermarks.partitions().cloned());
        }
        if self.reader.readable().count() > self.reader.buffers.len() {
            self.read_positions()?;
            if self.reader.readable().any(|partition| self.positions.of(partition).is_none()) {
                self.refresh_watermarks(log)?;
            }
        }
        self.reader.follow_table(&self.positions)?;
        // A cooperative rebalance can take partitions and give none.
        if !self.reader.readable().eq(&self.announced) {
            self.announced = self.reader.readable().cloned().collect();
            if !self.announced.is_empty() {
                let partitions: Vec<_> = self.announced.iter().map(Partition::to_string).collect();
                log.emit(Event::Reading { partitions: &partitions, of: self.watermarks.partition_count() });
            }
        }
        Ok(())
    }

    fn pending(&self) -> Pending {
        Pending {
            positions: self.reader.pending(),
            bytes: self.reader.bytes(),
            blocks_reading: self.reader.may_have_gap,
        }
    }

    /// Other members' partitions count too, so that the whole of the topics is in the table when any member ends.
    fn is_at_end(&self) -> bool {
        let is_done = |(partition, end): (&Partition, &i64)| match self.reader.buffer(partition) {
            Some(buffer) => buffer.next >= buffer.end,
            None if *end == UNKNOWN_END => self.began.elapsed() >= START_TIMEOUT,
            None => self.positions.of(partition) >= Some(*end),
        };
        self.reader.ends.as_ref().is_some_and(|ends| ends.iter().all(is_done))
    }

    fn seal(&mut self) -> bool {
        self.reader.pass_markers();
        let is_replaced = self.is_any_topic_replaced();
        self.is_topic_verified = is_replaced.is_some();
        if is_replaced == Some(true) {
            self.reader.forget();
        }
        is_replaced != Some(true)
    }

    fn write(&mut self, write: &mut dyn FnMut(&mut dyn Source) -> Result<Report>) -> Result<Written> {
        let (buffers, cluster, is_verified) = (&self.reader.buffers, self.watermarks.cluster, self.is_topic_verified);
        let unrouted = self.route.as_mut().map(|route| route(buffers, cluster, is_verified)).transpose()?;
        let buffers = unrouted.as_ref().unwrap_or(buffers);
        let mut batch = Batch::new(self.options, &self.job, buffers, &mut self.positions, cluster, is_verified);
        let report = write(&mut batch)?;
        let (mut reached, marks, tombstones) = (batch.reached(), batch.marks(), batch.tombstones());
        if report.outcome == Outcome::Committed {
            self.positions.stored.extend(reached.clone());
            self.positions.marks.extend(marks);
            reached.retain(|partition, _| self.reader.owned.contains(partition));
            self.reader.client.commit_group_offsets(&reached);
        }
        Ok(Written { report, tombstones })
    }

    fn lag(&self) -> Option<u64> {
        let behind = |buffer: &PartitionBuffer| {
            let end = self.watermarks.bounds.get(&buffer.partition).map_or(0, |bounds| bounds.end);
            end.max(buffer.next).abs_diff(buffer.from)
        };
        (self.are_ends_known && !self.reader.buffers.is_empty()).then(|| self.reader.buffers.iter().map(behind).sum())
    }

    fn table_version(&self) -> Option<u64> {
        self.positions.version
    }

    /// A partition that never had a leader was not read.
    fn check_complete(&self) -> Result<()> {
        let unread: Vec<_> = self.reader.ends.iter().flatten().filter(|(_, end)| **end == UNKNOWN_END).collect();
        if unread.is_empty() {
            return Ok(());
        }
        Err(no_leader(unread.into_iter().map(|(partition, _)| partition))
            .with_hint("the other partitions are in the table; run this again when their brokers are back"))
    }

    fn take_notices(&mut self, log: &mut EventLog<'_>) {
        let Notices { moves, log_lines, was_rebalanced } = self.reader.client.notices();
        self.reader.follow_group(moves);
        // A rebalance pauses even the partitions that stay, and drops what was fetched of them.
        self.reader.needs_seek |= was_rebalanced;
        warn_of(log, &log_lines);
    }
}

impl<'a> KafkaSource<'a> {
    fn new(handle: &'a TableHandle, options: &'a StreamOptions) -> Result<Self> {
        let settings = Settings::of(&options.kafka)?;
        Ok(Self {
            route: None,
            handle,
            options,
            topics: options.kafka.topics.iter().map(String::as_str).collect(),
            reader: Reader::new(Client::new(&settings)?, options)?,
            topic_checker: TopicChecker::new(&settings)?,
            reset: settings.reset,
            ignored_settings: settings.ignored,
            job: Job::new(options, settings.group),
            positions: Positions::new(options.kafka.pipeline()),
            watermarks: Watermarks::default(),
            watermarks_asked: Instant::now(),
            are_ends_known: false,
            is_topic_verified: false,
            probed: Instant::now(),
            began: Instant::now(),
            announced: Vec::new(),
            stalled_partitions: StalledPartitions::default(),
        })
    }

    /// The client passes empty offsets silently, and does not say in which topic it has found an end.
    fn pass_empty_tails(&mut self) -> Result<()> {
        self.reader.pass_markers();
        match self.topic_checker.past_empty_offsets(&self.reader.drained_early(&self.watermarks), REQUEST_TIME) {
            Err(error) if error.kind() == ErrorKind::Unavailable => {}
            offsets => self.reader.pass_to(&offsets?),
        }
        self.probed = Instant::now();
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

    fn read_positions(&mut self) -> Result<()> {
        let table = Table::find(self.handle)?;
        self.positions.read(table.as_ref());
        self.job.check(table.as_ref())
    }

    fn refresh_watermarks(&mut self, log: &mut EventLog<'_>) -> Result<()> {
        let is_known = self.topics.iter().all(|topic| self.positions.knows(topic));
        let watermarks = self.topic_checker.fetch_watermarks(&self.topics, is_known);
        self.watermarks_asked = Instant::now();
        self.are_ends_known = watermarks.as_ref().is_ok_and(|watermarks| watermarks.leaderless.is_empty());
        // Unless they explain a failure, they repeat the reader's or are about marks that have expired.
        let log_lines = self.topic_checker.client.notices().log_lines;
        self.watermarks = watermarks.inspect_err(|_| warn_of(log, &log_lines))?;
        self.reader.pause_leaderless(&self.watermarks);
        if !self.watermarks.leaderless.is_empty() {
            log.waiting(&no_leader(&self.watermarks.leaderless));
        }
        for (partition, bounds) in &self.watermarks.bounds {
            self.positions.starts.entry(partition.clone()).or_insert(bounds.first);
        }
        Ok(())
    }

    /// The positions must have been read before the watermarks.
    fn close_gaps(&mut self, log: &mut EventLog<'_>) -> Result<()> {
        let watermarks = self.topic_checker.widened(&self.watermarks, |partition| self.positions.of(partition))?;
        for (partition, start) in &mut self.positions.starts {
            // Nothing is stored for a start, so nothing was promised.
            let bounds = watermarks.bounds.get(partition);
            *start = bounds.filter(|it| !(it.first..=it.end).contains(start)).map_or(*start, |it| it.first);
        }
        let found =
            gaps::find(&self.positions, &watermarks, &self.topic_checker.compare(&self.marks(), START_TIMEOUT)?);
        if !found.is_empty() {
            for gap in gaps::resolve(self.handle, self.options, &found, &watermarks)? {
                log.emit(Event::Warning { text: &text!("accepted a gap: {gap}"), code: Some(Code::StreamGap) });
            }
            self.read_positions()?;
        }
        self.reader.resume(&self.watermarks);
        Ok(())
    }

    /// The client stops a partition whose position it cannot fetch.
    fn recover(&mut self, log: &mut EventLog<'_>) -> Result<()> {
        self.read_positions()?;
        self.refresh_watermarks(log)?;
        self.close_gaps(log)?;
        (self.reader.may_have_gap, self.reader.needs_seek) = (false, true);
        self.align(log)
    }

    /// Finds new partitions, the lag, and positions that a restore or another process has moved.
    fn refresh(&mut self, log: &mut EventLog<'_>) -> Result<()> {
        let interval = WATERMARKS_EVERY.max(self.options.batching.max_latency);
        if lakegate_delta::Snapshot::poll(self.handle, interval)?.map(|it| it.version()) != self.positions.version {
            self.read_positions()?;
        }
        let cluster = self.watermarks.cluster;
        match self.refresh_watermarks(log) {
            // The partitions that can be read are read meanwhile.
            Err(error) if error.kind() == ErrorKind::Unavailable => log.waiting(&error),
            Err(error) => return Err(error),
            Ok(()) if cluster != self.watermarks.cluster => self.reader.may_have_gap = true,
            Ok(()) if self.reader.paused.iter().any(|it| self.watermarks.bounds.contains_key(it)) => {
                self.reader.may_have_gap = true;
            }
            Ok(()) => self.warn_of_stalled_partitions(log),
        }
        self.align(log)
    }

    fn warn_of_stalled_partitions(&mut self, log: &mut EventLog<'_>) {
        self.stalled_partitions.watch(&self.reader.owned, &self.positions, &self.watermarks);
        let stalled = self.stalled_partitions.stalled(self.options.batching.max_latency);
        if !stalled.is_empty() {
            let cause = "every member of a group must write to the same table, under the same pipeline";
            log.warn(format!("no process is writing the records of {}: {cause}", listed(&stalled)));
        }
    }
}

fn warn_of(log: &mut EventLog<'_>, log_lines: &[String]) {
    log_lines.iter().for_each(|log_line| log.warn(format!("Kafka: {log_line}")));
}
