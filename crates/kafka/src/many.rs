//! One process for many topics and tables. Each table has a stream of its own, so one that fails holds up no other.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, Scope, ScopedJoinHandle},
    time::{Duration, Instant},
};

use lakegate::{
    Context, Error, OptionName, Result, error,
    jobs::report_failure,
    stream::{Event, START_TIMEOUT, StreamReport},
    text,
};
use serde::Serialize;

use crate::{
    StreamOptions,
    client::Client,
    router::{Observers, Router, check_table_count},
    settings::Settings,
    source::{stream, stream_routed},
    table_names::{needs_events, topics_by_table},
};

const LIST_TOPICS_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(50);
/// The MiB that the batches of all tables share.
const SHARED_BATCH_MIB: usize = 256;

/// What a stream did to one of its tables. One that failed has an `error`.
#[derive(Debug, Clone, Serialize)]
pub struct StreamedTable {
    pub table: String,
    #[serde(flatten)]
    pub totals: StreamReport,
}

struct Worker<'scope> {
    topics: Vec<String>,
    stop: Arc<AtomicBool>,
    thread: ScopedJoinHandle<'scope, Vec<(String, StreamReport)>>,
}

struct Supervisor<'scope, 'env> {
    context: &'env Context,
    location: &'env str,
    options: &'env StreamOptions,
    observers: Observers<'env>,
    workers: BTreeMap<String, Worker<'scope>>,
    /// The locations whose streams have failed, and when.
    failed: BTreeMap<String, Instant>,
    totals: BTreeMap<String, StreamReport>,
}

/// Streams into every table that `location` stands for, until it is stopped, reaches the end that was asked for, or all
/// have failed.
pub fn stream_many(
    context: &Context,
    location: &str,
    options: &StreamOptions,
    observers: Observers<'_>,
) -> Result<Vec<StreamedTable>> {
    if needs_events(location) && options.changes.is_none() {
        let format = OptionName::Format.is("debezium-json");
        return Err(error!(InvalidOption, "{{database}} and {{table}} need change events, as with {format}", format));
    }
    if needs_events(location) && options.kafka.accept_gap {
        return Err(error!(InvalidOption, "a stream into {location} cannot accept a gap", location)
            .with_hint(text!("read all that Kafka has under a new {pipeline}", pipeline = OptionName::Pipeline)));
    }
    let lister =
        options.kafka.topic_pattern.is_some().then(|| Client::new(&Settings::of(&options.kafka)?)).transpose()?;
    let (ended, totals) = thread::scope(|scope| {
        let (workers, failed, totals) = Default::default();
        let mut supervisor = Supervisor { context, location, options, observers, workers, failed, totals };
        let ended = supervisor.run(scope, lister.as_ref());
        supervisor.end(|_, _| true);
        (ended, supervisor.totals)
    });
    Client::close_all(lister);
    ended.map(|()| totals.into_iter().map(|(table, totals)| StreamedTable { table, totals }).collect())
}

impl<'scope, 'env> Supervisor<'scope, 'env> {
    fn run(&mut self, scope: &'scope Scope<'scope, 'env>, lister: Option<&Client>) -> Result<()> {
        let (until_end, began) = (self.options.batching.until_end, Instant::now());
        let mut listed = None::<Instant>;
        while !self.options.stop.load(Ordering::Relaxed) {
            if listed.is_none_or(|listed| !until_end && listed.elapsed() >= LIST_TOPICS_EVERY) {
                match self.topics(lister) {
                    Err(error) if error.is_transient() && !(until_end && began.elapsed() >= START_TIMEOUT) => {
                        tracing::warn!(event = "warning", code = error.code().name(), "waiting: {error}");
                        thread::sleep(TICK * 10);
                        continue;
                    }
                    topics => self.start(scope, topics?)?,
                }
                listed = Some(Instant::now());
            }
            self.end(|_, worker| worker.thread.is_finished());
            if self.workers.is_empty() && (until_end || !self.failed.is_empty()) {
                break;
            }
            thread::sleep(TICK);
        }
        Ok(())
    }

    fn topics(&self, lister: Option<&Client>) -> Result<Vec<String>> {
        let mut topics = self.options.kafka.topics.clone();
        if let Some((lister, pattern)) = lister.zip(self.options.kafka.topic_pattern.as_ref()) {
            // Kafka's own topics start with two underscores.
            topics
                .extend(lister.topics()?.into_iter().filter(|name| pattern.is_match(name) && !name.starts_with("__")));
        }
        if topics.is_empty() && self.options.batching.until_end {
            return Err(error!(NoSuchTopic, "no topic matches {option}", option = OptionName::of("topic_pattern"))
                .with_hint("it is a regular expression for the whole name, such as app_.*"));
        }
        topics.sort();
        topics.dedup();
        Ok(topics)
    }

    /// Starts a stream for each table that has none, and again for each whose topics have changed.
    fn start(&mut self, scope: &'scope Scope<'scope, 'env>, topics: Vec<String>) -> Result<()> {
        let wanted = topics_by_table(self.location, topics)?;
        check_table_count(wanted.len(), self.options)?;
        self.end(|location, worker| wanted.get(location) != Some(&worker.topics));
        self.failed.retain(|_, at| at.elapsed() < RETRY_AFTER);
        let share = (SHARED_BATCH_MIB / wanted.len().max(1)).max(4) as u16;
        for (location, topics) in wanted {
            if self.workers.contains_key(&location) || self.failed.contains_key(&location) {
                continue;
            }
            let mut options = StreamOptions { stop: Arc::default(), ..self.options.clone() };
            (options.kafka.topics, options.kafka.topic_pattern) = (topics.clone(), None);
            if location != self.location {
                options.batching.max_batch = options.batching.max_batch.min(share);
            }
            let (context, observers, own, stop) =
                (self.context, self.observers, location.clone(), options.stop.clone());
            let thread = scope.spawn(move || work(context, &own, &options, observers));
            self.workers.insert(location, Worker { topics, stop, thread });
        }
        Ok(())
    }

    /// Stops these streams, and adds up what they did.
    fn end(&mut self, is_chosen: impl Fn(&String, &Worker<'_>) -> bool) {
        let ending: Vec<_> = self.workers.extract_if(.., |location, worker| is_chosen(location, worker)).collect();
        ending.iter().for_each(|(_, worker)| worker.stop.store(true, Ordering::Relaxed));
        for (location, worker) in ending {
            for (table, more) in worker.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                self.failed.extend(more.report.error.is_some().then(|| (location.clone(), Instant::now())));
                self.totals.entry(table).or_default().join(more);
            }
        }
    }
}

fn work(
    context: &Context,
    location: &str,
    options: &StreamOptions,
    observers: Observers<'_>,
) -> Vec<(String, StreamReport)> {
    let (mut router, mut own) = (Router::new(location, options, observers), location.to_owned());
    let mut run = || -> Result<StreamReport> {
        let (handle, routed) = match needs_events(location) {
            true => router.unrouted(context).map(|(handle, options)| (handle, Some(options)))?,
            false => (context.table(location)?, None),
        };
        let mut observer = observers(&handle);
        own = handle.location().to_owned();
        let ended = match &routed {
            Some(options) => stream_routed(&handle, options, Some(&mut router), &mut *observer),
            None => stream(&handle, options, &mut *observer),
        };
        let mut warn = |error: &Error| {
            observer.event(Event::Warning {
                text: &text!("the stream has stopped: {cause}", cause = error.message()),
                code: Some(error.code()),
            });
        };
        ended.inspect(|totals| totals.report.error.iter().for_each(&mut warn)).inspect_err(|error| {
            warn(error);
            report_failure(&handle, "stream", error);
        })
    };
    let totals = run().unwrap_or_else(|error| StreamReport::new().refused(error));
    router.into_totals().chain([(own, totals)]).collect()
}
