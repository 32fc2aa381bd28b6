//! Finds the stored rows whose keys a write may touch.

use std::sync::Mutex;

use arrow::{
    array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, Scalar, UInt32Array},
    compute::{SortOptions, kernels::cmp, sort_to_indices, take, take_record_batch},
    error::ArrowError,
};
use lakegate_delta::{AddFile, RowGroup};
use lakegate_rules::{Field, ORDER_COLUMN, Schema};
use roaring::RoaringTreemap;

use super::{
    digest::{Columns, KeyFilter, Values},
    order::{Mark, Order},
    spill::{Buckets, Sorted},
    versions::{Kind, RowAddress, Version},
};
use crate::{
    Result, Table,
    rewrite::{answers_for, cannot_rewrite},
    threads::{in_parallel, lock},
};

/// The least and the greatest value of each key column among a write's changes.
#[derive(Default)]
pub struct KeyRange(Mutex<Vec<[ArrayRef; 2]>>);

impl KeyRange {
    pub fn widen(&self, values: &Values) -> Result<(), ArrowError> {
        let end = |array: &ArrayRef, descending| {
            let first = sort_to_indices(array, Some(SortOptions { descending, nulls_first: false }), Some(1))?;
            take(array, &first, None)
        };
        for (column, array) in values.arrays.iter().enumerate().filter(|(_, array)| !array.is_empty()) {
            let (least, greatest) = (end(array, false)?, end(array, true)?);
            let known = &mut *lock(&self.0);
            let Some([min, max]) = known.get_mut(column) else {
                known.push([least, greatest]);
                continue;
            };
            if cmp::lt(&least, min)?.true_count() > 0 {
                *min = least;
            }
            if cmp::gt(&greatest, max)?.true_count() > 0 {
                *max = greatest;
            }
        }
        Ok(())
    }

    /// For each file, whether its statistics leave room for one of the keys.
    pub fn may_be_in(&self, table: &Table, key: &Columns, files: &[AddFile]) -> Vec<bool> {
        let mut may = vec![true; files.len()];
        for (field, [min, max]) in key.schema.fields.iter().zip(&*lock(&self.0)) {
            let Some(bounds) = table.snapshot.column_bounds(files, &field.name) else { continue };
            // These fail, and so rule out nothing, if the write widens the column.
            let outside = [cmp::lt(&bounds.max, &Scalar::new(min)), cmp::gt(&bounds.min, &Scalar::new(max))];
            for outside in outside.iter().flatten().map(BooleanArray::iter) {
                may.iter_mut().zip(outside).for_each(|(may, outside)| *may &= outside != Some(true));
            }
        }
        may
    }
}

pub struct Probe<'a> {
    pub table: &'a Table,
    pub key: &'a Columns,
    pub sequence: Option<&'a Columns>,
    /// None to take the key of every row, and nothing else.
    pub filter: Option<&'a KeyFilter>,
    pub threads: usize,
}

/// A file to look in.
pub struct Candidate<'a> {
    pub part: u32,
    pub file: &'a AddFile,
    /// Rows that the write has taken out already.
    pub gone: Option<&'a RoaringTreemap>,
}

impl Probe<'_> {
    /// Puts the rows in `versions`, and gives the address of one that has no key, if it met any.
    pub fn run(&self, files: &[Candidate<'_>], versions: &Buckets) -> Result<Option<RowAddress>> {
        let snapshot = &self.table.snapshot;
        let opened = answers_for(files, self.threads.max(snapshot.store().calls_at_once()), |candidate| {
            let mut gone = snapshot.deleted_positions(candidate.file)?;
            candidate.gone.into_iter().for_each(|more| gone |= more);
            Ok((snapshot.row_groups(candidate.file)?, gone))
        })?;
        let groups = files.iter().zip(&opened);
        let tasks = groups.flat_map(|(file, (groups, gone))| groups.iter().map(move |group| (file, group, gone)));
        let (columns, keyless) = (self.columns(), Mutex::new(None));
        in_parallel(tasks.collect(), self.threads, |(file, group, gone)| {
            let found = self.scan(file, &columns, group, gone, versions)?;
            found.into_iter().for_each(|address| *lock(&keyless) = Some(address));
            Ok(())
        })?;
        Ok(*lock(&keyless))
    }

    fn columns(&self) -> Schema {
        let is_read = |field: &&Field| {
            let is_in = |columns: &Columns| columns.schema.field(&field.name).is_some();
            is_in(self.key) || self.sequence.is_some_and(is_in) || (self.filter.is_some() && field.name == ORDER_COLUMN)
        };
        Schema::new(self.table.schema().fields.iter().filter(is_read).cloned().collect())
    }

    fn scan(
        &self,
        file: &Candidate<'_>,
        columns: &Schema,
        group: &RowGroup,
        gone: &RoaringTreemap,
        versions: &Buckets,
    ) -> Result<Option<RowAddress>> {
        let (mut start, mut records, mut keyless) = (group.positions.start, Sorted::default(), None);
        for (count, batch) in self.table.snapshot.read_row_group(file.file, columns, group)?.enumerate() {
            let batch = batch?;
            let first = RowAddress { part: file.part, position: start };
            let found = self.sort(&batch, first, gone, &mut records);
            keyless = keyless.or(found.map_err(|cause| cannot_rewrite(self.table, cause))?);
            start += batch.num_rows() as u64;
            if count % 8 == 7 {
                versions.add(&mut records)?;
            }
        }
        versions.add(&mut records).map(|()| keyless)
    }

    fn sort(
        &self,
        batch: &RecordBatch,
        first: RowAddress,
        gone: &RoaringTreemap,
        records: &mut Sorted,
    ) -> Result<Option<RowAddress>, ArrowError> {
        let address = |row: u32| RowAddress { position: first.position + u64::from(row), ..first };
        let keys = self.key.values_in(batch)?;
        let digests = self.key.digests(&keys)?;
        let may_match = |row: &u32| self.filter.is_none_or(|filter| filter.may_have(digests[*row as usize]));
        let rows = (0..batch.num_rows() as u32).filter(may_match).filter(|row| !gone.contains(address(*row).position));
        let (rows, keyless): (Vec<_>, Vec<_>) = rows.partition(|row| keys.is_complete(*row as usize));
        if !rows.is_empty() {
            let found = take_record_batch(batch, &UInt32Array::from(rows.clone()))?;
            let orders = found.column_by_name(ORDER_COLUMN).and_then(|column| column.as_string_opt::<i32>());
            let sequences = self.sequence.map(|columns| Sequences::of(columns, &found)).transpose()?;
            for (at, row) in rows.into_iter().enumerate() {
                let text = orders.filter(|orders| orders.is_valid(at)).map(|orders| orders.value(at));
                let (order, carried) = text.map(Order::parse).unwrap_or_default();
                let order = Order { sequence: sequences.as_ref().and_then(|it| it.get(at)), ..order };
                Version { key: digests[row as usize], kind: Kind::Stored, address: address(row), order, carried }
                    .put(records);
            }
        }
        Ok(keyless.first().copied().map(address))
    }
}

/// The sequence of each row of a batch.
pub struct Sequences(Values, Option<arrow::row::Rows>);

impl Sequences {
    pub fn of(columns: &Columns, batch: &RecordBatch) -> Result<Self, ArrowError> {
        let values = columns.values_in(batch)?;
        columns.sortable(&values).map(|rows| Self(values, rows))
    }

    /// None if one of its columns is null.
    pub fn get(&self, row: usize) -> Option<Mark<&[u8]>> {
        self.1.as_ref().filter(|_| self.0.is_complete(row)).map(|rows| Mark::own(rows.row(row).data()))
    }
}
