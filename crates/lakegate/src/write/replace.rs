//! Finding the rows that meet a write's predicate.

use lakegate_delta::AddFile;
use roaring::RoaringTreemap;

use crate::{
    Result, Table,
    rewrite::{FileScan, RowEdits, answers_for},
    row_filter::RowFilter,
};

/// It is kept from one attempt to commit to the next, so that each file is read once.
#[derive(Default)]
pub struct MatchingRows(FileScan<String, RoaringTreemap>);

impl MatchingRows {
    pub fn find(&mut self, table: &Table, predicate: &str, threads: usize) -> Result<RowEdits> {
        let filter = RowFilter::new(table.handle(), &table.snapshot, predicate)?;
        let found = self.0.update_in_bulk(&table.snapshot, predicate.into(), |files| {
            let may_match = filter.may_match(files)?;
            answers_for(&Vec::from_iter(files.iter().zip(may_match)), threads, |&(file, may_match)| match may_match {
                true => matching(table, file, &filter),
                false => Ok(RoaringTreemap::new()),
            })
        })?;
        let mut edits = RowEdits::default();
        for (file, positions) in found.into_iter().filter(|(_, positions)| !positions.is_empty()) {
            edits.of_file(file).removed.clone_from(positions);
        }
        Ok(edits)
    }
}

fn matching(table: &Table, file: &AddFile, filter: &RowFilter) -> Result<RoaringTreemap> {
    let (mut found, mut positions) = (RoaringTreemap::new(), table.snapshot.live_positions(file)?);
    for batch in table.snapshot.scan_file(file, &filter.columns(), None)? {
        let answers = filter.answers(&batch?)?;
        let rows = answers.iter().zip(&mut positions);
        found.extend(rows.filter(|(matches, _)| *matches == Some(true)).map(|(_, position)| position));
    }
    found.optimize();
    Ok(found)
}
