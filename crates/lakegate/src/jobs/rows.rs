//! Some rows of a table's files, old or new, read in today's schema.

use arrow::array::RecordBatch;
use lakegate_delta::{AddFile, Snapshot};
use lakegate_formats::columns::reshape;
use lakegate_rules::{Action, Schema, diff};
use roaring::RoaringTreemap;

use crate::{
    Result, Table,
    changes::renames,
    ledger::DroppedValues,
    rewrite::{Conversion, cannot_rewrite},
};

#[derive(Debug, Clone)]
pub struct FileRows {
    pub file: AddFile,
    /// With none, all that the file's deletion vector leaves.
    pub positions: Option<RoaringTreemap>,
    /// The commit that added or removed them.
    pub version: u64,
    /// The last version under whose schema the file is right, if today's is not.
    pub(super) earlier: Option<Snapshot>,
}

impl FileRows {
    pub(super) fn whole(file: AddFile, version: u64) -> Self {
        Self { file, positions: None, version, earlier: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.positions.as_ref().is_some_and(RoaringTreemap::is_empty)
    }
}

/// Reads [`FileRows`] of one table.
#[derive(Debug, Clone)]
pub struct RowReader(pub(super) Table);

impl RowReader {
    /// Gives `take` each batch of these top-level columns, until it says that it wants no more.
    pub fn read(
        &self,
        rows: &FileRows,
        columns: &Schema,
        take: &mut dyn FnMut(RecordBatch) -> Result<bool>,
    ) -> Result<bool> {
        let earlier = rows.earlier.as_ref().map(|snapshot| Table { snapshot: snapshot.clone(), ..self.0.clone() });
        let conversion = earlier.as_ref().map(|earlier| self.conversion(earlier, columns)).transpose()?;
        let (snapshot, stored) = earlier.as_ref().map_or((&self.0.snapshot, columns), |it| (&it.snapshot, it.schema()));
        let batches = match &rows.positions {
            Some(positions) => snapshot.read_positions(&rows.file, stored, positions)?,
            None => snapshot.read_columns(&rows.file, stored, None)?,
        };
        for batch in batches {
            let batch = match &conversion {
                Some(conversion) => {
                    reshape(&conversion.apply(batch?)?, columns).map_err(|cause| cannot_rewrite(&self.0, cause))?
                }
                None => batch?,
            };
            if !take(batch)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Only the wanted columns change their types, so that no other can stand in the way.
    fn conversion<'a>(&self, earlier: &'a Table, columns: &Schema) -> Result<Conversion<'a>> {
        let (mut changes, renamed) = renames(&self.0, &earlier.snapshot, &self.0.snapshot)?;
        let retypes = diff(&renamed, columns).into_iter().filter(|it| matches!(it.action, Action::Retype { .. }));
        changes.extend(retypes);
        Conversion::new(earlier, &changes, DroppedValues::Lost)
    }

    /// The position of each row that [`Self::read`] gives.
    pub(super) fn positions(&self, rows: &FileRows) -> Result<Box<dyn Iterator<Item = u64>>> {
        Ok(match &rows.positions {
            Some(positions) => Box::new(positions.clone().into_iter()),
            None => Box::new(self.0.snapshot.live_positions(&rows.file)?),
        })
    }
}
