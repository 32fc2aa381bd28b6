//! Reading an ORC file as typed rows.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
};

use arrow::{array::RecordBatch, buffer::Buffer, ipc::reader::StreamDecoder};
use orc_rust::{ArrowReader, ArrowReaderBuilder, error::OrcError, schema::TimestampPrecision};

use super::{
    InputError, InputFile,
    typed::{TypedFile, damaged, seekable},
};

const ACID_COLUMNS: [&str; 6] = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];
const BATCH_ROWS: usize = 8192;

fn broken(cause: impl std::fmt::Display) -> InputError {
    damaged("ORC", cause)
}

/// The library trusts the offsets in a file.
fn guarded<T>(read: impl FnOnce() -> T) -> Result<T, InputError> {
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| broken("its offsets lead nowhere"))
}

fn reader(file: &File, precision: TimestampPrecision) -> Result<ArrowReader<File>, InputError> {
    let file = file.try_clone()?;
    let open = || {
        ArrowReaderBuilder::try_new(file)
            .map(|it| it.with_batch_size(BATCH_ROWS).with_timestamp_precision(precision).build())
    };
    guarded(open)?.map_err(broken)
}

/// The library has another release of Arrow.
fn converted(batch: &orc_arrow::array::RecordBatch) -> Result<RecordBatch, InputError> {
    let bytes = Vec::with_capacity(batch.get_array_memory_size());
    let mut writer = orc_arrow::ipc::writer::StreamWriter::try_new(bytes, batch.schema_ref()).map_err(broken)?;
    writer.write(batch).map_err(broken)?;
    let mut bytes = Buffer::from(writer.into_inner().map_err(broken)?);
    StreamDecoder::new().decode(&mut bytes).map_err(broken)?.ok_or_else(|| broken("a batch is missing"))
}

fn is_about_a_time(error: &orc_arrow::error::ArrowError) -> bool {
    matches!(error, orc_arrow::error::ArrowError::ExternalError(cause) if matches!(cause.downcast_ref(), Some(OrcError::DecodeTimestamp { .. })))
}

pub fn open(file: &InputFile) -> Result<TypedFile, InputError> {
    let opened = seekable(file)?;
    // Microseconds reach the year 9999, and nanoseconds do not. Those are read only once a value has them.
    let (mut batches, mut done, mut has_nanoseconds) = (reader(&opened, TimestampPrecision::Microsecond)?, 0, false);
    let no_rows = orc_arrow::array::RecordBatch::new_empty(orc_arrow::array::RecordBatchReader::schema(&batches));
    let (schema, rows) = (converted(&no_rows)?.schema(), batches.total_row_count());
    if schema.fields().iter().map(|field| field.name()).eq(ACID_COLUMNS) {
        let cause = "it has the changes to a transactional Hive table, and not its rows; export those through Hive";
        return Err(InputError::Unreadable(cause.into()));
    }
    let mut next = move || {
        let mut batch = guarded(|| batches.next())?;
        if matches!(&batch, Some(Err(error)) if is_about_a_time(error) && !has_nanoseconds) {
            (batches, has_nanoseconds) = (reader(&opened, TimestampPrecision::Nanosecond)?, true);
            batch = guarded(|| {
                batches
                    .by_ref()
                    .take(done)
                    .try_for_each(|it| it.map(drop))
                    .map_or_else(|it| Some(Err(it)), |()| batches.next())
            })?;
        }
        done += 1;
        if matches!(&batch, Some(Err(error)) if is_about_a_time(error)) {
            let cause = "a timestamp has nanoseconds and is past 2262, or has a fraction and is before 1970; write it as Parquet";
            return Err(InputError::Unreadable(cause.into()));
        }
        batch.map(|batch| Ok((converted(&batch.map_err(broken)?)?, Vec::new()))).transpose()
    };
    TypedFile::of_batches(file, &schema, rows, std::iter::from_fn(move || next().transpose()))
}
