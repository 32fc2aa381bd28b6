//! What has been read and not yet committed, as a source for the write path.

use std::sync::Arc;

use lakegate::{
    Result, Table,
    ledger::Mark,
    transaction::Transaction,
    write::{Checkpoint, Description, Operation, Plan, Reading, SourceReader},
};
use lakegate_formats::{
    Body, Chunk, Input, JsonForm, KAFKA_COLUMNS, KafkaMetadata, KafkaPartition, Records, Syntax,
    changes::{ChangeFormat, TOMBSTONE, is_delete_event},
};
use lakegate_rules::Field;
use rdkafka::{Message, message::BorrowedMessage};

use crate::{
    Partition, StreamOptions,
    job::Job,
    marks::{Marks, mark_of},
    partition::Offsets,
    positions::Positions,
};

const PIECE_BYTES: usize = 256 << 10;
/// What a record takes in memory besides its bytes.
const RECORD_OVERHEAD: usize = 64;

/// One partition's records, from the table's position on.
pub struct PartitionBuffer {
    pub partition: Partition,
    input: Arc<Input>,
    pub from: i64,
    pub next: i64,
    /// Records from here on are not taken.
    pub end: i64,
    /// What the client had passed before it was placed at `from`, which says nothing of this buffer.
    pub stale_pass: Option<i64>,
    /// Whether the client has found the end of a partition with this number since the last record.
    pub may_be_drained: bool,
    pieces: Vec<Records>,
    pub bytes: usize,
    tombstones: u64,
    /// Of the last record taken.
    mark: Option<Mark>,
}

impl PartitionBuffer {
    pub fn new(partition: &Partition, from: i64, end: i64, options: &StreamOptions) -> Self {
        let (topic, columns) = (partition.topic.clone(), options.kafka.kafka_columns);
        let syntax = options.changes.clone().map_or(Syntax::Json(JsonForm::Lines), Syntax::Changes);
        let input = Arc::new(Input {
            query: options.query.clone(),
            lineage: options.lineage,
            kafka: Some(KafkaPartition { topic, partition: partition.number, columns }),
            ..Input::new(format!("kafka:{partition}").into(), syntax, options.declared.clone())
        });
        Self {
            partition: partition.clone(),
            input,
            from,
            next: from,
            end,
            stale_pass: None,
            may_be_drained: false,
            pieces: Vec::new(),
            bytes: 0,
            tombstones: 0,
            mark: None,
        }
    }

    /// Returns the memory that the message now takes.
    pub fn take(&mut self, message: &BorrowedMessage<'_>) -> usize {
        let offset = message.offset();
        if offset < self.next || offset >= self.end {
            self.pass_to(offset);
            return 0;
        }
        (self.next, self.mark, self.may_be_drained) = (offset + 1, Some(mark_of(message)), false);
        let format = if let Syntax::Changes(changes) = &self.input.syntax { Some(changes.format) } else { None };
        let deletes = || format.is_some_and(|format| format.has_tombstones() && !self.follows_delete(format, message));
        let Some(payload) = message.payload().or_else(|| deletes().then_some(TOMBSTONE)) else {
            self.tombstones += 1;
            return 0;
        };
        let piece = match self.pieces.last_mut() {
            Some(piece) if piece.byte_len() + payload.len() < PIECE_BYTES => piece,
            // A busy partition fills its pieces, and a quiet one must not hold room that it does not use.
            last => {
                let room = if last.is_some() { PIECE_BYTES } else { 0 };
                self.pieces.push_mut(Records::with_capacity(room))
            }
        };
        let metadata = match self.input.kafka.as_ref().is_some_and(|kafka| kafka.columns) {
            true => KafkaMetadata { key: message.key().map(Vec::from), timestamp: message.timestamp().to_millis() },
            false => KafkaMetadata { key: format.and(message.key()).map(Vec::from), timestamp: None },
        };
        let overhead = RECORD_OVERHEAD + metadata.key.as_ref().map_or(0, Vec::len);
        let bytes = payload.len() + overhead * piece.push_message(offset as u64, payload, metadata);
        self.bytes += bytes;
        bytes
    }

    pub fn messages(&self) -> impl Iterator<Item = (u64, &[u8], KafkaMetadata)> {
        self.pieces.iter().flat_map(Records::iter)
    }

    /// A buffer that leads from `from` to where this one does, with only these messages.
    pub fn with_only(&self, from: i64, messages: Vec<(u64, &[u8], KafkaMetadata)>, options: &StreamOptions) -> Self {
        let mut own = Self { next: self.next, mark: self.mark, ..Self::new(&self.partition, from, self.end, options) };
        for (offset, value, metadata) in messages {
            if own.pieces.last().is_none_or(|piece| piece.byte_len() >= PIECE_BYTES) {
                own.pieces.push(Records::default());
            }
            own.bytes += value.len() + RECORD_OVERHEAD;
            own.pieces.last_mut().into_iter().for_each(|piece| {
                piece.push(offset, value);
                piece.set_metadata(metadata.clone());
            });
        }
        Self { tombstones: self.tombstones, ..own }
    }

    /// A tombstone has no position, so where its delete event is at hand, that one alone is applied.
    fn follows_delete(&self, format: ChangeFormat, tombstone: &BorrowedMessage<'_>) -> bool {
        let last = self.pieces.last().and_then(Records::last);
        last.is_some_and(|(event, key)| key == tombstone.key() && is_delete_event(format, event))
    }

    /// Moves past offsets that have no record.
    pub fn pass_to(&mut self, offset: i64) {
        self.next = self.next.max(offset.min(self.end));
    }

    /// Forgets what was read, and goes on from `position`.
    pub fn restart(&mut self, position: i64) {
        (self.from, self.next, self.pieces, self.bytes, self.tombstones) = (position, position, Vec::new(), 0, 0);
        self.mark = None;
    }
}

pub struct Batch<'a> {
    options: &'a StreamOptions,
    job: &'a Job<'a>,
    buffers: Vec<&'a PartitionBuffer>,
    /// They follow the table at each attempt.
    positions: &'a mut Positions,
    cluster: Option<i64>,
    /// Whether Kafka answered for the table's marks after these records were read. If not, those marks stay.
    is_topic_verified: bool,
    /// The buffers that start at the table's position. None before the first attempt.
    planned: Option<Vec<&'a PartitionBuffer>>,
    pieces: std::vec::IntoIter<(&'a PartitionBuffer, &'a Records)>,
}

impl<'a> Batch<'a> {
    pub fn new(
        options: &'a StreamOptions,
        job: &'a Job<'a>,
        buffers: &'a [PartitionBuffer],
        positions: &'a mut Positions,
        cluster: Option<i64>,
        is_topic_verified: bool,
    ) -> Self {
        let buffers = buffers.iter().filter(|buffer| buffer.next > buffer.from).collect();
        Self {
            options,
            job,
            buffers,
            positions,
            cluster,
            is_topic_verified,
            planned: None,
            pieces: Vec::new().into_iter(),
        }
    }

    fn planned(&self) -> impl Iterator<Item = &'a PartitionBuffer> {
        self.planned.iter().flatten().copied()
    }

    /// The positions that the commit stores.
    pub fn reached(&self) -> Offsets {
        let mut offsets = self.positions.unstored_starts();
        offsets.extend(self.planned().map(|buffer| (buffer.partition.clone(), buffer.next)));
        offsets
    }

    /// The marks that the commit stores.
    pub fn marks(&self) -> Marks {
        let buffers = self.planned().filter(|_| self.is_topic_verified);
        buffers.filter_map(|buffer| Some((buffer.partition.clone(), buffer.mark?))).collect()
    }

    pub fn tombstones(&self) -> u64 {
        self.planned().map(|buffer| buffer.tombstones).sum()
    }
}

impl SourceReader for Batch<'_> {
    fn describe(&self) -> Description {
        let columns = KAFKA_COLUMNS.into_iter().filter(|_| self.options.kafka.kafka_columns);
        Description {
            declared: self.options.declared.iter().cloned().collect(),
            has_lineage: self.options.lineage,
            own_columns: columns.map(|(name, data_type)| Field::new(name, data_type)).collect(),
            has_changes: self.options.changes.is_some(),
            size_hint: self.planned().map(|buffer| buffer.bytes as u64).sum(),
            ..Description::default()
        }
    }

    fn rewind(&mut self, _: Reading) -> Result<()> {
        let pieces = self.planned().flat_map(|buffer| buffer.pieces.iter().map(move |piece| (buffer, piece)));
        self.pieces = pieces.collect::<Vec<_>>().into_iter();
        Ok(())
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        Ok(self
            .pieces
            .next()
            .map(|(buffer, piece)| Chunk { input: buffer.input.clone(), body: Body::Records(piece.clone()) }))
    }
}

impl Checkpoint for Batch<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        self.job.check(table)?;
        self.positions.read(table);
        let mut due = self.buffers.clone();
        due.retain(|buffer| self.positions.of(&buffer.partition) == Some(buffer.from));
        let is_same = self.planned.is_some()
            && self.planned().map(|buffer| &buffer.partition).eq(due.iter().map(|buffer| &buffer.partition));
        self.planned = Some(due);
        let makes_no_table = table.is_none() && self.describe().size_hint == 0 && self.options.declared.is_none();
        Ok(match is_same {
            _ if makes_no_table || self.reached().is_empty() => Plan::Nothing,
            true => Plan::Unchanged,
            false => Plan::Changed,
        })
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let (reached, version) = (self.reached(), self.positions.version.map_or(0, |version| version + 1));
        self.positions.store(&mut transaction.ledger, &reached, &self.marks(), self.cluster);
        for partition in reached.keys() {
            self.job.sign(self.positions.topic_in(&mut transaction.ledger, partition), version);
        }
        transaction.commit.parameters.insert("pipeline".into(), self.options.kafka.pipeline().into());
        Ok(())
    }
}
