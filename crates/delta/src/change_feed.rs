//! The change data feed.
//!
//! Its readers take a commit's added files for inserts and its removed files for deletes. That is wrong for rows
//! that were only copied, so a rewrite says in files of its own what really changed.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, RecordBatch, StringArray, UInt32Array, make_comparator, new_null_array},
    compute::{SortOptions, take_record_batch},
    datatypes::FieldRef,
    error::ArrowError,
};
use lakegate_error::{Error, Result};
use lakegate_formats::columns::{arrow_schema, reshape_to};
use lakegate_rules::{DataType, RESCUED_COLUMN, Schema};
use lakegate_store::Store;

use crate::{
    AddFile, Commit, FileSink, FileWriter, Metadata, Snapshot, feature_names::CHANGE_TYPE, mapping::unmapped_field,
};

pub const CHANGE_FOLDER: &str = "_change_data";
/// The change files of one commit. They are deleted again unless [`Self::finish`] succeeds.
pub struct ChangeFeed {
    sink: FileSink,
    schema: Arc<Schema>,
}

impl ChangeFeed {
    /// `None` if the table, which will have this metadata, keeps no feed.
    pub fn new(store: &Store, metadata: &Metadata, zoned_partitions: bool) -> Option<Self> {
        metadata.has_change_feed().then(|| {
            let mut schema = metadata.schema.clone();
            schema.fields.push(unmapped_field(CHANGE_TYPE, DataType::String));
            Self {
                sink: FileSink::in_folder(store, metadata, zoned_partitions, CHANGE_FOLDER),
                schema: Arc::new(schema),
            }
        })
    }

    pub fn writer(&self) -> FileWriter {
        self.sink.writer()
    }

    /// `after` has the rows of `before` in the same order: all of them, some updated, or else only some, unchanged.
    pub fn compare(&self, writer: &mut FileWriter, before: &RecordBatch, after: &RecordBatch) -> Result<()> {
        for (kind, rows) in differences(before, after).map_err(failure)? {
            self.write(writer, kind, &rows)?;
        }
        Ok(())
    }

    fn write(&self, writer: &mut FileWriter, kind: &str, rows: &RecordBatch) -> Result<()> {
        let schema = arrow_schema(&self.schema);
        let mut columns = reshape_to(rows, &schema).map_err(failure)?.columns().to_vec();
        columns.pop();
        columns.push(Arc::new(StringArray::new_repeated(kind, rows.num_rows())));
        writer.write(&self.schema, RecordBatch::try_new(schema, columns).map_err(failure)?)
    }

    /// There is always a file, since only that keeps readers from the commit's data files.
    pub fn finish(self, threads: usize) -> Result<Vec<AddFile>> {
        self.sink.finish_with_a_file(&self.schema, threads)
    }
}

/// A reader that finds change files in a commit looks at no others. So these are the change files for the rows that
/// a commit adds and removes beside its rewrite.
pub(crate) fn beside_rewrite(base: &Snapshot, commit: &Commit, metadata: &Metadata) -> Result<Vec<AddFile>> {
    let removed = commit.removes.iter().filter(|it| it.data_change).map(|removal| (&removal.file, "delete"));
    let added = commit.adds.iter().filter(|file| file.data_change).map(|file| (file, "insert"));
    let mut files = removed.chain(added).filter(|(file, _)| !commit.covered_by_changes.contains(&file.path)).peekable();
    let is_needed = !commit.changes.is_empty() && files.peek().is_some();
    let Some(feed) = ChangeFeed::new(base.store(), metadata, commit.zoned_partitions).filter(|_| is_needed) else {
        return Ok(Vec::new());
    };
    let (table, mut writer) = (base.clone().with_metadata(metadata), feed.writer());
    for (file, kind) in files {
        table.read_file(file)?.try_for_each(|batch| feed.write(&mut writer, kind, &batch?))?;
    }
    writer.finish()?;
    feed.finish(1)
}

fn failure(cause: ArrowError) -> Error {
    Error::storage("write the change data feed", cause)
}

fn differences(before: &RecordBatch, after: &RecordBatch) -> Result<Vec<(&'static str, RecordBatch)>, ArrowError> {
    let sources = row_sources(before, after)?;
    let rows = |batch, keep: &dyn Fn(usize) -> bool| {
        let positions = (0..before.num_rows()).filter(|&row| keep(row)).map(|row| row as u32);
        take_record_batch(batch, &UInt32Array::from_iter_values(positions))
    };
    if before.num_rows() != after.num_rows() {
        return Ok(vec![("delete", rows(before, &|row| sources.binary_search(&(row, false)).is_err())?)]);
    }
    let (before, is_updated) = (in_shape_of(before, after)?, |row: usize| sources[row].1);
    Ok(vec![("update_preimage", rows(&before, &is_updated)?), ("update_postimage", rows(after, &is_updated)?)])
}

/// For each row of `after`, where it was in `before` and whether it has been updated. A rewrite either keeps all
/// rows or updates none.
pub(crate) fn row_sources(before: &RecordBatch, after: &RecordBatch) -> Result<Vec<(usize, bool)>, ArrowError> {
    let rows = 0..before.num_rows();
    if before.num_rows() == after.num_rows() {
        let is_same = row_equality(&in_shape_of(before, after)?, after)?;
        return Ok(rows.map(|row| (row, !is_same(row, row))).collect());
    }
    let is_same = row_equality(&reshape_to(before, after.schema_ref())?, after)?;
    let mut left = (0..after.num_rows()).peekable();
    Ok(rows.filter(|&old| left.next_if(|&new| is_same(old, new)).is_some()).map(|old| (old, false)).collect())
}

fn row_equality(a: &RecordBatch, b: &RecordBatch) -> Result<impl Fn(usize, usize) -> bool + use<>, ArrowError> {
    let columns = a.columns().iter().zip(b.columns()).filter(|(a, b)| !Arc::ptr_eq(a, b));
    let columns = columns.map(|(a, b)| make_comparator(a, b, SortOptions::default()));
    let columns = columns.collect::<Result<Vec<_>, _>>()?;
    Ok(move |a, b| columns.iter().all(|compare| compare(a, b).is_eq()))
}

/// A column that was renamed or given another type holds the values that it did, so it changes no row.
fn in_shape_of(before: &RecordBatch, after: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let earlier = |(field, new): (&FieldRef, &ArrayRef)| match before.column_by_name(field.name()) {
        Some(old) if old.data_type() == new.data_type() => old.clone(),
        None if field.name() == RESCUED_COLUMN => new_null_array(new.data_type(), new.len()),
        _ => new.clone(),
    };
    RecordBatch::try_new(after.schema(), after.schema_ref().fields().iter().zip(after.columns()).map(earlier).collect())
}
