//! Counting the values that dropping fields would lose.

use arrow::{
    array::{Array, AsArray},
    datatypes::DataType,
};
use lakegate_rules::{Action, Change, FieldPath, ValueCount};

use super::FileScan;
use crate::{Result, Table, changes::path_before};

/// Reads each file once, however often it is asked.
#[derive(Default)]
pub struct DropCounter(FileScan<Vec<FieldPath>, Vec<u64>>);

impl DropCounter {
    pub fn count(&mut self, table: &Table, changes: &[Change], threads: usize) -> Result<Vec<ValueCount>> {
        let drops =
            changes.iter().enumerate().filter(|(_, change)| matches!(change.action, Action::Drop { into: None, .. }));
        let path_today = |(position, drop): (usize, &Change)| {
            changes[..position].iter().rfold(drop.path.clone(), |path, earlier| path_before(&path, earlier))
        };
        let paths: Vec<_> = drops.map(path_today).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let files = self.0.update(&table.snapshot, paths.clone(), threads, |file| {
            let mut counts = vec![0; paths.len()];
            for batch in table.snapshot.read_file(file)? {
                let batch = batch?;
                for (path, count) in paths.iter().zip(&mut counts) {
                    let Some((column, inner)) = path.segments().split_first() else { continue };
                    *count += batch.column_by_name(column).map_or(0, |array| count_values(array, inner));
                }
            }
            Ok(counts)
        })?;
        let totals = (0..paths.len()).map(|at| files.iter().map(|(_, counts)| counts[at]).sum::<u64>());
        let counts = paths.iter().cloned().zip(totals).map(|(path, count)| ValueCount { path, count });
        Ok(counts.filter(|it| it.count > 0).collect())
    }
}

/// A file's reader gives null fields under a null struct, and no items under a null array.
fn count_values(array: &dyn Array, path: &[String]) -> u64 {
    let Some((segment, rest)) = path.split_first() else { return (array.len() - array.null_count()) as u64 };
    let inner = match array.data_type() {
        DataType::Struct(_) => array.as_struct().column_by_name(segment),
        DataType::List(_) => Some(array.as_list::<i32>().values()),
        DataType::Map(..) => Some(array.as_map().values()),
        _ => None,
    };
    inner.map_or(0, |inner| count_values(inner, rest))
}
