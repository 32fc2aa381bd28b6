//! Notices a consumer group that is shared with the stream of another table, as Flink's users may expect to work.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    time::{Duration, Instant},
};

use crate::{Partition, positions::Positions, watermarks::Watermarks};

/// Records that wait this long in other members' partitions, with no position moving, are not coming to this table.
const STALLED_AFTER: Duration = Duration::from_secs(120);

/// Other members' partitions that have records, each with its position and when that was first seen.
#[derive(Default)]
pub struct StalledPartitions(BTreeMap<Partition, (i64, Instant)>);

impl StalledPartitions {
    pub fn watch(&mut self, owned: &BTreeSet<Partition>, positions: &Positions, watermarks: &Watermarks) {
        let earlier = mem::take(&mut self.0);
        for (partition, bounds) in watermarks.bounds.iter().filter(|(it, _)| !owned.contains(it)) {
            if let Some(position) = positions.of(partition).filter(|position| *position < bounds.end) {
                let unmoved = earlier.get(partition).filter(|(then, _)| *then == position);
                self.0.insert(partition.clone(), unmoved.copied().unwrap_or((position, Instant::now())));
            }
        }
    }

    pub fn stalled(&self, max_latency: Duration) -> Vec<&Partition> {
        self.0
            .iter()
            .filter(|(_, (_, since))| since.elapsed() > STALLED_AFTER + max_latency)
            .map(|(it, _)| it)
            .collect()
    }
}
