//! A sink's committer and its zombie race each other, and another engine that changes the schema through lakegate.

use std::sync::Mutex;

use lakegate::{
    Actor, Code, ErrorKind, Result, Table, TableHandle, inspect,
    sink::{Committed, Content, Sink, SinkPart},
};
use lakegate_rules::{DataType, Field};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;

use super::{
    chance, seeds,
    store::new_process,
    world::{Odds, World},
};
use crate::sinking::{records, request, rows_of, sink_of};

const QUICK_SEEDS: std::ops::Range<u64> = 0..24;
const CHECKPOINTS: usize = 5;
const WRITERS: usize = 2;
const ACTORS: usize = 3;

fn sink(table: &TableHandle) -> Sink {
    sink_of(table, &Content::Records, json!({"format": "json", "threads": 1}))
}

fn commit(table: &TableHandle, parts: &[(i64, SinkPart)]) -> Result<()> {
    match sink(table).commit("job", parts, false)? {
        Committed::Done(report) => report.error.map_or(Ok(()), Err),
        Committed::Deferred => panic!("the table has columns"),
    }
}

/// As Spark's `ALTER TABLE` does.
fn add_column(handle: &TableHandle, name: &str) -> Result<()> {
    let table = Table::open(handle)?;
    let (metadata, mut schema) = (table.metadata(), table.schema().clone());
    schema.fields.extend(schema.field(name).is_none().then(|| Field::new(name, DataType::String)));
    let changed = json!({"metaData": {"id": metadata.id, "format": {"provider": "parquet"}, "partitionColumns": [],
        "schemaString": json!(schema).to_string(), "configuration": metadata.properties}});
    let actions = format!("{}\n{changed}\n", json!({"commitInfo": {"operation": "ADD COLUMNS"}}));
    match handle.commit_foreign(table.version() + 1, actions.into(), &Actor::named("spark"))? {
        true => Ok(()),
        false => add_column(handle, name),
    }
}

fn simulate(seed: u64) {
    let (random, world, parts) = (&mut StdRng::seed_from_u64(seed), World::new(seed, &[]), Mutex::new(Vec::new()));
    let record = |id: usize| match random.random_range(0..3) {
        0 => json!({"id": id, format!("c{}", id % 3): "x"}),
        _ => json!({"id": id}),
    };
    let sent = Vec::from_iter((0..CHECKPOINTS * WRITERS * 2).map(record));
    let create = json!({"schema": "id BIGINT", "set": {"lakegate.evolution": if seed.is_multiple_of(2) { "auto" } else { "ddl" }}});
    world.run(1, Odds::default(), |actor| {
        let table = new_process(&world, actor);
        table.create(request(create.clone())).unwrap();
        let part = |(at, sent)| ((at / WRITERS + 1) as i64, records(&sink(&table), sent));
        *parts.lock().unwrap() = sent.chunks(2).enumerate().map(part).collect();
    });
    let parts = parts.into_inner().unwrap();
    world.run(ACTORS, chance::odds(random), |actor| {
        let mut table = new_process(&world, actor);
        for step in 1..=CHECKPOINTS {
            let outcome = if actor == 0 {
                add_column(&table, &format!("c{}", step % 3))
            } else {
                commit(&table, &parts[..step * WRITERS])
            };
            if world.revive(actor) {
                table = new_process(&world, actor);
            } else if let Err(error) = outcome
// The committer that is behind is the zombie.
&& error.code() != Code::WouldDuplicate
            {
                assert!(matches!(error.kind(), ErrorKind::Storage | ErrorKind::Unavailable), "seed {seed}: {error}");
            }
        }
    });
    world.run(1, Odds::default(), |actor| {
        world.lock().commit_late(u64::MAX);
        let table = new_process(&world, actor);
        commit(&table, &parts).unwrap();
        ["c0", "c1", "c2"].iter().for_each(|name| add_column(&table, name).unwrap());
        table.replay(request(json!({"threads": 1}))).unwrap();
        assert_eq!(rows_of(&table), sent, "seed {seed}");
        let decisions = inspect::decisions(&Table::open(&table).unwrap()).unwrap();
        assert!(decisions.iter().all(|decision| !decision.outside), "seed {seed}");
    });
}

#[test]
fn each_record_of_a_checkpoint_lands_once() {
    seeds(QUICK_SEEDS).for_each(simulate);
}
