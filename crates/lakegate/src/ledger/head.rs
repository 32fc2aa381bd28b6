//! The file that holds the ledger as one commit left it, and the `txn` action by which the commit names it.

use lakegate_delta::Snapshot;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{CommitRecord, HEADS_FOLDER, LEDGER_TXN, Ledger, format_1, head_path};
use crate::{Cause, Code, Command, Error, OptionName, Result, Store, error, text, words::listed};

const FORMAT: u32 = 2;
/// What a head may require. A release that adds to the ledger what an older one would drop adds a name here.
const FEATURES: [&str; 7] = [MASKS, STREAM_POSITIONS, JOB_SEQUENCES, KEYS, JOB_RUNS, CONSUMERS, REPAIRS];
const JOB_RUNS: &str = "jobRuns";
const CONSUMERS: &str = "consumers";
const MASKS: &str = "masks";
const REPAIRS: &str = "repairs";
const KEYS: &str = "keys";
const STREAM_POSITIONS: &str = "streamPositions";
const JOB_SEQUENCES: &str = "jobSequences";
/// Racing writers start from the same head, so each takes a step of its own. This leaves room for 2^40 commits.
const LONGEST_STEP: i64 = 1 << 24;

#[derive(Serialize, Deserialize)]
struct Head<L> {
    format: u32,
    #[serde(default)]
    required_features: Vec<String>,
    ledger: L,
    /// Only a repair reads it.
    #[serde(skip_deserializing)]
    commit: CommitRecord,
}

impl CommitRecord {
    /// None if the head is gone, or of format 1.
    pub fn read(store: &Store, head: i64) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Recorded {
            commit: Option<CommitRecord>,
        }
        let Some(bytes) = store.get(&head_path(head))? else { return Ok(None) };
        serde_json::from_slice(&bytes).map(|it: Recorded| it.commit).map_err(|cause| unreadable(store, head, cause))
    }
}

/// The head that is stored at this path, if one is.
pub fn head_at(path: &str) -> Option<i64> {
    let number = path.strip_prefix(HEADS_FOLDER)?.strip_prefix('/')?.strip_suffix(".json")?.parse().ok();
    number.filter(|head| *head != format_1::FENCE)
}

/// The head that a commit with these `txn` actions names.
pub fn head_among(txns: &[(String, i64)]) -> Option<i64> {
    let version = |wanted| txns.iter().find(|(id, _)| id == wanted).map(|(_, version)| *version);
    version(LEDGER_TXN).or_else(|| version(format_1::HEAD_TXN))
}

/// The head in force at this version.
pub fn head_of(snapshot: &Snapshot) -> Result<Option<i64>> {
    snapshot.txn_version(LEDGER_TXN).map_or_else(|| format_1::head(snapshot), |head| Ok(Some(head)))
}

impl Ledger {
    pub fn at(snapshot: &Snapshot) -> Result<Self> {
        let Some(head) = head_of(snapshot)? else { return Ok(Self::default()) };
        let mut ledger = Self::read(snapshot.store(), head)?;
        if format_1::is_in_force(snapshot) {
            format_1::take_in_txns(&mut ledger, snapshot)?;
        }
        Ok(ledger)
    }

    pub fn read(store: &Store, head: i64) -> Result<Self> {
        Self::read_if_stored(store, head)?.ok_or_else(|| unreadable(store, head, "it is missing"))
    }

    pub(crate) fn read_if_stored(store: &Store, head: i64) -> Result<Option<Self>> {
        store.get(&head_path(head))?.map(|bytes| Self::decode(store, head, &bytes)).transpose()
    }

    pub(crate) fn decode(store: &Store, head: i64, bytes: &[u8]) -> Result<Self> {
        let damaged = |cause| unreadable(store, head, cause);
        let Head::<&RawValue> { format, mut required_features, ledger, .. } =
            serde_json::from_slice(bytes).map_err(damaged)?;
        required_features.retain(|feature| !FEATURES.contains(&feature.as_str()));
        let lacking = match (format > FORMAT, &required_features[..]) {
            (false, []) => return serde_json::from_str(ledger.get()).map_err(damaged),
            (true, _) => format!("has ledger format {format}, and this release reads {FORMAT}"),
            (false, unknown) => format!("has a ledger that requires {}, which this release lacks", listed(unknown)),
        };
        Err(error!(NewerLedger, "{table} {lacking}", table = store.location()).with_hint("upgrade lakegate"))
    }

    /// Writes a new head, which counts only once `commit`, which follows `base`, names it.
    pub(crate) fn save(&mut self, store: &Store, base: Option<&Snapshot>, commit: CommitRecord) -> Result<i64> {
        self.flush(store)?;
        let in_use = [
            (STREAM_POSITIONS, !self.intake.streams.is_empty()),
            (JOB_SEQUENCES, !self.intake.jobs.is_empty()),
            (JOB_RUNS, !self.intake.job_runs.is_empty()),
            (CONSUMERS, !self.consumers.is_empty()),
            (MASKS, self.mask_key.is_some()),
            (REPAIRS, self.has_repairs),
            (KEYS, !self.intake.keys.is_empty()),
        ];
        let required_features = in_use.into_iter().filter(|(_, used)| *used).map(|(name, _)| name.into()).collect();
        let json = serde_json::to_vec(&Head { format: FORMAT, required_features, ledger: &*self, commit });
        let json = bytes::Bytes::from(json.map_err(|cause| Error::cannot(Code::Internal, "encode the ledger", cause))?);
        let mut head = base.and_then(|base| base.txn_version(LEDGER_TXN)).unwrap_or(0);
        for _ in 0..3 {
            head = head.saturating_add(rand::random_range(1..LONGEST_STEP));
            // A request that was sent again can find its own first try.
            let path = head_path(head);
            if store.put_if_absent(&path, json.clone())? || store.get(&path)?.as_ref() == Some(&json) {
                return Ok(head);
            }
        }
        Err(Error::unavailable(format!("write {}", store.describe(&head_path(head))), "each name tried is taken"))
    }
}

fn unreadable(store: &Store, head: i64, cause: impl Into<Cause>) -> Error {
    let anew = Command::Repair.on(store.location()).with(OptionName::NewLedger.on());
    Error::cannot(Code::LedgerLost, format!("read the ledger {}", store.describe(&head_path(head))), cause).with_hint(
        text!("a copy of a table needs its _lakegate folder; bring that back, or start a new ledger: {anew}", anew),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::temporary;

    #[test]
    fn a_head_that_requires_an_unknown_feature_is_refused_by_its_name() {
        let (_folder, store) = temporary();
        let requiring = |feature| {
            let json = serde_json::json!({"format": 2, "required_features": [feature], "ledger": {}});
            Ledger::decode(&store, 1, json.to_string().as_bytes())
        };
        assert!(requiring(STREAM_POSITIONS).is_ok());
        let error = requiring("timeMachine").unwrap_err();
        assert!(error.code() == Code::NewerLedger && error.to_string().contains("timeMachine"), "{error}");
    }
}
