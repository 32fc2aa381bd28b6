//! Cancelling the rows that were removed against equal ones that were added, as when a file is rewritten.

use arrow::{
    array::{ArrayRef, RecordBatch, StringArray},
    error::ArrowError,
    row::{RowConverter, SortField},
};
use lakegate_formats::{RowRenderer, columns::reshape};
use lakegate_rules::{DataType, Field, FieldPath, Schema};
use roaring::RoaringTreemap;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{FileRows, RowReader};
use crate::{
    Result,
    keys::{BUCKETS, Buckets, Sorted},
    rewrite::{answers_for, cannot_rewrite},
};

/// A digest, and then the file's number and the position, which sort as their bytes do.
const ENTRY_BYTES: usize = 16 + 4 + 8;

/// Tells rows apart by a hash of 128 bits, with a seed that no input can know.
#[derive(Debug, Clone, Copy)]
pub struct RowDigests(u64);

impl Default for RowDigests {
    fn default() -> Self {
        Self(rand::random())
    }
}

impl RowDigests {
    pub fn of(self, batch: &RecordBatch) -> Result<Vec<u128>, ArrowError> {
        if batch.num_columns() == 0 {
            return Ok(vec![0; batch.num_rows()]);
        }
        let comparable = |values: &ArrayRef| -> ArrayRef {
            if RowConverter::supports_fields(&[SortField::new(values.data_type().clone())]) {
                return values.clone();
            }
            let renderer = RowRenderer::of_column(values);
            std::sync::Arc::new(StringArray::from_iter_values((0..values.len()).map(|row| renderer.to_string(row))))
        };
        let columns: Vec<_> = batch.columns().iter().map(comparable).collect();
        let converter = RowConverter::new(columns.iter().map(|it| SortField::new(it.data_type().clone())).collect())?;
        Ok(converter.convert_columns(&columns)?.iter().map(|row| xxh3_128_with_seed(row.data(), self.0)).collect())
    }
}

/// The parts of `schema`, which lies at `parent`, that `paths` lead to or through.
fn narrowed(schema: &Schema, parent: &FieldPath, paths: &[FieldPath]) -> Schema {
    let part = |field: &Field| {
        let path = parent.child(&field.name);
        let data_type = match &field.data_type {
            DataType::Struct(inner) if !paths.iter().any(|it| path.is_within(it)) => {
                DataType::Struct(narrowed(inner, &path, paths))
            }
            whole => whole.clone(),
        };
        paths.iter().any(|it| it.overlaps(&path)).then(|| Field::new(&field.name, data_type))
    };
    Schema::new(schema.fields.iter().filter_map(part).collect())
}

impl RowReader {
    /// Leaves of each side only the rows that the other has no equal of at `paths`. Of equal rows, the latest stay.
    pub(super) fn net(&self, sides: [&mut Vec<FileRows>; 2], paths: &[FieldPath], threads: usize) -> Result<()> {
        if sides.iter().any(|side| side.is_empty()) {
            return Ok(());
        }
        let (schema, first_count) = (self.0.schema(), sides[0].len());
        let compared = narrowed(schema, &FieldPath::root(), paths);
        let columns =
            Schema::new(schema.fields.iter().filter(|it| compared.field(&it.name).is_some()).cloned().collect());
        let (digests, buckets) = (RowDigests::default(), Buckets::default());
        let files: Vec<_> = (0_u32..).zip(sides.iter().flat_map(|side| side.iter())).collect();
        answers_for(&files, threads, |&(number, rows)| {
            let (mut positions, mut sorted) = (self.positions(rows)?, Sorted::default());
            self.read(rows, &columns, &mut |batch| {
                let found = reshape(&batch, &compared).and_then(|batch| digests.of(&batch));
                for (digest, position) in found.map_err(|it| cannot_rewrite(&self.0, it))?.iter().zip(&mut positions) {
                    let bucket = &mut sorted.0[(digest >> 120) as usize];
                    bucket.extend_from_slice(&digest.to_be_bytes());
                    bucket.extend_from_slice(&number.to_be_bytes());
                    bucket.extend_from_slice(&position.to_be_bytes());
                }
                buckets.add(&mut sorted).map(|()| true)
            })
        })?;

        let mut left = vec![RoaringTreemap::new(); files.len()];
        for bucket in 0..BUCKETS {
            let mut bytes = buckets.read(bucket)?;
            let (entries, _) = bytes.as_chunks_mut::<ENTRY_BYTES>();
            entries.sort_unstable();
            for equal in entries.chunk_by(|a, b| a[..16] == b[..16]) {
                let (first, second) = equal.split_at(equal.partition_point(|it| address(it).0 < first_count));
                let cancelled = first.len().min(second.len());
                for (number, position) in first[cancelled..].iter().chain(&second[cancelled..]).map(address) {
                    left[number].insert(position);
                }
            }
        }
        let mut left = left.into_iter();
        for side in sides {
            side.iter_mut().for_each(|rows| rows.positions = left.next());
            side.retain(|rows| !rows.is_empty());
        }
        Ok(())
    }
}

fn address(&[.., a, b, c, d, p0, p1, p2, p3, p4, p5, p6, p7]: &[u8; ENTRY_BYTES]) -> (usize, u64) {
    (u32::from_be_bytes([a, b, c, d]) as usize, u64::from_be_bytes([p0, p1, p2, p3, p4, p5, p6, p7]))
}
