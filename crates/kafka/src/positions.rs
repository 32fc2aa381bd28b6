//! How far a pipeline has read, as the table's ledger says.

use std::{collections::BTreeMap, sync::Arc};

use lakegate::{
    Table,
    ledger::{Ledger, Position, Topic},
};

use crate::{Partition, marks::Marks, partition::Offsets};

#[derive(Debug, Clone, Default)]
pub struct Positions {
    pipeline: String,
    /// The table's version when these were read, if there is a table.
    pub version: Option<u64>,
    /// The next offset to commit.
    pub stored: Offsets,
    /// Where a partition begins while it has nothing stored.
    pub starts: Offsets,
    /// By topic, a hash of its cluster's id.
    pub clusters: BTreeMap<Arc<str>, i64>,
    pub marks: Marks,
}

impl Positions {
    pub fn new(pipeline: &str) -> Self {
        Self { pipeline: pipeline.to_owned(), ..Self::default() }
    }

    pub fn read(&mut self, table: Option<&Table>) {
        self.version = table.map(Table::version);
        (self.stored, self.clusters, self.marks) = Default::default();
        let pipeline = table.and_then(|table| table.ledger.intake.streams.get(&self.pipeline));
        for (name, Topic { cluster, partitions, .. }) in pipeline.into_iter().flat_map(|pipeline| &pipeline.topics) {
            let topic = Arc::<str>::from(name.as_str());
            self.clusters.extend(cluster.map(|cluster| (topic.clone(), cluster)));
            for (&number, Position { offset, mark }) in partitions {
                let partition = Partition { topic: topic.clone(), number };
                self.marks.extend(mark.map(|mark| (partition.clone(), mark)));
                self.stored.insert(partition, *offset);
            }
        }
    }

    pub fn of(&self, partition: &Partition) -> Option<i64> {
        self.stored.get(partition).or_else(|| self.starts.get(partition)).copied()
    }

    pub fn knows(&self, topic: &str) -> bool {
        self.stored.keys().any(|partition| *partition.topic == *topic)
    }

    /// The starts that the table does not have yet. Once it has, no restart can skip what came after them.
    pub fn unstored_starts(&self) -> Offsets {
        let mut starts = self.starts.clone();
        starts.retain(|partition, _| !self.stored.contains_key(partition));
        starts
    }

    /// Stores these offsets, which are those of `cluster`. A partition that gets no new mark keeps its old one.
    pub fn store(&self, ledger: &mut Ledger, offsets: &Offsets, marks: &Marks, cluster: Option<i64>) {
        for (partition, &offset) in offsets {
            let topic = self.topic_in(ledger, partition);
            topic.cluster = cluster.or(topic.cluster);
            let position = topic.partitions.entry(partition.number).or_default();
            *position = Position { offset, mark: marks.get(partition).copied().or(position.mark) };
        }
    }

    /// Forgets a partition's position and its mark.
    pub fn forget(&self, ledger: &mut Ledger, partition: &Partition) {
        self.topic_in(ledger, partition).partitions.remove(&partition.number);
    }

    pub fn topic_in<'a>(&self, ledger: &'a mut Ledger, partition: &Partition) -> &'a mut Topic {
        let pipeline = ledger.intake.streams.entry(self.pipeline.clone()).or_default();
        pipeline.topics.entry(partition.topic.to_string()).or_default()
    }
}
