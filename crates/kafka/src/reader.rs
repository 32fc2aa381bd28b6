//! Polls Kafka into one buffer for each partition that this process reads.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use lakegate::Result;
use rdkafka::{
    Message,
    error::{KafkaError, RDKafkaErrorCode as KafkaCode},
};

use crate::{
    Partition, StreamOptions, batch::PartitionBuffer, client::Client, partition::Offsets, positions::Positions,
    schemas::Schemas, watermarks::Watermarks,
};

/// The clock is read once for this many messages.
const MESSAGES_AT_ONCE: usize = 256;
/// Stands for the end of a partition that has had no leader since the stream began.
pub const UNKNOWN_END: i64 = i64::MAX;

pub struct Reader<'a> {
    pub client: Client,
    options: &'a StreamOptions,
    schemas: Option<Schemas>,
    /// The partitions that are ours to read.
    pub owned: BTreeSet<Partition>,
    /// In order of partition. One that the group has just given has none until it is placed.
    pub buffers: Vec<PartitionBuffer>,
    /// Partitions that had no leader, and are not read until their positions are checked.
    pub paused: BTreeSet<Partition>,
    /// Where reading ends, if it does. A partition that is added later has nothing to read.
    pub ends: Option<Offsets>,
    /// Whether the client must be told again where to read.
    pub needs_seek: bool,
    /// Whether Kafka may be unable to serve some position.
    pub may_have_gap: bool,
}

impl<'a> Reader<'a> {
    pub fn new(client: Client, options: &'a StreamOptions) -> Result<Self> {
        let (owned, buffers, paused) = Default::default();
        let schemas = Schemas::new(&options.schemas)?;
        Ok(Self {
            client,
            options,
            schemas,
            owned,
            buffers,
            paused,
            ends: None,
            needs_seek: false,
            may_have_gap: false,
        })
    }

    pub fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.bytes).sum()
    }

    /// The number of offsets that were read and are not committed.
    pub fn pending(&self) -> u64 {
        self.buffers.iter().map(|buffer| buffer.next.abs_diff(buffer.from)).sum()
    }

    pub fn buffer(&self, partition: &Partition) -> Option<&PartitionBuffer> {
        self.buffers.binary_search_by(|buffer| buffer.partition.cmp(partition)).ok().map(|at| &self.buffers[at])
    }

    /// Reads for up to `time`, and returns early when the batch is full or the caller has something to handle.
    pub fn read(&mut self, time: Duration) -> Result<()> {
        if self.needs_seek && !self.buffers.is_empty() {
            return Ok(());
        }
        let (started, mut bytes, mut at) = (Instant::now(), self.bytes(), 0);
        while let Some(left) = time.checked_sub(started.elapsed()) {
            for index in 0..MESSAGES_AT_ONCE {
                let message = match self.client.poll(if index == 0 { left } else { Duration::ZERO }) {
                    Some(Ok(message)) => message,
                    Some(Err(KafkaError::PartitionEOF(number))) => {
                        // The client does not say of which topic.
                        let ended = self.buffers.iter_mut().filter(|buffer| buffer.partition.number == number);
                        ended.for_each(|buffer| buffer.may_be_drained = true);
                        if self.ends.is_some() {
                            return Ok(());
                        }
                        continue;
                    }
                    Some(Err(KafkaError::MessageConsumption(
                        KafkaCode::AutoOffsetReset | KafkaCode::LogTruncation,
                    ))) => {
                        self.may_have_gap = true;
                        return Ok(());
                    }
                    Some(Err(cause)) => {
                        self.client.unless_transient(&cause)?;
                        break;
                    }
                    // No message may be taken until the buffers have followed the group.
                    None if self.client.was_rebalanced() => return Ok(()),
                    None => break,
                };
                let key = (message.topic(), message.partition());
                if self.buffers.get(at).is_none_or(|buffer| key_of(buffer) != key) {
                    at = self.buffers.binary_search_by_key(&key, key_of).unwrap_or(usize::MAX);
                }
                let taken =
                    self.buffers.get_mut(at).map_or(Ok(0), |buffer| buffer.take(&message, self.schemas.as_mut()));
                // The client has passed a message that was not taken.
                bytes += taken.inspect_err(|_| self.needs_seek = true)?;
                if bytes >= self.options.batching.max_batch_bytes() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Moves the buffers past markers of transactions, or a position would stay short of its partition's end.
    pub fn pass_markers(&mut self) {
        if self.needs_seek {
            return;
        }
        let passed = self.client.passed();
        for buffer in &mut self.buffers {
            if let Some(&offset) = passed.get(&buffer.partition).filter(|offset| Some(**offset) != buffer.stale_pass) {
                buffer.pass_to(offset);
            }
        }
    }

    /// The buffers that seem to have nothing more to read, though they are short of the end: compaction can leave a
    /// partition's last offsets empty.
    pub fn drained_early(&self, watermarks: &Watermarks) -> Offsets {
        let is_short = |buffer: &PartitionBuffer| {
            watermarks.bounds.get(&buffer.partition).is_some_and(|it| buffer.next < it.end.min(buffer.end))
        };
        let drained_early = self.buffers.iter().filter(|buffer| buffer.may_be_drained && is_short(buffer));
        drained_early.map(|buffer| (buffer.partition.clone(), buffer.next)).collect()
    }

    /// Moves buffers on to these offsets, before which Kafka has no more records for them.
    pub fn pass_to(&mut self, offsets: &Offsets) {
        for buffer in &mut self.buffers {
            if let Some(&offset) = offsets.get(&buffer.partition) {
                buffer.pass_to(offset);
                buffer.may_be_drained = false;
            }
        }
    }

    /// Pauses the partitions that have no leader and are not being read yet.
    pub fn pause_leaderless(&mut self, watermarks: &Watermarks) {
        let unread: Vec<_> = watermarks.leaderless.iter().filter(|it| self.buffer(it).is_none()).cloned().collect();
        self.paused.extend(unread);
    }

    /// Resumes the paused partitions that have a leader in these watermarks, by which their positions were checked.
    pub fn resume(&mut self, watermarks: &Watermarks) {
        self.paused.retain(|partition| !watermarks.bounds.contains_key(partition));
        for (partition, end) in self.ends.iter_mut().flatten().filter(|(_, end)| **end == UNKNOWN_END) {
            *end = watermarks.bounds.get(partition).map_or(UNKNOWN_END, |bounds| bounds.end);
        }
    }

    /// The partitions that are ours, and can be read.
    pub fn readable(&self) -> impl Iterator<Item = &Partition> {
        self.owned.difference(&self.paused)
    }

    /// Drops all that was read and is not committed, since it came from another topic by the same name.
    pub fn forget(&mut self) {
        self.buffers.iter_mut().for_each(|buffer| buffer.restart(buffer.from));
        (self.needs_seek, self.may_have_gap) = (true, true);
    }

    /// What was read from a partition that the group takes is dropped: its new owner reads it again.
    pub fn follow_group(&mut self, moves: Vec<(Partition, bool)>) {
        for (partition, is_given) in moves {
            self.buffers.retain(|buffer| buffer.partition != partition);
            if is_given {
                self.owned.insert(partition);
            } else {
                self.owned.remove(&partition);
            }
        }
    }

    /// Makes every buffer start at the table's position, whoever moved it.
    pub fn follow_table(&mut self, positions: &Positions) -> Result<()> {
        for partition in self.owned.difference(&self.paused) {
            let Some(position) = positions.of(partition) else { continue };
            match self.buffers.binary_search_by(|buffer| buffer.partition.cmp(partition)) {
                Ok(at) if self.buffers[at].from == position => {}
                Ok(at) => {
                    self.needs_seek |= self.buffers[at].next != position;
                    self.buffers[at].restart(position);
                }
                Err(at) => {
                    let end = self.ends.as_ref().map_or(i64::MAX, |ends| ends.get(partition).copied().unwrap_or(0));
                    self.buffers.insert(at, PartitionBuffer::new(partition, position, end, self.options));
                    self.needs_seek = true;
                }
            }
        }
        if self.needs_seek && !self.buffers.is_empty() {
            self.client.place(&self.buffers.iter().map(|buffer| (buffer.partition.clone(), buffer.next)).collect())?;
            let passed = self.client.passed();
            self.buffers.iter_mut().for_each(|buffer| buffer.stale_pass = passed.get(&buffer.partition).copied());
        }
        self.needs_seek = false;
        Ok(())
    }
}

fn key_of(buffer: &PartitionBuffer) -> (&str, i32) {
    (&buffer.partition.topic, buffer.partition.number)
}
