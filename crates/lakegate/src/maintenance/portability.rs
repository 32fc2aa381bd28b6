//! What other engines get wrong in the data files that lakegate wrote under ledger format 1.

use std::fmt;

use lakegate_delta::{AddFile, Snapshot, locate, relative_path};
use lakegate_formats::footer::{FIRST_AGREED_MICROS, FIRST_GREGORIAN_DAY, SPARK_VERSION_KEY};
use lakegate_rules::Policy;
use parquet::{
    basic::{Encoding, LogicalType, TimeUnit},
    file::{
        metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader},
        statistics::Statistics,
    },
};
use uuid::Uuid;

use crate::{Result, table::has_zoned_partitions};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    TextEncoding,
    UnnamedCalendar,
    PathSpelling,
    TimestampPartition,
}

/// Completes "3 files with ...".
impl fmt::Display for Defect {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::TextEncoding => "text in an encoding that Spark misreads",
            Self::UnnamedCalendar => "dates before 1582 or times before 1900, on which Spark 3 fails",
            Self::PathSpelling => "an escaped path, where Trino's DELETE doubles rows and its vacuum deletes them",
            Self::TimestampPartition => "a timestamp partition value that Trino cannot parse",
        })
    }
}

/// Files of other writers have none: how those spell things is their affair.
pub(crate) fn defects(snapshot: &Snapshot, file: &AddFile) -> Result<Vec<Defect>> {
    if !has_our_name(file) {
        return Ok(Vec::new());
    }
    let (store, path) = locate(snapshot.store(), &file.path)?;
    let footer = ParquetMetaDataReader::new().parse_and_finish(&store.reader(&path)?);
    let footer = footer.map_err(|cause| store.failure("read", &path, &cause))?;
    if names_its_calendar(&footer) {
        // Its value may be another engine's, which `optimize` kept, so only the table's own word counts.
        let policy = Policy::from_readable_properties(&snapshot.metadata().properties);
        let is_misspelt = policy.zoned_partitions == Some(false) && snapshot.has_zoned_partition_value(file);
        return Ok(Vec::from_iter(is_misspelt.then_some(Defect::TimestampPartition)));
    }
    let chunks = || footer.row_groups().iter().flat_map(|group| group.columns());
    let has_lengths_apart =
        |chunk: &ColumnChunkMetaData| chunk.encodings().any(|it| it == Encoding::DELTA_LENGTH_BYTE_ARRAY);
    let found = [
        (Defect::TextEncoding, chunks().any(has_lengths_apart)),
        (Defect::UnnamedCalendar, chunks().any(has_early_times)),
        (Defect::PathSpelling, relative_path(&file.path).is_some() && file.path.contains('%')),
        (
            Defect::TimestampPartition,
            snapshot.has_zoned_partition_value(file) && !has_zoned_partitions(snapshot.metadata()),
        ),
    ];
    Ok(found.into_iter().filter(|(_, is_found)| *is_found).map(|(defect, _)| defect).collect())
}

fn has_our_name(file: &AddFile) -> bool {
    let name = file.path.rsplit('/').next().unwrap_or_default();
    name.strip_prefix("part-")
        .and_then(|it| it.strip_suffix(".zstd.parquet"))
        .is_some_and(|id| Uuid::try_parse(id).is_ok())
}

/// Every later file of ours does.
fn names_its_calendar(footer: &ParquetMetaData) -> bool {
    footer.file_metadata().key_value_metadata().into_iter().flatten().any(|pair| pair.key == SPARK_VERSION_KEY)
}

fn has_early_times(chunk: &ColumnChunkMetaData) -> bool {
    match (chunk.column_descr().logical_type_ref(), chunk.statistics()) {
        (Some(LogicalType::Date), Some(Statistics::Int32(days))) => {
            days.min_opt().is_some_and(|it| *it < FIRST_GREGORIAN_DAY)
        }
        (Some(LogicalType::Timestamp(time)), Some(Statistics::Int64(micros))) if time.unit == TimeUnit::MICROS => {
            micros.min_opt().is_some_and(|it| *it < FIRST_AGREED_MICROS)
        }
        _ => false,
    }
}
