//! Masking a chunk before it is validated, so that nothing after that sees a plain value.
//!
//! A record that cannot be parsed cannot be masked either. It is *sealed*: encrypted into one line, which is no record
//! of any format and so is quarantined.

mod arrays;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod columns;
mod csv;
mod hasher;
mod json;
mod key;
mod places;

use std::{
    borrow::Cow,
    fs::File,
    io::{self, BufRead, BufReader, Seek},
    sync::Arc,
};

use arrow::{array::RecordBatch, error::ArrowError};
use lakegate_rules::{Draft, MaskMethod, MaskRules, Reason};

use crate::{
    BatchValidator, Body, Chunk, Input, InvalidRecord, JsonForm, KafkaMetadata, LINEAGE_COLUMNS, RecordBytes, Records,
    Syntax, Typing, ValidatedBatch, changes::TOMBSTONE, json::DocumentEnds, text::SEALED, valid_prefix,
};
pub use key::{MaskKey, Sealer};
use places::{Places, ROOT};

const MOST_CHUNKS_PASSED_OVER: u32 = 64;

/// One thread's masker.
pub struct Masker {
    places: Places,
    /// The latest input, and what it is after masking.
    last: Option<Arc<Input>>,
    /// The chunks in a row whose columns were not masked.
    misses: u32,
}

/// The records of JSON text, each with its line.
fn json_records(bytes: &[u8], form: JsonForm, mut line: u64) -> impl Iterator<Item = (u64, &[u8])> {
    let (mut rest, mut ends) = (bytes, DocumentEnds::new(form));
    let between: &[u8] = if form == JsonForm::Lines { b" \t\r\n" } else { b" \t\r\n," };
    std::iter::from_fn(move || {
        loop {
            let end = if form == JsonForm::Lines {
                memchr::memchr(b'\n', rest).map(|at| at + 1)
            } else {
                ends.first_end(rest)
            };
            let mut piece =
                rest.split_off(..end.unwrap_or(rest.len())).filter(|piece| end.is_some() || !piece.is_empty())?;
            let mut is_closed = false;
            while let Some((&first, after)) = piece.split_first() {
                let is_bracket = form == JsonForm::Array && (first == b']' || (first == b'[' && is_closed));
                piece = match piece.strip_prefix("\u{feff}".as_bytes()) {
                    Some(after) => after,
                    None if between.contains(&first) || is_bracket => after,
                    None => break,
                };
                (line, is_closed) = (line + u64::from(first == b'\n'), first == b']' || (is_closed && first != b'['));
            }
            let own = line;
            line += if form == JsonForm::Lines {
                piece.ends_with(b"\n").into()
            } else {
                memchr::memchr_iter(b'\n', piece).count() as u64
            };
            if !piece.is_empty() {
                return Some((own, piece.trim_ascii_end()));
            }
        }
    })
}

impl Masker {
    /// Without a key, the rules can only drop, and what cannot be parsed stays as it is.
    pub fn new(rules: MaskRules, key: Option<MaskKey>) -> Self {
        Self { places: Places::new(rules, key), last: None, misses: 0 }
    }

    /// Masks rows that a table has stored.
    pub fn stored_rows(&mut self, batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
        self.places.keeps_hashes = true;
        self.places.batch(batch)
    }

    /// The batch that masking and validating the whole chunk would give, if masking its columns gives it too.
    pub fn columns(
        &mut self,
        validator: &mut BatchValidator<'_>,
        draft: &Arc<Draft>,
        chunk: &Chunk,
    ) -> Option<Box<ValidatedBatch>> {
        let input = &chunk.input;
        let has_kafka_key = input.kafka.as_ref().is_some_and(|kafka| kafka.columns);
        if input.is_through_masks || input.query.is_some() || has_kafka_key || !matches!(input.syntax, Syntax::Json(_))
        {
            return None;
        }
        // Each failure reads a part of a chunk in vain, so they are tried for less and less often.
        self.misses += 1;
        if !self.misses.is_power_of_two() && !self.misses.is_multiple_of(MOST_CHUNKS_PASSED_OVER) {
            return None;
        }
        self.places.keeps_hashes = input.keeps_hashes;
        // What fills these columns is no part of a record.
        let lineage = LINEAGE_COLUMNS.iter().filter(|_| input.lineage).map(|(name, _)| *name);
        if input.folders.iter().map(|(name, _)| &**name).chain(lineage).any(|name| self.places.is_masked_column(name)) {
            return None;
        }
        let masked = self.masked_input(input);
        validator.validate_unmasked(draft, &masked, &chunk.body, &mut self.places).inspect(|_| self.misses = 0)
    }

    /// A chunk is masked once, however often it is given.
    pub fn chunk(&mut self, chunk: &mut Chunk) -> Result<(), ArrowError> {
        let input = chunk.input.clone();
        if input.is_through_masks {
            return Ok(());
        }
        self.places.keeps_hashes = input.keeps_hashes;
        let mut out = Records::with_capacity(chunk.body.bytes().len() * 3 / 2);
        match (&mut chunk.body, &input.syntax) {
            (Body::Batch { batch, .. }, _) if input.query.is_none() => *batch = self.places.batch(batch)?,
            (Body::Oversize { file, start, .. }, _) => (*file, *start) = (self.sealed_file(file)?, SEALED.into()),
            (Body::Records(records), _) => {
                for (at, (line, record, metadata)) in records.iter().enumerate() {
                    out.push_with(line, |bytes| self.record(&input, record, bytes));
                    out.set_metadata(self.metadata(&input, metadata));
                    out.set_arrival(records.arrival_of(at));
                }
                *records = out;
            }
            // A query's rows are masked, and not its source's.
            _ if input.query.is_some() => {}
            (Body::Text { bytes, .. }, Syntax::Csv(csv)) => {
                // Text that is not UTF-8 fails the whole input.
                let (text, mut masked) = (valid_prefix(bytes), out.bytes);
                self.places.rows(text, csv, &mut masked);
                masked.extend(bytes.get(text.len()).map(|_| 0xff));
                *bytes = masked;
            }
            (Body::Text { bytes, first_line }, syntax) => {
                let form = match syntax {
                    Syntax::Json(form) => *form,
                    Syntax::Changes(changes) => changes.form,
                    _ => JsonForm::Lines,
                };
                for (line, record) in json_records(bytes, form, *first_line) {
                    out.push_with(line, |bytes| self.record(&input, record, bytes));
                }
                chunk.body = Body::Records(out);
            }
            (Body::Batch { .. }, _) => {}
        }
        chunk.input = self.masked_input(&input);
        Ok(())
    }

    /// A record that is to be quarantined, less what the rules drop, and the input that reads it then.
    pub fn scrub(&mut self, input: &Arc<Input>, record: &mut InvalidRecord) -> Arc<Input> {
        let (RecordBytes::Inline(bytes), None, mut out) = (&mut record.bytes, &input.query, Vec::new()) else {
            return input.clone();
        };
        self.record(input, bytes, &mut out);
        if let Syntax::Binary(binary) = &input.syntax
            && binary.json(bytes).is_none_or(|json| json.as_bytes() == out)
        {
            return input.clone();
        }
        // A fault of the whole record shows its start.
        record.faults.iter_mut().filter(|it| it.path.is_none() && *bytes != out).for_each(|it| it.value.clear());
        *bytes = out;
        if input.syntax.is_text() {
            return input.clone();
        }
        let id = input.id.twin();
        let as_json = || Arc::new(Input { id, syntax: Syntax::Json(JsonForm::Lines), ..Input::clone(input) });
        let json = self.last.take().filter(|last| last.id == id).unwrap_or_else(as_json);
        self.last.insert(json).clone()
    }

    /// The source record of a query has names that the masks are not about.
    pub fn seal(&self, record: &mut InvalidRecord) {
        if let (RecordBytes::Inline(bytes), Some(key)) = (&mut record.bytes, &self.places.key) {
            *bytes = key.seal(bytes);
        }
        for fault in &mut record.faults {
            fault.value.clear();
            if let Reason::QueryFailed { cause } = &mut fault.reason {
                *cause = None;
            }
        }
    }

    #[inline]
    fn record(&mut self, input: &Input, record: &[u8], out: &mut Vec<u8>) {
        let opened = self.places.key.as_ref().and_then(|key| key.unseal(record));
        let record = opened.as_deref().unwrap_or(record);
        let text =
            || simdutf8::basic::from_utf8(record).ok().map(|text| Cow::Borrowed(text.trim_start_matches('\u{feff}')));
        let masked = match &input.syntax {
            _ if input.query.is_some() || record == TOMBSTONE => return out.extend_from_slice(record),
            Syntax::Csv(csv) => text().map(|text| self.places.rows(&text, csv, out)),
            Syntax::Json(_) => text().and_then(|text| self.places.record(&text, None, out)),
            Syntax::Changes(changes) => text().and_then(|text| self.places.record(&text, Some(changes.format), out)),
            Syntax::Binary(binary) => binary.json(record).and_then(|text| self.places.record(&text, None, out)),
            Syntax::Schemaless(_) => None,
        };
        match (masked, &self.places.key) {
            (Some(()), _) => {}
            (None, Some(key)) => out.extend(key.seal(record)),
            (None, None) => out.extend_from_slice(record),
        }
    }

    /// A key that is no JSON object has the name of its column.
    fn metadata(&mut self, input: &Input, mut metadata: KafkaMetadata) -> KafkaMetadata {
        if let Some(key) = metadata.key.take_if(|_| input.query.is_none()) {
            let (place, text, mut masked) =
                (self.places.child(ROOT, "_key"), String::from_utf8_lossy(&key), Vec::new());
            metadata.key = match self.places.method(place) {
                Some(MaskMethod::Drop) => None,
                Some(method) if !input.has_changes() => Some(self.places.masked(method, &text).into()),
                _ => Some(self.places.kafka_key(&text, &mut masked).map_or(key.clone(), |()| masked)),
            };
        }
        metadata
    }

    fn sealed_file(&self, file: &Arc<File>) -> io::Result<Arc<File>> {
        let mut plain = BufReader::new(&**file);
        plain.rewind()?;
        if plain.fill_buf()?.starts_with(SEALED.as_bytes()) {
            return Ok(file.clone());
        }
        let mut sealer = Sealer::new(self.places.key.clone(), tempfile::tempfile()?);
        io::copy(&mut plain, &mut sealer)?;
        sealer.finish().map(Arc::new)
    }

    fn masked_input(&mut self, input: &Input) -> Arc<Input> {
        if let Some(last) = self.last.as_ref().filter(|last| last.id == input.id && last.query == input.query) {
            return last.clone();
        }
        let mut masked = Input { is_through_masks: true, ..input.clone() };
        if input.query.is_none() {
            let rules = &self.places.rules;
            masked.declared.iter_mut().for_each(|it| it.schema = rules.translate(&it.schema));
            if let Some(Typing::Schema(schema)) = &mut masked.typing {
                *schema = rules.translate(schema).into();
            }
            if matches!(masked.syntax, Syntax::Binary(_)) {
                masked.syntax = Syntax::Json(JsonForm::Lines);
            }
            for (name, value) in &mut masked.folders {
                let place = self.places.child(ROOT, name);
                let Some(method) = self.places.method(place) else { continue };
                *value =
                    value.take().filter(|_| method != MaskMethod::Drop).map(|value| self.places.masked(method, &value));
            }
            masked.keeps_hashes = true;
        }
        self.last.insert(masked.into()).clone()
    }
}
