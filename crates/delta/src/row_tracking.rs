//! Row tracking: fresh ids for new rows, and the old ones for rows that are copied.

use std::{collections::HashSet, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch},
    datatypes::Int64Type,
};
use lakegate_error::{Error, Result};
use lakegate_formats::columns::arrow_schema;
use lakegate_rules::{DataType, Field, Schema};

use roaring::RoaringTreemap;

use crate::{
    AddFile, Commit, FileWriter, Rewritten, Snapshot,
    actions::Domain,
    domains,
    feature_names::{COLUMNS, ENABLED, SUSPENDED},
    mapping::unmapped_field,
};

/// Numbers the rows of the commit's files. Switching the feature on numbers those already in the table too.
/// Returns the new high-water mark.
pub(crate) fn assign(base: Option<&Snapshot>, commit: &mut Commit) -> Result<Option<Domain>> {
    let is_set = |key| commit.metadata_after(base).is_some_and(|metadata| metadata.is_enabled(key));
    if is_set(SUSPENDED) {
        return Ok(None);
    }
    if let Some(base) = base.filter(|base| is_set(ENABLED) && !base.metadata().is_enabled(ENABLED)) {
        let removed: HashSet<_> = commit.removes.iter().map(|removal| &removal.file.path).collect();
        let staying =
            base.files()?.into_iter().filter(|file| file.base_row_id.is_none() && !removed.contains(&file.path));
        commit.adds.extend(staying.map(|file| AddFile { data_change: false, ..file }));
    }
    let first = base.map_or(Ok(0), |base| domains::next_row_id(base.domains(), base.store().location()))?;
    let mut next = first;
    for file in commit.adds.iter_mut().filter(|file| file.base_row_id.is_none()) {
        let rows = base.map_or(Ok(file.num_records().unwrap_or(0)), |base| base.stored_rows(file))?;
        file.base_row_id = Some(next);
        file.default_row_commit_version = Some(base.map_or(0, |base| base.version() as i64 + 1));
        next += rows as i64;
    }
    Ok((next > first).then(|| domains::row_ids_used_below(next)))
}

/// Copies rows into new files, with their ids if the table tracks rows.
pub struct Copier<'a> {
    snapshot: &'a Snapshot,
    /// Each ends with the two hidden columns, if there are any.
    read: Schema,
    written: Arc<Schema>,
}

impl<'a> Copier<'a> {
    pub fn new(snapshot: &'a Snapshot, target: &Schema) -> Self {
        let metadata = snapshot.metadata();
        let column = |(key, _): &(&str, &str)| Some(unmapped_field(metadata.property(key)?, DataType::Long));
        let hidden: Option<Vec<Field>> = COLUMNS.iter().map(column).collect();
        let hidden = hidden.filter(|_| metadata.is_enabled(ENABLED)).unwrap_or_default();
        let extended = |schema: &Schema| Schema::new([&schema.fields[..], &hidden].concat());
        Self { snapshot, read: extended(&metadata.schema), written: Arc::new(extended(target)) }
    }

    /// The schema of the new files.
    pub fn schema(&self) -> &Schema {
        &self.written
    }

    /// The ids of the rows at these positions, in order. None if the table tracks no rows.
    pub fn row_ids(&self, file: &AddFile, positions: &RoaringTreemap) -> Result<Option<Vec<Option<i64>>>> {
        let Some(column) = self.read.fields.get(self.snapshot.metadata().schema.fields.len()) else { return Ok(None) };
        let (mut ids, mut at) = (Vec::new(), positions.iter());
        for batch in self.snapshot.read_positions(file, &Schema::new(vec![column.clone()]), positions)? {
            let batch = batch?;
            let stored = batch.column(0).as_primitive::<Int64Type>().iter().zip(&mut at);
            ids.extend(stored.map(|(id, at)| id.or(file.base_row_id.map(|base| base + at as i64))));
        }
        Ok(Some(ids))
    }

    /// `transform` turns a batch in the table's schema into one in the target's.
    pub fn copy(
        &self,
        file: &AddFile,
        writer: &mut FileWriter,
        mut transform: impl FnMut(RecordBatch) -> Result<Rewritten>,
    ) -> Result<()> {
        let mut batches = self.snapshot.read_columns(file, &self.read, None)?;
        let visible: Vec<_> = (0..self.snapshot.metadata().schema.fields.len()).collect();
        if visible.len() == self.read.fields.len() {
            return batches.try_for_each(|batch| writer.write(&self.written, transform(batch?)?.into_rows()));
        }
        let location = self.snapshot.store().location();
        let failure = |cause| Error::storage(format!("rewrite {location}"), cause);
        let (deleted, schema) = (batches.deleted.clone(), arrow_schema(&self.written));
        let mut positions = (0_i64..).filter(|&position| !deleted.contains(position as u64));
        batches.try_for_each(|batch| {
            let batch = batch?;
            let before = batch.project(&visible).map_err(failure)?;
            let rows = transform(before.clone())?;
            let stored = |at: usize| batch.column(visible.len() + at).as_primitive::<Int64Type>().iter();
            let ids = stored(0).zip(&mut positions).map(|(id, at)| id.or(file.base_row_id.map(|base| base + at)));
            let versions = stored(1).map(|version| version.or(file.default_row_commit_version));
            let (ids, versions): (Vec<_>, Vec<_>) = (ids.collect(), versions.collect());
            let sources = rows.sources(&before).map_err(failure)?;
            // A row that was updated takes the version of the new commit.
            let version = |&(at, is_updated): &(usize, bool)| versions[at].filter(|_| !is_updated);
            let hidden: [ArrayRef; 2] = [
                Arc::new(Int64Array::from_iter(sources.iter().map(|(at, _)| ids[*at]))),
                Arc::new(Int64Array::from_iter(sources.iter().map(version))),
            ];
            let batch = RecordBatch::try_new(schema.clone(), [rows.into_rows().columns(), &hidden].concat());
            writer.write(&self.written, batch.map_err(failure)?)
        })
    }
}
