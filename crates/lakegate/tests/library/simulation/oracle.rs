//! Holds every state that storage passed through against the four promises.

use std::collections::{BTreeMap, BTreeSet};

use super::work::Mode;
use lakegate::Result;
use serde_json::Value;

use super::{
    reader::{Contents, Files, Log, Row},
    work::{Answer, Batch, FrontEnd, IDS_IN_BATCH, Job},
    world::Change,
};

pub const RESCUED: &str = "_rescued_data";

/// One try at a job, by a name of its own.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub job: Job,
    /// How many versions the table had when it started.
    pub versions_before: usize,
    /// None if the process crashed.
    pub answer: Option<Result<Answer>>,
}

#[derive(Debug, Default)]
pub struct Version {
    pub by: String,
    pub operation: String,
    /// The version that this one brings back.
    pub restored: Option<usize>,
    pub log: Log,
    pub rows: BTreeMap<usize, Row>,
    pub quarantined: BTreeSet<usize>,
    pub files: BTreeSet<String>,
    /// The batches that this commit writes.
    pub brought: Vec<usize>,
    /// The record of an earlier batch that it reads again, since its line has grown.
    pub completed: Option<usize>,
    pub superseded: u64,
    pub past: Past,
}

/// What the commits so far mean, worked out without the ledger. A restore rewinds it.
#[derive(Debug, Clone, Default)]
pub struct Past {
    /// The batches that must be skipped from now on.
    pub known: BTreeSet<usize>,
    /// Those that overwrote the table under an id, which no later overwrite forgets.
    named_overwrites: BTreeSet<usize>,
    /// By row, the columns whose values a rollback had consent to lose.
    lost: BTreeMap<usize, BTreeSet<String>>,
    /// Whether a rollback may have turned text into numbers.
    is_rolled_back: bool,
}

impl Version {
    fn ids(&self) -> BTreeSet<usize> {
        self.rows.keys().chain(&self.quarantined).copied().collect()
    }
}

pub struct Oracle<'a> {
    pub batches: &'a [Batch],
    pub cuts_log: bool,
    pub attempts: &'a BTreeMap<String, Attempt>,
}

impl Oracle<'_> {
    pub fn check(&self, history: &[Change]) -> Vec<Version> {
        let (mut files, mut versions) = (Files::default(), Vec::<Version>::new());
        for change in history {
            let (path, bytes) = match change {
                Change::Put(path, bytes, _) => (path.as_ref(), bytes),
                Change::Delete(path) => {
                    let is_needed = versions.last().is_some_and(|latest| latest.files.contains(path.as_ref()));
                    assert!(!is_needed, "{path} is deleted while the table needs it");
                    files.stored.remove(path.as_ref());
                    check_log_is_whole(&files, versions.len());
                    continue;
                }
            };
            files.stored.insert(path.into(), bytes.clone());
            match path.strip_prefix("_delta_log/").and_then(|name| name.split_once('.')) {
                Some((number, "json")) => {
                    assert_eq!(number.parse(), Ok(versions.len()), "the log does not grow at its end");
                    versions.push(self.next_version(&versions, bytes, &mut files));
                }
                Some((number, "checkpoint.parquet")) => {
                    let log = &versions[number.parse::<usize>().unwrap()].log;
                    assert_eq!(files.checkpoint(path), (log.adds.keys().cloned().collect(), log.txns.clone()));
                }
                _ => {}
            }
        }
        self.attempts.iter().for_each(|(by, attempt)| self.check_answer(by, attempt, &versions));
        versions
    }

    /// The record need not be JSON.
    pub fn id_in(record: &str) -> usize {
        record["{\"id\":".len()..record.find(',').unwrap()].parse().unwrap()
    }

    pub fn line(&self, id: usize) -> &str {
        &self.batches[id / IDS_IN_BATCH].lines[id % IDS_IN_BATCH]
    }

    pub fn ids_of(&self, batches: &[usize]) -> BTreeSet<usize> {
        batches.iter().flat_map(|&batch| (batch * IDS_IN_BATCH..).take(self.batches[batch].lines.len())).collect()
    }

    fn next_version(&self, versions: &[Version], commit: &[u8], files: &mut Files) -> Version {
        let nothing = Version::default();
        let before = versions.last().unwrap_or(&nothing);
        let actions: Vec<Value> = serde_json::Deserializer::from_slice(commit).into_iter().flatten().collect();
        let info = &actions[0]["commitInfo"];
        let [by, operation] = ["userName", "operation"].map(|key| info[key].as_str().unwrap().into());
        let restored = info["operationParameters"]["version"].as_str().map(|version| version.parse().unwrap());
        let (log, past) = (before.log.clone(), restored.map_or(before, |to: usize| &versions[to]).past.clone());
        let mut after = Version { by, operation, restored, log, past, ..Version::default() };
        actions.iter().for_each(|action| after.log.apply(action));
        self.read_records(files.contents(&mut after.log), &mut after);

        let by = after.by.clone();
        match (after.operation.as_str(), restored) {
            (_, Some(to)) => self.check_restore(to, &versions[to], &after),
            ("WRITE", _) => self.check_write(before, &mut after, &info["lakegate"]),
            ("DISCARD", _) => {
                let spares = |id: &usize| {
                    self.attempts[&by].job == Job::Discard { only_malformed: true } && !self.line(*id).ends_with('?')
                };
                let since = &versions[self.attempts[&by].versions_before.saturating_sub(1)..];
                let is_late = |id: &usize| since.iter().any(|it| !it.quarantined.contains(id));
                let stays = |id: &usize| spares(id) || (after.quarantined.contains(id) && is_late(id));
                assert_eq!(
                    after.quarantined,
                    before.quarantined.iter().copied().filter(stays).collect(),
                    "what {by} leaves held"
                );
                assert_eq!(after.rows, before.rows, "{by} changes rows");
            }
            (operation, _) => {
                assert_eq!(after.ids(), before.ids(), "{by} loses or adds records");
                assert!(after.quarantined.is_subset(&before.quarantined), "{by} takes a row out");
                assert!(operation == "REPLAY" || after.quarantined == before.quarantined, "{by} lands held records");
            }
        }
        let changes_data = |action: &Value| ["add", "remove"].iter().any(|kind| action[kind]["dataChange"] == true);
        assert!(actions.iter().any(changes_data) || after.rows == before.rows, "{by} changes rows unseen");
        if !versions.is_empty() {
            self.check_schema(versions, before, &mut after);
        }
        after.rows.keys().for_each(|&id| self.check_values(id, &after));
        after
    }

    fn read_records(&self, Contents { rows, quarantined, files }: Contents, version: &mut Version) {
        version.files = files;
        for row in rows {
            let id = row["id"].as_u64().unwrap() as usize;
            assert!(version.rows.insert(id, row).is_none(), "record {id} is in the table twice");
        }
        for record in quarantined {
            let id = Self::id_in(&record);
            assert_eq!(record.trim_end(), self.line(id), "a quarantined record has other bytes than it came with");
            assert!(
                !version.rows.contains_key(&id) && version.quarantined.insert(id),
                "record {id} is held, and there twice"
            );
        }
    }

    /// The jobs that can have asked for this commit. An approval carries out someone else's.
    fn askers(&self, version: &Version) -> Vec<Job> {
        let asked = self.attempts.iter().filter(|(by, _)| version.operation == "APPROVE" || **by == version.by);
        asked.map(|(_, attempt)| attempt.job).collect()
    }

    fn check_restore(&self, to: usize, old: &Version, after: &Version) {
        assert!(self.askers(after).contains(&Job::Restore(to)), "{} restores {to} unasked", after.by);
        let restored = (&after.rows, &after.quarantined, &after.log.columns, after.log.positions());
        assert_eq!(
            restored,
            (&old.rows, &old.quarantined, &old.log.columns, old.log.positions()),
            "{} restores",
            after.by
        );
    }

    fn check_write(&self, before: &Version, after: &mut Version, counts: &Value) {
        let (job, ids, front_end) =
            (self.attempts[&after.by].job, after.ids(), |batch: usize| self.batches[batch].front_end);
        let overwrites = matches!(job, Job::Load { mode: Mode::Overwrite | Mode::OverwriteSchema, .. });
        let (by, Past { known, named_overwrites, lost, .. }) = (&after.by, &mut after.past);
        if let (Job::Load { batch, .. }, true) = (job, overwrites) {
            let is_named = front_end(batch) == FrontEnd::Id;
            assert!(!(is_named && known.contains(&batch)), "{by} overwrites under an id that is known");
            known.retain(|&it| {
                [FrontEnd::Post, FrontEnd::Sequence].contains(&front_end(it)) || named_overwrites.contains(&it)
            });
            named_overwrites.extend(is_named.then_some(batch));
            lost.clear();
        }
        let continues_log =
            self.cuts_log && matches!(job, Job::Load { batch, .. } if front_end(batch) == FrontEnd::Log);
        let log_so_far = known.iter().rfind(|&&batch| continues_log && front_end(batch) == FrontEnd::Log);
        let completed = log_so_far.and_then(|&batch| self.ids_of(&[batch]).pop_last());
        let unknown = |wanted| {
            Vec::from_iter(
                (0..self.batches.len()).filter(|&batch| front_end(batch) == wanted && !known.contains(&batch)),
            )
        };
        let read = ["written", "quarantined"].iter().map(|key| counts[key].as_u64().unwrap() as usize).sum::<usize>()
            - completed.iter().count();
        let brought = match job {
            Job::Post { batches, .. } => {
                let has_come = |batch: &usize| batches.contains(batch) && ids.contains(&(batch * IDS_IN_BATCH));
                unknown(FrontEnd::Post).into_iter().filter(has_come).collect()
            }
            // The file may have grown further while the load ran.
            Job::Load { batch, .. } if front_end(batch) == FrontEnd::Log => {
                let mut tail = unknown(FrontEnd::Log);
                while self.ids_of(&tail).len() > read {
                    tail.pop();
                }
                tail
            }
            Job::Load { batch, .. } => vec![batch],
            _ => panic!("{job:?} writes"),
        };
        let mut new = self.ids_of(&brought);
        assert_eq!(new.len(), read, "{by} reads other records than those that are due");
        for &batch in &brought {
            assert!(known.insert(batch), "{by} lands batch {batch} again");
            known.extend(
                (0..batch).filter(|&earlier| [front_end(earlier), front_end(batch)] == [FrontEnd::Sequence; 2]),
            );
        }
        new.extend(completed);
        let (staying, superseded) = match overwrites {
            true => (&Version::default(), before.quarantined.len()),
            false => (before, before.ids().intersection(&new).filter(|&&id| Some(id) == completed).count()),
        };
        assert_eq!(ids, &staying.ids() | &new, "{by} loses or adds records");
        assert_eq!(&after.quarantined - &new, &staying.quarantined - &new, "{by} moves records that are not its own");
        (after.brought, after.completed, after.superseded) = (brought, completed, superseded as u64);
    }

    fn check_values(&self, id: usize, version: &Version) {
        let (row, is_lenient) = (&version.rows[&id], version.log.property("lakegate.validation") == "lenient");
        let (mut cells, mut sent) = (row.clone(), serde_json::from_str::<Row>(self.line(id)).unwrap());
        sent.retain(|name, _| version.past.lost.get(&id).is_none_or(|lost| !lost.contains(name)));
        let rescued = cells.remove(RESCUED).map(|json| serde_json::from_str::<Row>(json.as_str().unwrap()).unwrap());
        assert!(is_lenient || rescued.is_none(), "a strict table rescues in {row:?}");
        let (rescued, is_rolled_back) = (rescued.unwrap_or_default(), version.past.is_rolled_back);
        let converts =
            |cell, sent| is_text_of(cell, sent) || ((is_lenient || is_rolled_back) && is_text_of(sent, cell));
        let is_kept = |(name, sent)| match cells.get::<String>(name) {
            None => rescued.get(name).is_some_and(|kept| kept == sent || (is_rolled_back && converts(kept, sent))),
            Some(cell) => cell == sent || converts(cell, sent),
        };
        assert!(sent.iter().all(is_kept) && sent.len() == cells.len() + rescued.len(), "{sent:?} became {row:?}");
    }

    fn check_schema(&self, versions: &[Version], before: &Version, after: &mut Version) {
        let (old, new) = (&before.log, &after.log);
        for key in ["id", "partitionColumns"] {
            assert_eq!(old.metadata[key], new.metadata[key]);
        }
        let (job, evolution) = (self.attempts[&after.by].job, old.property("lakegate.evolution"));
        let is_approval = after.operation == "APPROVE";
        let sets_policy = (matches!(job, Job::Tighten(_)) || is_approval) && after.restored.is_none();
        assert!(sets_policy || old.metadata["configuration"] == new.metadata["configuration"], "{job:?} sets policy");
        let columns = |log: &Log| BTreeMap::from_iter(log.columns.clone().into_iter().filter(|it| it.0 != RESCUED));
        let (old, new, by) = (columns(old), columns(new), &after.by);
        if let (Job::Rollback { to, .. }, "ROLLBACK") = (job, after.operation.as_str()) {
            assert_eq!(new, columns(&versions[to].log), "{by} rolls back");
        }
        let (may_grow, may_break) = match (evolution, job) {
            ("frozen", _)
            | (_, Job::Optimize | Job::Repair | Job::Vacuum { .. } | Job::Tighten(_) | Job::Discard { .. }) => {
                (false, false)
            }
            ("auto" | "manual", Job::Load { mode: Mode::OverwriteSchema, .. })
            | ("auto" | "manual" | "ddl", Job::Restore(_) | Job::Rollback { .. }) => (true, true),
            _ if is_approval => (true, true),
            ("auto", _) | ("manual" | "ddl", Job::AddColumn) => (true, false),
            ("manual", Job::Load { merges, .. } | Job::Post { merges, .. } | Job::Replay { merges }) => (merges, false),
            _ => (false, false),
        };
        let stays = |(name, was): (&String, &String)| {
            new.get(name).is_some_and(|kind| kind == was || (was == "integer" && kind == "long"))
        };
        let breaks = !old.iter().all(stays);
        let is_fine = old == new || if breaks { may_break } else { may_grow };
        assert!(is_fine, "{by} ({job:?}) makes {new:?} of {old:?} under {evolution}");
        if !breaks || after.restored.is_some() || after.operation == "WRITE" {
            return;
        }
        let consent = |job| if let Job::Rollback { accepts_loss, .. } = job { Some(accepts_loss) } else { None };
        let rollbacks: Vec<_> = self.askers(after).into_iter().filter_map(consent).collect();
        let dropped: Vec<_> = old.into_keys().filter(|name| !new.contains_key(name)).collect();
        assert!(dropped.is_empty() || !rollbacks.is_empty(), "{by} drops {dropped:?} unasked");
        after.past.is_rolled_back |= !rollbacks.is_empty();
        if rollbacks.contains(&true) && after.log.property("lakegate.validation") == "strict" {
            before.rows.keys().for_each(|&id| after.past.lost.entry(id).or_default().extend(dropped.clone()));
        }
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
