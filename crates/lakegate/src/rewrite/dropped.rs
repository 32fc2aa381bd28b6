//! Counting the values that dropping fields would lose.

use std::fmt;

use arrow::{
    array::{Array, AsArray},
    datatypes::DataType,
};
use lakegate_rules::{Action, Change, FieldPath};

use super::FileScan;
use crate::{
    Result, Table,
    changes::path_before,
    words::{counted, listed},
};

/// The fields that some changes drop though they have values, and how many each has.
pub struct Dropped(Vec<(FieldPath, u64)>);

/// Reads each file once, however often it is asked.
#[derive(Default)]
pub struct DropCounter(FileScan<Vec<FieldPath>, Vec<u64>>);

impl DropCounter {
    pub fn count(&mut self, table: &Table, changes: &[Change], threads: usize) -> Result<Dropped> {
        let drops = changes.iter().enumerate().filter(|(_, change)| matches!(change.action, Action::Drop { .. }));
        let path_today = |(position, drop): (usize, &Change)| {
            changes[..position].iter().rfold(drop.path.clone(), |path, earlier| path_before(&path, earlier))
        };
        let paths: Vec<_> = drops.map(path_today).collect();
        if paths.is_empty() {
            return Ok(Dropped(Vec::new()));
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
        Ok(Dropped(paths.iter().cloned().zip(totals).filter(|(_, count)| *count > 0).collect()))
    }
}

impl Dropped {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn spare(&mut self, kept: &FieldPath) {
        self.0.retain(|(path, _)| path != kept);
    }
}

impl fmt::Display for Dropped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|(path, count)| format!("{} in {path}", counted(*count, "value")));
        out.write_str(&listed(&each.collect::<Vec<_>>()))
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
