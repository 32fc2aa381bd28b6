//! An immutable file of entries sorted by key, in Parquet row groups that a look-up can pass over.

use std::{iter::Peekable, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch, StringArray},
    datatypes::{DataType, Field, Schema},
};
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder},
    },
    basic::{Compression, ZstdLevel},
    file::{
        metadata::RowGroupMetaData,
        properties::{EnabledStatistics, WriterProperties},
        reader::ChunkReader,
    },
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::folder::SEGMENTS_FOLDER;
use crate::{Error, Result, Store};

const ROW_GROUP_ENTRIES: usize = 1024;
const ROW_GROUP_BYTES: usize = 256 << 10;
/// Keys are often paths with a long common start, which shorter bounds could not tell apart.
const KEY_BOUND_BYTES: usize = 512;

/// A key with its value's JSON, or with `None` if it was removed.
pub(super) type Entry = (String, Option<String>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Segment {
    id: String,
    pub entries: u64,
}

impl Segment {
    pub fn path(&self) -> String {
        format!("{SEGMENTS_FOLDER}{}.parquet", self.id)
    }

    /// `entries` are sorted by key. Without any, nothing is written.
    pub fn write(store: &Store, entries: impl Iterator<Item = Result<Entry>>) -> Result<Option<Self>> {
        let mut entries = entries.peekable();
        if entries.peek().is_none() {
            return Ok(None);
        }
        let mut segment = Self { id: Uuid::new_v4().simple().to_string(), entries: 0 };
        let path = segment.path();
        let failure = |cause| store.failure("write", &path, &cause);
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_dictionary_enabled(false)
            .set_offset_index_disabled(true)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_column_statistics_enabled("key".into(), EnabledStatistics::Chunk)
            .set_statistics_truncate_length(Some(KEY_BOUND_BYTES));
        let schema = Arc::new(schema());
        let writer = ArrowWriter::try_new(store.create(&path)?, schema.clone(), Some(properties.build()));
        let mut writer = writer.map_err(failure)?;
        while entries.peek().is_some() {
            let columns = take_row_group(&mut entries)?;
            let batch = RecordBatch::try_new(schema.clone(), columns).map_err(|cause| failure(cause.into()))?;
            writer.write(&batch).and_then(|()| writer.flush()).map_err(failure)?;
            segment.entries += batch.num_rows() as u64;
        }
        writer.into_inner().map_err(failure)?.finish()?;
        Ok(Some(segment))
    }

    /// Every entry, in order.
    pub fn scan(&self, store: &Store) -> Result<impl Iterator<Item = Result<Entry>>> {
        let file = store.reader(&self.path())?;
        Ok(self.open(store, file.clone(), |_| true)?.flat_map(move |batch| match batch {
            Ok(batch) => rows(&batch).map(|row| Ok(owned(row))).collect(),
            Err(cause) => vec![Err(file.failure(&cause))],
        }))
    }

    /// The entries for those of `sorted_keys` that the segment has.
    pub fn find(&self, store: &Store, sorted_keys: &[&str]) -> Result<Vec<Entry>> {
        let (mut found, file) = (Vec::new(), store.reader(&self.path())?);
        for batch in self.open(store, file.clone(), |group| may_hold(group, sorted_keys))? {
            let batch = batch.map_err(|cause| file.failure(&cause))?;
            found.extend(rows(&batch).filter(|(key, _)| sorted_keys.binary_search(key).is_ok()).map(owned));
        }
        Ok(found)
    }

    /// Every entry, or none if the file is missing or cannot be decoded. A failure of storage is an error.
    pub fn entries_if_intact(&self, store: &Store) -> Result<Option<Vec<Entry>>> {
        let decode = |bytes| {
            let batches: Vec<_> = self.open(store, bytes, |_| true).ok()?.collect::<Result<_, _>>().ok()?;
            Some(batches.iter().flat_map(rows).map(owned).collect())
        };
        Ok(store.get(&self.path())?.and_then(decode))
    }

    fn open(
        &self,
        store: &Store,
        file: impl ChunkReader + 'static,
        wanted: impl Fn(&RowGroupMetaData) -> bool,
    ) -> Result<ParquetRecordBatchReader> {
        let path = self.path();
        let failure = |cause| store.failure("read", &path, &cause);
        let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(failure)?;
        let footer = builder.metadata();
        if builder.schema().fields() != schema().fields() || footer.file_metadata().num_rows() as u64 != self.entries {
            return Err(Error::damaged(
                format!("read {}", store.describe(&path)),
                "it is not the file that was written",
            ));
        }
        let groups = (0..footer.num_row_groups()).filter(|&group| wanted(footer.row_group(group))).collect();
        builder.with_row_groups(groups).build().map_err(failure)
    }
}

fn schema() -> Schema {
    Schema::new(vec![Field::new("key", DataType::Utf8, false), Field::new("value", DataType::Utf8, true)])
}

fn take_row_group(entries: &mut Peekable<impl Iterator<Item = Result<Entry>>>) -> Result<Vec<ArrayRef>> {
    let (mut keys, mut values, mut bytes) = (Vec::new(), Vec::new(), 0);
    while let Some(entry) = entries.next_if(|_| keys.len() < ROW_GROUP_ENTRIES && bytes < ROW_GROUP_BYTES) {
        let (key, value) = entry?;
        bytes += key.len() + value.as_ref().map_or(0, String::len);
        keys.push(key);
        values.push(value);
    }
    Ok(vec![Arc::new(StringArray::from(keys)), Arc::new(StringArray::from(values))])
}

fn may_hold(group: &RowGroupMetaData, sorted_keys: &[&str]) -> bool {
    let bounds = group.column(0).statistics().and_then(|bounds| bounds.min_bytes_opt().zip(bounds.max_bytes_opt()));
    bounds.is_none_or(|(min, max)| {
        let first_in_reach = sorted_keys.partition_point(|key| key.as_bytes() < min);
        sorted_keys.get(first_in_reach).is_some_and(|key| key.as_bytes() <= max)
    })
}

fn rows(batch: &RecordBatch) -> impl Iterator<Item = (&str, Option<&str>)> {
    batch.column(0).as_string::<i32>().iter().flatten().zip(batch.column(1).as_string::<i32>())
}

fn owned((key, value): (&str, Option<&str>)) -> Entry {
    (key.to_owned(), value.map(str::to_owned))
}
