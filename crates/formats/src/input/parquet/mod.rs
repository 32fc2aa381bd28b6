//! Reading a Parquet file as typed rows.

mod batches;
mod int96;
mod pandas_index;

use arrow::error::ArrowError;

use super::{
    InputError, InputFile,
    typed::{TypedFile, damaged, seekable},
};
use batches::open_batches;
pub use batches::{int96_as_micros, read_batches};

/// A whole file can still have values that cannot be read.
fn unreadable(cause: ArrowError) -> InputError {
    match cause {
        ArrowError::ExternalError(why) => InputError::Unreadable(why.to_string().into()),
        other => damaged("Parquet", other),
    }
}

pub fn open(file: &InputFile) -> Result<TypedFile, InputError> {
    let batches = open_batches(seekable(file)?).map_err(|cause| damaged("Parquet", cause))?;
    TypedFile::of_batches(file, &batches.schema, batches.rows, batches.each.map(|it| it.map_err(unreadable)))
}
