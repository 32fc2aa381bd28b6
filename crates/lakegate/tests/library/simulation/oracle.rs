//! Holds every state that storage passed through, and every answer that a job gave, against the four promises.

use std::collections::{BTreeMap, BTreeSet};

use lakegate::{
    ErrorKind, Result,
    table::may_have_committed,
    write::{Outcome, Report},
};
use serde_json::{Value, json};

use super::{
    reader::{Contents, Files, Log, Row},
    work::{Batch, Job},
    world::Change,
};

const RESCUED: &str = "_rescued_data";

/// One try at a job, by a name of its own.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub job: Job,
    /// None if the process crashed.
    pub answer: Option<Result<Option<Report>>>,
}

#[derive(Debug, Default)]
pub struct Version {
    pub by: String,
    pub operation: String,
    pub log: Log,
    pub rows: BTreeMap<usize, Row>,
    pub held: BTreeSet<usize>,
    pub files: BTreeSet<String>,
}

impl Version {
    pub fn has_batch(&self, batch: usize) -> bool {
        self.has(batch * 10)
    }

    fn has(&self, id: usize) -> bool {
        self.rows.contains_key(&id) || self.held.contains(&id)
    }

    fn ids(&self) -> impl Iterator<Item = usize> {
        self.rows.keys().chain(&self.held).copied()
    }
}

pub struct Oracle<'a> {
    pub batches: &'a [Batch],
    pub attempts: &'a BTreeMap<String, Attempt>,
}

impl Oracle<'_> {
    pub fn check(&self, history: &[Change]) -> Vec<Version> {
        let (mut files, mut versions, nothing) = (Files::default(), Vec::<Version>::new(), Version::default());
        for change in history {
            let latest = versions.last().unwrap_or(&nothing);
            let (path, bytes) = match change {
                Change::Put(path, bytes, _) => (path.as_ref(), bytes),
                Change::Delete(path) => {
                    assert!(!latest.files.contains(path.as_ref()), "{path} is deleted while the table needs it");
                    files.stored.remove(path.as_ref());
                    check_log_is_whole(&files, versions.len());
                    continue;
                }
            };
            files.stored.insert(path.into(), bytes.clone());
            match path.strip_prefix("_delta_log/").and_then(|name| name.split_once('.')) {
                Some((number, "json")) => {
                    assert_eq!(number.parse(), Ok(versions.len()), "the log does not grow at its end");
                    let version = self.next_version(latest, bytes, &mut files);
                    versions.push(version);
                }
                Some((number, "checkpoint.parquet")) => {
                    let log = &versions[number.parse::<usize>().unwrap()].log;
                    assert_eq!(files.checkpoint(path), (log.adds.keys().cloned().collect(), vec![json!(log.head)]));
                }
                _ => {}
            }
        }
        self.attempts.iter().for_each(|(by, attempt)| self.check_answer(by, attempt, &versions));
        versions
    }

    fn line(&self, id: usize) -> &str {
        &self.batches[id / 10].lines[id % 10]
    }

    fn next_version(&self, before: &Version, commit: &[u8], files: &mut Files) -> Version {
        let actions: Vec<Value> = serde_json::Deserializer::from_slice(commit).into_iter().flatten().collect();
        let [by, operation] =
            ["userName", "operation"].map(|key| actions[0]["commitInfo"][key].as_str().unwrap().into());
        let mut after = Version { by, operation, log: before.log.clone(), ..Version::default() };
        actions.iter().for_each(|action| after.log.apply(action));
        let Contents { rows, held, files } = files.contents(&after.log);
        after.files = files;
        for row in rows {
            let id = row["id"].as_u64().unwrap() as usize;
            self.check_values(id, &row, &after.log);
            assert!(after.rows.insert(id, row).is_none(), "record {id} is in the table twice");
        }
        for record in held {
            let id = record["{\"id\":".len()..record.find(',').unwrap()].parse().unwrap();
            assert_eq!(record.trim_end(), self.line(id), "a held record has other bytes than it came with");
            assert!(!after.rows.contains_key(&id) && after.held.insert(id), "record {id} is held, and there twice");
        }
        before.ids().for_each(|id| assert!(after.has(id), "{} loses record {id}", after.by));
        before.rows.keys().for_each(|id| assert!(after.rows.contains_key(id), "{} takes row {id} out", after.by));
        for batch in after.ids().map(|id| id / 10) {
            let mut ids = (batch * 10..).take(self.batches[batch].lines.len());
            assert!(ids.all(|id| after.has(id)), "{} lands part of batch {batch}", after.by);
        }
        let changes_data = |action: &Value| ["add", "remove"].iter().any(|kind| action[kind]["dataChange"] == true);
        assert!(actions.iter().any(changes_data) || after.rows == before.rows, "{} changes rows unseen", after.by);
        self.check_schema(before, &after);
        after
    }

    fn check_values(&self, id: usize, row: &Row, log: &Log) {
        let is_lenient = log.property("lakegate.validation") == "lenient";
        let (mut cells, sent) = (row.clone(), serde_json::from_str::<Row>(self.line(id)).unwrap());
        let rescued = cells.remove(RESCUED).map(|json| serde_json::from_str::<Row>(json.as_str().unwrap()).unwrap());
        assert!(is_lenient || rescued.is_none(), "a strict table rescues in {row:?}");
        let rescued = rescued.unwrap_or_default();
        let is_kept = |(name, sent): (&String, &Value)| match cells.get(name) {
            None => rescued.get(name) == Some(sent),
            Some(cell) => cell == sent || is_text_of(cell, sent) || (is_lenient && is_text_of(sent, cell)),
        };
        assert!(sent.iter().all(is_kept) && sent.len() == cells.len() + rescued.len(), "{sent:?} became {row:?}");
    }

    fn check_schema(&self, before: &Version, after: &Version) {
        let (old, new) = (&before.log, &after.log);
        if old.columns.is_empty() {
            return;
        }
        for key in ["id", "partitionColumns"] {
            assert_eq!(old.metadata[key], new.metadata[key]);
        }
        let (job, evolution) = (self.attempts[&after.by].job, old.property("lakegate.evolution"));
        let is_approval = after.operation == "APPROVE";
        let sets_policy = matches!(job, Job::Tighten(_)) || is_approval;
        assert!(sets_policy || old.metadata["configuration"] == new.metadata["configuration"], "{job:?} sets policy");
        let is_allowed = match (evolution, job) {
            ("frozen", _) => false,
            (_, Job::Optimize | Job::Vacuum { .. } | Job::Tighten(_)) => false,
            ("auto", _) | ("manual", Job::Load { merges: true, .. } | Job::Replay { merges: true }) => true,
            ("manual" | "ddl", Job::AddColumn) => true,
            _ => is_approval,
        };
        assert!(old.columns.keys().all(|name| new.columns.contains_key(name)), "{job:?} drops a column");
        for (name, kind) in new.columns.iter().filter(|(name, _)| *name != RESCUED) {
            let was = old.columns.get(name).map(String::as_str);
            let is_safe = was.is_none() || (was, kind.as_str()) == (Some("integer"), "long");
            let is_fine = was == Some(kind) || (is_allowed && (is_safe || is_approval));
            assert!(is_fine, "{} ({job:?}) makes {name} {kind} under {evolution}", after.by);
        }
    }

    fn check_answer(&self, by: &str, Attempt { job, answer }: &Attempt, versions: &[Version]) {
        let is_write = |it: &Version| it.by == by && ["WRITE", "REPLAY"].contains(&it.operation.as_str());
        let written = versions.iter().position(is_write);
        let report = match (job, answer) {
            (_, Some(Ok(Some(report)))) => report,
            (Job::Load { .. }, Some(Err(error))) => {
                assert!(error.kind != ErrorKind::Invalid, "{by}: {error}");
                return assert!(written.is_none() || may_have_committed(error), "{by} lands, and says: {error}");
            }
            _ => return,
        };
        if let Job::Load { batch, .. } = *job {
            assert_eq!(written.is_some(), report.outcome == Outcome::Committed, "{by} says {:?}", report.outcome);
            let has_landed = report.version.is_some_and(|version| versions[version as usize].has_batch(batch));
            assert!(has_landed || report.outcome == Outcome::Refused, "{by} says {:?} of nothing", report.outcome);
        }
        let Some(written) = written.filter(|_| report.read > 0) else { return };
        let (nothing, after) = (Version::default(), &versions[written]);
        let before = versions[..written].last().unwrap_or(&nothing);
        let new_rows: Vec<_> = after.rows.iter().filter(|(id, _)| !before.rows.contains_key(id)).collect();
        let rescued = new_rows.iter().filter(|(_, row)| row.contains_key(RESCUED)).count();
        assert_eq!([report.written, report.rescued], [new_rows.len() as u64, rescued as u64], "the report of {by}");
        if let Job::Load { .. } = job {
            assert_eq!(report.quarantined, (after.held.len() - before.held.len()) as u64, "the report of {by}");
        }
        let converted = new_rows.iter().map(|(id, row)| {
            let sent = serde_json::from_str::<Row>(self.line(**id)).unwrap();
            sent.iter().filter(|(name, sent)| row.get(*name).is_some_and(|cell| cell != *sent)).count() as u64
        });
        let counted: u64 = report.conversions.iter().map(|it| it.count).sum();
        assert_eq!(counted, converted.sum::<u64>(), "the conversions of {by}");
    }
}

fn is_text_of(text: &Value, number: &Value) -> bool {
    number.is_number() && text.as_str() == Some(&number.to_string())
}

/// The newest commit must be reached from a checkpoint or from the first.
fn check_log_is_whole(files: &Files, versions: usize) {
    let has = |version, kind| files.stored.contains_key(&format!("_delta_log/{version:020}.{kind}"));
    for version in (0..versions).rev().take_while(|&version| !has(version, "checkpoint.parquet")) {
        assert!(has(version, "json"), "the log has lost version {version}");
    }
}
