//! Rows that a job does not take yet, because a value that it reads is rescued and would be read as null.

use arrow::array::AsArray;
use lakegate_formats::rescued_paths;
use lakegate_rules::{FieldPath, NameRules, Policy, RESCUED_COLUMN, Schema, is_own_column};
use roaring::RoaringTreemap;

use super::{FileRows, RowReader};
use crate::Result;

/// The fields in which a rescued value holds a row back: those that are read, and the input names that lead to them.
pub fn waits_on(reads: &[FieldPath], policy: &Policy) -> Vec<FieldPath> {
    let aliases = policy.aliases.iter().filter(|alias| reads.iter().any(|read| read.overlaps(&alias.to)));
    let mut paths: Vec<_> = reads.iter().chain(aliases.map(|alias| &alias.from)).cloned().collect();
    paths.retain(|path| !is_own_column(path.name()));
    paths.sort();
    paths.dedup();
    paths
}

/// Whether a row with rescued values at `rescued` waits on one of `fields`.
pub(super) fn waits(rescued: &[FieldPath], fields: &[FieldPath]) -> bool {
    rescued.iter().any(|path| fields.iter().any(|field| field.overlaps(path)))
}

impl RowReader {
    /// Takes out the rows whose rescued values meet `test`, and counts them.
    pub(super) fn hold_back(&self, rows: &mut FileRows, test: impl Fn(&[FieldPath]) -> bool) -> Result<u64> {
        let Some(column) = self.0.schema().field(RESCUED_COLUMN).filter(|_| self.may_have_rescued_values(rows)) else {
            return Ok(0);
        };
        let (mut positions, mut kept, mut held) = (self.positions(rows)?, RoaringTreemap::new(), 0);
        let names = NameRules::default();
        self.read(rows, &Schema::new(vec![column.clone()]), &mut |batch| {
            let Some(rescued) = batch.column(0).as_string_opt::<i32>() else { return Ok(false) };
            for (json, position) in rescued.iter().zip(&mut positions) {
                if json.is_some_and(|json| test(&rescued_paths(json, &names))) {
                    held += 1;
                } else {
                    kept.insert(position);
                }
            }
            Ok(true)
        })?;
        if held > 0 {
            rows.positions = Some(kept);
        }
        Ok(held)
    }

    fn may_have_rescued_values(&self, rows: &FileRows) -> bool {
        rows.earlier.is_some() || crate::rewrite::may_have_rescued_values(&self.0.snapshot, &rows.file)
    }
}
