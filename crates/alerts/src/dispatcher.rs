//! A thread that empties an outbox, so that no writer ever waits for a destination.

use std::{
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use chrono::{TimeDelta, Utc};
use lakegate::{events::Event, threads::lock};

use crate::{Destination, Outbox, message::Detail};

/// Between looks at the outbox. What one write causes then leaves as one message.
const GATHERING: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(900);
/// After this many rejections of one message, every other attempt leaves its details out.
const REJECTIONS_IN_FULL: u32 = 3;
const LAST_ATTEMPTS: u32 = 3;

pub struct Dispatcher(Arc<Shared>);

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deliveries {
    /// Messages.
    pub delivered: u64,
    /// Attempts.
    pub failed: u64,
    /// Alerts.
    pub undelivered: u64,
    /// Why the last attempt failed, if it did.
    pub failure: Option<String>,
}

struct Shared {
    destination: Destination,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    outbox: Outbox,
    deliveries: Deliveries,
    phase: Phase,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Running,
    Finishing,
    Stopped,
}

impl Dispatcher {
    /// Why delivery fails is logged once for each new cause. `name` tells destinations apart there, since a URL is
    /// a secret.
    pub fn spawn(name: Option<String>, destination: Destination, outbox: Outbox) -> Self {
        let state = Mutex::new(State { outbox, ..State::default() });
        let shared = Arc::new(Shared { destination, state, changed: Condvar::new() });
        let working = shared.clone();
        std::thread::spawn(move || {
            working.deliver(name.as_deref());
            working.enter(Phase::Stopped);
        });
        Self(shared)
    }

    pub fn post(&self, table: &str, mut event: Event) {
        if !self.0.destination.values {
            event.problems.iter_mut().for_each(|problem| problem.examples.clear());
        }
        self.0.lock().outbox.add(table, event);
    }

    /// What a later [`Self::spawn`] needs to go on from here.
    pub fn outbox(&self) -> Outbox {
        self.0.lock().outbox.clone()
    }

    pub fn deliveries(&self) -> Deliveries {
        let state = self.0.lock();
        Deliveries { undelivered: state.outbox.undelivered() as u64, ..state.deliveries.clone() }
    }

    /// Sends all that waits, due or not, and gives up after `timeout`.
    pub fn finish(&self, timeout: Duration) -> Deliveries {
        self.0.enter(Phase::Finishing);
        let is_busy = |state: &mut State| state.phase != Phase::Stopped && state.outbox.undelivered() > 0;
        drop(self.0.changed.wait_timeout_while(self.0.lock(), timeout, is_busy));
        self.0.enter(Phase::Stopped);
        self.deliveries()
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.0.enter(Phase::Stopped);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn enter(&self, phase: Phase) {
        let mut state = self.lock();
        if state.phase != Phase::Stopped {
            state.phase = phase;
        }
        self.changed.notify_all();
    }

    /// Waits until `time`, or until the phase is no longer `phase`.
    fn wait(&self, time: Instant, phase: Phase) -> MutexGuard<'_, State> {
        let pause = time.saturating_duration_since(Instant::now());
        let waited = self.changed.wait_timeout_while(self.lock(), pause, |state| state.phase == phase);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn deliver(&self, name: Option<&str>) {
        let destination = &self.destination;
        let first_pause =
            TimeDelta::from_std(destination.repeat_after).unwrap_or(TimeDelta::MAX).min(TimeDelta::days(1));
        let (mut phase, mut pause, mut failures, mut rejections) = (Phase::Running, GATHERING, 0_u32, 0);
        loop {
            let mut state = self.wait(Instant::now() + pause, phase);
            if state.phase != phase {
                (phase, failures) = (state.phase, 0);
            }
            match phase {
                Phase::Running => {}
                Phase::Finishing if failures < LAST_ATTEMPTS && state.outbox.undelivered() > 0 => {
                    state.outbox.end_pauses();
                }
                _ => return,
            }
            let alerts = state.outbox.next(Utc::now(), |due| destination.fitting(due)).to_vec();
            drop(state);
            if alerts.is_empty() {
                pause = GATHERING;
                continue;
            }
            let is_bare = rejections >= REJECTIONS_IN_FULL && rejections % 2 == 1;
            let detail = if is_bare { Detail::Headlines } else { Detail::AsFits };
            let outcome = destination.send(destination.request(&alerts, detail, Utc::now()));

            let mut state = self.lock();
            let mut warning = None;
            // A command that is ending sends its last few messages without the usual gap.
            let gap = if phase == Phase::Running { destination.format.least_gap() } else { GATHERING };
            match outcome {
                Ok(()) => {
                    state.outbox.delivered(Utc::now(), first_pause);
                    state.deliveries.delivered += 1;
                    (state.deliveries.failure, pause, failures, rejections) = (None, gap, 0, 0);
                }
                Err(failure) => {
                    let backoff = (gap * (1 << failures.min(8))).min(LONGEST_BACKOFF);
                    pause = failure.retry_after.map_or(backoff, |asked| asked.clamp(gap, LONGEST_ASKED_PAUSE));
                    (failures, rejections) = (failures + 1, rejections + u32::from(failure.rejected));
                    state.deliveries.failed += 1;
                    let is_new = state.deliveries.failure.replace(failure.why.clone()).as_ref() != Some(&failure.why);
                    warning = (is_new && state.phase == Phase::Running).then_some(failure.why);
                }
            }
            drop(state);
            self.changed.notify_all();
            if let Some(cause) = warning {
                let to = name.map(|name| format!(" to {name}")).unwrap_or_default();
                tracing::warn!(
                    event = "warning",
                    destination = name,
                    alerts = alerts.len(),
                    "an alert{to} was not delivered, and will be tried again: {cause}"
                );
            }
        }
    }
}
