//! One attempt at one batch: records begin, their values are validated, and each is kept or dropped as a whole.

use std::{borrow::Cow, fs::File, ops::Range, sync::Arc};

use lakegate_rules::{Fault, Findings, RESCUED_COLUMN, Reason, RequiredFields, ViolationKind};

use super::{
    Column, ColumnKind, CompiledDraft, FolderField, InputContext, KAFKA_COLUMNS, LINEAGE_COLUMNS, RecordRef,
    RecordSource, Restriction, RowTracker, ValidationRules, Validator, cursor::ValueCursor,
    record_cursor::RecordCursor, record_state::RecordState, rescued_json::rescued_json, source_types::JsonStyle,
    walk::Walker,
};
use crate::{
    Record,
    body::Span,
    json_text::ReadError,
    row_change::{Excerpt, RowChange, Truncate},
    text::SEALED,
    text::shown_start,
    value::Container,
};

/// Rows times leaves in one batch. Nulls take space too, so a wide, sparse table gets shorter batches.
const MOST_CELLS: usize = 2 << 20;

/// A hash in quotes is this many times as long as a digit and its comma.
const MOST_GROWTH_BY_MASKS: usize = 34;

/// A record for the quarantine.
#[derive(Debug, Clone)]
pub struct InvalidRecord {
    pub line: u64,
    /// Where it starts in its chunk.
    pub offset: usize,
    /// Never empty.
    pub faults: Vec<Fault>,
    pub bytes: RecordBytes,
}

#[derive(Debug, Clone)]
pub enum RecordBytes {
    Inline(Vec<u8>),
    Spooled(Arc<File>),
}

/// Takes records from a [`Decoder`](super::Decoder). Each becomes a row, is quarantined, or requires a schema change.
pub struct BatchBuilder<'a> {
    pub(crate) root: &'a mut Column,
    pub(crate) validator: Validator<'a>,
    pub(crate) rules: &'a ValidationRules,
    pub(crate) input: InputContext<'a>,
    pub(crate) folders: Vec<FolderField<'a>>,
    pub(crate) source: RecordSource<'a>,
    pub(crate) rows: usize,
    /// Array elements and map entries so far.
    items: usize,
    pub(crate) findings: Findings,
    pub(crate) quarantined: Vec<InvalidRecord>,
    pub(crate) required: Vec<RequiredFields>,
    pub(crate) tracker: Option<Box<RowTracker>>,
    /// Set if the current record is a part of an event.
    pub(crate) excerpt: Option<Excerpt>,
    most_rows: usize,
    most_record_bytes: usize,
    change_limit: usize,
    rescued_column: Option<usize>,
    lineage_columns: Option<[usize; 3]>,
    /// Those of the [`KAFKA_COLUMNS`] that the schema has, each as its place there and in the root.
    kafka_columns: Vec<(usize, usize)>,
}

impl<'a> BatchBuilder<'a> {
    /// The batch ends after `change_limit` records that require a change.
    pub(crate) fn new(
        compiled: &'a mut CompiledDraft,
        rules: &'a ValidationRules,
        input: InputContext<'a>,
        source: RecordSource<'a>,
        change_limit: usize,
    ) -> Self {
        let CompiledDraft { root, draft, source_types, leaves, .. } = compiled;
        let index = |name: &str| root.position(name);
        let named_rescued = index(RESCUED_COLUMN);
        let rescued_column =
            named_rescued.filter(|&index| root.children[index].restriction == Restriction::RescuedData);
        let can_rescue = rules.values.is_lenient() && named_rescued == rescued_column && !rules.is_projection;
        let lineage_columns = match LINEAGE_COLUMNS.map(|(name, _)| index(name)) {
            [Some(source), Some(line), Some(loaded_at)] if input.lineage => Some([source, line, loaded_at]),
            _ => None,
        };
        let mut kafka_columns = Vec::new();
        for (place, (name, data_type)) in KAFKA_COLUMNS.iter().enumerate() {
            let has_type =
                |at: &usize| matches!(&root.children[*at].kind, ColumnKind::Scalar(it) if it.data_type == *data_type);
            let column = input.kafka.filter(|kafka| kafka.columns).and_then(|_| index(name)).filter(has_type);
            kafka_columns.extend(column.map(|column| (place, column)));
        }
        let mut validator = Validator::new(rules, draft, input.declared, can_rescue);
        validator.source_types = Some(source_types);
        Self {
            validator,
            folders: FolderField::of(input, root),
            rows: 0,
            items: 0,
            findings: Findings::default(),
            quarantined: Vec::new(),
            required: Vec::new(),
            tracker: None,
            excerpt: None,
            most_rows: MOST_CELLS / (*leaves).max(1),
            most_record_bytes: rules.max_record_bytes,
            change_limit,
            root,
            rules,
            input,
            source,
            rescued_column,
            lineage_columns,
            kafka_columns,
        }
    }

    /// Nulls in scalar columns will take no space.
    pub(crate) fn expect_sparse(&mut self) {
        self.most_rows = MOST_CELLS / self.root.container_count().max(1);
    }

    /// The records are not masked, so the batch is of no use once one is quarantined, or could be when it is masked.
    pub(crate) fn expect_unmasked(&mut self) {
        self.validator.is_unmasked = true;
        self.most_record_bytes /= MOST_GROWTH_BY_MASKS;
    }

    /// The chunk's bytes, in which a record is named by its range.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.source.bytes()
    }

    /// Whether the decoder must stop before its next record.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows + self.items > self.most_rows || self.required.len() >= self.change_limit
    }

    /// How many more rows the batch takes.
    pub(crate) fn room(&self) -> usize {
        if self.is_full() { 0 } else { self.most_rows + 1 - self.rows - self.items }
    }

    /// The records from this offset on, if they are already apart.
    pub(crate) fn spans_from(&self, offset: usize) -> Option<&'a [Span]> {
        if let RecordSource::Records(records) = self.source { Some(records.spans_from(offset)) } else { None }
    }

    /// Calls `decode` with the range of each record from offset `from` on, until the batch is full, and returns the
    /// offset at which it stopped. In a chunk of text, each line is a record.
    #[inline]
    pub fn each_record(&mut self, from: usize, mut decode: impl FnMut(&mut Self, Range<usize>)) -> usize {
        let (mut at, end, mut spans) = (from, self.source.end(), self.spans_from(from).unwrap_or_default().iter());
        while at < end && !self.is_full() {
            let record = match self.source {
                RecordSource::Text { bytes, line_end, .. } => {
                    at..memchr::memchr(line_end, &bytes[at..]).map_or(end, |length| at + length)
                }
                RecordSource::Records(_) if let Some(span) = spans.next() => span.range.clone(),
                RecordSource::Records(_) => return end,
                RecordSource::Batch { .. } => at..at,
            };
            // Past the separator, or a batch that ends with an empty record would go on with it again.
            at = end.min(record.end + 1);
            decode(self, record);
        }
        at
    }

    /// Validates the record at `range`, which has these values.
    pub fn push(&mut self, range: Range<usize>, record: &Record<'_>) {
        let most_bytes = self.rules.max_record_bytes;
        let (style, is_too_large) = match self.source {
            RecordSource::Batch { .. } => {
                let may_be_too_large = record.most_json_bytes() > most_bytes;
                (JsonStyle::Plain, may_be_too_large && self.source.record(range.clone()).len() > most_bytes)
            }
            _ => (JsonStyle::SelfDescribing(self.validator.rules.zone), range.len() > most_bytes),
        };
        if is_too_large {
            return self.reject(range, ViolationKind::TooLarge, self.rules.size_reason());
        }
        match self.walk(RecordCursor::new(record, style), range.start) {
            Ok(end) if end == record.events.len() => self.end_record(range),
            Ok(_) => self.push_unreadable(range, Reason::NotOneStruct {}),
            Err((error, _)) => self.reject_for(range, error),
        }
    }

    /// Says what the next record does, if it is a change event.
    pub fn set_change(&mut self, change: RowChange) {
        if let Some(tracker) = &mut self.tracker {
            tracker.change = Some(change);
        }
    }

    /// Takes the event at `offset`, which removes every row before it.
    pub fn push_truncate(&mut self, offset: usize, position: Option<u128>) {
        self.tracker.iter_mut().for_each(|tracker| tracker.truncates.push(Truncate { offset, position }));
    }

    /// Quarantines the record at `range` as malformed.
    pub fn push_unreadable(&mut self, range: Range<usize>, reason: Reason) {
        self.reject(range, ViolationKind::Malformed, reason);
    }

    /// Validates the object at the cursor as the record at `offset`, and returns the position past it or that of the
    /// error. The caller ends the record.
    #[inline]
    pub(crate) fn walk<'t>(&mut self, start: impl ValueCursor<'t>, offset: usize) -> Result<usize, (ReadError, usize)> {
        let (mut reserved, mut known) = (None, 0);
        loop {
            self.begin(offset);
            let (cursor, folders) = (start.clone(), &self.folders[..]);
            let mut walker = Walker { cursor, validator: &mut self.validator, folders, items: 0, reserved };
            if walker.cursor.peek_container() != Some(Container::Object) {
                return Err((ReadError::NotAnObject, 0));
            }
            walker.object(self.root, self.rows, self.rules.max_depth).map_err(|it| (it, walker.cursor.position()))?;
            // Each reading can find duplicates inside the values that won the one before.
            let found = walker.reserved.as_ref().map_or(0, |reserved| reserved.len());
            if found == known {
                self.items += walker.items;
                return Ok(walker.cursor.position());
            }
            (reserved, known) = (walker.reserved, found);
            self.undo();
        }
    }

    #[cold]
    pub(crate) fn reject_for(&mut self, range: Range<usize>, error: ReadError) {
        match error {
            ReadError::Syntax(_) | ReadError::NotAnObject | ReadError::Unmasked => {
                self.push_unreadable(range, Reason::NotOneStruct {})
            }
            ReadError::NulInName => self.push_unreadable(range, Reason::NulInName {}),
            ReadError::TooDeep => {
                let reason = Reason::TooDeep { limit: self.rules.max_depth as u64 };
                self.reject(range, ViolationKind::TooLarge, reason);
            }
        }
    }

    /// Starts the record at this offset.
    #[inline]
    pub(crate) fn begin(&mut self, start: usize) {
        if !self.kafka_columns.is_empty() {
            self.fill_kafka_columns(start);
        }
        if let Some(indexes) = self.lineage_columns {
            let Ok([source, line, loaded_at]) = self.root.children.get_disjoint_mut(indexes) else { return };
            for column in [&mut *source, line, loaded_at] {
                column.present = true;
                column.buffer.pad_to(self.rows);
            }
            source.buffer.push_bytes(self.input.source.as_bytes());
            line.buffer.push_word(self.source.line_at(start) as i64);
            loaded_at.buffer.push_word(self.rules.now_micros);
        }
    }

    #[inline(never)]
    fn fill_kafka_columns(&mut self, start: usize) {
        let offset = self.source.line_at(start);
        let (Some(kafka), RecordSource::Records(records)) = (self.input.kafka, self.source) else { return };
        let metadata = records.metadata(offset);
        let (key, time) = (metadata.and_then(|it| it.key.as_deref()), metadata.and_then(|it| it.micros()));
        for &(place, index) in &self.kafka_columns {
            let column = &mut self.root.children[index];
            column.present = true;
            column.buffer.pad_to(self.rows);
            match (place, key, time) {
                (0, ..) => column.buffer.push_bytes(kafka.topic.as_bytes()),
                (1, ..) => column.buffer.push_word(kafka.partition.into()),
                (2, ..) => column.buffer.push_word(offset as i64),
                (3, Some(key), _) => column.buffer.push_bytes(key),
                (4, _, Some(micros)) => column.buffer.push_word(micros),
                _ => self.validator.null(column),
            }
        }
    }

    /// Forgets the current record, so that it can be read again or quarantined.
    pub(crate) fn undo(&mut self) {
        self.root.truncate(self.rows);
        self.validator.state = None;
        self.validator.item_steps.clear();
    }

    fn quarantined_form(&self, record: Range<usize>) -> Cow<'a, [u8]> {
        self.excerpt.as_ref().map_or_else(|| self.source.record(record), |excerpt| excerpt.of(self.bytes()).into())
    }

    /// Quarantines a record that cannot be read.
    #[cold]
    fn reject(&mut self, record: Range<usize>, kind: ViolationKind, reason: Reason) {
        self.undo();
        let start = shown_start(&self.quarantined_form(record.clone())).into_owned();
        let (reason, start) = if start.starts_with(SEALED) { (Reason::Sealed {}, "") } else { (reason, &*start) };
        self.validator.quarantine(Fault::new(kind, None, reason, start));
        self.end_record(record);
    }

    /// Quarantines the record if it is past the size limit, and says so.
    #[inline]
    pub(crate) fn rejects_size(&mut self, record: &Range<usize>) -> bool {
        let too_large = record.len() > self.most_record_bytes;
        if too_large {
            self.reject(record.clone(), ViolationKind::TooLarge, self.rules.size_reason());
        }
        too_large
    }

    /// Ends the current record: it becomes a row, is quarantined, or requires another schema first.
    #[inline]
    pub(crate) fn end_record(&mut self, record: Range<usize>) {
        self.findings.read += 1;
        match self.validator.state.take() {
            state if self.tracker.is_some() => self.end_tracked_record(state, record),
            None => self.rows += 1,
            Some(state) => self.end_unusual_record(*state, record),
        }
    }

    #[inline(never)]
    fn end_tracked_record(&mut self, mut state: Option<Box<RecordState>>, record: Range<usize>) {
        if let Some(faults) = self.tracker.as_ref().and_then(|tracker| tracker.failed_checks.get(&record.start)) {
            let RecordState { faults: all, rescues, .. } = &mut **state.get_or_insert_default();
            // A check that needed a rescued value fails for the reason that the value was rescued.
            let with_reason = |fault: &Fault| {
                let is_about = |rescue: &&Fault| rescue.path.is_some() && rescue.path == fault.path;
                let rescue = rescues.iter().find(is_about).filter(|_| fault.kind == ViolationKind::TypeMismatch);
                rescue.unwrap_or(fault).clone()
            };
            all.extend(faults.iter().map(with_reason));
        }
        let (row, line, bytes) = (self.rows, self.source.line_at(record.start), record.clone());
        match state {
            None => self.rows += 1,
            Some(state) => self.end_unusual_record(*state, record),
        }
        let Some(tracker) = &mut self.tracker else { return };
        let (change, excerpt) = (tracker.change.take(), self.excerpt.take());
        if self.rows > row {
            tracker.records.push(RecordRef { line, bytes, excerpt: excerpt.map(Box::new) });
            if let Some(change) = change {
                tracker.changes.resize(row, RowChange::default());
                tracker.changes.push(change);
            }
        }
        if tracker.record_count == Some(self.findings.read) {
            self.change_limit = 0;
        }
    }

    fn end_unusual_record(&mut self, mut state: RecordState, record: Range<usize>) {
        if !self.validator.rules.is_lenient() && !state.required.is_empty() {
            let excess = self.validator.draft.excess(&mut state.required.shape);
            self.validator.provisional |= !excess.is_empty();

            let fault =
                |path| Fault::new(ViolationKind::ColumnLimit, Some(Arc::new(path)), Reason::PastColumnLimit {}, "");
            state.faults.extend(excess.into_iter().map(fault));
        }
        let rescued = rescued_json(state.rescued_earlier.take(), &state.rescued);
        state.required.rescued_column = rescued.is_some() && self.rescued_column.is_none();
        if !state.faults.is_empty() {
            self.root.truncate(self.rows);
            // A record that is quarantined for another reason takes no column, however much room there is by now.
            let is_other = |fault: &Fault| fault.kind != ViolationKind::ColumnLimit;
            if state.faults.iter().any(is_other) {
                state.faults.retain(is_other);
            }
            let line = self.source.line_at(record.start);
            if self.validator.is_unmasked {
                self.change_limit = 0;
            }
            self.findings.quarantined += 1;
            self.findings.violations.add_record(&state.faults, self.input.source, line);
            self.quarantined.push(InvalidRecord {
                line,
                offset: record.start,
                faults: state.faults,
                bytes: RecordBytes::Inline(self.quarantined_form(record).into_owned()),
            });
        } else if !state.required.is_empty() {
            // Row checks see the row first, since a record that fails one must change no schema.
            self.rows += usize::from(self.rules.row_checks.is_some());
            self.root.truncate(self.rows);
            return self.required.push(state.required);
        } else {
            if let (Some(json), Some(index)) = (rescued, self.rescued_column) {
                let buffer = &mut self.root.children[index].buffer;
                buffer.truncate(self.rows);
                buffer.pad_to(self.rows);
                buffer.push_bytes(&json);
            }
            if !state.rescues.is_empty() {
                self.findings.rescued += 1;
                self.findings.rescues.add_record(&state.rescues, self.input.source, self.source.line_at(record.start));
            }
            state.conversions.into_iter().for_each(|key| *self.findings.conversions.entry(key).or_default() += 1);
            self.rows += 1;
        }
        self.findings.rejected.add_fields(state.rejected_fields);
        state
            .mismatches
            .into_iter()
            .for_each(|(path, mismatches)| self.findings.rejected.add_mismatches(path, mismatches));
    }
}
