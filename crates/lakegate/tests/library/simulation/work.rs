//! The input of a run, and the jobs that actors do with it.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use arrow::{
    datatypes::{DataType, Field, Schema},
    json::ReaderBuilder,
};
use lakegate::{
    Actor, At, Creation, ErrorKind, Result, Table, TableHandle,
    alter::{self, ChangeOptions, ChangeOutcome, Edits},
    ledger::ProposalState,
    load::{Files, LoadOptions},
    maintenance::{self, OptimizeOptions, RepairOptions, VacuumOptions},
    post::{IdempotencyKey, Post, Posted, Poster},
    quarantine::{self, Replay, Selection},
    review::{self, Review},
    write::{self, Batches, JobPlan, Operation, Outcome, PreparedCommit, Report, Sequence, WriteOptions, write},
};
use lakegate_rules::{OnViolation, ViolationKind, parse_addition, parse_columns};
use tempfile::TempDir;

pub const IDS_IN_BATCH: usize = 100;

/// Records that are written together or not at all. A record's id is its batch's number times [`IDS_IN_BATCH`], plus its place.
#[derive(Debug, Clone)]
pub struct Batch {
    pub lines: Vec<String>,
    pub front_end: FrontEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FrontEnd {
    File,
    /// One file that has a new path each time.
    Moved,
    /// At a new path each time, under one id.
    Id,
    /// At the end of the one file that grows.
    Log,
    /// With an idempotency key.
    Post,
    /// As typed rows, numbered in a `txn` action as a stream's are.
    Sequence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Append,
    Overwrite,
    OverwriteSchema,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Create,
    Load {
        batch: usize,
        merges: bool,
        holds: bool,
        mode: Mode,
    },
    /// They arrive together, and may be the same.
    Post {
        batches: [usize; 2],
        merges: bool,
        holds: bool,
    },
    Discard {
        only_malformed: bool,
    },
    Restore(usize),
    Rollback {
        to: usize,
        accepts_loss: bool,
    },
    /// Without a number, the first open proposal, or else the last one again.
    Approve(Option<u64>),
    Replay {
        merges: bool,
    },
    AddColumn,
    Tighten(&'static str),
    Optimize,
    Repair,
    Vacuum {
        at_once: bool,
    },
}

#[derive(Debug, Clone)]
pub enum Answer {
    Done,
    Wrote(Box<Report>),
    /// By batch.
    Posted(Vec<(usize, Result<Posted>)>),
    Changed(ChangeOutcome),
    Discarded(u64),
}

/// Whether the job is not done, and could be once storage is well.
pub fn is_unfinished(answer: &Result<Answer>) -> bool {
    let is_transient = |error: &lakegate::Error| matches!(error.kind(), ErrorKind::Storage | ErrorKind::Unavailable);
    match answer {
        Ok(Answer::Posted(answers)) => answers.iter().any(|(_, answer)| answer.as_ref().is_err_and(is_transient)),
        answer => answer.as_ref().is_err_and(is_transient),
    }
}

pub struct Work {
    pub batches: Vec<Batch>,
    pub creation: Creation,
    /// Whether loads may be what creates the table.
    pub loads_create: bool,
    /// Whether each load of the log finds its last line without an end, so that the next must replace that record.
    pub cuts_log: bool,
    /// Lengthens ids and reasons, so that a few of them move the ledger's maps into segments.
    padding: String,
    inputs: PathBuf,
    _folder: TempDir,
}

impl Batch {
    /// Records that fit, spread over `days`.
    pub fn plain(number: usize, front_end: FrontEnd, records: usize, days: usize) -> Self {
        let line = |place| {
            let id = number * IDS_IN_BATCH + place;
            format!(r#"{{"id":{id},"day":"d{}","n":{id}}}"#, place % days)
        };
        Self { lines: (0..records).map(line).collect(), front_end }
    }

    /// Four batches that leave a partitioned table two files short of an auto-compaction.
    pub fn crowd(first: usize) -> impl Iterator<Item = Self> {
        (first..first + 4).map(|number| Self::plain(number, FrontEnd::File, 12, 12))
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
        let properties =
            properties.iter().chain(&[("lakegate.maxRecordSize", "1KiB"), ("delta.autoOptimize.autoCompact", "true")]);
        let creation = Creation {
            properties: properties.map(|&(key, value)| (key.into(), value.into())).collect(),
            partition_by: Vec::from_iter(is_partitioned.then(|| "day".into())),
            ..Creation::default()
        };
        let padding = "p".repeat(if is_bulky { 33_000 } else { 0 });
        Self { batches, creation, loads_create: false, cuts_log: false, padding, inputs, _folder: folder }
    }

    /// The plainest job that writes a batch.
    pub fn sending(&self, batch: usize) -> Job {
        match self.batches[batch].front_end {
            FrontEnd::Post => Job::Post { batches: [batch; 2], merges: false, holds: true },
            _ => Job::Load { batch, merges: false, holds: true, mode: Mode::Append },
        }
    }

    /// `by` is a name that no other attempt has.
    fn file_of(&self, number: usize, by: &str) -> String {
        let batch = &self.batches[number];
        let (name, text) = match batch.front_end {
            FrontEnd::Id => (by.into(), batch.text()),
            FrontEnd::Log => {
                let so_far = self.batches[..=number].iter().filter(|batch| batch.front_end == FrontEnd::Log);
                let text: String = so_far.map(Batch::text).collect();
                ("log".into(), if self.cuts_log { text.trim_end().replace('\n', " \n") } else { text })
            }
            _ => (number.to_string(), batch.text()),
        };
        let mut path = self.inputs.join(format!("{name}.jsonl"));
        let mut file = fs::File::options().create(true).append(true).open(&path).unwrap();
        let written = file.metadata().unwrap().len() as usize;
        file.write_all(text.as_bytes().get(written..).unwrap_or_default()).unwrap();
        // A link, since another actor may be about to open the old path. An inode is followed only with its age.
        if batch.front_end == FrontEnd::Moved && file.metadata().unwrap().created().is_ok() {
            let moved = self.inputs.join(format!("{by}.jsonl"));
            path = fs::hard_link(path, &moved).map(|()| moved).unwrap();
        }
        path.to_str().unwrap().into()
    }

    fn write_in_sequence(&self, batch: usize, store: &TableHandle, options: &WriteOptions) -> Result<Report> {
        let columns = [("id", DataType::Int64), ("day", DataType::Utf8), ("n", DataType::Int32)];
        let schema = Arc::new(Schema::new(columns.map(|(name, kind)| Field::new(name, kind, true)).to_vec()));
        let text = self.batches[batch].text();
        let rows = ReaderBuilder::new(schema.clone()).build(text.as_bytes()).unwrap().map(|rows| Ok(rows.unwrap()));
        let mut rows = Batches::once("rows", &schema, Box::new(rows))?;
        let job = match write::Job::plan(store, &rows, options)? {
            JobPlan::Ready(job) => job,
            JobPlan::Refused(report) => return Ok(*report),
        };
        let sequence = Sequence { writer: "query".into(), number: batch as i64 };
        let parts = vec![job.stage(store, &mut rows, options)?];
        if batch.is_multiple_of(2) {
            return job.commit(store, parts, Some(&sequence), options);
        }
        // As a sink does: the commit is stored, and made again from there after a failure.
        let stored = serde_json::to_string(&job.prepare(store, parts, Some(sequence))?).unwrap();
        let commit = || serde_json::from_str::<PreparedCommit>(&stored).unwrap().commit(store, options);
        commit().or_else(|first| match commit() {
            Ok(report) if report.outcome == Outcome::Committed => Ok(report),
            Err(second) if second.code() == lakegate::Code::CommitUnknown => Err(second),
            _ => Err(first),
        })
    }

    fn post(&self, batches: [usize; 2], store: &TableHandle, options: &WriteOptions) -> Answer {
        let posts = batches.map(|batch| {
            let (body, name) = (self.batches[batch].text(), batch.to_string());
            let key = Some(IdempotencyKey::new("sender", &name, body.as_bytes()));
            let (write, may_create) = (options.clone(), self.loads_create);
            Post { source: name.into(), body: body.into(), read: Default::default(), write, key, may_create }
        });
        let answers = Mutex::new(Vec::new());
        Poster::new(store.clone())
            .write_all(&posts.each_ref(), &|at, it| answers.lock().unwrap().push((batches[at], it)));
        let answers = answers.into_inner().unwrap();
        assert_eq!(answers.len(), posts.len());
        Answer::Posted(answers)
    }

    pub fn run(&self, job: Job, store: &TableHandle, by: &str) -> Result<Answer> {
        let actor = Actor::named(by);
        let writing = |merge_schema| WriteOptions { merge_schema, threads: 1, ..WriteOptions::new(actor.clone()) };
        let loading = |merges, holds| WriteOptions {
            on_violation: Some(if holds { OnViolation::Quarantine } else { OnViolation::Fail }),
            creation: if self.loads_create { self.creation.clone() } else { Creation::default() },
            ..writing(merges)
        };
        let by_hand = ChangeOptions { threads: 1, ..ChangeOptions::new(actor.clone()) };
        let wrote = |report| Answer::Wrote(Box::new(report));
        match job {
            Job::Load { batch, merges, holds, .. } if self.batches[batch].front_end == FrontEnd::Sequence => {
                return self.write_in_sequence(batch, store, &loading(merges, holds)).map(wrote);
            }
            Job::Load { batch, merges, holds, mode } => {
                let id = (self.batches[batch].front_end == FrontEnd::Id).then(|| format!("{batch}{}", self.padding));
                let options = LoadOptions { id, ..LoadOptions::default() };
                let mut files = Files::find(&[self.file_of(batch, by)], store, options)?;
                let operation = match mode {
                    Mode::Append => Operation::Append,
                    Mode::Overwrite => Operation::Overwrite,
                    Mode::OverwriteSchema => Operation::OverwriteSchema,
                };
                return write(store, &mut files, &WriteOptions { operation, ..loading(merges, holds) }).map(wrote);
            }
            Job::Post { batches, merges, holds } => return Ok(self.post(batches, store, &loading(merges, holds))),
            Job::Replay { merges } => {
                return quarantine::replay(store, &Replay::default(), &writing(merges)).map(|it| wrote(it.report));
            }
            Job::Discard { only_malformed } => {
                let kind = only_malformed.then_some(ViolationKind::Malformed);
                let done = quarantine::discard(store, &Selection { kind, ..Selection::default() }, &actor, false)?;
                return Ok(Answer::Discarded(done.discarded));
            }
            Job::Restore(to) => {
                return Ok(Answer::Changed(alter::restore(store, At::Version(to as u64), &by_hand)?.outcome));
            }
            Job::Rollback { to, accepts_loss } => {
                let report = alter::rollback(store, At::Version(to as u64), accepts_loss, false, &by_hand)?;
                return Ok(Answer::Changed(report.outcome));
            }
            Job::Approve(id) => {
                let proposals = Table::open(store)?.ledger.all_proposals(store)?;
                let open = proposals.iter().find(|it| it.state == ProposalState::Open);
                let Some(id) = id.or(open.or(proposals.last()).map(|it| it.id)) else { return Ok(Answer::Done) };
                let actor = Actor { reason: Some(format!("wanted{}", self.padding)), ..actor };
                let decided = review::approve(store, &Review { threads: 1, ..Review::new(id, actor) })?;
                return Ok(decided.replay.map_or(Answer::Done, |it| wrote(it.report)));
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
                _ = maintenance::optimize(store, &OptimizeOptions { threads: 1, ..OptimizeOptions::new(actor) })?
            }
            Job::Repair => {
                _ = maintenance::repair(store, &RepairOptions { actor, new_ledger: false, dry_run: false, threads: 1 })?
            }
            Job::Vacuum { at_once } => {
                let retention = at_once.then_some(Duration::ZERO);
                maintenance::vacuum(
                    store,
                    &VacuumOptions { actor, retention, force: true, ..VacuumOptions::default() },
                )?;
            }
        }
        Ok(Answer::Done)
    }
}
