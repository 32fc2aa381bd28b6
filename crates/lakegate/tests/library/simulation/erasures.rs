//! An erasure crashes at each of its storage calls in turn, and races a writer over storage that fails.

use std::{fs, sync::Arc};

use arrow::{
    array::{Int64Array, RecordBatch},
    compute::kernels::cmp::eq,
};
use chrono_tz::Tz;
use lakegate::{
    Context, ErrorKind, Result, Table, TableHandle,
    expressions::{Evaluated, Expression, Expressions, Projection},
};
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::Query;
use lakegate_rules::{DataType, FieldPath, Schema};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rand::{SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    chance, seeds,
    store::process_in,
    world::{Change, Odds, World},
};
use crate::sinking::{request, rows_of};

const QUICK_SEEDS: std::ops::Range<u64> = 0..16;
const ERASED_ID: i64 = 13_800_138_000;
const LATER_IDS: std::ops::Range<i64> = 10..13;

/// The library has no SQL. This takes every predicate for `id = ERASED_ID`.
#[derive(Debug)]
struct IsErased([FieldPath; 1]);

impl Expression for IsErased {
    fn fields(&self) -> &[FieldPath] {
        &self.0
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<Evaluated> {
        Ok(Evaluated {
            values: Arc::new(eq(&batch["id"], &Int64Array::new_scalar(ERASED_ID)).unwrap()),
            failures: Vec::new(),
        })
    }
}

impl Expressions for IsErased {
    fn expression(&self, _: &str, _: &Schema, _: &DataType, _: Tz) -> Result<Arc<dyn Expression>> {
        Ok(Arc::new(Self(self.0.clone())))
    }

    fn query(&self, _: &Query, _: &Schema, _: Tz) -> Result<Box<dyn Projection>> {
        unreachable!("no record comes through a query")
    }

    fn may_match(&self, _: &str, _: &Snapshot, files: &[AddFile], _: Tz) -> Result<Vec<bool>> {
        Ok(vec![true; files.len()])
    }
}

fn new_process(world: &Arc<World>, actor: usize) -> TableHandle {
    let engine = Arc::new(IsErased([FieldPath::root().child("id")]));
    process_in(&Context::from_env().with_expressions(engine), world, actor)
}

fn load(table: &TableHandle, id: &str, records: &[Value]) -> Result<()> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("input.jsonl");
    fs::write(&path, String::from_iter(records.iter().map(|record| format!("{record}\n")))).unwrap();
    table.load(request(json!({"inputs": [path], "id": id, "on_violation": "quarantine", "threads": 1}))).map(drop)
}

fn load_later(table: &TableHandle, id: i64) -> Result<()> {
    load(table, &id.to_string(), &[json!({"id": id})])
}

fn erase(table: &TableHandle) -> Result<()> {
    table.erase(request(json!({"predicate": format!("id = {ERASED_ID}"), "yes": true})), &[]).map(drop)
}

/// The history of a table that has the id in a row, a quarantined record, statistics and a checkpoint.
fn opening() -> Vec<Change> {
    let world = World::new(0, &[]);
    world.run(1, Odds::default(), |actor| {
        let table = new_process(&world, actor);
        table.create(request(json!({"schema": "id BIGINT, n INT", "set": {"delta.checkpointInterval": "2"}}))).unwrap();
        load(&table, "rows", &[json!({"id": 1}), json!({"id": ERASED_ID})]).unwrap();
        load(&table, "bad", &[json!({"id": 2, "n": "x"}), json!({"id": ERASED_ID, "n": "x"})]).unwrap();
    });
    assert!(files_with_the_id(&world).len() >= 4);
    world.lock().history.clone()
}

fn files_with_the_id(world: &World) -> Vec<String> {
    let mut stored = std::collections::BTreeMap::new();
    for change in world.lock().history.clone() {
        match change {
            Change::Put(path, bytes, _) => stored.insert(path.to_string(), bytes),
            Change::Delete(path) => stored.remove(path.as_ref()),
        };
    }
    // Arrow shows a quarantined record's bytes as numbers.
    let (text, numbers) = (ERASED_ID.to_string(), format!("{:?}", ERASED_ID.to_string().into_bytes()));
    stored.retain(|_, bytes| {
        let shown = match ParquetRecordBatchReader::try_new(bytes.clone(), 1) {
            Ok(rows) => format!("{:?}", Vec::from_iter(rows)),
            Err(_) => String::from_utf8_lossy(bytes).into_owned(),
        };
        shown.contains(&text) || shown.contains(numbers.trim_matches(['[', ']']))
    });
    stored.into_keys().collect()
}

/// Runs it again, as its user would, and checks that the id alone is gone.
fn finish(world: &Arc<World>, later_ids: std::ops::Range<i64>, case: &str) {
    world.run(1, Odds::default(), |actor| {
        world.lock().commit_late(u64::MAX);
        let table = new_process(world, actor);
        later_ids.clone().for_each(|id| load_later(&table, id).unwrap());
        erase(&table).unwrap_or_else(|error| panic!("{case}: {error}"));
        let expected = Vec::from_iter([1].into_iter().chain(later_ids.clone()).map(|id| json!({"id": id})));
        assert_eq!(rows_of(&table), expected, "{case}");
        assert_eq!(Table::open(&table).unwrap().ledger.quarantined_records(), 1, "{case}");
    });
    assert_eq!(files_with_the_id(world), [""; 0], "{case}\n{}", world.lock().story.join("\n"));
}

#[test]
fn an_erasure_finishes_when_run_again() {
    let history = opening();
    let whole = World::new(0, &history);
    whole.run(1, Odds::default(), |actor| erase(&new_process(&whole, actor)).unwrap());
    let calls = whole.lock().calls;
    for call in 0..calls {
        let world = World::new(0, &history);
        world.lock().crash_at = Some(call);
        world.run(1, Odds::default(), |actor| {
            let _ = erase(&new_process(&world, actor));
            assert!(world.revive(actor));
        });
        finish(&world, 0..0, &format!("a crash at call {call}"));
    }
}

#[test]
fn an_erasure_beside_a_writer_loses_no_other_record() {
    let history = opening();
    for seed in seeds(QUICK_SEEDS) {
        let world = World::new(seed, &history);
        world.run(2, chance::odds(&mut StdRng::seed_from_u64(seed)), |actor| {
            for id in LATER_IDS {
                let table = new_process(&world, actor);
                let outcome = if actor == 0 { erase(&table) } else { load_later(&table, id) };
                if let (false, Err(error)) = (world.revive(actor), outcome) {
                    assert!(
                        matches!(error.kind(), ErrorKind::Storage | ErrorKind::Unavailable),
                        "seed {seed}: {error}"
                    );
                }
            }
        });
        finish(&world, LATER_IDS, &format!("seed {seed}"));
    }
}
