//! Putting new files in place of old ones, over several attempts to commit.

use std::{collections::HashSet, sync::Mutex};

use arrow::array::RecordBatch;
use lakegate_delta::{AddFile, ChangeFeed, Copier, FileSink, FileWriter, Metadata, Rewritten};
use lakegate_formats::columns::{arrow_schema, reshape_to};

use super::{CompactionPause, FileScan, NewFiles, answers_for, scan::LiveFiles};
use crate::{
    Cause, Error, Result, Table,
    table::has_zoned_partitions,
    threads::{in_parallel, lock},
    transaction::{DataChange, Transaction},
};

/// Turns batches in the table's schema into ones in the new schema.
pub trait Transform: Sync {
    /// It is called each time that a file is rewritten.
    fn for_file(&self, file: &AddFile) -> impl FnMut(RecordBatch) -> Result<Rewritten>;
}

impl<R: Into<Rewritten>, F: Fn(RecordBatch) -> Result<R> + Sync> Transform for F {
    fn for_file(&self, _: &AddFile) -> impl FnMut(RecordBatch) -> Result<Rewritten> {
        |batch| self(batch).map(R::into)
    }
}

/// Rewritten files, kept from one attempt to commit to the next. After losing to an append, only its files are left to do.
#[derive(Default)]
pub struct Rewrites {
    listing: FileScan<(), ()>,
    /// Set by a caller that writes the change data feed itself.
    pub(super) writes_no_feed: bool,
    /// The table's metadata before and after.
    between: Option<[Metadata; 2]>,
    parts: Vec<Part>,
    /// Set once another writer has removed a source, as a compaction does. Merged sources are wasted together, so from
    /// then on each is a part of its own.
    is_contended: bool,
    pause: Option<CompactionPause>,
}

/// Some of the table's files, and those that take their place.
struct Part {
    sources: Vec<AddFile>,
    files: NewFiles,
    /// For the change data feed.
    changes: NewFiles,
}

/// What to rewrite, and into what.
pub struct Rewrite<'a, T> {
    pub table: &'a Table,
    pub files: Vec<AddFile>,
    pub metadata: &'a Metadata,
    pub transform: &'a T,
    pub rows: DataChange,
    pub threads: usize,
}

impl Rewrites {
    /// Puts new files in place of `rewrite.files` in the transaction.
    pub fn replace(&mut self, rewrite: Rewrite<'_, impl Transform>, transaction: &mut Transaction<'_>) -> Result<()> {
        let between = Some([rewrite.table.metadata().clone(), rewrite.metadata.clone()]);
        if self.between != between {
            (self.between, self.parts) = (between, Vec::new());
        }
        let (live, count) = (LiveFiles::of(&rewrite.files), self.parts.len());
        self.parts.retain(|part| part.sources.iter().all(|source| live.has(source)));
        if self.parts.len() < count {
            // An earlier pause has run out, and must end before its successor starts.
            (self.is_contended, self.pause) = (true, None);
            let table = rewrite.table;
            self.pause = table.metadata().auto_compacts().then(|| CompactionPause::start(table.store()));
        }
        let done: HashSet<_> = self.parts.iter().flat_map(|part| &part.sources).map(|source| &source.path).collect();
        let left: Vec<_> = rewrite.files.iter().filter(|file| !done.contains(&file.path)).cloned().collect();
        let has_feed = rewrite.rows == DataChange::Yes && !self.writes_no_feed;
        if self.is_contended {
            let write = |file: &AddFile| Part::write(&rewrite, vec![file.clone()], 1, has_feed);
            self.parts.extend(answers_for(&left, rewrite.threads, write)?);
        } else if !left.is_empty() {
            self.parts.push(Part::write(&rewrite, left, rewrite.threads, has_feed)?);
        }
        for Part { sources, files, changes } in &self.parts {
            transaction.remove(sources.clone(), rewrite.rows);
            transaction.add(files.all().to_vec(), rewrite.rows);
            let commit = &mut transaction.commit;
            commit.changes.extend_from_slice(changes.all());
            commit.covered_by_changes.extend(sources.iter().chain(files.all()).map(|file| file.path.clone()));
        }
        Ok(())
    }

    /// The table's files. After a race lost to appends, it reads only their commits.
    pub(crate) fn all_files(&mut self, table: &Table) -> Result<Vec<AddFile>> {
        let files = self.listing.update(&table.snapshot, (), 1, |_| Ok(()))?;
        Ok(files.into_iter().map(|(file, ())| file.clone()).collect())
    }

    /// Rewrites the whole table in a schema that holds the same values.
    pub(crate) fn cast(
        &mut self,
        table: &Table,
        metadata: &Metadata,
        threads: usize,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let target = arrow_schema(&metadata.schema);
        let transform = |batch| reshape_to(&batch, &target).map_err(|cause| cannot_rewrite(table, cause));
        let files = self.all_files(table)?;
        self.replace(
            Rewrite { table, files, metadata, transform: &transform, rows: DataChange::No, threads },
            transaction,
        )
    }

    pub fn keep(&mut self) {
        self.parts.iter_mut().flat_map(|part| [&mut part.files, &mut part.changes]).for_each(NewFiles::keep);
    }
}

pub(crate) fn cannot_rewrite(table: &Table, cause: impl Into<Cause>) -> Error {
    Error::storage(format!("rewrite {}", table.location()), cause)
}

impl Part {
    fn write(
        rewrite: &Rewrite<'_, impl Transform>,
        sources: Vec<AddFile>,
        threads: usize,
        has_feed: bool,
    ) -> Result<Self> {
        let Rewrite { table, metadata, transform, .. } = *rewrite;
        let zoned = has_zoned_partitions(metadata);
        let (sink, copier) =
            (FileSink::new(table.store(), metadata, zoned), Copier::new(&table.snapshot, &metadata.schema));
        let feed = ChangeFeed::new(table.store(), metadata, zoned).filter(|_| has_feed);
        // Writers pass from file to file, so that small files merge. A large one stays alone, and keeps its bounds.
        let idle = Mutex::new(Vec::new());
        let writers = || lock(&idle);
        let finish = |(writer, changes): (FileWriter, Option<FileWriter>)| {
            writer.finish().and_then(|()| changes.map_or(Ok(()), FileWriter::finish))
        };
        in_parallel(sources.iter().collect(), threads, |file| {
            let new_writers = || (sink.writer(), feed.as_ref().map(ChangeFeed::writer));
            let is_small = file.size < metadata.target_file_bytes() / 2;
            let (mut writer, mut changes) = is_small.then(|| writers().pop()).flatten().unwrap_or_else(new_writers);
            let mut transform = transform.for_file(file);
            copier.copy(file, &mut writer, |before| {
                let after = transform(before.clone())?;
                let feed = feed.as_ref().zip(changes.as_mut());
                feed.map_or(Ok(()), |(feed, changes)| feed.note(changes, &before, &after)).map(|()| after)
            })?;
            if !is_small {
                return finish((writer, changes));
            }
            writers().push((writer, changes));
            Ok(())
        })?;
        in_parallel(std::mem::take(&mut *writers()), threads, finish)?;
        let [mut files, mut changes] = [(); 2].map(|()| NewFiles::new(table.store()));
        files.extend(sink.finish(copier.schema(), threads)?);
        changes.extend(feed.map_or(Ok(Vec::new()), |feed| feed.finish(threads))?);
        Ok(Self { sources, files, changes })
    }
}
