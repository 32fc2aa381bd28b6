//! A Parquet file's footer.

use lakegate_formats::{
    footer::{SPARK_VERSION_KEY, load_footer},
    input::int96_as_micros,
};
use lakegate_store::FileReader;
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    file::metadata::KeyValue,
};

/// Spark 3 fails on a date before 1582, or a time before 1900, unless this key vouches for the file's calendar.
pub(crate) fn footer_keys() -> Option<Vec<KeyValue>> {
    Some(vec![KeyValue::new(SPARK_VERSION_KEY.into(), "3.3.0".to_owned())])
}

pub(crate) fn read_footer(file: &FileReader) -> parquet::errors::Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    int96_as_micros(load_footer(file, options.clone())?, options, None)
}
