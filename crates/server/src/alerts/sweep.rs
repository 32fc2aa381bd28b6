//! One poll of every table.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, TimeDelta, Utc};
use lakegate::{
    Result, Table, TableHandle, error,
    events::{Activity, Event, SummedRefusals},
    warehouse::tables_besides,
    watch::{WatchPosition, add_examples},
};
use lakegate_alerts::{Deliveries, Dispatcher};

use super::state::State;
use crate::{
    Config,
    metrics::{Backlog, Counters},
    shares::{Shares, broken_shares},
    warehouse::Warehouse,
};

/// New tables are looked for at most this often, and for at most a tenth of the time.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
/// How far a writer's clock may be behind, for the first commits of a new table to raise alerts.
const CLOCK_SLACK: TimeDelta = TimeDelta::minutes(5);
/// Commits that raise nothing can be read again after a restart, so they are not worth a write each.
const IDLE_SAVE_INTERVAL: Duration = Duration::from_secs(60);
/// Someone pays for each request to object storage. So a quiet table there rests between polls, this long for each
/// table of the warehouse, and an idle server makes as many requests for any number of tables.
const REST_PER_TABLE: Duration = Duration::from_millis(150);
const QUIET_AFTER: Duration = Duration::from_secs(300);
const TABLES_PER_THREAD: usize = 8;
const MOST_THREADS: usize = 16;

pub struct Watcher {
    warehouse: Warehouse,
    shares: Arc<Shares>,
    /// By the table's folder.
    pub tables: BTreeMap<String, Watched>,
    pub(crate) refusals: Option<SummedRefusals>,
    dispatchers: Vec<(String, Dispatcher)>,
    wants_values: bool,
    rest_per_table: Duration,
    horizon: DateTime<Utc>,
    broken_shares: BTreeMap<String, String>,
    last_sweep: Option<Instant>,
    /// When it began, and how long it took.
    last_discovery: Option<(Instant, Duration)>,
    /// By what was being done, the failure that the log already has.
    logged: HashMap<String, String>,
    saved: Option<(Instant, Vec<u64>)>,
    unsaved: Unsaved,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unsaved {
    Nothing,
    Positions,
    Alerts,
}

pub struct Watched {
    pub name: String,
    pub handle: TableHandle,
    /// None until the table could be read.
    pub position: Option<WatchPosition>,
    pub counters: Counters,
    pub is_unreadable: bool,
    /// The shares that have it, and whether their recipients are refused.
    pub shares: Vec<(String, bool)>,
    shares_checked: Option<(String, u64)>,
    backlog: Option<(String, Backlog)>,
    last_poll: Option<Instant>,
    last_activity: Option<Instant>,
}

impl Watched {
    fn new(warehouse: &Warehouse, folder: &str, position: Option<WatchPosition>) -> Result<Self> {
        Ok(Self {
            name: if folder.is_empty() { ".".into() } else { folder.replace('/', ".") },
            handle: warehouse.context().table(&warehouse.root().describe(folder))?,
            position,
            counters: Counters::default(),
            is_unreadable: false,
            shares: Vec::new(),
            shares_checked: None,
            backlog: None,
            last_poll: None,
            last_activity: None,
        })
    }

    /// After a rest, only a thorough poll will do: the table may have been made again.
    fn is_due(&self, rest: Duration, is_thorough: bool) -> bool {
        let is_busy = self.last_activity.is_some_and(|time| time.elapsed() < QUIET_AFTER);
        let has_rested = self.last_poll.is_none_or(|time| time.elapsed() >= rest);
        rest.is_zero() || is_busy || self.is_unreadable || (is_thorough && has_rested)
    }

    fn identity(&self) -> Option<(String, u64)> {
        self.position.as_ref().and_then(|position| Some((position.table_id().to_owned(), position.version()?)))
    }

    /// The backlog. It is read again only when the table has moved.
    pub fn backlog(&mut self) -> Option<Backlog> {
        let (id, version) = self.identity()?;
        if !self.backlog.as_ref().is_some_and(|(known, backlog)| *known == id && backlog.version >= version) {
            self.backlog = Backlog::read(&self.handle).ok().map(|backlog| (id, backlog));
        }
        self.backlog.as_ref().map(|(_, backlog)| *backlog)
    }

    /// Adds what happened since the last poll to `found`, and says whether the table is still there.
    fn poll(&mut self, horizon: DateTime<Utc>, is_thorough: bool, found: &mut Vec<Activity>) -> Result<bool> {
        match &mut self.position {
            None if is_thorough => self.position = WatchPosition::starting(&self.handle, horizon)?,
            None => return Ok(true),
            Some(position) if is_thorough => match position.realign(&self.handle, horizon)? {
                Some(missed) => found.extend(missed),
                None => self.position = None,
            },
            Some(_) => {}
        }
        let Some(position) = &mut self.position else { return Ok(false) };
        found.extend(position.advance(&self.handle)?);
        self.last_poll = Some(Instant::now());
        if !found.is_empty() {
            self.last_activity = self.last_poll;
        }
        Ok(true)
    }
}

impl Watcher {
    pub fn new(config: &Config, warehouse: &Warehouse, shares: Arc<Shares>) -> Result<Self> {
        let destinations = config.alerts.iter().map(|alert| Ok((alert.url_env.clone(), alert.destination()?)));
        let destinations = destinations.collect::<Result<Vec<_>>>()?;
        // Metrics count from the start, so without alerts nothing is kept, and the warehouse may be read-only.
        let mut state = if destinations.is_empty() { State::new() } else { State::read(warehouse.root())? };
        let mut dispatchers: Vec<(String, Dispatcher)> = Vec::new();
        for (name, destination) in destinations {
            if dispatchers.iter().any(|(earlier, _)| *earlier == name) {
                return Err(error!(InvalidConfiguration, "two alerts have the url_env {name}", name));
            }
            let outbox = state.outboxes.remove(&name).unwrap_or_default();
            dispatchers.push((name.clone(), Dispatcher::spawn(Some(name), destination, outbox)));
        }
        let watched = |(folder, position): (String, WatchPosition)| {
            Ok((folder.clone(), Watched::new(warehouse, &folder, Some(position))?))
        };
        let may_rest = config.watch.interval.is_none() && !warehouse.root().is_on_disk();
        let mut watcher = Self {
            warehouse: warehouse.clone(),
            shares,
            tables: state.positions.into_iter().map(watched).collect::<Result<_>>()?,
            last_sweep: None,
            refusals: None,
            dispatchers,
            wants_values: config.alerts.iter().any(|alert| alert.values),
            rest_per_table: if may_rest { REST_PER_TABLE } else { Duration::ZERO },
            horizon: state.horizon,
            broken_shares: state.broken_shares,
            last_discovery: None,
            logged: HashMap::new(),
            saved: None,
            unsaved: Unsaved::Alerts,
        };
        watcher.save();
        Ok(watcher)
    }

    pub fn deliveries(&self) -> impl Iterator<Item = (&str, Deliveries)> {
        self.dispatchers.iter().map(|(name, dispatcher)| (name.as_str(), dispatcher.deliveries()))
    }

    pub(crate) fn sweep(&mut self) {
        self.sweep_with(DISCOVERY_INTERVAL, self.rest_per_table.mul_f64(self.tables.len() as f64));
    }

    /// Takes in all that happened before `time`. Callers that wait together share one sweep.
    pub fn catch_up(&mut self, time: Instant) {
        if self.last_sweep < Some(time) {
            self.sweep_with(Duration::ZERO, Duration::ZERO);
        }
    }

    fn sweep_with(&mut self, discovery_interval: Duration, rest: Duration) {
        self.last_sweep = Some(Instant::now());
        self.refusals.iter().for_each(SummedRefusals::flush);
        let is_due = |(began, took): (Instant, Duration)| began.elapsed() >= discovery_interval.max(took * 10);
        let (horizon, is_thorough) = (self.horizon, self.last_discovery.is_none_or(is_due));
        if is_thorough {
            self.discover();
        }
        for (folder, found, outcome) in self.poll_all(is_thorough, rest, horizon) {
            if let Ok(false) = outcome {
                self.tables.remove(&folder);
                continue;
            }
            let outcome = outcome.and_then(|_| self.check_shares(&folder));
            let Some(table) = self.tables.get_mut(&folder) else { continue };
            table.is_unreadable = outcome.is_err() || table.position.is_none();
            found.iter().for_each(|activity| table.counters.count(activity));
            if table.position.is_some() || is_thorough {
                let name = table.name.clone();
                self.log_once(format!("watch {name}"), Some(&name), outcome);
            }
            self.unsaved = self.unsaved.max(if found.is_empty() { Unsaved::Nothing } else { Unsaved::Positions });
            self.post(&folder, found.into_iter().flat_map(|activity| activity.events));
        }
        self.save();
    }

    pub(crate) fn finish(&mut self) {
        self.refusals = None;
        self.unsaved = Unsaved::Alerts;
        self.sweep_with(DISCOVERY_INTERVAL, Duration::ZERO);
    }

    fn discover(&mut self) {
        let (started, horizon, mut failures) = (Instant::now(), Utc::now() - CLOCK_SLACK, Vec::new());
        let is_known = |folder: &str| self.tables.contains_key(folder);
        // A folder that cannot be listed, such as lost+found, hides no other.
        let found = tables_besides(self.warehouse.root(), is_known, |error| {
            failures.push(error);
            Ok(())
        });
        for folder in found.unwrap_or_default() {
            match Watched::new(&self.warehouse, &folder, None) {
                Ok(table) => drop(self.tables.insert(folder, table)),
                Err(error) => failures.push(error),
            }
        }
        self.horizon = self.horizon.max(horizon);
        self.last_discovery = Some((started, started.elapsed()));
        self.log_once("look for tables".into(), None, failures.into_iter().next().map_or(Ok(()), Err));
    }

    /// On several threads, since on S3 a poll is mostly waiting.
    fn poll_all(
        &mut self,
        is_thorough: bool,
        rest: Duration,
        horizon: DateTime<Utc>,
    ) -> Vec<(String, Vec<Activity>, Result<bool>)> {
        let poll = |(folder, table): &mut (&String, &mut Watched)| {
            let mut found = Vec::new();
            let outcome = table.poll(horizon, is_thorough, &mut found);
            ((*folder).clone(), found, outcome)
        };
        let mut tables: Vec<_> = self.tables.iter_mut().filter(|(_, table)| table.is_due(rest, is_thorough)).collect();
        let share = tables.len().div_ceil(MOST_THREADS).max(TABLES_PER_THREAD);
        std::thread::scope(|scope| {
            let start = |part| scope.spawn(move || <[_]>::iter_mut(part).map(poll).collect::<Vec<_>>());
            let threads: Vec<_> = tables.chunks_mut(share).map(start).collect();
            threads.into_iter().flat_map(|thread| thread.join().unwrap_or_default()).collect()
        })
    }

    /// Tells the owner when a table can no longer be shared, without waiting for a recipient to find out.
    fn check_shares(&mut self, folder: &str) -> Result<()> {
        let Some(table) = self.tables.get_mut(folder).filter(|table| table.identity() != table.shares_checked) else {
            return Ok(());
        };
        let verdicts = broken_shares(&self.shares, folder, &table.handle)?;
        table.shares = verdicts.iter().map(|(share, event)| (share.clone(), event.is_some())).collect();
        table.shares_checked = table.identity();
        for (share, event) in verdicts {
            let key = format!("{share}/{folder}");
            let Some(event) = event else {
                if self.broken_shares.remove(&key).is_some() {
                    self.unsaved = Unsaved::Alerts;
                }
                continue;
            };
            let wrong = serde_json::json!([event.changes, event.details]).to_string();
            if self.broken_shares.insert(key, wrong.clone()) != Some(wrong) {
                self.post(folder, [event]);
            }
        }
        Ok(())
    }

    fn post(&mut self, folder: &str, events: impl IntoIterator<Item = Event>) {
        let Some(table) = self.tables.get(folder) else { return };
        let mut sums: Vec<Event> = Vec::new();
        for event in events {
            match sums.iter_mut().find(|sum| sum.kind == event.kind) {
                Some(sum) => sum.add(event),
                None => sums.push(event),
            }
        }
        for mut event in sums {
            if self.wants_values {
                // An alert is worth sending without its examples.
                let _ = Table::open(&table.handle).and_then(|opened| add_examples(&opened, &mut event));
            }
            self.dispatchers.iter().for_each(|(_, dispatcher)| dispatcher.post(&table.name, event.clone()));
            self.unsaved = Unsaved::Alerts;
        }
    }

    fn save(&mut self) {
        let attempts: Vec<_> = self.deliveries().map(|(_, it)| it.delivered + it.failed.min(1)).collect();
        let is_due = self.saved.as_ref().is_none_or(|(time, earlier)| {
            let is_stale = self.unsaved == Unsaved::Positions && time.elapsed() > IDLE_SAVE_INTERVAL;
            self.unsaved == Unsaved::Alerts || is_stale || *earlier != attempts
        });
        if self.dispatchers.is_empty() || !is_due {
            return;
        }
        let state = State {
            horizon: self.horizon,
            positions: self
                .tables
                .iter()
                .filter_map(|(folder, it)| Some((folder.clone(), it.position.clone()?)))
                .collect(),
            outboxes: self.dispatchers.iter().map(|(name, dispatcher)| (name.clone(), dispatcher.outbox())).collect(),
            broken_shares: self.broken_shares.clone(),
        };
        let outcome = state.write(self.warehouse.root());
        if outcome.is_ok() {
            (self.saved, self.unsaved) = (Some((Instant::now(), attempts)), Unsaved::Nothing);
        }
        self.log_once("keep alerts for a restart".into(), None, outcome);
    }

    fn log_once(&mut self, doing: String, table: Option<&str>, outcome: Result<()>) {
        match outcome {
            Ok(()) => drop(self.logged.remove(&doing)),
            Err(error)
                if let message = error.to_string()
                    && self.logged.get(&doing) != Some(&message) =>
            {
                tracing::error!(code = error.code().name(), table, "cannot {doing}: {message}");
                self.logged.insert(doing, message);
            }
            Err(_) => {}
        }
    }
}
