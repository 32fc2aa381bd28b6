//! Quarantined records as a source: they go through the write path again, and leave the quarantine in the same commit.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::Read,
    iter::Peekable,
    num::Wrapping,
    sync::Arc,
};

use lakegate_formats::{Body, Chunk, Declared, Input, InputId, JsonForm, Records, Syntax, escape_invalid};
use lakegate_rules::{FieldPath, MaxBad, OnViolation, ViolationKind};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Replay, Selection,
    corrected::{self, Corrections},
    selection::{self, Taken},
};
use crate::{
    Code, Error, ErrorKind, OptionName, Result, Store, Table, TableHandle, error,
    ledger::{QuarantinedBatch, QuarantinedRecord, SourceFile},
    quarantine_batches::readable,
    rewrite::move_rescued_values,
    text,
    transaction::Transaction,
    write::{Checkpoint, Description, Operation, Outcome, Plan, Reading, Report, SourceReader, WriteOptions, write},
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Replayed {
    /// `quarantined` counts the records that still do not fit.
    #[serde(flatten)]
    pub report: Report,
    /// Rows whose rescued values moved into their columns.
    pub moved: u64,
}

impl Replayed {
    pub fn wrote_anything(&self) -> bool {
        self.report.written + self.moved > 0
    }
}

/// Writes the quarantined records that fit now, and then moves the rescued values that do.
pub fn replay(handle: &TableHandle, replay: &Replay, options: &WriteOptions) -> Result<Replayed> {
    replay.csv.validate().map_err(Error::coded(Code::InvalidOption))?;
    Table::open(handle)?;
    let options = WriteOptions {
        history_name: "REPLAY",
        // A correction may repeat the hashes that were listed.
        keeps_hashes: replay.from.is_some(),
        on_violation: Some(OnViolation::Quarantine),
        max_bad: Some(MaxBad::Count(u64::MAX)),
        ..options.clone()
    };
    let mut report =
        match replay.from.as_deref().map(|file| corrected::read(file, handle, replay, &options.without)).transpose()? {
            Some(Corrections::InOrder(mut source)) => write(handle, &mut *source, &options)?,
            Some(Corrections::ById(texts)) => {
                let is_selected = |id: &&String| replay.selection.ids.is_empty() || replay.selection.ids.contains(*id);
                let selection =
                    Selection { ids: texts.keys().filter(is_selected).cloned().collect(), ..replay.selection.clone() };
                if selection.ids.is_empty() {
                    return Err(error!(
                        CorrectionsMismatch,
                        "the file corrects none of the records that {id} names",
                        id = OptionName::Id
                    ));
                }
                write(handle, &mut ReplaySource::new(handle, replay, &selection, &options.without, texts), &options)?
            }
            None => write(
                handle,
                &mut ReplaySource::new(handle, replay, &replay.selection, &options.without, HashMap::new()),
                &options,
            )?,
        };
    if report.outcome == Outcome::Refused {
        return Ok(Replayed { report, moved: 0 });
    }
    // A commit that changes rows hides its new ones from streaming readers, so this is a commit of its own.
    let moved = move_rescued_values(handle, &options.actor, options.threads, options.check_only).or_else(|error| {
        report.notes.push(text!("rescued values were not moved: {cause}", cause = error.message()));
        if error.kind() == ErrorKind::Refused { Ok(0) } else { Err(error) }
    })?;
    if moved > 0 {
        report.notes.extend(crate::StreamRemedy::SkipChangeCommits.warning());
        report.outcome = if options.check_only { Outcome::Checked } else { Outcome::Committed };
        report.version = Some(Table::open(handle)?.version());
    }
    Ok(Replayed { report, moved })
}

struct ReplaySource<'a> {
    store: Store,
    replay: &'a Replay,
    selection: &'a Selection,
    without: &'a [FieldPath],
    /// Corrected text, by record id.
    corrections: HashMap<String, String>,
    taken: Option<Taken>,
    /// How to read each of the taken batches.
    inputs: Vec<Arc<Input>>,
    /// The position of each of those.
    positions: HashMap<InputId, usize>,
    max_record_bytes: usize,
    next_batch: usize,
    /// The sum of [`fault_mark`] over the faults that the records read so far were quarantined for.
    stored_marks: Wrapping<u64>,
    records: Option<Peekable<selection::Records<'a>>>,
    /// Those of the next batches, whose files were asked for together.
    opened: VecDeque<selection::Records<'a>>,
}

impl<'a> ReplaySource<'a> {
    fn new(
        store: &Store,
        replay: &'a Replay,
        selection: &'a Selection,
        without: &'a [FieldPath],
        corrections: HashMap<String, String>,
    ) -> Self {
        let (store, inputs) = (store.clone(), Vec::new());
        Self {
            store,
            replay,
            selection,
            without,
            corrections,
            taken: None,
            inputs,
            positions: HashMap::new(),
            max_record_bytes: 0,
            next_batch: 0,
            stored_marks: Wrapping(0),
            records: None,
            opened: VecDeque::new(),
        }
    }

    fn batches(&self) -> &[QuarantinedBatch] {
        self.taken.as_ref().map_or(&[], |taken| &taken.batches)
    }

    fn correction(&self, record: &QuarantinedRecord) -> Option<&String> {
        let batch = self.batches().get(self.next_batch - 1).filter(|_| !self.corrections.is_empty())?;
        // Text that was left as it was listed stands for the bytes that the listing escaped.
        self.corrections.get(&batch.record_id(record)).filter(|text| **text != batch.input.syntax.shown(&record.bytes))
    }

    /// The correction of a binary record is JSON, which has an input of its own.
    fn is_corrected_as_json(&self, record: Option<&Result<QuarantinedRecord>>) -> bool {
        !self.inputs[self.next_batch - 1].syntax.is_text()
            && matches!(record, Some(Ok(it)) if self.correction(it).is_some())
    }

    fn input_of_next(&mut self, records: &mut Peekable<selection::Records<'a>>) -> Arc<Input> {
        let own = self.inputs[self.next_batch - 1].clone();
        if !self.is_corrected_as_json(records.peek()) {
            return own;
        }
        let input = Input { id: InputId::unique(), syntax: Syntax::Json(JsonForm::Lines), ..Input::clone(&own) };
        self.positions.insert(input.id, self.next_batch - 1);
        input.into()
    }

    fn arrival(&self, record: &QuarantinedRecord) -> Option<u64> {
        Some(self.batches()[self.next_batch - 1].first_arrival + record.arrival?)
    }

    /// A record that has a file of its own is a chunk of its own.
    fn large_record(&self, record: QuarantinedRecord) -> Result<Body> {
        let mut records = Records::default();
        if let Some(text) = self.correction(&record) {
            records.push(record.line, text.as_bytes());
        } else if let Some(mut file) = record.spool(&self.store)? {
            let (mut bytes, unreadable) = (Vec::new(), |cause| Error::storage("read a quarantined record", cause));
            if file.metadata().map_err(unreadable)?.len() > self.max_record_bytes as u64 {
                let start = escape_invalid(&record.bytes).into_owned();
                return Ok(Body::Oversize {
                    file: Arc::new(file),
                    start,
                    line: record.line,
                    arrival: self.arrival(&record),
                });
            }
            file.read_to_end(&mut bytes).map_err(unreadable)?;
            records.push(record.line, &bytes);
        }
        records.set_arrival(self.arrival(&record));
        records.set_metadata(record.envelope);
        Ok(Body::Records(records))
    }

    fn next_body(
        &mut self,
        quarantined: &mut Peekable<selection::Records<'a>>,
        target_bytes: usize,
    ) -> Result<Option<Body>> {
        let mut records = Records::default();
        let is_small =
            |record: &Result<QuarantinedRecord>| !matches!(record, Ok(QuarantinedRecord { record_file: Some(_), .. }));
        let is_json = self.is_corrected_as_json(quarantined.peek());
        while records.byte_len() < target_bytes
            && let Some(record) =
                quarantined.next_if(|it| is_small(it) && self.is_corrected_as_json(Some(it)) == is_json).transpose()?
        {
            self.stored_marks += marks_of(&record);
            records.push(record.line, self.correction(&record).map_or(&record.bytes, |text| text.as_bytes()));
            records.set_arrival(self.arrival(&record));
            records.set_metadata(record.envelope);
        }
        if !records.is_empty() {
            return Ok(Some(Body::Records(records)));
        }
        let Some(record) = quarantined.next().transpose()? else { return Ok(None) };
        self.stored_marks += marks_of(&record);
        self.large_record(record).map(Some)
    }
}

/// Sums of these tell two bags of faults apart in constant space.
fn fault_mark(kind: ViolationKind, path: Option<&FieldPath>) -> Wrapping<u64> {
    Wrapping(BuildHasherDefault::<DefaultHasher>::default().hash_one((kind, path)))
}

/// A report counts a record once for each kind of fault at each path.
fn marks_of(record: &QuarantinedRecord) -> Wrapping<u64> {
    let mut marks: Vec<_> = record.faults.iter().map(|fault| fault_mark(fault.kind, fault.path.as_deref())).collect();
    marks.sort_unstable();
    marks.dedup();
    marks.into_iter().sum()
}

impl SourceReader for ReplaySource<'_> {
    fn describe(&self) -> Description {
        // A writer's own schema was agreed when it wrote. If the table has moved since, that only keeps its records quarantined.
        let is_due = |declared: &Declared| declared.typed || self.replay.schema.is_some();
        let mut declared: Vec<_> =
            self.inputs.iter().filter_map(|input| input.declared.clone()).filter(is_due).collect();
        declared.dedup();
        Description {
            declared,
            size_hint: self
                .batches()
                .iter()
                .map(|batch| batch.records.saturating_mul(100))
                .fold(0, u64::saturating_add),
            has_changes: self.inputs.iter().any(|input| input.has_changes()),
            ..Description::default()
        }
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        (self.max_record_bytes, self.next_batch, self.records) = (reading.policy.max_record_bytes, 0, None);
        (self.stored_marks, self.opened) = (Wrapping(0), VecDeque::new());
        Ok(())
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        loop {
            if let Some(mut records) = self.records.take()
                && let input = self.input_of_next(&mut records)
                && let Some(body) = self.next_body(&mut records, target_bytes)?
            {
                self.records = Some(records);
                return Ok(Some(Chunk { input, body }));
            }
            if self.opened.is_empty() {
                let (ahead, selection) = (self.batches().iter().skip(self.next_batch), self.selection);
                let ahead = ahead.take(if self.store.is_on_disk() { 1 } else { self.store.calls_at_once() });
                self.opened = self.store.read_each(ahead, |batch| selection.records(&self.store, batch)).collect();
            }
            let Some(records) = self.opened.pop_front() else { return Ok(None) };
            self.records = Some(records.peekable());
            self.next_batch += 1;
        }
    }

    fn annotate(&self, report: &mut Report) {
        let unknown = self.selection.ids.len().saturating_sub(report.read as usize);
        report
            .notes
            .extend((unknown > 0).then(|| text!("{unknown} of the ids named no quarantined record, and were skipped")));
        // Quarantined records are a few of many, so the columns that they lack say nothing.
        report.missing.clear();
    }
}

impl Checkpoint for ReplaySource<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        let Some(table) = table else { return Ok(Plan::Nothing) };
        // Beside a writer that keeps quarantining, a replay that took each new batch too would never end.
        if self.taken.as_ref().map_or(Ok(false), |earlier| earlier.is_current(table))? {
            return Ok(Plan::Unchanged);
        }
        let taken = Taken::new(table, self.selection)?;
        if taken.batches.is_empty() {
            return Ok(Plan::Nothing);
        }
        self.inputs =
            taken.batches.iter().map(|batch| readable(batch, self.replay.schema.as_ref(), &self.replay.csv)).collect();
        self.positions = self.inputs.iter().map(|input| input.id).zip(0..).collect();
        self.taken = Some(taken);
        Ok(Plan::Changed)
    }

    fn origin(&self, input: InputId) -> Option<SourceFile> {
        self.batches()[*self.positions.get(&input)?].origin.clone()
    }

    fn needs_commit(&self, report: &Report) -> bool {
        // Proposals count and pick records by their stored faults, so those must follow the table.
        let marks = report.violations.iter().map(|it| fault_mark(it.kind, it.path.as_deref()) * Wrapping(it.count));
        let has_other_faults = self.without.is_empty() && marks.sum::<Wrapping<u64>>() != self.stored_marks;
        report.read + report.skipped_events > report.quarantined
            || (report.read > 0 && self.replay.stores_anew)
            || (report.read > 0 && (has_other_faults || !self.corrections.is_empty()))
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        self.replay.note_edits(self.without, transaction);
        self.taken.as_mut().map_or(Ok(()), |taken| taken.release(self.selection, transaction))
    }

    fn committed(&mut self) {
        self.taken.iter_mut().for_each(Taken::keep);
    }
}
