//! Commits of lakegate's that another writer replaced, as one can that commits without put-if-absent.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use chrono::{DateTime, TimeDelta, Utc};
use lakegate_delta::{UNCOMMITTED_GRACE, commit_written_at, log_entry, newest_first};
use lakegate_rules::Detail;
use serde::Deserialize;

use crate::{
    Result, Store, Table,
    ledger::{CommitRecord, HEADS_FOLDER, Ledger, Link, head_among, head_at},
    transaction::INFO_KEY,
};

/// Words in the names of other engines' operations.
const REPLACING: [&str; 6] = ["DELETE", "UPDATE", "MERGE", "TRUNCATE", "RESTORE", "REPLACE TABLE"];

#[derive(Debug, Clone)]
pub(crate) struct Overwritten {
    pub version: u64,
    /// The ledger's head that it named, if that is known.
    pub head: Option<i64>,
    pub counted: Counted,
    /// The first later version that deleted or replaced rows, or loaded some again, as the table stood without it.
    pub rows_replaced_at: Option<u64>,
}

/// Whether a later commit built on it, so that the ledger counts its input as loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Counted {
    Yes,
    /// Its writer may also have died before it committed.
    No,
    Unknown,
}

impl Overwritten {
    pub fn detail(&self) -> Detail {
        match self.counted {
            Counted::Yes => Detail::CommitOverwritten { version: self.version },
            Counted::No | Counted::Unknown => Detail::CommitMaybeOverwritten { version: self.version },
        }
    }
}

impl fmt::Display for Overwritten {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.detail().fmt(formatter)
    }
}

/// What the log says of one commit.
struct Logged {
    version: u64,
    time: DateTime<Utc>,
    /// None for another writer's.
    head: Option<i64>,
    follows: Option<Link>,
    replaces_rows: bool,
    /// The first version whose rows it did away with, if it is a restore or an overwrite of the whole table.
    discards_from: Option<u64>,
}

impl Logged {
    fn read(store: &Store, version: u64) -> Result<Option<Self>> {
        let Some(entry) = log_entry(store, version)? else { return Ok(None) };
        let (head, parameters) = (head_among(&entry.txns), &entry.info["operationParameters"]);
        let discards_from = match entry.operation() {
            _ if head.is_none() => None,
            _ if parameters["mode"] == "Overwrite" && parameters["predicate"].is_null() => Some(0),
            _ => parameters["version"].as_str().and_then(|restored| restored.parse::<u64>().ok()).map(|it| it + 1),
        };
        let replaces_rows = match head {
            Some(_) => !parameters["predicate"].is_null() || !parameters["again"].is_null(),
            None => parameters["mode"] == "Overwrite" || REPLACING.iter().any(|it| entry.operation().contains(it)),
        };
        let follows = Link::deserialize(&entry.info[INFO_KEY]["follows"]).ok();
        Ok(Some(Self { version, time: entry.timestamp, head, follows, replaces_rows, discards_from }))
    }
}

/// Those that the log still reaches and `repair` has not dealt with, oldest first.
pub(crate) fn overwritten_commits(table: &Table) -> Result<Vec<Overwritten>> {
    let store = table.store();
    let log = newest_first(store, 0..=table.version(), Logged::read).collect::<Result<Vec<_>>>()?;
    if log.iter().all(|commit| commit.head.is_some()) {
        return Ok(Vec::new());
    }
    let (unnamed, mut found) = (unnamed_heads(store, &log)?, Vec::new());
    let (mut next, mut awaited, mut rows_replaced_at, mut discarded_from) = (None::<&Logged>, None, None, u64::MAX);
    for commit @ &Logged { version, .. } in &log {
        let (is_in_effect, mut lost) = (version < discarded_from, None);
        if commit.head.is_some() {
            (next, awaited) = (Some(commit), commit.follows);
        } else if let Some(Link { head, .. }) = awaited.filter(|link: &Link| link.version == version) {
            awaited = CommitRecord::read(store, head)?.and_then(|record| record.follows);
            lost = Some((Some(head), Counted::Yes));
        } else if let Some(&head) = unnamed.get(&version) {
            lost = Some((head, next.map_or(Ok(Counted::No), |next| is_counted_by(store, next, version))?));
        }
        if is_in_effect {
            let lost = lost.filter(|_| !table.ledger.intake.overwritten.contains(&version));
            found.extend(lost.map(|(head, counted)| Overwritten { version, head, counted, rows_replaced_at }));
            discarded_from = commit.discards_from.unwrap_or(discarded_from);
            rows_replaced_at = commit.replaces_rows.then_some(version).or(rows_replaced_at);
        }
    }
    found.reverse();
    Ok(found)
}

/// By the version that each was written for, and none where there are several. A writer that loses a race deletes
/// its head, unless it dies first.
fn unnamed_heads(store: &Store, log: &[Logged]) -> Result<BTreeMap<u64, Option<i64>>> {
    let named: HashSet<_> = log.iter().filter_map(|commit| commit.head).collect();
    let since = log.iter().rfind(|commit| commit.head.is_some()).map(|oldest| oldest.time - UNCOMMITTED_GRACE);
    let mut heads = BTreeMap::new();
    for file in store.list(HEADS_FOLDER)?.into_iter().filter(|file| Some(file.modified) >= since) {
        let Some(head) = head_at(&file.path).filter(|head| !named.contains(head)) else { continue };
        if let Some(governed) = Ledger::read_if_stored(store, head)?.and_then(|ledger| ledger.governed) {
            heads.entry(governed.version).and_modify(|other| *other = None).or_insert(Some(head));
        }
    }
    Ok(heads)
}

/// For a commit that `next` does not name as the one that it follows.
fn is_counted_by(store: &Store, next: &Logged, version: u64) -> Result<Counted> {
    if next.head.map_or(Ok(None), |head| CommitRecord::read(store, head))?.is_some() {
        let follows_later = next.follows.is_some_and(|link| link.version > version);
        return Ok(if follows_later { Counted::Unknown } else { Counted::No });
    }
    // A commit of ledger format 1 names none. Its file is the older of the two if it built on the one that is lost,
    // but a copy of the table has other times.
    Ok(match commit_written_at(store, version)?.zip(commit_written_at(store, next.version)?) {
        Some((theirs, ours)) if ours - next.time < TimeDelta::minutes(1) && ours != theirs => {
            if ours < theirs {
                Counted::Yes
            } else {
                Counted::No
            }
        }
        _ => Counted::Unknown,
    })
}
