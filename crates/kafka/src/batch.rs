//! What has been read and not yet committed, as a source for the write path.

use std::{collections::HashSet, iter::Peekable, sync::Arc};

use lakegate::{
    Result, Table,
    ledger::Mark,
    transaction::Transaction,
    write::{Checkpoint, Description, Operation, Plan, Reading, SourceReader},
};
use lakegate_formats::{
    Body, Chunk, Declared, Input, InputId, JsonForm, KAFKA_COLUMNS, KafkaMetadata, KafkaPartition, Records, Syntax,
    Typing,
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
    schemas::{Schemas, Writer},
};

const PIECE_BYTES: usize = 256 << 10;
/// What a record takes in memory besides its bytes.
const RECORD_OVERHEAD: usize = 64;

const PIECE_OVERHEAD: usize = 256;

/// Its offset, value and metadata, and its writer's place in its buffer.
pub type KeptMessage<'a> = (u64, &'a [u8], KafkaMetadata, Option<usize>);

/// Neighbouring records of one schema.
struct Piece {
    writer: Option<usize>,
    records: Records,
}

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
    pieces: Vec<Piece>,
    /// The schemas that its messages have named, each with the input that reads them.
    writers: Vec<(Arc<Writer>, Arc<Input>)>,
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
            writers: Vec::new(),
            bytes: 0,
            tombstones: 0,
            mark: None,
        }
    }

    /// Returns the memory that the message now takes. If the registry fails, the buffer stays as it was.
    pub fn take(&mut self, message: &BorrowedMessage<'_>, mut schemas: Option<&mut Schemas>) -> Result<usize> {
        let offset = message.offset();
        if offset < self.next || offset >= self.end {
            self.pass_to(offset);
            return Ok(0);
        }
        let format = if let Syntax::Changes(changes) = &self.input.syntax { Some(changes.format) } else { None };
        let has_columns = self.input.kafka.as_ref().is_some_and(|kafka| kafka.columns);
        let key = match (message.key().filter(|_| has_columns || format.is_some()), &mut schemas) {
            (Some(key), Some(schemas)) if format.is_some() => Some(schemas.key(message, key)?),
            (key, _) => key.map(Vec::from),
        };
        let deletes =
            || format.is_some_and(|format| format.has_tombstones() && !self.follows_delete(format, key.as_deref()));
        let value = match (message.payload(), schemas) {
            (Some(value), Some(schemas)) => Some(schemas.value(message, value)?),
            (value, _) => value.or_else(|| deletes().then_some(TOMBSTONE)).map(|value| (value.into(), None)),
        };
        (self.next, self.mark, self.may_be_drained) = (offset + 1, Some(mark_of(message)), false);
        let Some((value, writer)) = value else {
            self.tombstones += 1;
            return Ok(0);
        };
        let metadata = KafkaMetadata { key, timestamp: has_columns.then(|| message.timestamp().to_millis()).flatten() };
        let input = writer.map(|writer| self.place_of(writer));
        Ok(self.push(offset as u64, &value, metadata, input))
    }

    fn place_of(&mut self, writer: &Arc<Writer>) -> usize {
        self.writers.iter().position(|(own, _)| Arc::ptr_eq(own, writer)).unwrap_or_else(|| {
            let own = writer.columns.clone().map(|schema| Declared { schema, typed: true });
            let typing = own.as_ref().map(|own| Typing::Schema(own.schema.clone().into()));
            let given = self.input.declared.clone().map(|given| Declared { typed: true, ..given });
            let (id, syntax, declared) = (InputId::unique(), writer.syntax.clone(), given.or(own));
            self.writers
                .push((writer.clone(), Arc::new(Input { id, syntax, declared, typing, ..Input::clone(&self.input) })));
            self.writers.len() - 1
        })
    }

    fn push(&mut self, offset: u64, value: &[u8], metadata: KafkaMetadata, writer: Option<usize>) -> usize {
        let overhead = RECORD_OVERHEAD + metadata.key.as_ref().map_or(0, Vec::len);
        let piece = match self.pieces.last_mut() {
            Some(piece) if piece.writer == writer && piece.records.byte_len() + value.len() < PIECE_BYTES => piece,
            // A busy partition fills its pieces, and a quiet one must not hold room that it does not use.
            last => {
                let room = if last.is_some_and(|last| last.writer == writer) { PIECE_BYTES } else { 0 };
                self.bytes += PIECE_OVERHEAD;
                self.pieces.push_mut(Piece { writer, records: Records::with_capacity(room) })
            }
        };
        let count = if writer.is_some() {
            piece.records.push(offset, value);
            piece.records.set_metadata(metadata);
            1
        } else {
            piece.records.push_message(offset, value, metadata)
        };
        self.bytes += value.len() + overhead * count;
        value.len() + overhead * count
    }

    fn input_of(&self, piece: &Piece) -> &Arc<Input> {
        piece.writer.map_or(&self.input, |at| &self.writers[at].1)
    }

    /// Each record, with its writer's place among this buffer's.
    pub fn messages(&self) -> impl Iterator<Item = KeptMessage<'_>> {
        self.pieces.iter().flat_map(|piece| {
            piece.records.iter().map(|(offset, value, metadata)| (offset, value, metadata, piece.writer))
        })
    }

    /// A buffer that leads from `from` to where this one does, with only these messages.
    pub fn with_only(&self, from: i64, messages: Vec<KeptMessage<'_>>, options: &StreamOptions) -> Self {
        let mut own = Self { next: self.next, mark: self.mark, ..Self::new(&self.partition, from, self.end, options) };
        for (offset, value, metadata, writer) in messages {
            let writer = writer.map(|at| own.place_of(&self.writers[at].0));
            own.push(offset, value, metadata, writer);
        }
        Self { tombstones: self.tombstones, ..own }
    }

    /// A tombstone has no position, so where its delete event is at hand, that one alone is applied.
    fn follows_delete(&self, format: ChangeFormat, tombstone_key: Option<&[u8]>) -> bool {
        let last = self.pieces.last().and_then(|piece| piece.records.last());
        last.is_some_and(|(event, key)| key == tombstone_key && is_delete_event(format, event))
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
    pieces: Peekable<std::vec::IntoIter<(&'a Arc<Input>, &'a Records)>>,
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
            pieces: Vec::new().into_iter().peekable(),
        }
    }

    fn planned(&self) -> impl Iterator<Item = &'a PartitionBuffer> {
        self.planned.iter().flatten().copied()
    }

    fn declared(&self) -> Vec<Declared> {
        let (mut declared, mut seen) = (Vec::from_iter(self.options.declared.clone()), HashSet::new());
        for input in self.planned().flat_map(|buffer| buffer.pieces.iter().map(|piece| buffer.input_of(piece))) {
            if let Some(own) = input.declared.as_ref().filter(|own| seen.insert(input.id) && !declared.contains(own)) {
                declared.push(own.clone());
            }
        }
        declared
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
            declared: self.declared(),
            has_lineage: self.options.lineage,
            own_columns: columns.map(|(name, data_type)| Field::new(name, data_type)).collect(),
            has_changes: self.options.changes.is_some(),
            size_hint: self.planned().map(|buffer| buffer.bytes as u64).sum(),
            ..Description::default()
        }
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        // Producers of two schemas take turns, and only a table with a key minds the order.
        let keeps_order = self.options.changes.is_some() || !reading.policy.key.is_empty();
        let mut pieces = Vec::new();
        for buffer in self.planned() {
            let mut own = Vec::from_iter(&buffer.pieces);
            own.sort_by_key(|piece| piece.writer.filter(|_| !keeps_order));
            pieces.extend(own.into_iter().map(|piece| (buffer.input_of(piece), &piece.records)));
        }
        self.pieces = pieces.into_iter().peekable();
        Ok(())
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        let Some((input, first)) = self.pieces.next() else { return Ok(None) };
        let mut records = first.clone();
        while let Some((_, more)) =
            self.pieces.next_if(|(own, more)| own.id == input.id && records.byte_len() + more.byte_len() < PIECE_BYTES)
        {
            for (offset, value, metadata) in more.iter() {
                records.push(offset, value);
                records.set_metadata(metadata);
            }
        }
        Ok(Some(Chunk { input: input.clone(), body: Body::Records(records) }))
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
