//! The input of a run, and the jobs that actors do with it.

use std::{fs, io::Write, path::PathBuf, time::Duration};

use lakegate::{
    Actor, Creation, Result, Store, Table,
    alter::{self, ChangeOptions, Edits},
    ledger::ProposalState,
    load::{Files, LoadOptions},
    quarantine::{self, Replay},
    review::{self, Review},
    upkeep::{self, OptimizeOptions, VacuumOptions},
    write::{Report, WriteOptions, write},
};
use lakegate_rules::{OnViolation, parse_addition, parse_columns};
use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use tempfile::TempDir;

/// Records that land together or not at all. A record's id is its batch's number times ten, plus its place.
#[derive(Debug, Clone)]
pub struct Batch {
    pub lines: Vec<String>,
    pub door: Door,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Door {
    File,
    /// At a new path each time, under one id.
    Id,
    /// At the end of the one file that grows.
    Log,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Create,
    Load {
        batch: usize,
        merges: bool,
        holds: bool,
    },
    /// Without a number, the first open proposal, or else the last one again.
    Approve(Option<u64>),
    Replay {
        merges: bool,
    },
    AddColumn,
    Tighten(&'static str),
    Optimize,
    Vacuum {
        at_once: bool,
    },
}

pub struct Work {
    pub batches: Vec<Batch>,
    pub creation: Creation,
    /// Whether loads may be what creates the table.
    pub loads_create: bool,
    /// Lengthens ids and reasons, so that a few of them move the ledger's books into segments.
    padding: String,
    inputs: PathBuf,
    _folder: TempDir,
}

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

impl Batch {
    pub fn random(number: usize, random: &mut StdRng) -> Self {
        let lines = (0..random.random_range(1..4)).map(|place| line(number * 10 + place, random)).collect();
        Self { lines, door: *[Door::File, Door::File, Door::Id, Door::Log].choose(random).unwrap() }
    }

    fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}

impl Work {
    pub fn new(batches: Vec<Batch>, properties: &[(&str, &str)], is_partitioned: bool, is_bulky: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let inputs = folder.path().join(format!("{}/", "p".repeat(250)).repeat(if is_bulky { 15 } else { 0 }));
        fs::create_dir_all(&inputs).unwrap();
        let properties = properties.iter().chain(&[("lakegate.maxRecordSize", "1KiB")]);
        let creation = Creation {
            properties: properties.map(|&(key, value)| (key.into(), value.into())).collect(),
            partition_by: Vec::from_iter(is_partitioned.then(|| "day".into())),
            ..Creation::default()
        };
        let padding = "p".repeat(if is_bulky { 33_000 } else { 0 });
        Self { batches, creation, loads_create: false, padding, inputs, _folder: folder }
    }

    /// `by` is a name that no other attempt has.
    fn file_of(&self, number: usize, by: &str) -> String {
        let batch = &self.batches[number];
        let (name, text) = match batch.door {
            Door::File => (number.to_string(), batch.text()),
            Door::Id => (by.into(), batch.text()),
            Door::Log => {
                let so_far = self.batches[..=number].iter().filter(|batch| batch.door == Door::Log);
                ("log".into(), so_far.map(Batch::text).collect())
            }
        };
        let path = self.inputs.join(format!("{name}.jsonl"));
        let mut file = fs::File::options().create(true).append(true).open(&path).unwrap();
        let written = file.metadata().unwrap().len() as usize;
        file.write_all(text.as_bytes().get(written..).unwrap_or_default()).unwrap();
        path.to_str().unwrap().into()
    }

    /// Returns the report of a job that writes records.
    pub fn run(&self, job: Job, store: &Store, by: &str) -> Result<Option<Report>> {
        let actor = Actor::named(by);
        let writing = |merge_schema| WriteOptions { merge_schema, threads: 1, ..WriteOptions::new(actor.clone()) };
        let by_hand = ChangeOptions { threads: 1, ..ChangeOptions::new(actor.clone()) };
        match job {
            Job::Load { batch, merges, holds } => {
                let id = (self.batches[batch].door == Door::Id).then(|| format!("{batch}{}", self.padding));
                let options = LoadOptions { id, ..LoadOptions::default() };
                let mut files = Files::find(&[self.file_of(batch, by)], store, options)?;
                let on_violation = Some(if holds { OnViolation::Quarantine } else { OnViolation::Fail });
                let creation = if self.loads_create { self.creation.clone() } else { Creation::default() };
                return write(store, &mut files, &WriteOptions { on_violation, creation, ..writing(merges) }).map(Some);
            }
            Job::Replay { merges } => {
                return quarantine::replay(store, &Replay::default(), &writing(merges)).map(|it| Some(it.report));
            }
            Job::Approve(id) => {
                let proposals = Table::open(store)?.ledger.all_proposals(store)?;
                let open = proposals.iter().find(|it| it.state == ProposalState::Open);
                let Some(id) = id.or(open.or(proposals.last()).map(|it| it.id)) else { return Ok(None) };
                let actor = Actor { reason: Some(format!("wanted{}", self.padding)), ..actor };
                let decided = review::approve(store, &Review { threads: 1, ..Review::new(id, actor) })?;
                return Ok(decided.replay.map(|it| it.report));
            }
            Job::Create => {
                _ = lakegate::create(
                    store,
                    &parse_columns("id BIGINT, day STRING, n INT").unwrap(),
                    &self.creation,
                    &actor,
                )?
            }
            Job::AddColumn => {
                _ = alter::alter(store, &Edits { add: parse_addition("a INT").unwrap(), ..Edits::default() }, &by_hand)?
            }
            Job::Tighten(evolution) => {
                _ = alter::set_properties(store, &[("lakegate.evolution".into(), evolution.into())], &[], &by_hand)?
            }
            Job::Optimize => {
                _ = upkeep::optimize(store, &OptimizeOptions { threads: 1, ..OptimizeOptions::new(actor) })?
            }
            Job::Vacuum { at_once } => {
                let retention = at_once.then_some(Duration::ZERO);
                upkeep::vacuum(store, &VacuumOptions { actor, retention, force: true, ..VacuumOptions::default() })?;
            }
        }
        Ok(None)
    }
}
