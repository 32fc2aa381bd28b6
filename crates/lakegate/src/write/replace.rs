//! Finding the rows that meet a write's predicate.

use arrow::array::AsArray;
use lakegate_delta::AddFile;
use lakegate_rules::{DataType, Field, Schema};
use roaring::RoaringTreemap;

use crate::{
    Result, Table, error,
    expressions::{Evaluated, Expression},
    rewrite::{FileScan, RowEdits, answers_for},
};

/// It is kept from one attempt to commit to the next, so that each file is read once.
#[derive(Default)]
pub struct MatchingRows(FileScan<String, RoaringTreemap>);

impl MatchingRows {
    pub fn find(&mut self, table: &Table, predicate: &str, threads: usize) -> Result<RowEdits> {
        let (engine, zone) = (table.engine().require("a predicate")?, table.policy()?.time_zone);
        let expression = engine.expression(predicate, table.schema(), &DataType::Boolean, zone)?;
        let found = self.0.update_in_bulk(&table.snapshot, predicate.into(), |files| {
            let may_match = engine.may_match(predicate, &table.snapshot, files, zone)?;
            answers_for(&Vec::from_iter(files.iter().zip(may_match)), threads, |&(file, may_match)| match may_match {
                true => matching(table, file, predicate, &*expression),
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

/// A row for which the predicate is null does not meet it.
fn matching(table: &Table, file: &AddFile, predicate: &str, expression: &dyn Expression) -> Result<RoaringTreemap> {
    let is_read = |field: &Field| expression.fields().iter().any(|path| path.segments()[0] == field.name);
    let Schema { fields, .. } = table.schema();
    let columns: Vec<_> = (0..fields.len()).filter(|&at| is_read(&fields[at])).collect();
    let (mut found, mut positions) = (RoaringTreemap::new(), table.snapshot.live_positions(file)?);
    for batch in table.snapshot.scan_file(file, &columns, None)? {
        let Evaluated { values, failures } = expression.evaluate(&batch?)?;
        if let Some((_, cause)) = failures.first() {
            return Err(error!(
                QueryFailed,
                "the predicate {predicate} fails on a row of {table}: {cause}",
                predicate,
                table = table.location(),
                cause
            ));
        }
        let rows = values.as_boolean().iter().zip(&mut positions);
        found.extend(rows.filter(|(matches, _)| *matches == Some(true)).map(|(_, position)| position));
    }
    found.optimize();
    Ok(found)
}
