//! Several actors work on one table over storage that fails, and crash. See docs/testing.md.

mod oracle;
mod reader;
mod store;
mod work;
mod world;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use lakegate::{ErrorKind, Store, inspect, write::Outcome};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use oracle::{Attempt, Oracle, Version};
use store::new_process;
use work::{Batch, Door, Job, Work};
use world::{Odds, World};

const QUICK_SEEDS: Range<u64> = 0..60;
const ACTORS: usize = 3;

struct Run<'a> {
    world: Arc<World>,
    work: &'a Work,
    attempts: Mutex<BTreeMap<String, Attempt>>,
}

impl<'a> Run<'a> {
    fn new(seed: u64, work: &'a Work) -> Self {
        Self { world: World::new(seed, &[]), work, attempts: Mutex::default() }
    }

    /// Goes on from where this one stands.
    fn fork(&self) -> Self {
        let (world, attempts) = (World::new(0, &self.world.lock().history), self.attempts.lock().unwrap().clone());
        Self { world, work: self.work, attempts: attempts.into() }
    }

    /// Says whether the job ran to its end, be that a refusal.
    fn attempt(&self, job: Job, actor: usize, store: &mut Store) -> bool {
        let by = {
            let mut attempts = self.attempts.lock().unwrap();
            let by = format!("attempt-{}", attempts.len());
            attempts.insert(by.clone(), Attempt { job, answer: None });
            by
        };
        self.world.lock().story.push(format!("{actor}: {by} starts {job:?}"));
        let answer = self.work.run(job, store, &by);
        if self.world.revive(actor) {
            *store = new_process(&self.world, actor);
            return false;
        }
        let said = answer.as_ref().map(|report| report.as_ref().map(|it| (it.outcome, it.version)));
        self.world.lock().story.push(format!("{actor}: {by} ends with {:?}", said.map_err(|error| &error.message)));
        let failure = answer.as_ref().err().map(|error| error.kind);
        self.attempts.lock().unwrap().insert(by, Attempt { job, answer: Some(answer) });
        !matches!(failure, Some(ErrorKind::Storage | ErrorKind::Unavailable))
    }

    /// Each actor tries each of its jobs up to twice. Returns the jobs that are not done by then.
    fn together(&self, jobs: &[Vec<Job>], odds: Odds) -> Vec<Job> {
        let left = Mutex::new(Vec::new());
        self.world.run(jobs.len(), odds, |actor| {
            let mut store = new_process(&self.world, actor);
            for &job in &jobs[actor] {
                if !(0..2).any(|_| self.attempt(job, actor, &mut store)) {
                    left.lock().unwrap().push(job);
                }
            }
        });
        left.into_inner().unwrap()
    }

    /// With storage well and nobody else at work, every job must run to its end at the first try.
    fn alone(&self, jobs: &[Job]) {
        self.world.run(1, Odds::default(), |actor| {
            self.world.lock().land_late(u64::MAX);
            let mut store = new_process(&self.world, actor);
            jobs.iter().for_each(|&job| assert!(self.attempt(job, actor, &mut store), "{job:?} fails for no cause"));
        });
    }

    fn check(&self) -> Vec<Version> {
        let (attempts, history) = (self.attempts.lock().unwrap(), self.world.lock().history.clone());
        let versions = Oracle { batches: &self.work.batches, attempts: &attempts }.check(&history);
        let Some(last) = versions.last() else { return versions };
        self.world.run(1, Odds::default(), |actor| {
            let verified = inspect::verify(&new_process(&self.world, actor)).unwrap();
            assert_eq!(verified.problems, [""; 0]);
            let counts = [verified.version.unwrap() + 1, verified.rows, verified.quarantined];
            assert_eq!(counts, [versions.len(), last.rows.len(), last.held.len()].map(|count| count as u64));
        });
        versions
    }

    /// Runs `test`, and tells all that happened if it fails.
    fn told<T>(&self, name: &str, test: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(test)).unwrap_or_else(|_| {
            let (Work { batches, creation, .. }, story) = (self.work, self.world.lock().story.join("\n"));
            panic!("{name} fails\n{creation:?}\n{batches:#?}\n{story}")
        })
    }
}

fn random_work(random: &mut StdRng) -> Work {
    let evolution = *["auto", "auto", "review", "review", "review", "manual", "ddl", "frozen"].choose(random).unwrap();
    let is_lenient = evolution != "frozen" && random.random_bool(0.4);
    let properties = [
        ("lakegate.evolution", evolution),
        ("lakegate.validation", if is_lenient { "lenient" } else { "strict" }),
        ("delta.checkpointInterval", ["2", "4", "100"].choose(random).unwrap()),
    ];
    let batches = (0..4).map(|number| Batch::random(number, random)).collect();
    let mut work = Work::new(batches, &properties, random.random_bool(0.2), random.random_bool(0.15));
    work.loads_create = random.random_bool(0.2);
    work
}

fn random_job(work: &Work, load_chance: f64, random: &mut StdRng) -> Job {
    let merges = random.random_bool(0.4);
    if random.random_bool(load_chance) {
        return Job::Load {
            batch: random.random_range(0..work.batches.len()),
            merges,
            holds: random.random_bool(0.85),
        };
    }
    match random.random_range(0..13) {
        0..=2 => Job::Approve(None),
        3 | 4 => Job::Replay { merges },
        5 | 6 => Job::Optimize,
        7 | 8 => Job::AddColumn,
        // A load that names another policy than the table has is an error.
        9 if !work.loads_create => Job::Tighten(["review", "frozen"].choose(random).unwrap()),
        _ => Job::Vacuum { at_once: random.random_bool(0.8) },
    }
}

fn random_odds(random: &mut StdRng) -> Odds {
    let mut one_of = |odds: [f64; 3]| *odds.choose(random).unwrap();
    Odds {
        switch: one_of([0.03, 0.15, 0.5]),
        stall: one_of([0.0, 0.01, 0.04]),
        read_fault: one_of([0.0, 0.01, 0.04]),
        write_fault: one_of([0.0, 0.1, 0.25]),
        crash: one_of([0.0, 0.005, 0.02]),
    }
}

/// Returns a word for each kind of thing that happened.
fn simulate(seed: u64) -> BTreeSet<String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let work = random_work(random);
    let run = Run::new(seed, &work);
    let versions = run.told(&format!("seed {seed}"), || {
        if !work.loads_create {
            run.alone(&[Job::Create]);
        }
        let mut left = Vec::new();
        for (load_chance, most_jobs) in [(0.85, 1), (0.35, 2)] {
            let mut jobs = |_| (0..most_jobs).map(|_| random_job(&work, load_chance, random)).collect();
            let jobs: Vec<_> = (0..ACTORS).map(&mut jobs).collect();
            left.extend(run.together(&jobs, random_odds(random)));
            if random.random_bool(0.3) {
                run.world.let_time_pass();
            }
        }
        run.alone(&left);
        run.check()
    });
    let attempts = run.attempts.lock().unwrap();
    let outcomes = attempts.values().filter_map(|it| Some(it.answer.as_ref()?.as_ref().ok()?.as_ref()?.outcome));
    let mut seen: BTreeSet<_> = outcomes.map(|outcome: Outcome| format!("{outcome:?}")).collect();
    seen.extend(run.world.lock().faults.iter().map(|fault| format!("{fault:?}")));
    seen.extend(versions.iter().map(|version| version.operation.clone()));
    let files = versions.iter().flat_map(|version| &version.files);
    seen.extend(files.filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned())));
    seen
}

#[test]
fn the_promises_hold_under_faults() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(QUICK_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("a range such as 0..10000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut tally = BTreeMap::<String, u64>::new();
    for seed in seeds.clone() {
        simulate(seed).into_iter().for_each(|word| *tally.entry(word).or_default() += 1);
        if (seed + 1) % 250 == 0 || seed + 1 == seeds.end {
            println!("seeds {}..{} hold; they met {tally:?}", seeds.start, seed + 1);
        }
    }
    // Seeds that reach none of these would prove little.
    let wanted =
        "AnswerLost,Crash,Late,SentTwice,Refused,Skipped,APPROVE,OPTIMIZE,REPLAY,VACUUM END,_lakegate/segments";
    for word in wanted.split(',').filter(|_| seeds == QUICK_SEEDS) {
        assert!(tally.contains_key(word), "no seed meets {word}");
    }
}

/// Crashes each job at its first storage call, at its second, and so on. Running it again must give the same table.
fn crash_everywhere(work: &Work, jobs: &[Job]) {
    let mut before = Run::new(0, work);
    for &job in jobs {
        let whole = before.fork();
        whole.alone(&[job]);
        let calls = whole.world.lock().calls;
        let expected = whole.check().pop().unwrap();
        assert!(whole.world.lock().history.len() > before.world.lock().history.len(), "{job:?} does nothing");
        for call in 0..calls {
            let run = before.fork();
            run.world.lock().crash_at = Some(call);
            run.told(&format!("a crash at call {call} of {job:?}"), || {
                assert_eq!(run.together(&[vec![job]], Odds::default()), []);
                let found = run.check().pop().unwrap();
                assert_eq!((&found.rows, &found.held), (&expected.rows, &expected.held));
                assert_eq!(found.log.columns, expected.log.columns);
            });
        }
        before = whole;
    }
}

#[test]
fn a_job_that_crashes_at_any_call_finishes_when_run_again() {
    let batch = |door, lines: [&str; 2]| Batch { door, lines: lines.map(String::from).into() };
    let batches = vec![
        batch(Door::File, [r#"{"id":0,"day":"d0","n":0}"#, r#"{"id":1,?"#]),
        batch(Door::Id, [r#"{"id":10,"day":"d1","n":1099511627776,"a":1}"#, r#"{"id":11,"day":"d1","n":"11"}"#]),
        batch(Door::Log, [r#"{"id":20,"day":"d0","n":20}"#, r#"{"id":21,"day":"d1","n":21}"#]),
    ];
    let load = |batch| Job::Load { batch, merges: false, holds: true };
    let work = |evolution, validation| {
        let policy = [("lakegate.evolution", evolution), ("lakegate.validation", validation)];
        Work::new(batches.clone(), &[policy[0], policy[1], ("delta.checkpointInterval", "3")], false, false)
    };
    let (approve, vacuum) = (Job::Approve(Some(1)), Job::Vacuum { at_once: true });
    crash_everywhere(&work("review", "strict"), &[Job::Create, load(0), load(1), approve, Job::Optimize, vacuum]);
    crash_everywhere(&work("review", "lenient"), &[Job::Create, load(1), approve]);
    crash_everywhere(&work("auto", "strict"), &[Job::Create, load(2), load(1)]);
}
