//! Finding the records in a chunk of JSON, and validating each.

use std::ops::Range;

use lakegate_rules::{ReadAdvice, Reason};

use super::{DocumentEnds, JsonForm, ends::BYTE_ORDER_MARK};
use crate::{
    BatchBuilder, DecodeError, Decoder,
    json_text::{Cursor, ReadError},
};

impl Decoder for JsonForm {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        out.validator.spells_non_finite |= *self == Self::Values;
        Ok(JsonRecords::new(out.bytes(), from, explain_file).decode(*self, from, out))
    }
}

pub fn explain_file(_: &[u8], reason: Reason) -> Reason {
    match reason {
        Reason::NotUtf8 { .. } => Reason::NotUtf8 { advice: Some(ReadAdvice::Encoding) },
        other => other,
    }
}

/// Adds what a source knows to the reason for which a record is not one JSON object.
type Explain = fn(&[u8], Reason) -> Reason;

/// Reads records that are envelopes around their rows.
pub trait EventReader<'a> {
    /// Takes the event that `text`, the record at `range`, starts with, unless more follows it. Like
    /// [`BatchBuilder::walk`], it returns the position past the event or that of the error.
    fn take(
        &mut self,
        out: &mut BatchBuilder<'a>,
        text: &'a str,
        range: Range<usize>,
    ) -> Result<usize, (ReadError, usize)>;
}

pub struct JsonRecords<'a> {
    bytes: &'a [u8],
    /// The longest run of UTF-8 from `text_start` on, checked once for all the records in it.
    text: &'a str,
    text_start: usize,
    explain: Explain,
    /// Set if the records are change events.
    events: Option<Box<dyn EventReader<'a> + 'a>>,
}

impl<'a> JsonRecords<'a> {
    pub fn new(bytes: &'a [u8], from: usize, explain: Explain) -> Self {
        Self { bytes, text: "", text_start: from, explain, events: None }
    }

    pub fn of_events(self, events: impl EventReader<'a> + 'a) -> Self {
        Self { events: Some(Box::new(events)), ..self }
    }

    /// Returns where it stopped.
    pub fn decode(&mut self, form: JsonForm, from: usize, out: &mut BatchBuilder<'a>) -> usize {
        match form {
            _ if out.spans_from(from).is_some() => self.decode_separated(from, out),
            JsonForm::Lines | JsonForm::Values => out.each_record(from, |out, line| self.line(out, line)),
            JsonForm::Sequence | JsonForm::Array => {
                let mut at = from;
                while at < out.bytes().len() && !out.is_full() {
                    at = self.document_record(out, form, at);
                }
                at
            }
        }
    }

    /// Decodes records that are already apart, and returns where it stopped.
    pub fn decode_separated(&mut self, from: usize, out: &mut BatchBuilder<'a>) -> usize {
        out.each_record(from, |out, record| self.whole_record(out, self.without_mark(record)))
    }

    #[inline]
    fn text_from(&mut self, at: usize) -> &'a str {
        match self.text.get(at - self.text_start..).filter(|rest| !rest.is_empty()) {
            Some(rest) => rest,
            None => {
                (self.text_start, self.text) = (at, crate::valid_prefix(&self.bytes[at..]));
                self.text
            }
        }
    }

    /// Files that were joined end to end bring their byte order marks with them.
    #[inline]
    fn without_mark(&self, record: Range<usize>) -> Range<usize> {
        let has_mark = self.bytes[record.clone()].starts_with(BYTE_ORDER_MARK);
        if has_mark { record.start + BYTE_ORDER_MARK.len()..record.end } else { record }
    }

    #[inline]
    fn line(&mut self, out: &mut BatchBuilder<'a>, line: Range<usize>) {
        let end = line.end - usize::from(self.bytes[line.clone()].ends_with(b"\r"));
        let record = self.without_mark(line.start..end);
        if !self.bytes[record.clone()].trim_ascii_start().is_empty() {
            self.whole_record(out, record);
        }
    }

    /// Validates the record that is exactly these bytes.
    #[inline]
    fn whole_record(&mut self, out: &mut BatchBuilder<'a>, record: Range<usize>) {
        if out.rejects_size(&record) {
            return;
        }
        let cause = match self.text_from(record.start).get(..record.len()) {
            None => Reason::NotUtf8 { advice: None },
            Some(text) => match self.read(out, text, &record) {
                Ok(end) if text[end..].trim_ascii().is_empty() => {
                    return if self.events.is_none() {
                        out.end_record(record)
                    };
                }
                Ok(_) => Reason::TextAfterObject {},
                Err((ReadError::NotAnObject, _)) => Reason::NotAnObject {},
                Err((ReadError::Syntax(problem), at)) => {
                    Reason::NotJson { problem, character: text[..text.floor_char_boundary(at)].chars().count() + 1 }
                }
                Err((error, _)) => return out.reject_for(record, error),
            },
        };
        out.push_unreadable(record.clone(), (self.explain)(&self.bytes[record], cause));
    }

    #[inline]
    fn read(
        &mut self,
        out: &mut BatchBuilder<'a>,
        text: &'a str,
        record: &Range<usize>,
    ) -> Result<usize, (ReadError, usize)> {
        match &mut self.events {
            None => out.walk(Cursor::new(text, 0), record.start),
            Some(events) => events.take(out, text, record.clone()),
        }
    }

    /// Validates the next record of an array or a sequence, and returns its end.
    fn document_record(&mut self, out: &mut BatchBuilder<'a>, form: JsonForm, at: usize) -> usize {
        let bytes = self.bytes;
        let mut after_array = false;
        let mut separates = |byte: u8| match byte {
            b']' | b'[' if form == JsonForm::Array && after_array == (byte == b'[') => {
                after_array = byte == b']';
                true
            }
            _ => byte == b',' || byte.is_ascii_whitespace(),
        };
        let mut start = at;
        loop {
            start += match bytes[start..] {
                [byte, ..] if separates(byte) => 1,
                _ if bytes[start..].starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
                _ => break,
            };
        }
        if start == bytes.len() {
            return start;
        }
        if self.events.is_none()
            && let Ok(length) = out.walk(Cursor::new(self.text_from(start), 0), start)
        {
            if !out.rejects_size(&(start..start + length)) {
                out.end_record(start..start + length);
            }
            return start + length;
        }
        out.undo();
        let end = DocumentEnds::new(form).first_end(&bytes[start..]).map_or(bytes.len(), |length| start + length);
        self.whole_record(out, start..start + bytes[start..end].trim_ascii_end().len());
        end
    }
}
