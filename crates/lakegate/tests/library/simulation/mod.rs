//! Several actors work on one table over storage that fails, and crash. See docs/testing.md.

mod answers;
mod chance;
mod crashes;
mod erasures;
mod jobs;
mod keys;
mod oracle;
mod races;
mod reader;
mod repairs;
mod sinks;
mod store;
mod work;
mod world;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use lakegate::{TableHandle, inspect, post::Posted};
use rand::{Rng, SeedableRng, rngs::StdRng};
use work::Mode;

use chance::{BATCHES, Plan};
use oracle::{Attempt, Oracle, Version};
use store::new_process;
use work::{Answer, Job, Work, is_unfinished};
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
    fn attempt(&self, job: Job, actor: usize, store: &mut TableHandle) -> bool {
        let unanswered = Attempt { job, versions_before: self.world.lock().versions(), answer: None };
        let by = {
            let mut attempts = self.attempts.lock().unwrap();
            let by = format!("attempt-{}", attempts.len());
            attempts.insert(by.clone(), unanswered.clone());
            by
        };
        self.world.lock().story.push(format!("{actor}: {by} starts {job:?}"));
        let answer = self.work.run(job, store, &by);
        if self.world.revive(actor) {
            *store = new_process(&self.world, actor);
            return false;
        }
        let said = answer.as_ref().map(words).map_err(|error| error.message());
        self.world.lock().story.push(format!("{actor}: {by} ends with {said:?}"));
        let is_done = !is_unfinished(&answer);
        self.attempts.lock().unwrap().insert(by, Attempt { answer: Some(answer), ..unanswered });
        is_done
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
            self.world.lock().commit_late(u64::MAX);
            let mut store = new_process(&self.world, actor);
            jobs.iter().for_each(|&job| assert!(self.attempt(job, actor, &mut store), "{job:?} fails for no cause"));
        });
    }

    fn check(&self) -> Vec<Version> {
        let (attempts, history) = (self.attempts.lock().unwrap(), self.world.lock().history.clone());
        let versions =
            Oracle { batches: &self.work.batches, cuts_log: self.work.cuts_log, attempts: &attempts }.check(&history);
        let Some(last) = versions.last() else { return versions };
        self.world.run(1, Odds::default(), |actor| {
            let verified = inspect::verify(&new_process(&self.world, actor)).unwrap();
            assert_eq!(verified.problems, []);
            let counts = [verified.version.unwrap() + 1, verified.rows, verified.quarantined];
            assert_eq!(counts, [versions.len(), last.rows.len(), last.quarantined.len()].map(|count| count as u64));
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

fn words(answer: &Answer) -> Vec<String> {
    let of_post = |posted: &lakegate::Result<Posted>| match posted {
        Ok(Posted::Reported(report)) => format!("{:?}", report.outcome),
        Ok(Posted::Repeated(_)) => "Repeated".into(),
        other => format!("{other:?}"),
    };
    match answer {
        Answer::Wrote(report) => vec![format!("{:?}", report.outcome)],
        Answer::Posted(answers) => answers.iter().map(|(_, posted)| of_post(posted)).collect(),
        other => vec![format!("{other:?}")],
    }
}

/// Returns a word for each kind of thing that happened.
fn simulate(seed: u64) -> BTreeSet<String> {
    let random = &mut StdRng::seed_from_u64(seed);
    let plan = Plan::random(random);
    let run = Run::new(seed, &plan.work);
    let versions = run.told(&format!("seed {seed}"), || {
        run.alone(&plan.opening);
        let mut left = Vec::new();
        for &round in plan.rounds() {
            let versions = run.world.lock().versions();
            let jobs: Vec<_> = (0..ACTORS).map(|_| plan.jobs(round, versions, random)).collect();
            left.extend(run.together(&jobs, chance::odds(random)));
            if random.random_bool(0.3) {
                run.world.let_time_pass();
            }
        }
        run.alone(&left);
        // What the table has forgotten must be written now, and nothing else.
        if plan.goes_back {
            run.alone(&Vec::from_iter((0..BATCHES).map(|batch| plan.work.sending(batch))));
        }
        run.check()
    });
    let attempts = run.attempts.lock().unwrap();
    let answers = attempts.values().filter_map(|it| it.answer.as_ref()?.as_ref().ok());
    let mut seen: BTreeSet<_> = answers.flat_map(words).filter(|word| word.chars().all(char::is_alphabetic)).collect();
    seen.extend(versions.iter().filter_map(|version| {
        Some(match (attempts[&version.by].job, version.operation.as_str()) {
            (Job::Load { mode, .. }, "WRITE") if mode != Mode::Append => format!("{mode:?}"),
            (Job::Load { .. } | Job::Post { .. }, "OPTIMIZE") => "auto-compaction".into(),
            (Job::Post { .. }, _) if version.brought.len() > 1 => "shared commit".into(),
            (_, "APPROVE") => version.restored.map(|_| "approved restore")?.into(),
            _ => version.log.positions().first().map(|_| "position")?.into(),
        })
    }));
    seen.extend(versions.iter().zip(versions.iter().skip(1)).filter_map(|(before, after)| {
        Some(match after.completed {
            Some(id) if before.rows.contains_key(&id) => "cut row".into(),
            Some(id) if before.quarantined.contains(&id) => "cut record".into(),
            _ => (after.superseded > 0).then(|| "superseded".into())?,
        })
    }));
    seen.extend(run.world.lock().faults.iter().map(|fault| format!("{fault:?}")));
    seen.extend(versions.iter().map(|version| version.operation.clone()));
    let files = versions.iter().flat_map(|version| &version.files);
    seen.extend(files.filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned())));
    seen
}

fn seeds(quick: Range<u64>) -> Range<u64> {
    std::env::var("SIMULATION_SEEDS").map_or(quick, |range| {
        let (first, end) = range.split_once("..").expect("a range such as 0..10000");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn the_promises_hold_under_faults() {
    let seeds = seeds(QUICK_SEEDS);
    let mut tally = BTreeMap::<String, u64>::new();
    for seed in seeds.clone() {
        simulate(seed).into_iter().for_each(|word| *tally.entry(word).or_default() += 1);
        if (seed + 1) % 250 == 0 || seed + 1 == seeds.end {
            println!("seeds {}..{} hold; they met {tally:?}", seeds.start, seed + 1);
        }
    }
    // Seeds that reach none of these would prove little.
    let wanted = "AnswerLost,Crash,Late,SentTwice,Refused,Skipped,Repeated,APPROVE,DISCARD,OPTIMIZE,REPLAY,RESTORE,\
        ROLLBACK,VACUUM END,Overwrite,auto-compaction,shared commit,position,cut row,superseded,_lakegate/segments";
    for word in wanted.split(',').filter(|_| seeds == QUICK_SEEDS) {
        assert!(tally.contains_key(word), "no seed meets {word}");
    }
}
