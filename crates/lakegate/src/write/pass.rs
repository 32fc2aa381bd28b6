//! One reading of the input, on every thread.
//!
//! Threads validate chunks and encode Parquet at the same time. In between, each chunk takes its turn, in input order, to
//! add its findings or to grow the draft. That order is what keeps chunk size and thread count out of the outcome.

use std::{
    sync::{
        Arc, Condvar, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use lakegate_delta::{FileSink, FileWriter};
use lakegate_formats::{Attempt, Body, Chunk, ChunkOffset, Input, ValidatedBatch, ValidationRules, mask::Masker};
use lakegate_rules::{Draft, Findings, MaskRules, OnViolation, RequiredFields, Schema};

use super::{
    SourceReader,
    changes::{Arrivals, check_no_delete_is_quarantined},
    query::ChunkValidator,
};
use crate::{
    Code, Error, Result,
    expressions::SqlEngine,
    keys::StagedChanges,
    ledger::QuarantineFiles,
    threads::{lock, unshared},
};

/// How many records may want a change before the draft is grown. It rises while one chunk keeps asking.
const FIRST_CHANGE_LIMIT: usize = 32;
const SMALLEST_CHUNK: usize = 8 << 10;

pub struct Pass<'a> {
    pub engine: &'a SqlEngine,
    pub rules: &'a ValidationRules,
    pub masks: Option<&'a crate::masks::Masks>,
    /// What is taken out of quarantined records.
    pub ignored: Option<MaskRules>,
    pub keeps_hashes: bool,
    /// For reading the source of a query.
    pub source_rules: &'a ValidationRules,
    pub on_violation: OnViolation,
    /// None when no rows are to be written yet.
    pub sink: Option<&'a FileSink>,
    /// Takes the rows instead, when only the commit can tell which of them count.
    pub changes: Option<&'a StagedChanges>,
    /// Whether quarantined records are written.
    pub keeps_quarantined: bool,
    pub has_key: bool,
    pub delete_where: Option<&'a str>,
    pub threads: usize,
    pub chunk_bytes: usize,
    /// If the output goes stale within this many bytes, starting again is cheaper than reading on.
    pub restart_within: u64,
}

pub struct Passed {
    pub draft: Arc<Draft>,
    pub findings: Findings,
    pub quarantined: QuarantineFiles,
    pub bytes: u64,
    pub end: End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Whole,
    /// The draft changed under rows that were already validated, so they must be validated again.
    Stale,
    NeedsScan,
}

struct Feed<'s> {
    source: &'s mut dyn SourceReader,
    taken: u64,
    ended: bool,
    /// The latest input, with the predicate that marks its deletes.
    marked: Option<Arc<Input>>,
}

/// What only the chunk whose turn it is may touch.
struct Ordered {
    passed: Passed,
    scrubber: Option<Masker>,
    turn: u64,
    /// The draft's revision under which output was first accepted, and generation for provisional output.
    accepted_revision: Option<u64>,
    provisional_generation: Option<u64>,
    stopped: bool,
    error: Option<Error>,
}

struct Running<'a, 's> {
    pass: &'a Pass<'a>,
    feed: Mutex<Feed<'s>>,
    ordered: Mutex<Ordered>,
    turned: Condvar,
    chunk_bytes: AtomicUsize,
}

impl Pass<'_> {
    pub fn run(
        &self,
        source: &mut dyn SourceReader,
        draft: Arc<Draft>,
        quarantined: QuarantineFiles,
    ) -> Result<Passed> {
        let passed = Passed { draft, findings: Findings::default(), quarantined, bytes: 0, end: End::Whole };
        let running = Running {
            pass: self,
            feed: Mutex::new(Feed { source, taken: 0, ended: false, marked: None }),
            ordered: Mutex::new(Ordered {
                passed,
                scrubber: self.ignored.clone().map(|rules| Masker::new(rules, None)),
                turn: 0,
                accepted_revision: None,
                provisional_generation: None,
                stopped: false,
                error: None,
            }),
            turned: Condvar::new(),
            chunk_bytes: AtomicUsize::new(self.chunk_bytes),
        };
        thread::scope(|scope| {
            for _ in 1..self.threads {
                scope.spawn(|| running.work());
            }
            running.work();
        });
        let ordered = unshared(running.ordered);
        ordered.error.map_or(Ok(ordered.passed), Err)
    }
}

/// Stops the other threads if this one panics, since they may be waiting for its turn to end.
struct StopOnPanic<'r, 'a, 's>(&'r Running<'a, 's>);

impl Drop for StopOnPanic<'_, '_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop(&mut lock(&self.0.ordered));
        }
    }
}

impl Running<'_, '_> {
    fn work(&self) {
        let _guard = StopOnPanic(self);
        if let Err(error) = self.validate_chunks() {
            let mut ordered = lock(&self.ordered);
            ordered.error.get_or_insert(error);
            self.stop(&mut ordered);
        }
    }

    fn stop(&self, ordered: &mut Ordered) {
        ordered.stopped = true;
        self.turned.notify_all();
    }

    fn validate_chunks(&self) -> Result<()> {
        let (mut validator, mut writer) = (
            ChunkValidator::new(self.pass.engine, self.pass.rules, self.pass.source_rules).with_masks(self.pass.masks),
            self.pass.sink.map(FileSink::writer),
        );
        while let Some((index, chunk)) = self.take_chunk()? {
            self.validate_chunk(index, chunk, &mut validator, writer.as_mut())?;
        }
        let wanted = self.wants_output(&lock(&self.ordered));
        writer.filter(|_| wanted).map_or(Ok(()), FileWriter::finish)
    }

    fn take_chunk(&self) -> Result<Option<(u64, Chunk)>> {
        let mut feed = lock(&self.feed);
        if feed.ended || lock(&self.ordered).stopped {
            return Ok(None);
        }
        let chunk = feed.source.next_chunk(self.chunk_bytes.load(Ordering::Relaxed));
        feed.ended = !matches!(chunk, Ok(Some(_)));
        feed.taken += 1;
        let Some(mut chunk) = chunk? else { return Ok(None) };
        let Pass { delete_where, keeps_hashes, .. } = *self.pass;
        if delete_where.is_some() || keeps_hashes {
            // The quarantine keeps these with the input, for a replay.
            let marked = feed.marked.take().filter(|marked| marked.id == chunk.input.id);
            let mark = || {
                Arc::new(Input {
                    delete_where: delete_where.map(String::from).or_else(|| chunk.input.delete_where.clone()),
                    keeps_hashes: keeps_hashes || chunk.input.keeps_hashes,
                    ..Input::clone(&chunk.input)
                })
            };
            chunk.input = feed.marked.insert(marked.unwrap_or_else(mark)).clone();
        }
        Ok(Some((feed.taken - 1, chunk)))
    }

    fn validate_chunk(
        &self,
        index: u64,
        mut chunk: Chunk,
        validator: &mut ChunkValidator<'_>,
        mut writer: Option<&mut FileWriter>,
    ) -> Result<()> {
        let (mut next, mut change_limit) = (Some(ChunkOffset::default()), FIRST_CHANGE_LIMIT);
        while let Some(from) = next {
            let draft = lock(&self.ordered).passed.draft.clone();
            let attempt = validator.validate(&draft, &mut chunk, from, change_limit);
            let waited =
                self.turned.wait_while(lock(&self.ordered), |ordered| ordered.turn != index && !ordered.stopped);
            let mut ordered = waited.unwrap_or_else(PoisonError::into_inner);
            if ordered.stopped {
                return Ok(());
            }
            let current = &ordered.passed.draft;
            let (grew, revised) = (current.generation() != draft.generation(), current.revision() != draft.revision());
            match attempt? {
                Attempt::NeedsScan => {
                    ordered.passed.end = End::NeedsScan;
                    self.stop(&mut ordered);
                    return Ok(());
                }
                Attempt::RequiresChanges(_) if grew => {}
                Attempt::RequiresChanges(required) => {
                    self.grow(&mut ordered, required)?;
                    change_limit = change_limit.saturating_mul(4);
                }
                Attempt::Validated(validated) if revised || (grew && !self.is_final(&validated)) => {}
                Attempt::Validated(mut validated) => {
                    check_no_delete_is_quarantined(&validated, &chunk.body)?;
                    let arrivals = Arrivals::new(ordered.passed.findings.quarantined, &validated);
                    let wanted = self.accept(&mut ordered, &chunk, from, &mut validated, &arrivals)?;
                    if let Some(changes) = self.pass.changes.filter(|_| chunk.body.is_replayed()) {
                        changes.mark_as_replay();
                    }
                    let has_changes = validated.batch.num_rows() > 0 || !validated.truncates.is_empty();
                    let place =
                        self.pass.changes.filter(|_| wanted && has_changes).map(|changes| (changes, changes.reserve()));
                    next = validated.rest;
                    ordered.turn += u64::from(next.is_none());
                    self.turned.notify_all();
                    drop(ordered);
                    if let Some((changes, place)) = place {
                        arrivals.stage(changes, place, &validated, &chunk.body)?;
                    } else if let Some(writer) = writer.as_mut().filter(|_| wanted) {
                        writer.write(&validated.schema, validated.batch)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn grow(&self, ordered: &mut Ordered, required: Vec<RequiredFields>) -> Result<()> {
        let mut draft = Draft::clone(&ordered.passed.draft);
        draft.evolve(required);
        if draft.generation() == ordered.passed.draft.generation() {
            return Err(Error::cannot(
                Code::Internal,
                "validate the input",
                "a record asks for a schema that it already has; this is a bug",
            ));
        }
        if ordered.accepted_revision.is_some_and(|revision| revision != draft.revision())
            || ordered.provisional_generation.is_some()
        {
            ordered.passed.end = End::Stale;
            if ordered.passed.bytes <= self.pass.restart_within {
                self.stop(ordered);
            }
        }
        ordered.passed.draft = Arc::new(draft);
        Ok(())
    }

    /// Takes a batch's findings and quarantined records, and says whether its rows are to be written.
    fn accept(
        &self,
        ordered: &mut Ordered,
        chunk: &Chunk,
        from: ChunkOffset,
        validated: &mut ValidatedBatch,
        arrivals: &Arrivals,
    ) -> Result<bool> {
        let draft = &ordered.passed.draft;
        ordered.accepted_revision.get_or_insert(draft.revision());
        if !self.is_final(validated) {
            ordered.provisional_generation.get_or_insert(draft.generation());
        }
        match (validated.rest, &chunk.body) {
            // A chunk that needs several batches keeps its turn while it encodes them, so later ones are cut smaller.
            (Some(rest), Body::Text { .. } | Body::Records(_)) => {
                let batch_bytes = (rest.offset - from.offset) * 3 / 4;
                self.chunk_bytes.fetch_min(batch_bytes.max(SMALLEST_CHUNK), Ordering::Relaxed);
            }
            (Some(_), _) => {}
            (None, Body::Text { bytes, .. }) => ordered.passed.bytes += bytes.len() as u64,
            (None, _) => ordered.passed.bytes += self.pass.chunk_bytes as u64,
        }
        ordered.passed.findings.merge(std::mem::take(&mut validated.findings));
        if !self.wants_output(ordered) {
            return Ok(false);
        }
        for mut quarantined in validated.quarantined.drain(..).filter(|_| self.pass.keeps_quarantined) {
            let scrubbed = ordered.scrubber.as_mut().map(|scrubber| scrubber.scrub(&chunk.input, &mut quarantined));
            let arrival = self.pass.has_key.then(|| arrivals.at(quarantined.offset, &chunk.body));
            let envelope = chunk.body.metadata(quarantined.line);
            ordered.passed.quarantined.quarantine(
                scrubbed.as_ref().unwrap_or(&chunk.input),
                quarantined,
                envelope,
                arrival,
            )?;
        }
        Ok(self.can_store(&validated.schema) || validated.batch.num_rows() == 0)
    }

    fn wants_output(&self, ordered: &Ordered) -> bool {
        let is_refused = self.pass.on_violation == OnViolation::Fail && ordered.passed.findings.quarantined > 0;
        (self.pass.sink.is_some() || self.pass.changes.is_some())
            && ordered.passed.end == End::Whole
            && !ordered.stopped
            && !is_refused
    }

    /// Whether a batch still holds once the draft has more columns.
    fn is_final(&self, validated: &ValidatedBatch) -> bool {
        !validated.provisional && (validated.batch.num_rows() == 0 || self.can_store(&validated.schema))
    }

    /// A new table's first records may lack its partition columns, or have no other.
    fn can_store(&self, schema: &Schema) -> bool {
        let partitions = &self.pass.rules.partition_columns;
        let is_scalar = |name: &String| schema.field(name).is_some_and(|field| field.data_type.is_scalar());
        schema.fields.len() > partitions.len() && partitions.iter().all(is_scalar)
    }
}
