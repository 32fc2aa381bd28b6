//! From a file to chunks: decompressing, converting to UTF-8, telling the format, and cutting at record ends.

mod avro;
mod charset;
mod context;
mod decimal_marks;
mod decompress;
mod format;
mod half_line;
mod open_file;
mod orc;
mod parquet;
mod reader;
mod scan;
mod start;
mod summary;
mod text;
mod typed;
mod workbook;

pub use self::parquet::{int96_as_micros, read_batches};
pub use crate::{columns::checked_schema, input_error::InputError};
pub use charset::Encoding;
pub use context::{ReadContext, ReadOptions};
pub use decimal_marks::DecimalMarks;
pub use decompress::{Decompressed, Fingerprint, Progress, fingerprints};
pub use format::{Format, is_rotation_suffix, without_compression};
pub use half_line::half_line_start;
pub use open_file::{FileIdentity, InputFile, OpenFile};
pub use reader::{Reader, sheet_fingerprints, typed_schema};
pub use summary::{ReadSummary, SkippedRows, TextEnd};
pub use text::Tail;
