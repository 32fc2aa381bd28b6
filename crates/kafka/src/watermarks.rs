//! The first and last offsets that the brokers have now.

use std::collections::{BTreeMap, BTreeSet};

use lakegate::{Error, ErrorKind, Result, words::listed};
use rdkafka::Offset;

use crate::{Partition, client::Client};

#[derive(Debug, Clone, Default)]
pub struct Watermarks {
    pub bounds: BTreeMap<Partition, Bounds>,
    /// The partitions that no broker answered for.
    pub leaderless: BTreeSet<Partition>,
    pub cluster: Option<i64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    pub first: i64,
    /// One past the last offset that may be read. An open transaction holds it back.
    pub end: i64,
}

impl Watermarks {
    /// A topic that Kafka does not know is an error of the kind `Invalid`.
    pub fn of(client: &Client, topics: &BTreeSet<&str>) -> Result<Self> {
        let mut by_leader = BTreeMap::<_, Vec<_>>::new();
        for topic in topics {
            for (partition, leader) in client.leaders(topic)?.ok_or_else(|| client.no_topic(topic))? {
                by_leader.entry(leader).or_default().push(partition);
            }
        }
        let mut watermarks = Self { cluster: client.cluster(), ..Self::default() };
        // One request for all would fail whole for the sake of one broker.
        for (leader, partitions) in by_leader {
            let both_ends = |_| {
                Ok::<_, Error>((
                    client.offsets_at(&partitions, Offset::Beginning)?,
                    client.offsets_at(&partitions, Offset::End)?,
                ))
            };
            let (firsts, ends) = match leader.map(both_ends) {
                Some(Err(error)) if error.kind() == ErrorKind::Unavailable => Default::default(),
                None => Default::default(),
                Some(answer) => answer?,
            };
            for partition in partitions {
                match firsts.get(&partition).zip(ends.get(&partition)) {
                    Some((&first, &end)) => _ = watermarks.bounds.insert(partition, Bounds { first, end }),
                    None => _ = watermarks.leaderless.insert(partition),
                }
            }
        }
        if watermarks.bounds.is_empty() { Err(no_leader(&watermarks.leaderless)) } else { Ok(watermarks) }
    }

    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.bounds.keys().chain(&self.leaderless)
    }

    pub fn partition_count(&self) -> usize {
        self.bounds.len() + self.leaderless.len()
    }
}

pub fn no_leader<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> Error {
    Error::unavailable(format!("read {}", listed(&Vec::from_iter(partitions))), "no leader answers")
        .with_hint("check that the brokers are up, and that their advertised addresses can be reached")
}
