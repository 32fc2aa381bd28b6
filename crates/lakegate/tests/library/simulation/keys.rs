//! A table with a key mirrors a database: once everything quarantined has been replayed, the two are equal.

use std::{collections::BTreeMap, fs, sync::Mutex};

use arrow::json::ArrayWriter;
use lakegate::{
    Actor, ErrorKind, Result, Table, TableHandle, inspect,
    ledger::ProposalState,
    maintenance::{self, OptimizeOptions},
    quarantine::{self, Replay},
    review::{self, Review},
    write::{Outcome, WriteOptions},
};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::{
    chance, seeds,
    store::new_process,
    world::{Odds, World},
};

const QUICK_SEEDS: std::ops::Range<u64> = 0..24;
const ACTORS: usize = 3;
const KEYS: u64 = 10;
const CHANGES: u64 = 90;
const UNAVAILABLE: &str = "__debezium_unavailable_value";

type Database = BTreeMap<u64, Map<String, Value>>;

/// What orders the changes.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Feed {
    LogPosition,
    Sequence,
    /// So one writer sends them, in order.
    Arrival,
}

#[derive(Debug, Clone, Copy)]
enum Job {
    Load(usize),
    Approve,
    Replay,
    Optimize,
}

/// The database after random changes, some with a new field, and a line for each change.
fn history(feed: Feed, random: &mut StdRng) -> (Database, Vec<Value>) {
    let (mut database, mut log) = (Database::new(), Vec::new());
    for position in 1..=CHANGES {
        let id = random.random_range(0..KEYS);
        let event = |op: &str, before: Value, after: Value| {
            let source =
                json!({"connector": "mysql", "db": "d", "table": "t", "file": "bin.000001", "pos": position, "row": 0});
            json!({"op": op, "before": before, "after": after, "source": source})
        };
        if feed == Feed::LogPosition && random.random_bool(0.01) {
            database.clear();
            log.push(event("t", Value::Null, Value::Null));
        } else if feed == Feed::LogPosition && random.random_bool(0.25) && database.remove(&id).is_some() {
            log.push(event("d", json!({"id": id}), Value::Null));
        } else {
            let kept = database.get(&id).filter(|_| feed == Feed::LogPosition && random.random_bool(0.5));
            let body = kept.map_or_else(|| json!(format!("body {position}")), |row| row["body"].clone());
            let mut row = json!({"id": id, "v": position, "part": random.random_range(0..2), "body": body});
            if position > CHANGES / 4 && random.random_bool(0.4) {
                row["coupon"] = json!(format!("c{position}"));
            }
            let mut sent = row.clone();
            if kept.is_some() {
                sent["body"] = UNAVAILABLE.into();
            }
            let op = if database.insert(id, row.as_object().unwrap().clone()).is_some() { "u" } else { "c" };
            log.push(if feed == Feed::LogPosition { event(op, Value::Null, sent) } else { sent });
        }
    }
    (database, log)
}

struct Mirror {
    feed: Feed,
    files: Vec<String>,
}

impl Mirror {
    fn run(&self, job: Job, table: &TableHandle) -> Result<()> {
        let actor = Actor::named("reviewer");
        match job {
            Job::Load(file) => {
                let format = if self.feed == Feed::LogPosition { "debezium-json" } else { "jsonl" };
                let request = json!({"inputs": [self.files[file]], "format": format, "threads": 1, "by": "loader"});
                let report = table.load(serde_json::from_value(request).unwrap())?;
                assert_ne!(report.outcome, Outcome::Refused, "{:?}", report.error);
                let ends = report.inserted + report.updated + report.quarantined + report.superseded;
                assert!(self.feed == Feed::LogPosition || ends == report.read, "{report:?}");
            }
            Job::Approve => {
                let proposals = Table::open(table)?.ledger.all_proposals(table)?;
                for open in proposals.iter().filter(|proposal| proposal.state == ProposalState::Open) {
                    let decided = review::approve(table, &Review { threads: 1, ..Review::new(open.id, actor.clone()) });
                    decided
                        .map(drop)
                        .or_else(|error| if error.kind() == ErrorKind::Refused { Ok(()) } else { Err(error) })?;
                }
            }
            Job::Replay => {
                _ = quarantine::replay(
                    table,
                    &Replay::default(),
                    &WriteOptions { threads: 1, ..WriteOptions::new(actor) },
                )?
            }
            Job::Optimize => _ = maintenance::optimize(table, &OptimizeOptions { actor, dry_run: false, threads: 1 })?,
        }
        Ok(())
    }
}

fn rows_of(table: &TableHandle) -> Database {
    let (table, mut writer) = (Table::open(table).unwrap(), ArrayWriter::new(Vec::new()));
    for file in table.snapshot.files().unwrap() {
        table.snapshot.read_file(&file).unwrap().for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    }
    writer.finish().unwrap();
    let mut rows = Database::new();
    for mut row in serde_json::from_slice::<Vec<Map<String, Value>>>(&writer.into_inner()).unwrap() {
        row.shift_remove("_change_order");
        let earlier = rows.insert(row["id"].as_u64().unwrap(), row);
        assert_eq!(earlier, None, "a key has two rows");
    }
    rows
}

fn simulate(seed: u64) {
    let (random, folder) = (&mut StdRng::seed_from_u64(seed), TempDir::new().unwrap());
    let feed = [Feed::LogPosition, Feed::Sequence, Feed::LogPosition, Feed::Arrival][seed as usize % 4];
    let (database, log) = history(feed, random);
    let write = |(number, start): (usize, usize)| {
        // Each change is sent at least once.
        let lines = &log[start.saturating_sub(random.random_range(0..12))..log.len().min(start + 10)];
        let path = folder.path().join(format!("{number}.jsonl"));
        fs::write(&path, String::from_iter(lines.iter().map(|line| format!("{line}\n")))).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let mirror = Mirror { feed, files: (0..log.len()).step_by(10).enumerate().map(write).collect() };
    let mut set = json!({"lakegate.onViolation": "quarantine"});
    for property in ["delta.enableDeletionVectors", "delta.enableChangeDataFeed", "delta.enableRowTracking"] {
        set[property] = random.random_bool(0.4).to_string().into();
    }
    let mut create = json!({"schema": "id BIGINT, v BIGINT NOT NULL, part INT, body STRING", "key": "id", "layer": "dwd", "set": set});
    create["sequence"] = json!((feed == Feed::Sequence).then_some("v"));
    create["partition_by"] = json!(random.random_bool(0.3).then_some("part"));

    let mut loads = Vec::from_iter((0..mirror.files.len()).map(Job::Load));
    if feed != Feed::Arrival {
        loads.shuffle(random);
    }
    let mut jobs = vec![Vec::new(); ACTORS];
    for load in loads {
        jobs[if feed == Feed::Arrival { 0 } else { random.random_range(0..ACTORS) }].push(load);
        let other = [Job::Approve, Job::Replay, Job::Optimize].get(random.random_range(0..9));
        jobs[random.random_range(0..ACTORS)].extend(other);
    }
    let (world, left) = (World::new(seed, &[]), Mutex::new(Vec::new()));
    world.run(1, Odds::default(), |actor| {
        _ = new_process(&world, actor).create(serde_json::from_value(create.clone()).unwrap()).unwrap()
    });
    world.run(ACTORS, chance::odds(random), |actor| {
        let (mut table, mut is_behind) = (new_process(&world, actor), false);
        for &job in &jobs[actor] {
            let mut attempt = || {
                let outcome = mirror.run(job, &table);
                if world.revive(actor) {
                    table = new_process(&world, actor);
                    return false;
                }
                outcome
                    .inspect_err(|error| {
                        assert!(matches!(error.kind(), ErrorKind::Storage | ErrorKind::Unavailable), "{error}")
                    })
                    .is_ok()
            };
            // A writer whose order is its arrival sends nothing past a file that has failed.
            if is_behind || !(0..3).any(|_| attempt()) {
                is_behind = feed == Feed::Arrival;
                left.lock().unwrap().push(job);
            }
        }
    });
    world.run(1, Odds::default(), |actor| {
        world.lock().commit_late(u64::MAX);
        let table = new_process(&world, actor);
        let last = left.lock().unwrap().clone().into_iter().chain([Job::Approve, Job::Replay]);
        last.for_each(|job| mirror.run(job, &table).unwrap());
        let verified = inspect::verify(&table).unwrap();
        let story = format!("seed {seed}, {feed:?}, {create}, {jobs:?}");
        assert_eq!((verified.problems, verified.quarantined), (Vec::new(), 0), "{story}");
        assert_eq!(rows_of(&table), database, "{story}");
    });
}

#[test]
fn a_table_with_a_key_ends_as_its_source_does() {
    seeds(QUICK_SEEDS).for_each(simulate);
}
