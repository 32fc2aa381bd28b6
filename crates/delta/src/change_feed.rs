//! The change data feed.
//!
//! Its readers take a commit's added files for inserts and its removed files for deletes. That is wrong for rows
//! that were only copied, so a rewrite says in files of its own what really changed.

use std::sync::Arc;

use arrow::{
    array::{RecordBatch, StringArray},
    error::ArrowError,
};
use lakegate_error::{Error, Result};
use lakegate_formats::columns::{arrow_schema, reshape_to};
use lakegate_rules::{DataType, Schema};
use lakegate_store::Store;

use crate::{
    AddFile, ChangeType, Commit, FileSink, FileWriter, Metadata, Rewritten, Snapshot, feature_names::CHANGE_TYPE,
    mapping::unmapped_field,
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

    /// Writes what became of the rows of `before`.
    pub fn note(&self, writer: &mut FileWriter, before: &RecordBatch, after: &Rewritten) -> Result<()> {
        after.changes(before).map_err(failure)?.iter().try_for_each(|(kind, rows)| self.write(writer, *kind, rows))
    }

    pub fn write(&self, writer: &mut FileWriter, kind: ChangeType, rows: &RecordBatch) -> Result<()> {
        let schema = arrow_schema(&self.schema);
        let mut columns = reshape_to(rows, &schema).map_err(failure)?.columns().to_vec();
        columns.pop();
        columns.push(Arc::new(StringArray::new_repeated(kind.name(), rows.num_rows())));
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
    let removed = commit.removes.iter().filter(|it| it.data_change).map(|removal| (&removal.file, ChangeType::Delete));
    let added = commit.adds.iter().filter(|file| file.data_change).map(|file| (file, ChangeType::Insert));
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
