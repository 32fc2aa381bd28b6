//! Reads a Parquet file's footer.

use lakegate_formats::{footer::load_footer, input::int96_as_micros};
use lakegate_store::FileReader;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};

pub(crate) fn read_footer(file: &FileReader) -> parquet::errors::Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    int96_as_micros(load_footer(file, options.clone())?, options, None)
}
