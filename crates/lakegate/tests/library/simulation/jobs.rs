//! Two processes run one incremental job, while its source is written to and compacted and its target is restored.

use std::{fs, sync::Mutex};

use lakegate::{
    Actor, Code, Context, Error, ErrorKind, Result, Table, TableHandle,
    jobs::{Advance, TableChanges},
    ledger::{InputVersion, JobRun},
    maintenance::{self, OptimizeOptions},
    transaction::Transaction,
    write::{self, Batches, Checkpoint, Description, Operation, Plan, Reading, SourceReader, WriteOptions},
};
use lakegate_formats::Chunk;
use lakegate_rules::FieldPath;
use rand::{SeedableRng, rngs::StdRng};
use serde_json::json;
use tempfile::TempDir;

use super::{
    chance, seeds,
    store::new_process,
    world::{Odds, World},
};
use crate::sinking::{request, rows_of};

const QUICK_SEEDS: std::ops::Range<u64> = 0..24;
const ACTORS: usize = 3;
const STEPS: usize = 5;
const JOB: &str = "copy";

struct NewRows<'a>(Batches<'a>, Advance);

impl SourceReader for NewRows<'_> {
    fn describe(&self) -> Description {
        self.0.describe()
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        self.0.rewind(reading)
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        self.0.next_chunk(target_bytes)
    }
}

impl Checkpoint for NewRows<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        let busy = || Error::cannot(Code::TableBusy, "run", "another run came first");
        self.1.is_due(table.unwrap()).then_some(Plan::Unchanged).ok_or_else(busy)
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        self.1.record(transaction);
        Ok(())
    }
}

fn copy(source: &TableHandle, target: &TableHandle) -> Result<()> {
    let from = Table::open(target)?.ledger.intake.job_runs.get(JOB).cloned();
    let (source, reads) = (Table::open(source)?, [FieldPath::root().child("id")]);
    let changes = match &from {
        Some(run) => TableChanges::since(&source, run.inputs["source"].version, &reads, 1)?,
        None => TableChanges::whole(&source, &reads)?,
    };
    assert!(changes.removed.is_empty());
    let mut batches = Vec::new();
    for rows in &changes.added {
        changes.reader.read(rows, source.schema(), &mut |batch| {
            batches.push(batch);
            Ok(true)
        })?;
    }
    let Some(schema) = batches.first().map(|batch| batch.schema()) else { return Ok(()) };
    let read = InputVersion { id: source.metadata().id.clone(), version: source.version() };
    let to = JobRun { query: 0, inputs: [("source".into(), read)].into(), stream: None, at: chrono::Utc::now() };
    let rows = Batches::once("source", &schema, Box::new(batches.into_iter().map(Ok)))?;
    let mut rows = NewRows(rows, Advance { key: JOB.into(), from, to, restarts_others: false });
    write::write(target, &mut rows, &WriteOptions { threads: 1, ..WriteOptions::new(Actor::named("job")) }).map(drop)
}

fn simulate(seed: u64) {
    let (random, world, folder) = (&mut StdRng::seed_from_u64(seed), World::new(seed, &[]), TempDir::new().unwrap());
    let source = Context::from_env().table(folder.path().join("source").to_str().unwrap()).unwrap();
    let (create, sent) = (json!({"schema": "id BIGINT"}), Mutex::new(Vec::new()));
    source.create(request(create.clone())).unwrap();
    world.run(1, Odds::default(), |actor| _ = new_process(&world, actor).create(request(create.clone())).unwrap());
    let send = || {
        let (mut sent, path) = (sent.lock().unwrap(), folder.path().join("input.jsonl"));
        let record = json!({"id": sent.len()});
        fs::write(&path, format!("{record}\n")).unwrap();
        source.load(request(json!({"inputs": [path], "threads": 1}))).unwrap();
        sent.push(record);
        if sent.len() % 4 == 0 {
            maintenance::optimize(&source, &OptimizeOptions::new(Actor::named("keeper"))).unwrap();
        }
    };
    world.run(ACTORS, chance::odds(random), |actor| {
        let mut target = new_process(&world, actor);
        for step in 0..STEPS {
            send();
            let outcome = match (actor, step) {
                (0, 3) => Table::open(&target)
                    .and_then(|table| target.restore(request(json!({"to": table.version() / 2, "threads": 1}))))
                    .map(drop),
                _ => copy(&source, &target),
            };
            if world.revive(actor) {
                target = new_process(&world, actor);
            } else if let Err(error) = outcome {
                assert!(matches!(error.kind(), ErrorKind::Storage | ErrorKind::Unavailable), "seed {seed}: {error}");
            }
        }
    });
    world.run(1, Odds::default(), |actor| {
        world.lock().commit_late(u64::MAX);
        let target = new_process(&world, actor);
        copy(&source, &target).unwrap();
        assert_eq!(rows_of(&target), *sent.lock().unwrap(), "seed {seed}");
    });
}

#[test]
fn each_row_of_a_source_reaches_its_target_once() {
    seeds(QUICK_SEEDS).for_each(simulate);
}
