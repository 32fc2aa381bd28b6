//! CSV as people save it: the dialect and header, rows and cells, and what a cell's text spells.

mod boundary;
mod cell;
mod cell_value;
mod collisions;
mod column_format;
mod dates;
mod decoder;
mod dialect;
mod first_rows;
mod footnotes;
mod format_inference;
mod header;
mod kinds;
mod labels;
mod money;
mod numbers;
mod options;
mod plain_cells;
mod rows;
mod scan;
mod sniff;
mod stray_quotes;
mod syntax;
#[cfg(test)]
mod testing;
mod totals;

pub(crate) use boundary::RowEnds;
use cell_value::{CellValue, read_cell, read_number};
pub use column_format::ColumnFormat;
pub use dialect::Dialect;
use format_inference::needs_whole_column;
pub use options::{CsvOptions, DateOrder, DecimalMark, Symbol, TotalsRows, parse_delimiter};
pub use rows::{Cell, Row, RowSplitter};
pub(crate) use scan::{Marks, Visit, scan};
pub(crate) use sniff::{looks_like_data, sniff};
pub use syntax::CsvSyntax;
