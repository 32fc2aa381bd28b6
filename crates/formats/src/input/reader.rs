//! Reading a file of any format as chunks.

use std::sync::Arc;

use lakegate_error::{OptionName, text};
use lakegate_rules::Schema;

use super::{
    Decompressed, Fingerprint, Format, InputError, InputFile, OpenFile, Progress, ReadContext, ReadOptions,
    ReadSummary, Tail, TextEnd, avro,
    context::Text,
    format, orc, parquet,
    scan::open_text,
    text::TextReader,
    typed::{TypedFile, TypedReader, fingerprint},
    workbook::Sheet,
};
use crate::{
    Chunk, Folders,
    csv::{CsvOptions, DecimalMark},
};

pub enum Reader {
    Text(Box<TextReader>),
    Typed(Box<TypedReader>),
    /// A sheet as text, and what tells it from others.
    Sheet(Box<TextReader>, Fingerprint),
}

impl Reader {
    /// Text is read from `open`. Other formats cannot grow, and are read from the file's path.
    pub fn open(file: &InputFile, open: &OpenFile, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let format = format::of_binary(file, open, context.options.format)?;
        Ok(if format == Some(Format::Workbook) {
            Self::of_sheet(file, context)?
        } else if context.options.sheet.is_some() {
            return Err(InputError::Usage(text!(
                "it is no workbook, so it takes no {option}",
                option = OptionName::Sheet
            )));
        } else if let Some(typed) = open_typed(file, format)? {
            Self::Typed(Box::new(TypedReader::new(file, typed, context)?))
        } else {
            let open = &|progress: &Progress| Decompressed::of_open(open, progress);
            Self::Text(Box::new(open_text(&Text { source: &file.source, folders: &file.folders, open }, context)?))
        })
    }

    fn of_sheet(file: &InputFile, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let mut sheet = Sheet::open(file, context.options.sheet.as_deref())?;
        let (content, bytes) = (sheet.mark(fingerprint(file)?), bytes::Bytes::from(sheet.csv()?));
        let csv = CsvOptions {
            delimiter: Some(b','),
            quote: "double".parse().ok(),
            escape: "none".parse().ok(),
            backslash_quotes: false,
            decimal: Some(DecimalMark::Point),
            ..context.options.csv.clone()
        };
        let options = &ReadOptions { format: Some(Format::Workbook), encoding: None, csv, ..context.options.clone() };
        let text =
            Text { source: &file.source, folders: &file.folders, open: &|_| Ok(Decompressed::plain(bytes.clone())) };
        Ok(Self::Sheet(
            Box::new(open_text(&text, &ReadContext { options, scan: true, resume: None, ..*context })?),
            content,
        ))
    }

    /// Reads JSON or CSV that is in memory and not compressed.
    pub fn of_text(source: &Arc<str>, bytes: &bytes::Bytes, context: &ReadContext<'_>) -> Result<Self, InputError> {
        let text = Text { source, folders: &Folders::new(), open: &|_| Ok(Decompressed::plain(bytes.clone())) };
        Ok(Self::Text(Box::new(open_text(&text, context)?)))
    }

    /// The next chunk, of about `target` bytes if it is text.
    pub fn next_chunk(&mut self, target: usize) -> Result<Option<Chunk>, InputError> {
        match self {
            Self::Text(reader) | Self::Sheet(reader, _) => reader.next_chunk(target),
            Self::Typed(reader) => reader.next_chunk(target),
        }
    }

    /// The column names of a CSV file.
    pub fn header(&self) -> impl Iterator<Item = &str> {
        let csv = if let Self::Text(reader) | Self::Sheet(reader, _) = self { reader.csv() } else { None };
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
            Self::Typed(reader) => reader.finish(),
            Self::Sheet(reader, content) => ReadSummary { content, end: None, ..reader.finish() },
        }
    }
}

/// The schema that a file's own types declare, if its format has types.
pub fn typed_schema(file: &InputFile, open: &OpenFile, format: Option<Format>) -> Result<Option<Schema>, InputError> {
    Ok(open_typed(file, format::of_binary(file, open, format)?)?.map(|typed| typed.schema))
}

/// A workbook's fingerprints, as those of one of its sheets.
pub fn sheet_fingerprints(
    file: &InputFile,
    sheet: &str,
    whole: Vec<Fingerprint>,
) -> Result<Vec<Fingerprint>, InputError> {
    Sheet::open(file, Some(sheet)).map(|sheet| whole.into_iter().map(|content| sheet.mark(content)).collect())
}

fn open_typed(file: &InputFile, format: Option<Format>) -> Result<Option<TypedFile>, InputError> {
    match format {
        Some(Format::Parquet) => parquet::open(file).map(Some),
        Some(Format::Avro) => avro::open(file).map(Some),
        Some(Format::Orc) => orc::open(file).map(Some),
        Some(Format::Protobuf | Format::DebeziumAvro) => {
            Err(InputError::Usage("that format is one of Kafka's messages, and not of files".into()))
        }
        _ => Ok(None),
    }
}
