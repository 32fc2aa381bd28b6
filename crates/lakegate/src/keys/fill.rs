//! Gives a new row the values that its change did not carry, from an earlier version of the row.

use std::{collections::BTreeMap, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt64Array},
    compute::{interleave, take},
};
use lakegate_formats::with_rescued_from;
use lakegate_rules::{FieldPath, NameRules, RESCUED_COLUMN};

use super::{
    merge::{Merge, merge_failure},
    versions::RowAddress,
};
use crate::Result;

/// The value of one column in one new row.
pub struct Loan<'a> {
    pub row: usize,
    /// The table need not have it, since the value may have been rescued.
    pub column: &'a str,
    /// A staged row.
    pub from: RowAddress,
}

/// For each row of a column, one of these arrays and a place in it.
type Mix = (Vec<ArrayRef>, Vec<(usize, usize)>);

/// `staged` gives a batch that lends values, in the table's columns.
pub fn fill(
    columns: &mut [ArrayRef],
    mut loans: Vec<Loan<'_>>,
    merge: &Merge<'_>,
    staged: impl Fn(u32) -> Result<RecordBatch>,
) -> Result<()> {
    if loans.is_empty() {
        return Ok(());
    }
    let (names, mut mixes) = (NameRules::new(merge.policy, &[]), BTreeMap::<usize, Mix>::new());
    let mut rescued = merge.schema.position(RESCUED_COLUMN).and_then(|at| {
        Some((at, Vec::from_iter(columns[at].as_string_opt::<i32>()?.iter().map(|json| json.map(String::from)))))
    });
    loans.sort_unstable_by_key(|loan| (loan.from.part, loan.column));
    for loans in loans.chunk_by(|one, other| one.from.part == other.from.part) {
        let lender = staged(loans[0].from.part)?;
        for loans in loans.chunk_by(|one, other| one.column == other.column) {
            let positions = UInt64Array::from_iter_values(loans.iter().map(|loan| loan.from.position));
            let lent = |at| take(lender.column(at), &positions, None).map_err(merge_failure);
            if let Some(at) = merge.schema.position(loans[0].column) {
                let own = || (vec![columns[at].clone()], (0..columns[at].len()).map(|row| (0, row)).collect());
                let (arrays, picks) = mixes.entry(at).or_insert_with(own);
                loans.iter().enumerate().for_each(|(place, loan)| picks[loan.row] = (arrays.len(), place));
                arrays.push(lent(at)?);
            }
            let Some((at, own)) = &mut rescued else { continue };
            for (Loan { row, column, .. }, other) in loans.iter().zip(lent(*at)?.as_string::<i32>()) {
                own[*row] = with_rescued_from(own[*row].as_deref(), other, &names, &FieldPath::of(column));
            }
        }
    }
    for (at, (arrays, picks)) in mixes {
        columns[at] = interleave(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)), &picks).map_err(merge_failure)?;
    }
    if let Some((at, values)) = rescued {
        columns[at] = Arc::new(StringArray::from(values));
    }
    Ok(())
}
