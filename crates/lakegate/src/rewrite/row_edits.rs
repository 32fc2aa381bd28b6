//! Taking single rows out of a table: by dropping their file, by a deletion vector, or by a rewrite.

use arrow::{
    array::{BooleanArray, BooleanBufferBuilder, RecordBatch},
    compute::{filter_record_batch, not},
    datatypes::SchemaRef,
};
use indexmap::IndexMap;
use lakegate_delta::{AddFile, ChangeFeed, ChangeType, Metadata, Rewritten, write_deletion_vectors};
use lakegate_formats::{
    columns::{arrow_schema, reshape_to},
    rescued_waiting,
};
use lakegate_rules::Waiting;
use roaring::RoaringTreemap;

use super::{NewFiles, Rewrite, Rewrites, Transform, answers_for, cannot_rewrite};
use crate::{
    Result, Table,
    transaction::{DataChange, Transaction},
};

const DELETION_VECTORS: &str = "delta.enableDeletionVectors";

/// The rows that leave the table, by their file's path.
#[derive(Debug, Clone, Default)]
pub struct RowEdits(IndexMap<String, FileEdit>);

#[derive(Debug, Clone)]
pub struct FileEdit {
    pub file: AddFile,
    pub removed: RoaringTreemap,
    /// Those of them that a new row takes the place of.
    pub updated: RoaringTreemap,
}

impl RowEdits {
    pub fn of_file(&mut self, file: &AddFile) -> &mut FileEdit {
        let index = self.0.get_index_of(&file.path).unwrap_or_else(|| {
            let (removed, updated) = Default::default();
            self.0.insert_full(file.path.clone(), FileEdit { file: file.clone(), removed, updated }).0
        });
        &mut self.0[index]
    }

    pub fn get(&self, file: &AddFile) -> Option<&FileEdit> {
        self.0.get(&file.path)
    }

    pub fn files(&self) -> impl Iterator<Item = &FileEdit> {
        self.0.values().filter(|edit| !edit.removed.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.files().next().is_none()
    }

    pub fn deleted_rows(&self) -> u64 {
        self.files().map(|edit| edit.removed.len() - edit.updated.len()).sum()
    }

    /// Whether readers of the change data feed would misread the commit's own files.
    pub fn needs_feed(&self) -> bool {
        self.files().any(|edit| !edit.updated.is_empty() || edit.rows_left() != Some(0))
    }
}

impl FileEdit {
    fn rows_left(&self) -> Option<u64> {
        Some(self.file.num_records()?.saturating_sub(self.file.deleted_rows() + self.removed.len()))
    }

    /// A file that is mostly deleted would only slow its readers.
    fn suits_a_vector(&self) -> bool {
        self.rows_left().zip(self.file.num_records()).is_some_and(|(left, stored)| left * 2 >= stored)
    }
}

/// One attempt's edits, and the table as it will be.
pub struct Editing<'a> {
    pub table: &'a Table,
    pub edits: &'a RowEdits,
    pub metadata: &'a Metadata,
    /// Whether that metadata needs every file that stays to be rewritten.
    pub recasts: bool,
    pub feed: Option<&'a ChangeFeed>,
    pub threads: usize,
}

/// The files that edits lead to. Rewritten ones are kept from one attempt to commit to the next.
#[derive(Default)]
pub struct EditedFiles {
    pub rewrites: Rewrites,
    /// What those were rewritten for, and the files that were rewritten with no edit.
    earlier: (RowEdits, Vec<String>),
    vectors: Option<NewFiles>,
}

impl EditedFiles {
    pub fn apply(&mut self, editing: &Editing<'_>, transaction: &mut Transaction<'_>) -> Result<()> {
        let &Editing { table, edits, metadata, recasts, threads, .. } = editing;
        let waiting = answers_for(&Vec::from_iter(edits.files()), threads, |edit| editing.note_removed(edit))?;
        waiting.iter().for_each(|waiting| transaction.ledger.intake.rescued.subtract(waiting));
        transaction.commit.covered_by_changes.extend(edits.files().map(|edit| edit.file.path.clone()));
        let takes_vectors = metadata.is_enabled(DELETION_VECTORS) && !recasts;
        let (mut marked, mut files) = (Vec::new(), Vec::new());
        for edit @ FileEdit { file, removed, .. } in edits.files() {
            if edit.rows_left() == Some(0) {
                transaction.remove([file.clone()], DataChange::Yes);
            } else if takes_vectors && edit.suits_a_vector() {
                transaction.remove([file.clone()], DataChange::Yes);
                marked.push((file.clone(), table.snapshot.deleted_positions(file)? | removed));
            } else {
                files.push(file.clone());
            }
        }
        self.vectors = None;
        if !marked.is_empty() {
            let (path, files) = write_deletion_vectors(table.store(), marked)?;
            self.vectors.insert(NewFiles::new(table.store())).extend(vec![AddFile { path, ..AddFile::default() }]);
            transaction.add(files, DataChange::Yes);
        }
        let mut unedited = if recasts { self.rewrites.all_files(table)? } else { Vec::new() };
        unedited.retain(|file| edits.get(file).is_none_or(|edit| edit.removed.is_empty()));
        self.forget_rewrites_unless_for(edits, &unedited);
        files.extend(unedited);
        let transform = &Removal { table, edits, target: arrow_schema(&metadata.schema) };
        self.rewrites.writes_no_feed = true;
        self.rewrites
            .replace(Rewrite { table, files, metadata, transform, rows: DataChange::Yes, threads }, transaction)
    }

    /// Rewrites every file, and takes out no row.
    pub fn recast(
        &mut self,
        table: &Table,
        metadata: &Metadata,
        threads: usize,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let files = self.rewrites.all_files(table)?;
        self.vectors = None;
        self.forget_rewrites_unless_for(&RowEdits::default(), &files);
        self.rewrites.cast(table, metadata, threads, transaction)
    }

    /// Deletes what earlier attempts wrote, when this one edits nothing.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    /// A file that was rewritten can be used again only if it loses the same rows.
    fn forget_rewrites_unless_for(&mut self, edits: &RowEdits, unedited: &[AddFile]) {
        let now = (edits.clone(), unedited.iter().map(|file| file.path.clone()).collect());
        let (earlier, earlier_unedited) = std::mem::replace(&mut self.earlier, now);
        let differs = |edit: &FileEdit| match earlier.get(&edit.file) {
            Some(before) => before.removed != edit.removed,
            None => earlier_unedited.contains(&edit.file.path),
        };
        if edits.files().any(differs) || unedited.iter().any(|file| earlier.get(file).is_some()) {
            self.rewrites = Rewrites::default();
        }
    }

    /// Call it once a commit names the files, or may.
    pub fn keep(&mut self) {
        self.rewrites.keep();
        self.vectors.iter_mut().for_each(NewFiles::keep);
    }
}

impl Editing<'_> {
    /// Puts a file's removed rows in the change data feed, and says what their rescued values were waiting for.
    fn note_removed(&self, FileEdit { file, removed, updated }: &FileEdit) -> Result<Waiting> {
        let (table, mut waiting) = (self.table, Waiting::default());
        let counts_rescued = table.ledger.intake.rescued != waiting;
        if self.feed.is_none() && !counts_rescued {
            return Ok(waiting);
        }
        let (mut positions, mut feed) = (removed.iter(), self.feed.map(|feed| (feed, feed.writer())));
        for rows in table.snapshot.read_positions(file, table.schema(), removed)? {
            let rows = rows?;
            if counts_rescued {
                waiting.merge(&rescued_waiting(&rows, table.schema()));
            }
            let Some((feed, writer)) = &mut feed else { continue };
            let positions = positions.by_ref().take(rows.num_rows());
            let is_updated: BooleanArray = positions.map(|position| Some(updated.contains(position))).collect();
            let failure = |cause| cannot_rewrite(table, cause);
            let is_deleted = not(&is_updated).map_err(failure)?;
            for (kind, wanted) in [(ChangeType::UpdatePreimage, is_updated), (ChangeType::Delete, is_deleted)] {
                feed.write(writer, kind, &filter_record_batch(&rows, &wanted).map_err(failure)?)?;
            }
        }
        feed.map_or(Ok(()), |(_, writer)| writer.finish()).map(|()| waiting)
    }
}

struct Removal<'a> {
    table: &'a Table,
    edits: &'a RowEdits,
    target: SchemaRef,
}

impl Removal<'_> {
    /// The places of a file's removed rows among those that it is read as, last first.
    fn places(&self, file: &AddFile) -> Result<Vec<u64>> {
        let Some(edit) = self.edits.get(file) else { return Ok(Vec::new()) };
        let deleted = self.table.snapshot.deleted_positions(file)?;
        Ok(edit.removed.iter().rev().map(|position| position - deleted.rank(position)).collect())
    }
}

impl Transform for Removal<'_> {
    fn for_file(&self, file: &AddFile) -> impl FnMut(RecordBatch) -> Result<Rewritten> {
        let (mut places, mut start) = (self.places(file), 0);
        move |batch| {
            let (places, end) = (places.as_mut().map_err(|error| error.clone())?, start + batch.num_rows() as u64);
            let mut kept = BooleanBufferBuilder::new(batch.num_rows());
            kept.append_n(batch.num_rows(), true);
            while let Some(place) = places.pop_if(|place| *place < end) {
                kept.set_bit((place - start) as usize, false);
            }
            start = end;
            let kept = BooleanArray::new(kept.finish(), None);
            let rows = filter_record_batch(&batch, &kept).and_then(|rows| reshape_to(&rows, &self.target));
            Ok(Rewritten::Filtered { rows: rows.map_err(|cause| cannot_rewrite(self.table, cause))?, kept })
        }
    }
}
