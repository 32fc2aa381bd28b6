//! Validating a chunk against a draft.
//!
//! An attempt is a pure function of the two. It either yields a batch, or says what the draft must become first.

use std::sync::Arc;

use arrow::{
    array::{RecordBatch, RecordBatchOptions},
    datatypes::Schema as ArrowSchema,
    error::ArrowError,
};
use lakegate_rules::{Draft, Fault, Findings, RequiredFields, Schema, ViolationKind};

use crate::{
    BatchBuilder, Body, CheckedRows, Chunk, Declared, DecodeError, Decoder, Input, InvalidRecord, RecordBytes,
    RowChange, SchemaState, Truncate, Typing, ValidationRules,
    arrow_values::ArrayReader,
    typed_batch::{RowDecoder, TypedBatch, cast_whole},
    validate::{
        CompiledDraft, InputContext, MaskedColumns, RecordRef, RecordSource, RowContext, RowTracker, Validator,
    },
};

/// A place between two records of a chunk. The default is its start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ChunkOffset {
    /// In bytes, or in rows of a batch.
    pub offset: usize,
    line: Option<u64>,
}

#[derive(Debug)]
pub enum Attempt {
    Validated(Box<ValidatedBatch>),
    /// What records require of the draft, in input order.
    RequiresChanges(Vec<RequiredFields>),
    /// A value's meaning depends on the rest of its file, so the file must be scanned first.
    NeedsScan,
}

#[derive(Debug)]
pub struct ValidatedBatch {
    pub schema: Arc<Schema>,
    pub batch: RecordBatch,
    pub findings: Findings,
    pub quarantined: Vec<InvalidRecord>,
    /// Whether it is right only as long as the draft does not change at all.
    pub provisional: bool,
    /// Where the chunk goes on, if the batch filled up first.
    pub rest: Option<ChunkOffset>,
    /// What each row does in a table with a key. Rows past its end are plain upserts.
    pub changes: Vec<RowChange>,
    pub truncates: Vec<Truncate>,
    /// Each row's record, under row checks or a projection. A batch that was cast whole has none.
    records: Vec<RecordRef>,
    /// The Arrow rows that those refer to.
    typed_rows: Option<RecordBatch>,
}

impl ValidatedBatch {
    fn new(
        compiled: &CompiledDraft,
        batch: RecordBatch,
        mut findings: Findings,
        quarantined: Vec<InvalidRecord>,
    ) -> Box<Self> {
        findings.valid = batch.num_rows() as u64;
        let (schema, records) = (compiled.schema.clone(), Vec::new());
        Box::new(Self {
            schema,
            batch,
            findings,
            quarantined,
            provisional: false,
            rest: None,
            changes: Vec::new(),
            truncates: Vec::new(),
            records,
            typed_rows: None,
        })
    }

    /// The line of a row's record in `body`. The rules must have been a projection.
    pub fn line_of(&self, row: usize, body: &Body) -> u64 {
        match body {
            Body::Batch { first_line, .. } if self.records.is_empty() => first_line + row as u64,
            _ => self.records[row].line,
        }
    }

    /// Where that record starts in its chunk.
    pub fn offset_of(&self, row: usize) -> usize {
        self.records.get(row).map_or(row, |record| record.bytes.start)
    }

    /// Ties each row to the record of the row of `read` that it was computed from.
    pub fn trace_to(&mut self, read: &Self, source_row: impl Fn(usize) -> usize) {
        let rows = Vec::from_iter((0..self.batch.num_rows()).map(|row| source_row(self.offset_of(row))));
        let record = |row: &usize| {
            read.records.get(*row).cloned().unwrap_or(RecordRef { line: 0, bytes: *row..*row, excerpt: None })
        };
        (self.records, self.typed_rows) = (rows.iter().map(record).collect(), None);
    }

    /// Takes over what is known of the rows of `more`, which follow this many.
    pub fn append_rows_of(&mut self, more: &Self, rows_before: usize) {
        self.records.extend_from_slice(&more.records);
        if !more.changes.is_empty() {
            self.changes.resize(rows_before, RowChange::default());
            self.changes.extend_from_slice(&more.changes);
        }
    }

    /// That record as it came, for a row that turns out invalid at a later step.
    pub fn invalid_record(&self, row: usize, body: &Body, faults: Vec<Fault>) -> InvalidRecord {
        let bytes = match (self.records.get(row), &self.typed_rows) {
            (Some(RecordRef { excerpt: Some(excerpt), .. }), _) => excerpt.of(body.bytes()),
            (Some(record), None) => body.bytes()[record.bytes.clone()].to_vec(),
            (Some(record), Some(rows)) => ArrayReader::of_batch(rows, None).quarantined_form(record.bytes.start),
            (None, _) => ArrayReader::of_batch(&self.batch, None).quarantined_form(row),
        };
        InvalidRecord {
            line: self.line_of(row, body),
            offset: self.offset_of(row),
            faults,
            bytes: RecordBytes::Inline(bytes),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ValidationError {
    #[error("line {0} is not UTF-8")]
    NotUtf8(u64),
    #[error("{0}")]
    RowChecks(String),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

/// One thread's buffers, kept from chunk to chunk.
pub struct BatchValidator<'r> {
    rules: &'r ValidationRules,
    compiled: Option<CompiledDraft>,
    /// The same for records that are not masked.
    unmasked: Option<CompiledDraft>,
}

/// Records that are validated one by one.
struct Decoding<'a> {
    decoder: &'a dyn Decoder,
    input: InputContext<'a>,
    typing: Option<Typing>,
    source: RecordSource<'a>,
    from: usize,
    change_limit: usize,
    masks: Option<&'a dyn MaskedColumns>,
}

impl<'r> BatchValidator<'r> {
    pub fn new(rules: &'r ValidationRules) -> Self {
        Self { rules, compiled: None, unmasked: None }
    }

    /// Validates records from `from` on. It stops after `change_limit` records that require another draft.
    pub fn validate(
        &mut self,
        draft: &Arc<Draft>,
        chunk: &Chunk<impl Decoder>,
        from: ChunkOffset,
        change_limit: usize,
    ) -> Result<Attempt, ValidationError> {
        let (rules, input, decoder) = (self.rules, chunk.input.context(), &chunk.input.syntax);
        let compiled = self.compiled_for(draft, input.declared);
        let source = match &chunk.body {
            Body::Text { bytes, first_line } => {
                let line = from.line.unwrap_or(*first_line);
                RecordSource::Text { bytes, line_end: decoder.line_end(), offset: from.offset, line }
            }
            Body::Records(records) => RecordSource::Records(records),
            Body::Batch { batch, first_line, conversions, changes } => {
                let mut rows = TypedBatch::new(batch, *first_line, conversions.clone(), &compiled.schema)?;
                rows.changes.clone_from(changes);
                if from.offset == 0
                    && let Some((batch, findings)) = cast_whole(&rows, input, compiled, rules)
                    && let Ok((batch, changes)) =
                        check_rows(compiled, batch, changes.clone(), rules, input, SchemaState::Final)?
                {
                    let mut validated = ValidatedBatch::new(compiled, batch, findings, Vec::new());
                    validated.changes = changes;
                    return Ok(Attempt::Validated(validated));
                }
                return self.validate_each_row(draft, input, &rows, from, change_limit);
            }
            Body::Oversize { file, start, line, .. } => {
                let faults = vec![Fault::new(ViolationKind::TooLarge, None, rules.size_reason(), start)];
                let mut findings = Findings { read: 1, quarantined: 1, ..Findings::default() };
                findings.violations.add_record(&faults, input.source, *line);
                let quarantined =
                    vec![InvalidRecord { line: *line, offset: 0, faults, bytes: RecordBytes::Spooled(file.clone()) }];
                let nothing = RecordBatch::new_empty(compiled.arrow_schema.clone());
                return Ok(Attempt::Validated(ValidatedBatch::new(compiled, nothing, findings, quarantined)));
            }
        };
        let typing = chunk.input.effective_typing();
        Decoding { decoder, input, typing, source, from: from.offset, change_limit, masks: None }.run(compiled, rules)
    }

    /// Validates JSON that is not masked, and masks the batch. None unless every record is plainly a row.
    pub(crate) fn validate_unmasked(
        &mut self,
        draft: &Arc<Draft>,
        input: &Input,
        body: &Body,
        masks: &mut dyn MaskedColumns,
    ) -> Option<Box<ValidatedBatch>> {
        let source = match body {
            Body::Text { bytes, first_line } => {
                RecordSource::Text { bytes, line_end: b'\n', offset: 0, line: *first_line }
            }
            Body::Records(records) => RecordSource::Records(records),
            _ => return None,
        };
        // What keeps track of records could show one.
        if self.rules.tracks_records() || input.effective_typing().is_some() {
            return None;
        }
        self.unmasked.take_if(|it| !Arc::ptr_eq(&it.draft, draft) || it.declared != input.declared);
        let compiled = self.unmasked.get_or_insert_with(|| {
            let earlier = self.compiled.as_ref().map(|it| it.schema.clone());
            let mut compiled = CompiledDraft::new(draft, input.declared.as_ref(), self.rules, earlier);
            masks.mark(&mut compiled.root);
            compiled
        });
        let (decoder, input, masks) = (&input.syntax, input.context(), Some(&*masks));
        let decoding = Decoding { decoder, input, typing: None, source, from: 0, change_limit: 1, masks };
        let Ok(Attempt::Validated(validated)) = decoding.run(compiled, self.rules) else { return None };
        Some(validated).filter(|it| it.quarantined.is_empty() && it.rest.is_none())
    }

    pub(crate) fn validate_each_row(
        &mut self,
        draft: &Arc<Draft>,
        input: InputContext<'_>,
        rows: &TypedBatch,
        from: ChunkOffset,
        change_limit: usize,
    ) -> Result<Attempt, ValidationError> {
        let (rules, reader) = (self.rules, ArrayReader::of_batch(&rows.batch, Some(&rows.schema)));
        let source = RecordSource::Batch { rows: &reader, count: rows.batch.num_rows(), first_line: rows.first_line };
        let (decoder, typing) = (&RowDecoder(&reader, &rows.changes), Some(Typing::Schema(rows.schema.clone())));
        let decoding = Decoding { decoder, input, typing, source, from: from.offset, change_limit, masks: None };
        let mut attempt = decoding.run(self.compiled_for(draft, input.declared), rules)?;
        if let Attempt::Validated(validated) = &mut attempt {
            validated.typed_rows = (!validated.records.is_empty()).then(|| rows.batch.clone());
            if from.offset == 0 {
                rows.add_findings(&mut validated.findings);
            }
        }
        Ok(attempt)
    }

    fn compiled_for(&mut self, draft: &Arc<Draft>, declared: Option<&Declared>) -> &mut CompiledDraft {
        let stale = self.compiled.take_if(|it| !Arc::ptr_eq(&it.draft, draft) || it.declared.as_ref() != declared);
        self.compiled.get_or_insert_with(|| CompiledDraft::new(draft, declared, self.rules, stale.map(|it| it.schema)))
    }
}

impl Decoding<'_> {
    fn run(self, compiled: &mut CompiledDraft, rules: &ValidationRules) -> Result<Attempt, ValidationError> {
        compiled.set_typing(self.typing, rules);
        let mut tracker = rules.tracks_records().then(RowTracker::default);
        let may_be_sparse =
            rules.allows_sparse && tracker.is_none() && !matches!(self.source, RecordSource::Batch { .. });
        loop {
            compiled.mark_declared_present();
            let mut builder = BatchBuilder::new(compiled, rules, self.input, self.source, self.change_limit);
            builder.tracker = tracker.map(Box::new);
            if may_be_sparse {
                builder.expect_sparse();
            }
            if self.masks.is_some() {
                builder.expect_unmasked();
            }
            let stopped = self.decoder.decode(self.from, &mut builder);
            let rest = stopped.ok().filter(|&offset| offset < self.source.end());
            let rest = rest.map(|offset| ChunkOffset { offset, line: Some(builder.source.line_at(offset)) });
            let BatchBuilder { rows, mut findings, quarantined, required, tracker: mut tracked, validator, .. } =
                builder;
            let Validator { provisional, first_rounded, .. } = { validator };
            findings.first_rounded = first_rounded;
            compiled.root.collect_present(&mut findings.present);
            if stopped.is_err() || (!required.is_empty() && rules.row_checks.is_none()) {
                compiled.root.truncate(0);
                return match stopped {
                    Err(DecodeError::NotUtf8(line)) => Err(ValidationError::NotUtf8(line)),
                    Err(DecodeError::NeedsScan) => Ok(Attempt::NeedsScan),
                    Ok(_) => Ok(Attempt::RequiresChanges(required)),
                };
            }
            self.masks.iter().for_each(|masks| masks.mask(&mut compiled.root));
            let (fields, arrays) =
                compiled.root.take_fields(rows, compiled.unchecked_schema.fields(), may_be_sparse)?;
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            let batch = RecordBatch::try_new_with_options(ArrowSchema::new(fields).into(), arrays, &options)?;
            let state = if required.is_empty() { SchemaState::Final } else { SchemaState::Pending };
            let changes = tracked.as_mut().map(|tracked| std::mem::take(&mut tracked.changes)).unwrap_or_default();
            match check_rows(compiled, batch, changes, rules, self.input, state)? {
                Ok(_) if !required.is_empty() => return Ok(Attempt::RequiresChanges(required)),
                Ok((batch, changes)) => {
                    let mut validated = ValidatedBatch::new(compiled, batch, findings, quarantined);
                    (validated.provisional, validated.rest) = (provisional, rest);
                    let RowTracker { records, truncates, .. } = *tracked.unwrap_or_default();
                    (validated.records, validated.changes, validated.truncates) = (records, changes, truncates);
                    return Ok(Attempt::Validated(validated));
                }
                // Decoded again, those records are quarantined in their turn, and require nothing of the schema.
                Err(faults) => tracker = tracked.map(|tracked| tracked.with_failures(faults, findings.read)),
            }
        }
    }
}

/// A batch as the row checks let it through, or the faults of its rows.
type Checked = Result<(RecordBatch, Vec<RowChange>), Vec<(usize, Fault)>>;

fn check_rows(
    compiled: &CompiledDraft,
    batch: RecordBatch,
    mut changes: Vec<RowChange>,
    rules: &ValidationRules,
    input: InputContext<'_>,
    state: SchemaState,
) -> Result<Checked, ValidationError> {
    let Some(checks) = &rules.row_checks else { return Ok(Ok((batch, changes))) };
    let context = RowContext { state, changes: &changes, delete_where: input.delete_where };
    let CheckedRows { columns, faults, deletes } =
        checks.check(&compiled.schema, &batch, &context).map_err(ValidationError::RowChecks)?;
    if !faults.is_empty() {
        return Ok(Err(faults));
    }
    if state == SchemaState::Pending {
        return Ok(Ok((batch, changes)));
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    for row in deletes {
        changes.resize(changes.len().max(row + 1), RowChange::default());
        changes[row].is_delete = true;
    }
    // A delete may lack a NOT NULL value.
    let schema = if rules.key.is_empty() { &compiled.arrow_schema } else { &compiled.unchecked_schema };
    Ok(Ok((RecordBatch::try_new_with_options(schema.clone(), columns, &options)?, changes)))
}
