//! Opening each file where an earlier load left off.

use std::{borrow::Cow, sync::Arc};

use lakegate_formats::input::{Format, OpenFile, ReadContext, Reader, Tail, TextEnd, typed_schema};
use lakegate_rules::{NameRules, Schema};

use super::{Files, file_match::Seen, find::Found, pinned, planned::Planned};
use crate::{
    Result,
    write::{Reading, input_error},
};

impl Files {
    /// The schema that a file's own types declare. An object is downloaded for this only if need be.
    pub(super) fn typed_schema(&mut self, index: usize) -> Result<Option<Schema>> {
        let (found, given) = (&self.files[index].found, self.options.read.format);
        if given.or(Format::of_name(&found.file.source)).is_some_and(|format| !format.is_typed()) {
            return Ok(None);
        }
        if let Some(schema) = found.object.as_ref().and_then(|object| object.parquet_schema(&self.storage)) {
            return Ok(Some(schema));
        }
        self.downloads.fetch(found, to_read(&self.files[index + 1..]))?;
        typed_schema(&found.file, &self.files[index].open()?, given)
            .map_err(|error| input_error(&found.file.source, error))
    }

    fn reader(&self, file: &Planned, open: &OpenFile, reading: &Reading, resume: Option<TextEnd>) -> Result<Reader> {
        let mut options = Cow::Borrowed(&self.options.read);
        // A file keeps its format under a name that claims none.
        if let (None, Some(earlier)) =
            (options.format.or(Format::of_name(&file.found.file.source)), file.file_match.earlier.last())
        {
            options.to_mut().format = Format::of_name(&earlier.path);
        }
        let opening = ReadContext {
            options: &options,
            known_columns: &reading.schema,
            names: &NameRules::new(&reading.policy, &[]),
            marks: &self.marks,
            max_record_bytes: reading.policy.max_record_bytes,
            scan: reading.scan,
            resume,
            progress: &self.progress,
        };
        Reader::open(&file.found.file, open, &opening).map_err(|error| file.error(error))
    }

    /// The last line of a file that has grown, as the earlier load read it.
    pub(super) fn earlier_tail(&self, file: &Planned, reading: &Reading) -> Result<Tail> {
        let open = file.open()?.cut_to(file.loaded_bytes());
        self.reader(file, &open, reading, None)?.into_tail().map_err(|error| file.error(error))
    }

    /// Opens a file at its first record that is not loaded, or not whole. In that case, also gives what was loaded.
    fn resume(&self, file: &Planned, reading: &Reading) -> Result<(Reader, Option<Tail>)> {
        let end = if let Seen::Grown(end) = file.file_match.seen { Some(end) } else { None };
        let mut open = file.open()?;
        if let Some(length) = file.whole_lines {
            open = open.shortened(length).map_err(|cause| file.error(cause.into()))?;
        }
        let mut reader = self.reader(file, &open, reading, end)?;
        if !matches!(reader, Reader::Text(_)) && file.pinned.as_ref().is_some_and(|it| !it.is_untouched(&file.found)) {
            return Err(pinned::moved_away(&file.found));
        }
        if !end.map_or(Ok(false), |end| reader.extends_record_at(end)).map_err(|error| file.error(error))? {
            return Ok((reader, None));
        }
        let tail = self.earlier_tail(file, reading)?;
        let start = TextEnd { offset: tail.offset, open: false, unfinished: false };
        Ok((self.reader(file, &open, reading, Some(start))?, Some(tail)))
    }

    pub(super) fn open_next(&mut self) -> Result<Option<Reader>> {
        let Some(reading) = &self.reading else { return Ok(None) };
        let at = loop {
            let Some(skipped) = self.files[self.next_file..].iter().position(Planned::is_pending) else {
                return Ok(None);
            };
            let at = self.next_file + skipped;
            self.next_file = at + 1;
            self.downloads.fetch(&self.files[at].found, to_read(&self.files[at + 1..]))?;
            let whole_lines = self.length_before_half_line(&self.files[at], reading)?;
            self.files[at].whole_lines = whole_lines;
            if whole_lines.is_none_or(|length| length > self.files[at].loaded_bytes()) {
                break at;
            }
        };
        let (reader, cut) = self.resume(&self.files[at], reading)?;
        self.files[at].cut = cut.map(Arc::new);
        if self.headers.is_empty() {
            self.headers.extend(reader.header().map(str::to_owned));
        }
        Ok(Some(reader))
    }
}

fn to_read(files: &[Planned]) -> impl Iterator<Item = &Found> {
    files.iter().filter(|file| file.is_pending()).map(|file| &file.found)
}
