//! Another writer overwrites a commit, and a repair makes up for it under faults, beside other loads.

use lakegate::inspect;
use object_store::PutMode;
use rand::{SeedableRng, rngs::StdRng};
use serde_json::Value;

use super::{
    Run, chance,
    oracle::Oracle,
    reader::{Files, Log},
    store::new_process,
    work::{Batch, FrontEnd, Job, Work},
    world::{Change, Odds},
};

const FOREIGN_COMMIT: &str = r#"{"commitInfo":{"timestamp":0,"operation":"WRITE"}}"#;

/// The id of each row and quarantined record, as storage stands at the end.
fn final_ids(history: &[Change]) -> Vec<usize> {
    let (mut files, mut log) = (Files::default(), Log::default());
    for change in history {
        match change {
            Change::Put(path, bytes, _) => _ = files.stored.insert(path.to_string(), bytes.clone()),
            Change::Delete(path) => _ = files.stored.remove(path.as_ref()),
        }
    }
    for commit in (0..).map_while(|version| files.stored.get(&format!("_delta_log/{version:020}.json"))) {
        serde_json::Deserializer::from_slice(commit).into_iter::<Value>().flatten().for_each(|it| log.apply(&it));
    }
    let contents = files.contents(&mut log);
    let rows = contents.rows.iter().map(|row| row["id"].as_u64().unwrap() as usize);
    let mut ids: Vec<_> = rows.chain(contents.quarantined.iter().map(|record| Oracle::id_in(record))).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn the_input_of_an_overwritten_commit_ends_up_in_the_table_once() {
    for seed in 0..20 {
        let front_end =
            [FrontEnd::File, FrontEnd::Moved, FrontEnd::Id, FrontEnd::Post, FrontEnd::Sequence][seed as usize % 5];
        let mut batches = Vec::from_iter((0..4).map(|at| Batch::plain(at, FrontEnd::File, 2, 1)));
        batches[1] = Batch::plain(1, front_end, 2, 1);
        if front_end != FrontEnd::Sequence {
            batches[1].lines[1] = r#"{"id":101,?"#.into();
        }
        let work =
            Work::new(batches, &[("lakegate.evolution", "auto"), ("lakegate.validation", "strict")], false, false);
        let run = Run::new(seed, &work);
        run.told(&format!("seed {seed}"), || {
            run.alone(&[Job::Create, work.sending(0), work.sending(1), work.sending(2)]);
            run.world.run(1, Odds::default(), |actor| {
                let path = format!("_delta_log/{:020}.json", 2).into();
                run.world.write(actor, Change::Put(path, FOREIGN_COMMIT.into(), PutMode::Overwrite)).unwrap();
            });
            assert!(!final_ids(&run.world.lock().history).contains(&100));
            let jobs = [vec![Job::Repair, work.sending(1)], vec![Job::Repair], vec![work.sending(3), work.sending(1)]];
            run.together(&jobs, chance::odds(&mut StdRng::seed_from_u64(seed)));
            run.alone(&[Job::Repair, work.sending(1), work.sending(3)]);
            assert_eq!(final_ids(&run.world.lock().history), [0, 1, 100, 101, 200, 201, 300, 301]);
            run.world.run(1, Odds::default(), |actor| {
                assert_eq!(inspect::verify(&new_process(&run.world, actor)).unwrap().problems, []);
            });
        });
    }
}
