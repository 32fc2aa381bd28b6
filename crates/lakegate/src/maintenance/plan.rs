//! Which files to merge.

use std::collections::BTreeMap;

use lakegate_delta::AddFile;

/// A file is written again for its deleted rows alone once they are one in this many.
const DELETED_SHARE: u64 = 20;
/// A file joins a compaction only if the smaller ones come to its size divided by this. Each time a row is copied
/// its file then grows by half, so it is copied a number of times that grows with the logarithm of the size.
const TIER_RATIO: u64 = 2;
/// Fewer in a partition are not worth holding up a writer.
pub(super) const LEAST_TO_COMPACT: usize = 4;

/// Files of one partition that become one.
pub(super) type Bin = Vec<AddFile>;

pub(super) fn bytes(files: &[AddFile]) -> u64 {
    files.iter().map(|file| file.size).sum()
}

/// Every small file, and those with many deleted rows.
pub(super) fn thorough(files: Vec<AddFile>, target: u64) -> Vec<Bin> {
    let has_many_deleted_rows = |file: &AddFile| {
        file.deleted_rows() > 0 && file.deleted_rows() * DELETED_SHARE >= file.num_records().unwrap_or(0)
    };
    let partitions = by_partition(files, |file| is_small(file, target) || has_many_deleted_rows(file));
    partitions
        .flat_map(|files| pack(files, target))
        .filter(|bin| bin.len() > 1 || has_many_deleted_rows(&bin[0]))
        .collect()
}

/// All of them, merged where they are small.
pub(super) fn every_file(files: Vec<AddFile>, target: u64) -> Vec<Bin> {
    by_partition(files, |_| true).flat_map(|files| pack(files, target)).collect()
}

/// The small files that are cheap to merge for what it gains, partition by partition.
pub(super) fn tiered(files: Vec<AddFile>, target: u64) -> Vec<Bin> {
    let lowest_tiers = |mut files: Vec<AddFile>| {
        let mut sizes: Vec<_> = files.iter().map(|file| file.size).collect();
        sizes.sort_unstable();
        let (mut smaller, mut largest) = (0, 0);
        for size in sizes {
            if size <= smaller * TIER_RATIO {
                largest = size;
            }
            smaller += size;
        }
        files.retain(|file| file.size <= largest);
        files
    };
    let partitions = by_partition(files, |file| is_small(file, target)).map(lowest_tiers);
    let partitions = partitions.filter(|files| files.len() >= LEAST_TO_COMPACT);
    partitions.flat_map(|files| pack(files, target)).filter(|bin| bin.len() > 1).collect()
}

pub(super) fn is_small(file: &AddFile, target: u64) -> bool {
    file.size < target / 2
}

/// Merging would undo the order that a clustering engine gave its files, so those are left to it.
fn by_partition(files: Vec<AddFile>, is_wanted: impl Fn(&AddFile) -> bool) -> impl Iterator<Item = Vec<AddFile>> {
    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    for file in files.into_iter().filter(|file| file.clustering_provider.is_none() && is_wanted(file)) {
        let mut values = file.partition_values.clone();
        values.retain(|_, value| value.as_ref().is_some_and(|text| !text.is_empty()));
        partitions.entry(values).or_default().push(file);
    }
    partitions.into_values()
}

/// Files stay in the order in which they came, which keeps the bounds on times and ids narrow.
fn pack(files: Vec<AddFile>, target: u64) -> Vec<Bin> {
    let (mut bins, mut filled) = (Vec::<Bin>::new(), 0);
    for file in files {
        filled += file.size;
        match bins.last_mut().filter(|_| filled <= target) {
            Some(bin) => bin.push(file),
            None => {
                filled = file.size;
                bins.push(vec![file]);
            }
        }
    }
    bins
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(sizes: &[u64]) -> Vec<AddFile> {
        sizes.iter().map(|&size| AddFile { size, ..AddFile::default() }).collect()
    }

    fn sizes(bins: Vec<Bin>) -> Vec<Vec<u64>> {
        bins.iter().map(|bin| bin.iter().map(|file| file.size).collect()).collect()
    }

    #[test]
    fn bins_fill_in_order_and_pass_over_large_files() {
        assert_eq!(sizes(thorough(files(&[40, 90, 40, 30, 10, 45, 49]), 100)), [vec![40, 40], vec![30, 10, 45]]);
    }

    #[test]
    fn a_few_tiny_files_do_not_move_a_larger_one() {
        assert_eq!(sizes(tiered(files(&[1000, 2, 1, 1, 3]), 1 << 20)), [[2, 1, 1, 3]]);
    }

    #[test]
    fn compacting_again_and_again_copies_each_byte_a_few_times() {
        let (mut live, mut copied, rounds) = (Vec::new(), 0, 2000);
        for _ in 0..rounds {
            live.extend([1; 50]);
            for bin in sizes(tiered(files(&live), 1 << 40)) {
                live.retain(|size| !bin.contains(size));
                live.push(bin.iter().sum());
                copied += live[live.len() - 1];
            }
            assert!(live.len() <= 10);
        }
        assert!(copied < 10 * rounds * 50, "{copied}");
    }
}
