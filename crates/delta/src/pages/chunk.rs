//! One column of one row group: its pages, and what the footer says of them.

use std::io::Write;

use arrow::array::Array;
use bytes::Bytes;
use parquet::{
    basic::{Compression, Encoding, PageType, ZstdLevel},
    column::{
        page::{CompressedPage, Page, PageWriter},
        writer::ColumnCloseResult,
    },
    errors::Result,
    file::{
        metadata::{ColumnChunkMetaData, PageEncodingStats},
        writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite},
    },
    schema::types::ColumnDescPtr,
};

use super::{Compressor, compression::Effort, levels::Levels, values::ValueEncoder};

/// A page ends with the batch that takes it past either.
const PAGE_BYTES: usize = 128 << 10;
const PAGE_SLOTS: usize = 1 << 20;

pub(crate) struct ColumnChunk {
    column: ColumnDescPtr,
    values: ValueEncoder,
    repetition: Vec<u8>,
    definition: Vec<u8>,
    page_slots: usize,
    page_values: usize,
    /// None until a whole page has shown it.
    effort: Option<Effort>,
    pages: Vec<CompressedPage>,
    compressed_bytes: usize,
    slots: usize,
    nulls: usize,
}

impl ColumnChunk {
    pub fn new(column: ColumnDescPtr) -> Self {
        let (repetition, definition, pages) = Default::default();
        let values = ValueEncoder::new(&column);
        Self {
            column,
            values,
            repetition,
            definition,
            page_slots: 0,
            page_values: 0,
            effort: None,
            pages,
            compressed_bytes: 0,
            slots: 0,
            nulls: 0,
        }
    }

    /// About what it will take in the file.
    pub fn size(&self) -> usize {
        self.compressed_bytes + self.page_size() + self.values.dictionary.page.len()
    }

    pub fn memory_size(&self) -> usize {
        self.compressed_bytes + self.page_size() + self.values.dictionary.memory_size()
    }

    fn page_size(&self) -> usize {
        self.repetition.len() + self.definition.len() + self.values.page_size()
    }

    pub fn add(&mut self, levels: &Levels, values: &dyn Array, compressor: &mut Compressor) -> Result<()> {
        if !self.values.add(values, &self.column)? {
            self.end_page(false, compressor)?;
            self.values.give_up_dictionary();
            self.effort = None;
            self.values.add(values, &self.column)?;
        }
        levels.write(&mut self.repetition, &mut self.definition);
        self.page_slots += levels.slots;
        self.page_values += values.len();
        self.nulls += levels.slots - values.len();
        let is_full = self.page_size() >= PAGE_BYTES || self.page_slots >= PAGE_SLOTS;
        if is_full { self.end_page(false, compressor) } else { Ok(()) }
    }

    fn end_page(&mut self, is_last: bool, compressor: &mut Compressor) -> Result<()> {
        if self.page_slots == 0 {
            return Ok(());
        }
        let mut body = Vec::with_capacity(self.page_size() + 64);
        for levels in [&mut self.repetition, &mut self.definition].into_iter().filter(|levels| !levels.is_empty()) {
            body.extend_from_slice(&(levels.len() as u32).to_le_bytes());
            body.append(levels);
        }
        let encoding = self.values.write_page(is_last, &mut body);
        let values = std::mem::take(&mut self.page_values);
        let (buf, effort) = compressor.adapting(&body, values, self.effort.or(is_last.then_some(Effort::Matches)))?;
        self.effort = Some(effort);
        let page = Page::DataPage {
            buf,
            num_values: self.page_slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.compressed_bytes += page.buffer().len();
        self.slots += std::mem::take(&mut self.page_slots);
        self.pages.push(CompressedPage::new(page, body.len()));
        Ok(())
    }

    /// Text in the statistics is cut to `bound_bytes`.
    pub fn append_to(
        mut self,
        group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
        rows: usize,
        bound_bytes: usize,
        compressor: &mut Compressor,
    ) -> Result<()> {
        self.end_page(true, compressor)?;
        let has_dictionary = self.pages[0].encoding() == Encoding::RLE_DICTIONARY;
        if has_dictionary {
            let (dictionary, encoding) = (&self.values.dictionary, Encoding::PLAIN);
            let buf = compressor.compress(&dictionary.page, Effort::Matches)?;
            let page = Page::DictionaryPage { buf, num_values: dictionary.len() as u32, encoding, is_sorted: false };
            self.pages.insert(0, CompressedPage::new(page, dictionary.page.len()));
        }
        let same_kind =
            |a: &CompressedPage, b: &CompressedPage| a.page_type() == b.page_type() && a.encoding() == b.encoding();
        let counts = Vec::from_iter(self.pages.chunk_by(same_kind).map(|pages| PageEncodingStats {
            page_type: pages[0].page_type(),
            encoding: pages[0].encoding(),
            count: pages.len() as i32,
        }));
        let size = self.pages.iter().map(|page| page.compressed_size() + 32).sum();
        let mut out = TrackedWrite::new(Vec::with_capacity(size));
        let (mut writer, mut plain_bytes, mut data_start) = (SerializedPageWriter::new(&mut out), 0, 0);
        for page in self.pages {
            let written = writer.write_page(page)?;
            plain_bytes += written.uncompressed_size;
            if written.page_type == PageType::DICTIONARY_PAGE {
                data_start = written.bytes_written;
            }
        }
        let bytes = Bytes::from(out.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings(counts.iter().map(|count| count.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(counts)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(plain_bytes as i64)
            .set_num_values(self.slots as i64)
            .set_dictionary_page_offset(has_dictionary.then_some(0))
            .set_data_page_offset(data_start as i64)
            .set_statistics(self.values.bounds.statistics(&self.column, self.nulls as u64, bound_bytes))
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, rows as u64);
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        group.append_column(
            &bytes,
            ColumnCloseResult { bytes_written, rows_written, metadata, bloom_filter, column_index, offset_index },
        )
    }
}
