//! One commit of data, metadata and ledger together, and trying again when another writer is first.

use std::{thread, time::Duration};

use lakegate_delta::{AddFile, Commit, CommitOutcome, Metadata, Removal};
use lakegate_rules::{Change, Detail, diff, keys};
use serde::{Deserialize, Serialize};

use crate::{
    Code, Error, Result, Store, StreamRemedy, Table, TableHandle,
    changes::{outside_changes, policy_changes},
    error,
    events::{Activity, Event, EventKind, known_events, shortened},
    ledger::{Actor, CommitRecord, Decision, Governed, LEDGER_TXN, Ledger, Link, format_1, head_of, head_path},
    masks,
    table::has_zoned_partitions,
};

/// The key of lakegate's own part of `commitInfo`.
pub const INFO_KEY: &str = "lakegate";
/// Every lost race is another writer's commit, so this many in a row means that the table is swamped.
const MOST_ATTEMPTS: u32 = 500;

/// What `history` shows of a commit. The log forgets it, so whatever must last is also a [`Decision`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommitNote {
    #[serde(flatten)]
    pub actor: Actor,
    pub written: Option<u64>,
    pub quarantined: Option<u64>,
    pub rescued: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded: Option<u64>,
    /// lakegate's commit before this one, by which one that was overwritten is missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<Link>,
    /// What a watcher alerts on.
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "known_events")]
    pub events: Vec<Event>,
}

pub struct Transaction<'a> {
    pub handle: &'a TableHandle,
    /// None if this commit creates the table.
    pub base: Option<&'a Table>,
    pub commit: Commit,
    pub ledger: Ledger,
    pub note: CommitNote,
    /// The schema changes that [`Self::decide`] was told of.
    decided: Vec<Change>,
    /// The changes from outside that this commit is the first to see.
    outside: Vec<Event>,
    /// The version that this commit brings back, if it is a restore.
    pub restored: Option<u64>,
    /// The consumers that this commit may break.
    pub breaks: Vec<String>,
}

impl<'a> Transaction<'a> {
    pub fn begin(handle: &'a TableHandle, base: Option<&'a Table>, operation: &str, actor: &Actor) -> Result<Self> {
        let mut ledger = base.map(|base| base.ledger.clone()).unwrap_or_default();
        let changes = base.map_or(Ok(Vec::new()), outside_changes)?;
        let outside = changes.iter().map(Event::of_outside_change).collect();
        changes.into_iter().for_each(|change| ledger.decide(change));
        let commit = Commit { operation: operation.to_owned(), ..Commit::default() };
        let note = CommitNote { actor: actor.clone(), ..CommitNote::default() };
        Ok(Self {
            handle,
            base,
            commit,
            ledger,
            note,
            restored: None,
            breaks: Vec::new(),
            decided: Vec::new(),
            outside,
        })
    }

    pub fn on(base: &'a Table, operation: &str, actor: &Actor) -> Result<Self> {
        Self::begin(base.handle(), Some(base), operation, actor)
    }

    /// The version that this commit will be.
    pub fn version(&self) -> u64 {
        self.base.map_or(0, |base| base.version() + 1)
    }

    /// The table's metadata after this commit.
    fn metadata(&self) -> Option<&Metadata> {
        self.commit.metadata.as_ref().or(self.base.map(Table::metadata))
    }

    /// Keeps who did this, when and why, beyond the log's retention.
    pub fn decide(&mut self, changes: &[Change], details: Vec<Detail>, proposal: Option<u64>) {
        self.decided.extend_from_slice(changes);
        let decision = Decision::new(self.version(), &self.commit.operation, Some(self.note.actor.clone()));
        self.ledger.decide(Decision {
            proposal,
            changes: changes.to_vec(),
            details,
            restored: self.restored,
            ..decision
        });
    }

    pub fn remove(&mut self, files: impl IntoIterator<Item = AddFile>, rows: DataChange) {
        self.commit
            .removes
            .extend(files.into_iter().map(|file| Removal { file, data_change: rows == DataChange::Yes }));
    }

    pub fn add(&mut self, files: impl IntoIterator<Item = AddFile>, rows: DataChange) {
        self.commit.adds.extend(files.into_iter().map(|file| AddFile { data_change: rows == DataChange::Yes, ..file }));
    }

    /// Tries once, and gives the new version, or none after a conflict. `keep_files` is called if the commit happened, or may have.
    pub fn commit(mut self, keep_files: impl FnOnce()) -> Result<Option<u64>> {
        let version = self.version();
        if let Some(base) = self.base.filter(|base| base.metadata().append_only())
            && self.commit.removes.iter().any(|removal| removal.data_change)
        {
            return Err(append_only(base));
        }
        if let Some((base, after)) = self.base.zip(self.commit.metadata.as_ref()) {
            let changes = if self.decided.is_empty() { &diff(base.schema(), &after.schema) } else { &self.decided };
            check_consumers(base, changes, &self.breaks)?;
        }
        if let Some(after) = &self.commit.metadata {
            masks::check_masks(self.base, after, &self.decided)?;
        }
        if self.metadata().is_some_and(|it| masks::has_masks(&it.properties)) {
            self.ledger.mask_key = self.ledger.mask_key.or_else(|| Some(masks::any_key()?.id));
        }
        self.note.events = of_commit(&self)?;
        let snapshot = self.base.map(|base| &base.snapshot);
        self.commit.is_exclusive = self.metadata().is_some_and(|metadata| metadata.is_enabled(keys::EXCLUSIVE));
        self.commit.zoned_partitions =
            !self.commit.changes.is_empty() && self.metadata().is_some_and(has_zoned_partitions);
        self.commit.complete(snapshot)?;
        let last = self.ledger.governed.as_ref().zip(snapshot.map_or(Ok(None), head_of)?);
        self.note.follows = last.map(|(governed, head)| Link { version: governed.version, head });
        self.ledger.governed = self.metadata().map(|metadata| Governed::new(version, metadata));
        let record = CommitRecord::of(&self.commit, self.note.follows);
        let (head, fence) = (self.ledger.save(self.handle, snapshot, record)?, format_1::fence_txn(snapshot));
        self.commit.txns.extend([(LEDGER_TXN.to_owned(), head)].into_iter().chain(fence.clone()));
        self.commit.info.insert("userName".into(), self.note.actor.by.clone().into());
        self.commit.info.insert(INFO_KEY.into(), serde_json::json!(self.note));
        let outcome = lakegate_delta::commit(self.handle, snapshot, &self.commit);
        if outcome.as_ref().is_ok_and(CommitOutcome::needs_its_files) {
            keep_files();
        } else if self.handle.delete(&head_path(head)).is_ok() {
            self.handle.remove_empty_folders(&head_path(head));
        }
        if matches!(outcome, Ok(CommitOutcome::Conflict)) {
            self.check_quarantined_files_are_reusable()?;
        }
        if matches!(outcome, Ok(CommitOutcome::Committed(_))) {
            if fence.is_some() {
                format_1::explain_fence(self.handle);
            }
            self.note.events.extend(self.outside);
            self.handle.context().listeners.notify(self.handle, &self.note.into());
        }
        outcome?.version()
    }

    /// Vacuum takes a head for committed once the log has lost its version. If it saw this attempt's head so, it may
    /// delete the quarantined records that the head names, and they cannot go into another attempt.
    fn check_quarantined_files_are_reusable(&self) -> Result<()> {
        let changes_quarantine = self.base.is_none_or(|base| !base.ledger.has_same_quarantine(&self.ledger));
        let is_cleaned_up = || match self.base {
            Some(base) => base.snapshot.log_starts_after(self.version()),
            None => Ok(lakegate_delta::earliest_version(self.handle)? > 0),
        };
        if changes_quarantine && self.ledger.quarantined_records() > 0 && is_cleaned_up()? {
            let cause = "its log was cleaned up past the version that this write started from";
            let error = Error::cannot(Code::TableBusy, format!("commit to {}", self.handle.location()), cause);
            return Err(error.with_hint("nothing was written; try again"));
        }
        Ok(())
    }
}

/// Whether a commit's files change the table's rows. If not, they only store the same ones differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataChange {
    Yes,
    No,
}

/// Refuses changes that would break a consumer who is not among `accepted`.
pub fn check_consumers(table: &Table, changes: &[Change], accepted: &[String]) -> Result<()> {
    let mut names = table.ledger.broken_consumers(changes);
    names.retain(|name| !accepted.contains(name));
    if names.is_empty() {
        return Ok(());
    }
    let consent = names.iter().map(|name| crate::text!("{option}", option = crate::OptionName::Break.is(name)));
    let error = error!(
        BreaksConsumers,
        "this change would break what reads {table}: {consumers}",
        table = table.location(),
        consumers = names.join(", ")
    );
    Err(error.with_hint(crate::text!(
        "change them first, or agree with {consent}; {list} lists and removes them",
        consent = crate::Text::join(consent, " "),
        list = crate::Command::Consumers.on(table.location())
    )))
}

pub fn append_only(table: &Table) -> Error {
    error!(
        AppendOnly,
        "{table} is append-only (delta.appendOnly), so its rows cannot be changed",
        table = table.location()
    )
}

/// Runs `attempt` until it has an answer. None means that it lost a race, and must look at the table again.
pub fn retry_on_conflict<T>(store: &Store, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    for lost in 0..MOST_ATTEMPTS {
        if let Some(answer) = attempt()? {
            return Ok(answer);
        }
        thread::sleep(Duration::from_micros(rand::random_range(0..2_000 << lost.min(7))));
    }
    let cause = format!("other writers were first {MOST_ATTEMPTS} times in a row");
    Err(Error::cannot(Code::TableBusy, format!("commit to {}", store.location()), cause)
        .with_hint("nothing was written; try again"))
}

impl From<CommitNote> for Activity {
    fn from(note: CommitNote) -> Self {
        Self { written: note.written, events: note.events }
    }
}

/// The events of a commit: those that its writer noted, the proposals that it raises, and what it changes.
/// `decided` names the changes better than a comparison, which sees a rename as a drop and an addition.
fn of_commit(transaction: &Transaction<'_>) -> Result<Vec<Event>> {
    let Transaction { handle, base, commit, ledger, note, decided, .. } = transaction;
    let mut events = note.events.clone();
    // What a replay quarantines was quarantined, and reported, before.
    events.retain(|event| event.kind != EventKind::Quarantined || commit.operation != "REPLAY");
    if let Some((before, after)) = base.map(|base| base.metadata()).zip(commit.metadata.as_ref()) {
        if before.schema != after.schema {
            let changes = if decided.is_empty() { diff(&before.schema, &after.schema) } else { decided.clone() };
            let streams = StreamRemedy::for_changes(&changes, commit.removes.iter().any(|it| it.data_change));
            let event = Event { streams, ..Event::new(EventKind::SchemaChange, None) };
            events.push(event.with(changes.iter().map(Change::summary), &[] as &[Detail]));
        }
        let details = policy_changes(&before.properties, &after.properties);
        events.extend((!details.is_empty()).then(|| Event::new(EventKind::PolicyChange, None).with([], &details)));
    }
    for id in base.map_or(0, |base| base.ledger.last_proposal()) + 1..=ledger.last_proposal() {
        let Some((proposal, metadata)) = ledger.proposal(handle, id)?.zip(transaction.metadata()) else { continue };
        let request = &proposal.request;
        let rescued = ledger.intake.rescued.count(request.changes());
        let streams = StreamRemedy::for_proposal(metadata, &proposal, request, rescued);
        let event = Event { proposals: vec![id], streams, ..Event::new(EventKind::Proposal, None) };
        events.push(event.with(request.changes().iter().map(Change::summary), &request.details()));
    }
    let (version, by) = (Some(transaction.version()), shortened(&note.actor.by));
    Ok(events.into_iter().map(|event| Event { version, by: vec![by.clone()], ..event }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Creation,
        load::{Files, LoadOptions},
        write::{WriteOptions, write},
    };

    #[test]
    fn quarantined_records_are_not_tried_again_once_the_log_has_moved_past_them() {
        let ((_table_folder, store), input) = (crate::testing::temporary(), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&input, "{\"id\":1}\nbroken\n").unwrap();
        let properties = [
            ("lakegate.onViolation", "quarantine"),
            ("delta.logRetentionDuration", "0 hours"),
            ("delta.checkpointInterval", "2"),
        ];
        let properties = properties.map(|(key, value)| (key.into(), value.into())).into();
        let creation = Creation { properties, ..Creation::default() };
        let options = WriteOptions { creation, ..WriteOptions::new(Actor::named("job")) };
        let load = || {
            let again = LoadOptions { again: true, ..LoadOptions::default() };
            write(&store, &mut Files::find(&[input.path().display().to_string()], &store, again).unwrap(), &options)
                .unwrap()
        };
        load();
        let stale = Table::open(&store).unwrap();
        let attempt = || {
            let mut transaction = Transaction::on(&stale, "WRITE", &options.actor).unwrap();
            let batch = stale.ledger.quarantined_batches(&store).unwrap().remove(0);
            transaction.ledger.quarantine(crate::ledger::QuarantinedBatch { number: 0, ..batch });
            transaction.commit(|| ())
        };
        load();
        assert_eq!(attempt().unwrap(), None);
        while lakegate_delta::earliest_version(&store).unwrap() < 2 {
            assert!(load().version < Some(50));
        }
        assert_eq!(attempt().unwrap_err().code(), Code::TableBusy);
    }
}
