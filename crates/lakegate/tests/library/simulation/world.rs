//! One table's storage and the actors that use it. Only one actor runs at a time, and the seed says which.

use std::{
    collections::BTreeSet,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use futures::FutureExt;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, Result, memory::InMemory, path::Path};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IteratorRandom};

/// Past the retention of the log and of deleted files.
const LONG_AGO: TimeDelta = TimeDelta::days(40);

/// The chance of each mishap at a call.
#[derive(Debug, Clone, Copy, Default)]
pub struct Odds {
    pub switch: f64,
    /// The caller waits until the others have made many calls.
    pub stall: f64,
    pub read_fault: f64,
    pub write_fault: f64,
    pub crash: f64,
}

#[derive(Debug, Clone)]
pub enum Change {
    Put(Path, Bytes, PutMode),
    Delete(Path),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Outage,
    /// An answer that no retry would change.
    Denied,
    /// The change is made, and the caller hears of a failure.
    AnswerLost,
    /// The client sent the request twice, and the caller hears the second answer.
    SentTwice,
    /// The caller hears of a failure, and the change is made later.
    Late,
    /// Neither this call nor any later one of the process arrives.
    Crash,
}

#[derive(Debug, Clone, Copy, Default)]
struct Actor {
    is_done: bool,
    is_dead: bool,
    stalled_until: u64,
}

pub struct State {
    random: StdRng,
    pub objects: InMemory,
    odds: Odds,
    actors: Vec<Actor>,
    turn: usize,
    pub calls: u64,
    pub crash_at: Option<u64>,
    /// Each with the call after which it takes effect.
    late: Vec<(u64, Change)>,
    old_before: DateTime<Utc>,
    /// Every change that storage took, in order.
    pub history: Vec<Change>,
    pub faults: BTreeSet<Fault>,
    pub story: Vec<String>,
}

pub struct World {
    state: Mutex<State>,
    turned: Condvar,
}

impl World {
    /// Storage starts as `history` leaves it.
    pub fn new(seed: u64, history: &[Change]) -> Arc<Self> {
        let mut state = State {
            random: StdRng::seed_from_u64(seed),
            objects: InMemory::new(),
            odds: Odds::default(),
            actors: Vec::new(),
            turn: 0,
            calls: 0,
            crash_at: None,
            late: Vec::new(),
            old_before: DateTime::<Utc>::MIN_UTC,
            history: Vec::new(),
            faults: BTreeSet::new(),
            story: Vec::new(),
        };
        history.iter().for_each(|change| state.make(change.clone()).unwrap());
        Arc::new(Self { state: Mutex::new(state), turned: Condvar::new() })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `act` for each of `count` actors, interleaved at their storage calls.
    pub fn run(&self, count: usize, odds: Odds, act: impl Fn(usize) + Sync) {
        let mut state = self.lock();
        (state.odds, state.actors, state.turn) = (odds, vec![Actor::default(); count], 0);
        drop(state);
        let live = |actor| {
            let _leaving = Leaving(self, actor);
            drop(self.wait_for_turn(self.lock(), actor));
            act(actor);
        };
        std::thread::scope(|scope| {
            for actor in 1..count {
                scope.spawn(move || live(actor));
            }
            live(0);
        });
    }

    fn wait_for_turn<'a>(&self, state: MutexGuard<'a, State>, actor: usize) -> MutexGuard<'a, State> {
        self.turned.wait_while(state, |state| state.turn != actor).unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets the others go first, perhaps, and then decides this call's outcome.
    fn call(&self, actor: usize, what: String, is_write: bool) -> (MutexGuard<'_, State>, Option<Fault>) {
        // An actor may have several threads, of which another has given the turn away.
        let mut state = self.wait_for_turn(self.lock(), actor);
        if state.actors[actor].is_dead {
            return (state, Some(Fault::Crash));
        }
        let odds = state.odds;
        let stalls = state.random.random_bool(odds.stall);
        if stalls {
            state.actors[actor].stalled_until = state.calls + state.random.random_range(10..120);
        }
        if stalls || state.random.random_bool(odds.switch) {
            state.pass_turn();
            self.turned.notify_all();
            state = self.wait_for_turn(state, actor);
        }
        let fault = state.state(is_write);
        state.calls += 1;
        let now = state.calls;
        state.commit_late(now);
        state.actors[actor].is_dead = fault == Some(Fault::Crash);
        state.faults.extend(fault);
        state.story.push(format!("  {actor}: {what}{}", fault.map(|it| format!(" !{it:?}")).unwrap_or_default()));
        (state, fault)
    }

    pub fn read<T>(&self, actor: usize, what: String, read: impl FnOnce(&State) -> Result<T>) -> Result<T> {
        match self.call(actor, what, false) {
            (state, None) => read(&state),
            (_, Some(fault)) => Err(fault.error()),
        }
    }

    pub fn write(&self, actor: usize, change: Change) -> Result<()> {
        let (mut state, fault) = self.call(actor, change.describe(), true);
        let Some(fault) = fault else { return state.make(change) };
        match fault {
            Fault::AnswerLost => _ = state.make(change),
            Fault::SentTwice => return state.make(change.clone()).and_then(|()| state.make(change)),
            Fault::Late => {
                let after = state.calls + state.random.random_range(0..6u64).pow(2);
                state.late.push((after, change));
            }
            Fault::Outage | Fault::Denied | Fault::Crash => {}
        }
        Err(fault.error())
    }

    /// Whether the actor had crashed. A new process takes its place.
    pub fn revive(&self, actor: usize) -> bool {
        std::mem::take(&mut self.lock().actors[actor].is_dead)
    }

    /// Makes every stored file old. No actor may be running, since a write is assumed to take less than that.
    pub fn let_time_pass(&self) {
        let mut state = self.lock();
        state.commit_late(u64::MAX);
        state.old_before = Utc::now();
        state.story.push("time passes".into());
    }
}

/// Hands the turn on even if the actor panics.
struct Leaving<'a>(&'a World, usize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.actors[self.1].is_done = true;
        state.pass_turn();
        self.0.turned.notify_all();
    }
}

impl State {
    fn pass_turn(&mut self) {
        let left = (0..self.actors.len()).filter(|&actor| !self.actors[actor].is_done);
        let awake = left.clone().filter(|&actor| self.actors[actor].stalled_until <= self.calls);
        let next = awake.choose(&mut self.random).or(left.min_by_key(|&actor| self.actors[actor].stalled_until));
        self.turn = next.unwrap_or(0);
    }

    fn state(&mut self, is_write: bool) -> Option<Fault> {
        use Fault::{AnswerLost, Crash, Denied, Late, Outage, SentTwice};
        if self.crash_at == Some(self.calls) || self.random.random_bool(self.odds.crash) {
            return Some(Crash);
        }
        let (chance, faults): (_, &[_]) = match is_write {
            true => (self.odds.write_fault, &[Outage, Denied, AnswerLost, SentTwice, Late]),
            false => (self.odds.read_fault, &[Outage, Denied]),
        };
        self.random.random_bool(chance).then(|| faults[self.random.random_range(0..faults.len())])
    }

    pub fn commit_late(&mut self, now: u64) {
        for (_, change) in self.late.extract_if(.., |(after, _)| *after < now).collect::<Vec<_>>() {
            self.story.push(format!("  late: {}", change.describe()));
            let _ = self.make(change);
        }
    }

    fn make(&mut self, change: Change) -> Result<()> {
        match &change {
            Change::Put(path, bytes, mode) => {
                at_once(self.objects.put_opts(path, bytes.clone().into(), mode.clone().into())).map(drop)?
            }
            Change::Delete(path) => at_once(self.objects.delete(path))?,
        }
        self.history.push(change);
        Ok(())
    }

    pub fn versions(&self) -> usize {
        let is_commit = |path: &str| path.starts_with("_delta_log/") && path.ends_with(".json");
        self.history.iter().filter(|change| matches!(change, Change::Put(path, ..) if is_commit(path.as_ref()))).count()
    }

    pub fn age(&self, object: &mut ObjectMeta) {
        if object.last_modified < self.old_before {
            object.last_modified -= LONG_AGO;
        }
    }
}

impl Change {
    fn describe(&self) -> String {
        match self {
            Self::Put(path, ..) => format!("put {path}"),
            Self::Delete(path) => format!("delete {path}"),
        }
    }
}

impl Fault {
    fn error(self) -> Error {
        match self {
            Self::Denied => Error::PermissionDenied { path: String::new(), source: "injected".into() },
            _ => Error::Generic { store: "simulation", source: "injected".into() },
        }
    }
}

pub fn at_once<F: Future>(future: F) -> F::Output {
    future.now_or_never().expect("memory never waits")
}
