//! Positions that Kafka can no longer serve.

use std::{collections::BTreeSet, fmt};

use lakegate::{
    Error, OptionName, Result, Table, TableHandle, Text, error, text,
    transaction::{Transaction, retry_on_conflict},
};
use lakegate_rules::Detail;

use crate::{
    Partition, StreamOptions,
    marks::{Marks, Matches},
    partition::Offsets,
    positions::Positions,
    watermarks::{Bounds, Watermarks},
};

const MOST_NAMED: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    partition: Partition,
    position: i64,
    cause: Cause,
    /// Where reading goes on once the gap is accepted. It is the earliest offset, so that nothing more is lost.
    resume: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Cause {
    Expired,
    EndsAt(i64),
    PartitionGone,
    /// The position is in range, but counts the records of another cluster or of a topic that was deleted.
    OtherTopic,
    /// The position is in range, but the record before it is not the one that was read.
    OtherRecords,
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.detail().fmt(formatter)
    }
}

impl Gap {
    fn detail(&self) -> Detail {
        let (partition, offset) = (self.partition.to_string(), self.position);
        match self.cause {
            Cause::Expired => Detail::OffsetsExpired { partition, first: offset, last: self.resume - 1 },
            Cause::EndsAt(end) => Detail::PartitionShrank { partition, offset, end },
            Cause::PartitionGone => Detail::PartitionGone { partition, offset },
            Cause::OtherRecords => Detail::OtherRecords { partition, offset },
            Cause::OtherTopic => Detail::OtherTopic { partition, offset },
        }
    }

    pub fn at(partition: &Partition, position: i64, &Bounds { first, end }: &Bounds) -> Option<Self> {
        let cause = (position < first).then_some(Cause::Expired).or((position > end).then_some(Cause::EndsAt(end)))?;
        Some(Self { partition: partition.clone(), position, cause, resume: first })
    }

    pub fn refusal(gaps: &[Self]) -> Error {
        let mut named: Vec<_> = gaps.iter().take(MOST_NAMED).map(Self::to_string).collect();
        named.extend((gaps.len() > MOST_NAMED).then(|| format!("and {} more", gaps.len() - MOST_NAMED)));
        let accept = text!(
            "accept it with {accept}: those partitions go on from their earliest offset",
            accept = OptionName::AcceptGap.on()
        );
        let recreated = gaps.iter().any(|gap| gap.cause != Cause::Expired).then(|| {
text!("if the topic was recreated, or is another by the same name, read all of it under a new pipeline: {pipeline}", pipeline = OptionName::Pipeline.any())
});
        error!(StreamGap, "the stream has a gap: {gaps}", gaps = named.join("; "))
            .with_hint(Text::join([accept].into_iter().chain(recreated), "\n"))
    }
}

/// The watermarks must be later than the positions, or another process could have passed them.
pub fn find(positions: &Positions, watermarks: &Watermarks, matches: &Matches) -> Vec<Gap> {
    let has_watermarks = |it: &Partition| {
        !watermarks.leaderless.contains(it) && watermarks.partitions().any(|live| live.topic == it.topic)
    };
    let stored = || positions.stored.iter().filter(|(it, _)| has_watermarks(it));
    // A topic never loses a partition, so one that did is another topic.
    let shrunk: Vec<_> =
        stored().filter(|(it, _)| !watermarks.bounds.contains_key(it)).map(|(it, _)| &it.topic).collect();
    // A log that was cut back differs alone. If none is the same, those that cannot tell were replaced too.
    let topics_with = |is_same| matches.iter().filter(move |it| *it.1 == is_same).map(|(it, _)| &it.topic);
    let replaced = &BTreeSet::from_iter(topics_with(false)) - &BTreeSet::from_iter(topics_with(true));
    let gap = |(partition, &position): (&Partition, &i64)| {
        let gap = |cause, resume| Gap { partition: partition.clone(), position, cause, resume };
        let Some(bounds) = watermarks.bounds.get(partition) else { return Some(gap(Cause::PartitionGone, 0)) };
        let clusters = positions.clusters.get(&partition.topic).zip(watermarks.cluster.as_ref());
        let is_other = clusters.is_some_and(|(then, now)| then != now) || shrunk.contains(&&partition.topic);
        let cause = match matches.get(partition) {
            Some(false) if !is_other => Some(Cause::OtherRecords),
            _ => (is_other || replaced.contains(&partition.topic)).then_some(Cause::OtherTopic),
        };
        Gap::at(partition, position, bounds).or(cause.map(|cause| gap(cause, bounds.first)))
    };
    let mut gaps: Vec<_> = stored().filter_map(gap).collect();
    gaps.sort_by_key(|gap| gap.cause == Cause::OtherTopic);
    gaps
}

/// Stops the stream, or moves the positions past the gaps in a commit that says who accepted them.
/// A gap whose position another process has moved since is none. Returns those that were accepted.
pub fn resolve(
    handle: &TableHandle,
    options: &StreamOptions,
    gaps: &[Gap],
    watermarks: &Watermarks,
) -> Result<Vec<Gap>> {
    retry_on_conflict(handle, || {
        let (table, mut positions) = (Table::open(handle)?, Positions::new(options.kafka.pipeline()));
        positions.read(Some(&table));
        let gaps: Vec<_> =
            gaps.iter().filter(|gap| positions.of(&gap.partition) == Some(gap.position)).cloned().collect();
        if gaps.is_empty() {
            return Ok(Some(gaps));
        }
        if !options.kafka.accept_gap {
            return Err(Gap::refusal(&gaps));
        }
        let remaining = gaps.iter().filter(|gap| gap.cause != Cause::PartitionGone);
        let resumed: Offsets = remaining.map(|gap| (gap.partition.clone(), gap.resume)).collect();
        let mut transaction = Transaction::on(&table, "ACCEPT GAP", &options.write.actor)?;
        gaps.iter().for_each(|gap| positions.forget(&mut transaction.ledger, &gap.partition));
        positions.store(&mut transaction.ledger, &resumed, &Marks::new(), watermarks.cluster);
        transaction.decide(&[], gaps.iter().map(Gap::detail).collect(), None);
        Ok(transaction.commit(|| ())?.map(|_| gaps))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The gaps in a topic whose two partitions hold offsets 10 to 19.
    fn gaps(stored: &[i64], cluster: i64) -> Vec<(i32, Cause)> {
        gaps_with(stored, cluster, &[])
    }

    fn gaps_with(stored: &[i64], cluster: i64, matches: &[bool]) -> Vec<(i32, Cause)> {
        let partition = |number| Partition { topic: "t".into(), number };
        let mut positions = Positions::new("p");
        positions.stored = (0..).map(partition).zip(stored.iter().copied()).collect();
        positions.stored.insert(Partition { topic: "not read now".into(), number: 0 }, 99);
        positions.clusters.insert("t".into(), cluster);
        let bounds = [0, 1].map(|number| (partition(number), Bounds { first: 10, end: 20 })).into();
        let matches = (0..).map(partition).zip(matches.iter().copied()).collect();
        let found = find(&positions, &Watermarks { bounds, cluster: Some(1), ..Watermarks::default() }, &matches);
        found.into_iter().map(|gap| (gap.partition.number, gap.cause)).collect()
    }

    #[test]
    fn every_position_that_kafka_cannot_serve_is_a_gap() {
        assert_eq!(gaps(&[10, 20], 1), []);
        assert_eq!(gaps(&[9, 21], 1), [(0, Cause::Expired), (1, Cause::EndsAt(20))]);
        assert_eq!(gaps(&[15, 21], 2), [(1, Cause::EndsAt(20)), (0, Cause::OtherTopic)]);
        assert_eq!(gaps(&[15, 15, 3], 1), [(2, Cause::PartitionGone), (0, Cause::OtherTopic), (1, Cause::OtherTopic)]);
    }

    #[test]
    fn a_changed_record_is_a_gap_in_every_partition_that_does_not_show_itself_the_same() {
        assert_eq!(gaps_with(&[15, 15], 1, &[true]), []);
        assert_eq!(gaps_with(&[15, 15], 1, &[false, true]), [(0, Cause::OtherRecords)]);
        assert_eq!(gaps_with(&[15, 15], 1, &[false]), [(0, Cause::OtherRecords), (1, Cause::OtherTopic)]);
    }
}
