//! Reads a ledger of format 1, and keeps that format's writers away from a later one.
//!
//! Format 1 kept its head, stream positions and job numbers in `txn` actions whose versions could fall. A checkpoint
//! of Trino's keeps the highest version instead of the last, so the commits are asked before the snapshot.

use std::collections::BTreeMap;

use lakegate_delta::{LogEntry, Snapshot, log_entry, newest_first};

use super::{Ledger, Mark, Position, head_path};
use crate::{Result, Store};

pub(super) const HEAD_TXN: &str = "lakegate.ledger";
/// A head that format 1 never chose, and that no checkpoint can replace with a higher one. Its file says that the
/// format is newer, so a writer of format 1 refuses the table.
pub(super) const FENCE: i64 = i64::MAX;
const STREAM_PREFIX: &str = "lakegate.stream:";
const JOB_PREFIX: &str = "lakegate.job:";
/// A `txn` cannot be deleted, so this version stood for none.
const NONE: i64 = -1;

pub(crate) fn is_in_force(snapshot: &Snapshot) -> bool {
    snapshot.txn_version(HEAD_TXN).is_some() && snapshot.txn_version(super::LEDGER_TXN).is_none()
}

/// The action for a table's first commit of a later format.
pub(crate) fn fence_txn(base: Option<&Snapshot>) -> Option<(String, i64)> {
    (base.and_then(|base| base.txn_version(HEAD_TXN)) != Some(FENCE)).then(|| (HEAD_TXN.to_owned(), FENCE))
}

pub(crate) fn fence_path() -> String {
    head_path(FENCE)
}

/// Without this file those writers refuse the table all the same, in less helpful words.
pub(crate) fn explain_fence(store: &Store) {
    let _ = store.put(&fence_path(), r#"{"format":2,"ledger":{}}"#.into());
}

fn commits_back_to(snapshot: &Snapshot, oldest: u64) -> impl Iterator<Item = Result<LogEntry>> {
    newest_first(snapshot.store(), oldest..=snapshot.version(), log_entry)
}

pub(super) fn head(snapshot: &Snapshot) -> Result<Option<i64>> {
    let Some(checkpointed) = snapshot.txn_version(HEAD_TXN) else { return Ok(None) };
    for entry in commits_back_to(snapshot, 0) {
        if let Some((_, head)) = entry?.txns.into_iter().find(|(id, _)| id == HEAD_TXN) {
            return Ok(Some(head));
        }
    }
    Ok(Some(checkpointed))
}

/// Moves the positions and job numbers into the ledger.
pub(super) fn take_in_txns(ledger: &mut Ledger, snapshot: &Snapshot) -> Result<()> {
    let txns = last_versions(ledger, snapshot)?;
    for (id, &version) in txns.iter().filter(|(_, version)| **version != NONE) {
        if let Some(writer) = id.strip_prefix(JOB_PREFIX) {
            ledger.intake.jobs.put(writer, version);
        }
        // A pipeline's name may have colons, and a topic's cannot.
        let parts = id.strip_prefix(STREAM_PREFIX).map(|rest| rest.rsplitn(3, ':').collect::<Vec<_>>());
        let Some(&[last, topic, pipeline]) = parts.as_deref() else { continue };
        let topic = ledger.intake.streams.entry(pipeline.into()).or_default().topics.entry(topic.into()).or_default();
        if let Ok(number) = last.parse() {
            let packed = txns.get(&format!("{id}.mark")).filter(|packed| **packed != NONE);
            let mark = packed.and_then(|packed| unpack_mark(*packed, version));
            topic.partitions.insert(number, Position { offset: version, mark });
        } else if last == "cluster" {
            topic.cluster = Some(version);
        }
    }
    Ok(())
}

fn last_versions(ledger: &Ledger, snapshot: &Snapshot) -> Result<BTreeMap<String, i64>> {
    let is_wanted = |id: &str| id.starts_with(STREAM_PREFIX) || id.starts_with(JOB_PREFIX);
    let checkpointed = snapshot.txn_versions().filter(|(id, _)| is_wanted(id));
    let mut checkpointed: BTreeMap<_, _> = checkpointed.map(|(id, version)| (id.to_owned(), version)).collect();
    if checkpointed.is_empty() {
        return Ok(checkpointed);
    }
    // Only these two made a version fall.
    let decisions = ledger.all_decisions(snapshot.store())?;
    let first_fall = decisions.iter().find(|it| it.restored.is_some() || it.operation == "ACCEPT GAP");
    let mut last = BTreeMap::new();
    for entry in first_fall.into_iter().flat_map(|fall| commits_back_to(snapshot, fall.version)) {
        for (id, version) in entry?.txns {
            last.extend(checkpointed.remove(&id).map(|_| (id, version)));
        }
        if checkpointed.is_empty() {
            break;
        }
    }
    last.append(&mut checkpointed);
    Ok(last)
}

/// It has the low bits of an offset, then the hash. The offset is the last one before `position` with those bits.
fn unpack_mark(packed: i64, position: i64) -> Option<Mark> {
    let last = position.saturating_sub(1);
    let offset = last.saturating_sub(last.wrapping_sub(packed >> Mark::HASH_BITS) & (i64::MAX >> Mark::HASH_BITS));
    (offset >= 0).then_some(Mark { offset, hash: packed & Mark::HASH_MASK })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_is_read_back_however_far_the_position_has_moved_on() {
        let pack = |offset: i64, hash| (offset & ((1 << 39) - 1)) << 24 | hash;
        for offset in [0, 7, (1 << 39) - 1, 1 << 39, 1 << 55] {
            let found = [1, 2, 1 << 35].map(|ahead| unpack_mark(pack(offset, 0xFF_FFFF), offset + ahead));
            assert_eq!(found, [Some(Mark { offset, hash: 0xFF_FFFF }); 3]);
        }
        assert_eq!(unpack_mark(pack(7, 1), 7), None);
    }
}
