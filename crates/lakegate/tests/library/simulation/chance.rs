//! What a seed makes of a run: the table, the input, the jobs and the odds of each mishap.

use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::work::Mode;
use super::{
    work::{Batch, FrontEnd, IDS_IN_BATCH, Job, Work},
    world::Odds,
};

/// How many the actors share. Those of the opening come after them.
pub const BATCHES: usize = 4;

pub struct Plan {
    pub work: Work,
    /// Done before the actors start.
    pub opening: Vec<Job>,
    /// Whether there are jobs that take records out.
    pub goes_back: bool,
    overwrites: bool,
}

/// The actors wait for each other after each.
#[derive(Clone, Copy)]
pub struct Round {
    jobs: usize,
    sending: f64,
    /// The chance among the other jobs.
    going_back: f64,
}

const ROUNDS: [Round; 3] = [
    Round { jobs: 1, sending: 0.85, going_back: 0.0 },
    Round { jobs: 2, sending: 0.35, going_back: 0.0 },
    Round { jobs: 2, sending: 0.3, going_back: 0.6 },
];

fn line(id: usize, random: &mut StdRng) -> String {
    let mut record = json!({"id": id, "day": format!("d{}", id % 2), "n": id});
    match random.random_range(0..14) {
        0 | 1 => record["n"] = json!(id + (1 << 40)),
        2 => record["n"] = json!(id.to_string()),
        3 => record["n"] = json!(format!("text {id}")),
        4..=6 => record[*["a", "b"].choose(random).unwrap()] = json!(id),
        7 => record["a"] = json!(format!("text {id}")),
        8 => record["day"] = json!("too large ".repeat(200)),
        9 => return format!("{{\"id\":{id},?"),
        _ => {}
    }
    record.to_string()
}

fn batch(number: usize, front_end: FrontEnd, random: &mut StdRng) -> Batch {
    let records = random.random_range(1..4);
    match front_end {
        FrontEnd::Sequence => Batch::plain(number, front_end, records, 2),
        _ => {
            Batch { lines: (0..records).map(|place| line(number * IDS_IN_BATCH + place, random)).collect(), front_end }
        }
    }
}

impl Plan {
    pub fn random(random: &mut StdRng) -> Self {
        let evolutions = ["auto", "auto", "review", "review", "review", "manual", "ddl", "frozen"];
        let evolution = *evolutions.choose(random).unwrap();
        let is_lenient = evolution != "frozen" && random.random_bool(0.4);
        let properties = [
            ("lakegate.evolution", evolution),
            ("lakegate.validation", if is_lenient { "lenient" } else { "strict" }),
            ("delta.checkpointInterval", ["2", "4", "100"].choose(random).unwrap()),
        ];
        let (goes_back, is_crowded) = (random.random_bool(0.6), random.random_bool(0.15));
        let overwrites = goes_back && random.random_bool(0.5);
        let front_ends = [
            FrontEnd::File,
            FrontEnd::Moved,
            FrontEnd::Id,
            FrontEnd::Log,
            FrontEnd::Log,
            FrontEnd::Post,
            FrontEnd::Post,
            FrontEnd::Sequence,
        ];
        let mut batches: Vec<_> =
            (0..BATCHES).map(|at| batch(at, *front_ends.choose(random).unwrap(), random)).collect();
        batches.extend(Batch::crowd(BATCHES).filter(|_| is_crowded));
        let mut work = Work::new(batches, &properties, is_crowded || random.random_bool(0.2), random.random_bool(0.15));
        work.loads_create = random.random_bool(0.2);
        work.cuts_log = random.random_bool(0.5);
        let creation = (!work.loads_create).then_some(Job::Create);
        let opening = creation.into_iter().chain((BATCHES..work.batches.len()).map(|at| work.sending(at))).collect();
        Self { work, opening, goes_back, overwrites }
    }

    pub fn rounds(&self) -> &'static [Round] {
        &ROUNDS[..if self.goes_back { 3 } else { 2 }]
    }

    /// One actor's jobs, on a table that has this many versions so far.
    pub fn jobs(&self, round: Round, versions: usize, random: &mut StdRng) -> Vec<Job> {
        let job = |_| match (random.random_bool(round.sending), random.random_bool(round.going_back)) {
            (true, _) => self.sending(random),
            (_, true) => self.going_back(versions, random),
            _ => self.tending(random),
        };
        (0..round.jobs).map(job).collect()
    }

    fn sending(&self, random: &mut StdRng) -> Job {
        let (batch, merges, holds) =
            (random.random_range(0..BATCHES), random.random_bool(0.4), random.random_bool(0.85));
        let front_end = |batch: usize| self.work.batches[batch].front_end;
        if front_end(batch) == FrontEnd::Post {
            let posts: Vec<_> = (0..BATCHES).filter(|&other| front_end(other) == FrontEnd::Post).collect();
            return Job::Post { batches: [batch, *posts.choose(random).unwrap()], merges, holds };
        }
        let mode = match self.overwrites && front_end(batch) != FrontEnd::Sequence && random.random_bool(0.4) {
            true => *[Mode::Overwrite, Mode::Overwrite, Mode::OverwriteSchema].choose(random).unwrap(),
            false => Mode::Append,
        };
        Job::Load { batch, merges, holds, mode }
    }

    fn tending(&self, random: &mut StdRng) -> Job {
        match random.random_range(0..14) {
            0..=2 => Job::Approve(None),
            3 | 4 => Job::Replay { merges: random.random_bool(0.4) },
            5 | 6 => Job::Optimize,
            7 | 8 => Job::AddColumn,
            // A load that names another policy than the table has is an error.
            9 if !self.work.loads_create => Job::Tighten(["review", "frozen"].choose(random).unwrap()),
            10 => Job::Repair,
            _ => Job::Vacuum { at_once: random.random_bool(0.8) },
        }
    }

    fn going_back(&self, versions: usize, random: &mut StdRng) -> Job {
        let to = random.random_range(0..=versions);
        match random.random_range(0..9) {
            0..=2 => Job::Restore(to),
            // Only an early version is likely to have another schema.
            // A row that has lost values is no longer the one that its line makes.
            3..=6 if !self.work.cuts_log => Job::Rollback { to: to / 3, accepts_loss: random.random_bool(0.5) },
            _ => Job::Discard { only_malformed: random.random_bool(0.4) },
        }
    }
}

pub fn odds(random: &mut StdRng) -> Odds {
    let mut one_of = |odds: [f64; 3]| *odds.choose(random).unwrap();
    Odds {
        switch: one_of([0.03, 0.15, 0.5]),
        stall: one_of([0.0, 0.01, 0.04]),
        read_fault: one_of([0.0, 0.01, 0.04]),
        write_fault: one_of([0.0, 0.1, 0.25]),
        crash: one_of([0.0, 0.005, 0.02]),
    }
}
