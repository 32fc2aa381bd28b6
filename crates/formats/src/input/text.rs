//! Cutting JSON and CSV text into chunks at record ends.

use std::{
    io::{BufRead, BufReader, Chain, Cursor, Read, Write},
    mem,
    sync::Arc,
};

use super::{
    InputError, ReadContext, ReadSummary, SkippedRows, TextEnd,
    charset::Decoded,
    context::Text,
    start::{Ends, SAMPLE_BYTES, Start},
};
use crate::{
    Body, Chunk, Declared, Decoder, Input, InputId, JsonForm, Records, Syntax, changes::ChangeSyntax, csv::CsvSyntax,
    text::shown_start,
};

/// Room for the white space around a record that is just within the limit.
const SIZE_SLACK: usize = 4096;
/// A record is quarantined whole up to this many times the limit. A small archive could otherwise fill the disk.
const QUARANTINED_SIZE_FACTOR: u64 = 16;
const LEAST_QUARANTINED_SIZE: u64 = 16 << 20;
/// Ctrl-Z, with which `copy` on Windows ends a file.
const END_OF_FILE_MARK: u8 = 0x1a;

/// The text after a file's last record end, which may have been caught half written.
#[derive(Debug, Default)]
pub struct Tail {
    /// Where it starts.
    pub offset: u64,
    pub line: u64,
    chunks: Vec<Chunk>,
}

impl Tail {
    /// Copies of the chunks that can have become rows.
    pub fn text_chunks(&self) -> impl Iterator<Item = Chunk> {
        self.chunks.iter().filter_map(|Chunk { input, body }| {
            let Body::Text { bytes, first_line } = body else { return None };
            Some(Chunk { input: input.clone(), body: Body::Text { bytes: bytes.clone(), first_line: *first_line } })
        })
    }
}

pub struct TextReader {
    input: Arc<Input>,
    text: BufReader<Chain<Cursor<Vec<u8>>, Decoded>>,
    ends: Ends,
    /// The start of a record whose end has not been read.
    pending: Vec<u8>,
    /// The line and offset at which `pending` starts.
    line: u64,
    offset: u64,
    last_record_open: bool,
    ends_inside_character: bool,
    max_record_bytes: usize,
    blank: bool,
    skipped_rows: SkippedRows,
}

impl TextReader {
    pub fn of(file: &Text<'_>, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let options = context.options;
        let mut decoded = Decoded::new((file.open)(context.progress)?, options.encoding)?;
        let mut sample = Vec::new();
        decoded.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample)?;
        let text = if sample.len() < SAMPLE_BYTES { without_cut_character(&sample) } else { &sample };
        let Start { syntax, ends, body_offset, skipped_rows } = Start::of(file, text, context)?;
        let declared = options.schema.clone().map(|schema| Declared { schema, typed: false });
        let csv = if let Syntax::Csv(csv) = &syntax { Some(csv.clone()) } else { None };
        let mut reader = Self {
            ends,
            input: context.input(file.source, syntax, declared, file.folders, csv.iter().flat_map(CsvSyntax::names)),
            blank: sample.len() < SAMPLE_BYTES && sample.trim_ascii().is_empty(),
            text: BufReader::new(Cursor::new(sample).chain(decoded)),
            pending: Vec::new(),
            line: 1,
            offset: 0,
            last_record_open: false,
            ends_inside_character: false,
            max_record_bytes: context.max_record_bytes,
            skipped_rows,
        };
        reader.pass_to(context.resume.map_or(0, |end| end.offset).max(body_offset as u64))?;
        Ok(reader)
    }

    pub fn csv(&self) -> Option<&CsvSyntax> {
        if let Syntax::Csv(csv) = &self.input.syntax { Some(csv) } else { None }
    }

    /// Call it before the first chunk.
    pub fn csv_mut(&mut self) -> Option<&mut CsvSyntax> {
        if let Syntax::Csv(csv) = &mut Arc::make_mut(&mut self.input).syntax { Some(csv) } else { None }
    }

    fn advance(&mut self, bytes: &[u8]) {
        self.line += memchr::memchr_iter(self.input.syntax.line_end(), bytes).count() as u64;
        self.offset += bytes.len() as u64;
    }

    fn pass_to(&mut self, offset: u64) -> Result<(), InputError> {
        let mut block = Vec::new();
        while self.text.by_ref().take((offset - self.offset).min(SAMPLE_BYTES as u64)).read_to_end(&mut block)? > 0 {
            self.advance(&block);
            block.clear();
        }
        Ok(())
    }

    pub fn extends_record_at(&mut self, end: TextEnd) -> Result<bool, InputError> {
        let ends_line = matches!(self.text.fill_buf()?.first(), None | Some(b'\r' | b'\n'));
        // Past that place, the line has turned out to be the header.
        Ok(end.open && self.offset <= end.offset && (end.unfinished || !ends_line))
    }

    pub fn into_tail(mut self) -> Result<Tail, InputError> {
        let mut tail = Tail { offset: self.offset, line: self.line, chunks: Vec::new() };
        while let Some(chunk) = self.next_chunk(SAMPLE_BYTES)? {
            match self.last_record_open {
                true => tail.chunks.push(chunk),
                false => (tail.offset, tail.line) = (self.offset, self.line),
            }
        }
        Ok(tail)
    }

    pub fn next_chunk(&mut self, target: usize) -> Result<Option<Chunk>, InputError> {
        loop {
            let scanned = self.pending.len();
            self.pending.reserve(target);
            if self.text.by_ref().take(target as u64).read_to_end(&mut self.pending)? == 0 {
                if matches!(&self.ends, Ends::Document(ends) if ends.is_cut_off()) {
                    let message = "its JSON array never closes: it is cut off, or a bracket or quote is missing";
                    return Err(InputError::Unreadable(message.into()));
                }
                if let Ends::Rows(ends) = &mut self.ends
                    && let Some(end) = ends.final_end(&self.pending)
                {
                    return Ok(Some(self.cut(end)));
                }
                if let Some(last @ &mut END_OF_FILE_MARK) = self.pending.last_mut() {
                    *last = b'\n';
                }
                return Ok((scanned > 0).then(|| self.cut_tail()));
            }
            if let Some(end) = self.ends.last(&self.pending, scanned) {
                return Ok(Some(self.cut(end)));
            }
            if self.pending.len() > self.max_record_bytes + SIZE_SLACK {
                return self.spool_record().map(Some);
            }
        }
    }

    fn cut_tail(&mut self) -> Chunk {
        self.last_record_open |= !(matches!(self.ends, Ends::Document(_)) && self.pending.trim_ascii().is_empty());
        self.ends_inside_character = without_cut_character(&self.pending).len() < self.pending.len();
        if !(self.ends_inside_character && matches!(self.ends, Ends::Rows(_))) {
            return self.cut(self.pending.len());
        }
        if let Some(end) = memchr::memrchr(self.input.syntax.line_end(), &self.pending) {
            return self.cut(end + 1);
        }
        // Bad UTF-8 refuses a whole CSV file, and only its own record in JSON Lines.
        let (line, mut records) = (mem::take(&mut self.pending), Records::default());
        records.push(self.line, &line);
        self.advance(&line);
        let input = Input { id: InputId::unique(), syntax: Syntax::Json(JsonForm::Lines), ..Input::clone(&self.input) };
        Chunk { input: Arc::new(input), body: Body::Records(records) }
    }

    fn cut(&mut self, end: usize) -> Chunk {
        let rest = self.pending.split_off(end);
        let (bytes, first_line) = (mem::replace(&mut self.pending, rest), self.line);
        self.advance(&bytes);
        Chunk { input: self.input.clone(), body: Body::Text { bytes, first_line } }
    }

    /// Moves the rest of a record that is past the limit to a temporary file, so that it can be quarantined whole.
    fn spool_record(&mut self) -> Result<Chunk, InputError> {
        let pending = mem::take(&mut self.pending);
        let is_document = matches!(self.ends, Ends::Document(_));
        let separates = |byte: &&u8| is_document && (byte.is_ascii_whitespace() || **byte == b',');
        let (before, first_part) = pending.split_at(pending.iter().take_while(separates).count());
        self.advance(before);
        let (line, start) = (self.line, shown_start(first_part).into_owned());
        let most_bytes = (self.max_record_bytes as u64 * QUARANTINED_SIZE_FACTOR).max(LEAST_QUARANTINED_SIZE);
        let (mut file, last_offset) = (tempfile::tempfile()?, self.offset + most_bytes);
        file.write_all(first_part)?;
        self.advance(first_part);
        loop {
            if self.offset > last_offset {
                return Err(InputError::Endless { line, start, most_bytes });
            }
            let mut block = self.text.fill_buf()?.to_vec();
            let end = self.ends.first(&block);
            self.last_record_open = block.is_empty();
            block.truncate(end.unwrap_or(block.len()));
            self.text.consume(block.len());
            self.advance(&block);
            file.write_all(if end.is_some() { block.trim_ascii_end() } else { &block })?;
            if end.is_some() || self.last_record_open {
                return Ok(Chunk {
                    input: self.input.clone(),
                    body: Body::Oversize { file: Arc::new(file), start, line, arrival: None },
                });
            }
        }
    }

    pub fn finish(mut self) -> ReadSummary {
        let can_grow = !matches!(
            self.input.syntax,
            Syntax::Json(JsonForm::Array) | Syntax::Changes(ChangeSyntax { form: JsonForm::Array, .. })
        );
        let (offset, open) = (self.offset, self.last_record_open);
        let unfinished = open && (self.ends_inside_character || self.ends.first(b"\n").is_none());
        self.skipped_rows.totals_lines = self.csv().map(|csv| csv.left_out.totals.clone()).unwrap_or_default();
        ReadSummary {
            content: self.text.get_ref().get_ref().1.fingerprint(),
            end: can_grow.then_some(TextEnd { offset, open, unfinished }),
            blank: self.blank,
            skipped_rows: self.skipped_rows,
        }
    }
}

fn without_cut_character(text: &[u8]) -> &[u8] {
    match str::from_utf8(text) {
        Err(error) if error.error_len().is_none() => &text[..error.valid_up_to()],
        _ => text,
    }
}
