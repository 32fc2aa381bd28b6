//! Reading a file of any format as chunks.

use std::sync::Arc;

use lakegate_rules::Schema;

use super::{
    Decompressed, Format, InputError, InputFile, OpenFile, Progress, ReadContext, ReadSummary, Tail, TextEnd,
    context::Text,
    format,
    parquet::{self, ParquetReader},
    scan::open_text,
    text::TextReader,
};
use crate::{Chunk, Folders};

pub enum Reader {
    Text(Box<TextReader>),
    Parquet(Box<ParquetReader>),
}

impl Reader {
    /// Text is read from `open`. Parquet cannot grow, and is read from the file's path.
    pub fn open(file: &InputFile, open: &OpenFile, context: &ReadContext<'_>) -> Result<Self, InputError> {
        Ok(if format::is_parquet(file, open, context.options.format)? {
            Self::Parquet(Box::new(ParquetReader::open(file, context)?))
        } else {
            let open = &|progress: &Progress| Decompressed::of_open(open, progress);
            Self::Text(Box::new(open_text(&Text { source: &file.source, folders: &file.folders, open }, context)?))
        })
    }

    /// Reads JSON or CSV that is in memory and not compressed.
    pub fn of_text(source: &Arc<str>, bytes: &bytes::Bytes, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let text = Text { source, folders: &Folders::new(), open: &|_| Ok(Decompressed::plain(bytes.clone())) };
        Ok(Self::Text(Box::new(open_text(&text, context)?)))
    }

    /// The next chunk, of about `target` bytes if it is text.
    pub fn next_chunk(&mut self, target: usize) -> Result<Option<Chunk>, InputError> {
        match self {
            Self::Text(reader) => reader.next_chunk(target),
            Self::Parquet(reader) => reader.next_chunk(),
        }
    }

    /// The column names of a CSV file.
    pub fn header(&self) -> impl Iterator<Item = &str> {
        let csv = if let Self::Text(reader) = self { reader.csv() } else { None };
        csv.into_iter().flat_map(|csv| csv.names())
    }

    /// Whether the text goes on in the middle of the record at which an earlier load stopped. Call it first.
    pub fn extends_record_at(&mut self, end: TextEnd) -> Result<bool, InputError> {
        if let Self::Text(reader) = self { reader.extends_record_at(end) } else { Ok(false) }
    }

    /// Reads on to the text that follows the last record end.
    pub fn into_tail(self) -> Result<Tail, InputError> {
        if let Self::Text(reader) = self { reader.into_tail() } else { Ok(Tail::default()) }
    }

    /// Call it after the last chunk.
    pub fn finish(self) -> ReadSummary {
        match self {
            Self::Text(reader) => reader.finish(),
            Self::Parquet(reader) => reader.finish(),
        }
    }
}

/// The schema that a file's own types declare, if its format has types.
pub fn typed_schema(file: &InputFile, open: &OpenFile, format: Option<Format>) -> Result<Option<Schema>, InputError> {
    format::is_parquet(file, open, format)?.then(|| parquet::schema(file)).transpose()
}
