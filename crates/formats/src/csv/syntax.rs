//! All that is known of how one file's rows are read. It is stored with quarantined rows, so that they read the same.

use std::{ops::RangeInclusive, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Cell, ColumnFormat, CsvOptions, Dialect, Row, RowEnds, stray_quotes};

/// How one file's rows are read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CsvSyntax {
    pub dialect: Dialect,
    pub header: Vec<Option<String>>,
    pub options: CsvOptions,
    /// Each column's format, if the file was scanned for them.
    #[serde(rename = "readings")]
    pub column_formats: Option<Vec<ColumnFormat>>,
    /// How many empty cells a row may have past the header's last.
    #[serde(default)]
    pub spare_cells: usize,
    /// The writer quotes only some cells, so quotes around a number say that it is text.
    #[serde(default)]
    pub quotes_mark_text: bool,
    /// The rows were a workbook's: only text is quoted, and an error starts with `#`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_sheet: bool,
    /// An earlier load took the first rows, which may be the only ones with a decimal comma.
    #[serde(skip)]
    pub is_tail: bool,
    /// By column, the decimals of the first fraction with a trailing zero, if the first rows have one.
    #[serde(skip)]
    pub padded_scales: Arc<Vec<Option<usize>>>,
    #[serde(skip)]
    pub left_out: Box<LeftOut>,
}

/// The rows that a scan found not to be records, by the lines on which they start.
#[derive(Debug, Clone, Default)]
pub struct LeftOut {
    /// In order.
    pub totals: Vec<u64>,
    pub footer_from: Option<u64>,
}

impl LeftOut {
    pub(super) fn is_empty(&self) -> bool {
        self.totals.is_empty() && self.footer_from.is_none()
    }

    pub(super) fn is_footer(&self, line: u64) -> bool {
        self.footer_from.is_some_and(|first| line >= first)
    }
}

impl CsvSyntax {
    /// The column's name, or the one that it gets for lack of one.
    pub(crate) fn name(&self, column: usize) -> String {
        self.header[column].clone().unwrap_or_else(|| format!("_c{column}"))
    }

    /// The names that the header gives.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.header.iter().flatten().map(String::as_str)
    }

    fn widths(&self) -> RangeInclusive<usize> {
        self.header.len()..=self.header.len() + self.spare_cells
    }

    pub(crate) fn row_ends(&self, max_record_bytes: usize) -> RowEnds {
        RowEnds::new(self.dialect).within(self.widths(), max_record_bytes)
    }

    /// Drops the cells that trailing separators made, and says whether the row then has the header's width.
    #[inline]
    pub(crate) fn trim(&self, cells: &mut Vec<Cell>, text: &str) -> bool {
        let has_width = self.has_width(cells, text);
        if has_width {
            cells.truncate(self.header.len());
        }
        has_width
    }

    /// Whether the row has the header's cells, and at most a few blank ones more.
    #[inline(always)]
    pub(super) fn has_width(&self, cells: &[Cell], text: &str) -> bool {
        let (width, is_blank) = (self.header.len(), |cell: &Cell| cell.bytes(text).trim_ascii().is_empty());
        cells.len() == width
            || (cells.len() > width && self.widths().contains(&cells.len()) && cells[width..].iter().all(is_blank))
    }

    /// Whether the row may be several, joined by quotes that the user has not vouched for.
    #[inline]
    pub(super) fn may_hide_rows(&self, row: &Row, text: &str) -> bool {
        self.has_room_for_rows(row, text)
            && stray_quotes::may_hide_rows(&text[row.start..row.end], self.dialect, &self.widths())
    }

    /// The same for rows of text, which prose may look like.
    #[inline]
    pub(super) fn may_hide_text_rows(&self, row: &Row, text: &str) -> bool {
        self.has_room_for_rows(row, text)
            && stray_quotes::may_hide_text_rows(&text[row.start..row.end], self.dialect, &self.widths())
    }

    /// Whether it has the lines and separators of two rows. Few cells of several lines do, which spares them the rest.
    #[inline]
    fn has_room_for_rows(&self, row: &Row, text: &str) -> bool {
        let separators = || memchr::memchr_iter(self.dialect.delimiter, &text.as_bytes()[row.start..row.end]).count();
        row.spans_lines && self.options.quote.is_none() && separators() >= 2 * self.header.len().saturating_sub(1)
    }

    pub(super) fn column_format(&self, column: usize) -> ColumnFormat {
        let scanned = self.column_formats.as_ref().and_then(|column_formats| column_formats.get(column).copied());
        let column_format = scanned.unwrap_or_else(|| ColumnFormat::given(&self.options));
        // Spreadsheets separate by semicolons where the comma is the decimal mark.
        column_format.beside_commas_if(self.dialect.delimiter == b';' || (self.is_tail && scanned.is_none()))
    }
}
