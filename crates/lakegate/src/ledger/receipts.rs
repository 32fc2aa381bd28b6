//! What each idempotency key wrote, for seven days.
//!
//! Each day has a map of its own, which is dropped whole. So no merge is larger than a day, and expiry reads nothing.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::{KeyIndex, sorted_map::SortedMap};
use crate::{Result, Store};

const LIFE: TimeDelta = TimeDelta::days(7);

/// It has counts and no values, so that discarding a record leaves no copy here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub body_hash: String,
    pub time: DateTime<Utc>,
    pub version: u64,
    pub written: u64,
    pub quarantined: u64,
    pub rescued: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipts(BTreeMap<NaiveDate, SortedMap<Receipt>>);

impl Receipts {
    /// In the order of `keys`.
    pub fn get(
        &self,
        store: &Store,
        keys: &[String],
        index: &mut KeyIndex,
        now: DateTime<Utc>,
    ) -> Result<Vec<Option<Receipt>>> {
        index.keep_only(&self.segment_paths());
        let mut found = vec![None; keys.len()];
        for map in self.0.values() {
            for (found, receipt) in found.iter_mut().zip(map.get_indexed(store, keys, index)?) {
                *found = receipt.filter(|receipt| now - receipt.time < LIFE).or(found.take());
            }
        }
        Ok(found)
    }

    pub fn put(&mut self, key: &str, receipt: Receipt) {
        self.0.entry(receipt.time.date_naive()).or_default().put(key, receipt);
    }

    pub(super) fn flush(&mut self, store: &Store, now: DateTime<Utc>) -> Result<()> {
        self.0.retain(|day, _| *day >= (now - LIFE).date_naive());
        self.0.values_mut().try_for_each(|map| map.flush(store))
    }

    pub(crate) fn check(&self, store: &Store) -> Result<()> {
        self.0.values().try_for_each(|map| map.check(store))
    }

    pub(super) fn segment_paths(&self) -> Vec<String> {
        self.0.values().flat_map(SortedMap::segment_paths).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::temporary;

    #[test]
    fn a_key_lasts_seven_days_and_then_costs_nothing() {
        let ((_folder, store), mut index) = (temporary(), KeyIndex::default());
        let (mut receipts, start) = (Receipts::default(), "2026-01-05T12:00:00Z".parse::<DateTime<Utc>>().unwrap());
        for day in 0..30 {
            let time = start + TimeDelta::days(day);
            for number in 0..100 {
                let (version, body_hash) = (day as u64, String::new());
                let receipt = Receipt { body_hash, time, version, written: 1, quarantined: 0, rescued: 0 };
                receipts.put(&format!("{day}-{number}"), receipt);
            }
            receipts.flush(&store, time).unwrap();
            assert!(receipts.segment_paths().len() <= 8);
        }
        let keys = ["21-5", "22-5", "29-99", "29-100"].map(str::to_owned);
        let mut versions = |now| -> Vec<_> {
            let found = receipts.get(&store, &keys, &mut index, now).unwrap();
            found.into_iter().map(|receipt| receipt.map(|it| it.version)).collect()
        };
        let last = start + TimeDelta::days(29);
        assert_eq!(versions(last - TimeDelta::seconds(1)), [None, Some(22), Some(29), None]);
        assert_eq!(versions(last), [None, None, Some(29), None]);
    }
}
