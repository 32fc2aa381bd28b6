//! Rows by their position in a file, which counts the deleted rows too.

use std::ops::Range;

use lakegate_error::Result;
use lakegate_rules::Schema;
use roaring::RoaringTreemap;

use crate::{AddFile, FileBatches, Snapshot, scan::Selected};

/// One row group, which a thread can scan alone.
#[derive(Debug, Clone)]
pub struct RowGroup {
    pub index: usize,
    pub positions: Range<u64>,
}

impl Snapshot {
    /// The positions that the file's deletion vector takes out.
    pub fn deleted_positions(&self, file: &AddFile) -> Result<RoaringTreemap> {
        Ok(file.deletion_vector.as_ref().map(|vector| vector.read(self.store())).transpose()?.unwrap_or_default())
    }

    /// The position of each row that [`Self::read_file`] gives.
    pub fn live_positions(&self, file: &AddFile) -> Result<impl Iterator<Item = u64> + Send + use<>> {
        let deleted = self.deleted_positions(file)?;
        Ok((0..).filter(move |position| !deleted.contains(*position)))
    }

    pub fn row_groups(&self, file: &AddFile) -> Result<Vec<RowGroup>> {
        let (footer, mut end) = (self.footer(file)?, 0);
        let group = |(index, group): (usize, &parquet::file::metadata::RowGroupMetaData)| {
            let start = end;
            end += group.num_rows() as u64;
            RowGroup { index, positions: start..end }
        };
        Ok(footer.metadata().row_groups().iter().enumerate().map(group).collect())
    }

    /// These columns of every row in the group, the deleted ones included.
    pub fn read_row_group(&self, file: &AddFile, columns: &Schema, group: &RowGroup) -> Result<FileBatches> {
        self.read_selected(file, columns, Some(group.index..group.index + 1), Selected::Stored)
    }

    /// These columns of the rows at `positions`, in order.
    pub fn read_positions(&self, file: &AddFile, columns: &Schema, positions: &RoaringTreemap) -> Result<FileBatches> {
        self.read_selected(file, columns, None, Selected::At(positions))
    }
}
