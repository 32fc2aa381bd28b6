//! What a Parquet file's footer says about its rows, in input and in tables alike.

mod calendar;

use std::sync::Arc;

use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    errors::ParquetError,
    file::{
        metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData},
        reader::ChunkReader,
    },
};

pub use calendar::{FIRST_AGREED_MICROS, FIRST_GREGORIAN_DAY, Rebase, SPARK_VERSION_KEY};

/// The footer, with the row count of its row groups. Some writers leave the file's own at 0, and Arrow then reads no row.
pub fn load_footer(file: &impl ChunkReader, options: ArrowReaderOptions) -> Result<ArrowReaderMetadata, ParquetError> {
    let footer = ArrowReaderMetadata::load(file, options.clone())?;
    let (stated, groups) = (footer.metadata().file_metadata(), footer.metadata().row_groups());
    let rows = groups.iter().map(rows_in).fold(0, i64::saturating_add);
    if rows == stated.num_rows() && groups.iter().all(|group| rows_in(group) == group.num_rows()) {
        return Ok(footer);
    }
    let groups = groups.iter().map(|group| group.clone().into_builder().set_num_rows(rows_in(group)).build());
    let counted = FileMetaData::new(
        stated.version(),
        rows,
        stated.created_by().map(str::to_owned),
        stated.key_value_metadata().cloned(),
        stated.schema_descr_ptr(),
        stated.column_orders().cloned(),
    );
    ArrowReaderMetadata::try_new(Arc::new(ParquetMetaData::new(counted, groups.collect::<Result<_, _>>()?)), options)
}

/// A column outside any list has one value for each row, and no column has fewer.
fn rows_in(group: &RowGroupMetaData) -> i64 {
    let fewest_values = || group.columns().iter().map(|column| column.num_values()).min().unwrap_or(0);
    if group.num_rows() > 0 { group.num_rows() } else { fewest_values() }
}

/// A key with no value has an empty one.
pub(crate) fn value_of<'a>(footer: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let entry = footer.key_value_metadata()?.iter().find(|entry| entry.key == key)?;
    Some(entry.value.as_deref().unwrap_or_default())
}
