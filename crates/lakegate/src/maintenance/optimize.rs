//! Merges small files. No row changes, so streaming readers and the change data feed see nothing.

use std::collections::{HashMap, HashSet};

use lakegate_delta::{AddFile, Copier, FileSink, Snapshot, reads_as};
use serde::Serialize;

use super::{
    defects,
    plan::{self, Bin},
    portability::Defect,
};
use crate::{
    Actor, Result, Table, TableHandle,
    rewrite::{NewFiles, answers_for},
    table::has_zoned_partitions,
    threads::available_threads,
    transaction::{DataChange, Transaction, retry_on_conflict},
};

pub(super) const REPAIR_OPERATION: &str = "REPAIR";

#[derive(Debug, Clone)]
pub struct OptimizeOptions {
    pub actor: Actor,
    pub dry_run: bool,
    pub threads: usize,
}

impl OptimizeOptions {
    pub fn new(actor: Actor) -> Self {
        Self { actor, dry_run: false, threads: available_threads() }
    }
}

/// In a dry run, the added files are an estimate and have no size.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Optimized {
    pub version: u64,
    pub files_removed: u64,
    pub files_added: u64,
    pub bytes_removed: u64,
    pub bytes_added: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Optimize,
    AutoCompact,
    Repair,
}

struct Merged {
    sources: Bin,
    files: NewFiles,
}

pub fn optimize(handle: &TableHandle, options: &OptimizeOptions) -> Result<Optimized> {
    optimize_files(handle, options, &Snapshot::files)
}

/// Like [`optimize`], among the files that `select` gives.
pub fn optimize_files(
    handle: &TableHandle,
    options: &OptimizeOptions,
    select: &dyn Fn(&Snapshot) -> Result<Vec<AddFile>>,
) -> Result<Optimized> {
    retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        table.snapshot.check_writable()?;
        let bins = plan::thorough(select(&table.snapshot)?, table.metadata().target_file_bytes());
        if options.dry_run || bins.is_empty() {
            let files_added = bins.len() as u64;
            return Ok(Some(Optimized { files_added, ..of_sources(table.version(), &bins) }));
        }
        compact(handle, &table.snapshot, bins, options, Purpose::Optimize)
    })
}

fn of_sources<'a>(version: u64, bins: impl IntoIterator<Item = &'a Bin>) -> Optimized {
    let mut optimized = Optimized { version, ..Optimized::default() };
    for bin in bins {
        optimized.files_removed += bin.len() as u64;
        optimized.bytes_removed += plan::bytes(bin);
    }
    optimized
}

/// Merges each bin, and commits those that no other writer has outdated by then. `None` if that leaves none.
pub(super) fn compact(
    handle: &TableHandle,
    snapshot: &Snapshot,
    bins: Vec<Bin>,
    options: &OptimizeOptions,
    purpose: Purpose,
) -> Result<Option<Optimized>> {
    let copies = answers_for(&bins, options.threads, |sources| merge(snapshot, sources))?;
    let mut merged = Vec::from_iter(bins.into_iter().zip(copies).map(|(sources, files)| Merged { sources, files }));
    retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        // The copies have every column of their schema, even one that a restore has since taken back or narrowed.
        if !reads_as(&snapshot.metadata().schema, &table.metadata().schema) {
            return Ok(Some(None));
        }
        let paths: HashSet<_> = merged.iter().flat_map(|bin| &bin.sources).map(|file| &file.path).collect();
        let files = table.snapshot.files_where(|file| paths.contains(&file.path))?;
        let live: HashMap<_, _> = files.iter().map(|file| (&file.path, file)).collect();
        let is_live = |source: &AddFile| live.get(&source.path).is_some_and(|file| file.has_same_rows(source));
        merged.retain(|bin| bin.sources.iter().all(is_live));
        if merged.is_empty() {
            return Ok(Some(None));
        }
        let operation = if purpose == Purpose::Repair { REPAIR_OPERATION } else { "OPTIMIZE" };
        let mut transaction = Transaction::on(&table, operation, &options.actor)?;
        transaction.commit.parameters.insert("auto".into(), (purpose == Purpose::AutoCompact).to_string());
        for Merged { sources, files } in &merged {
            transaction.remove(sources.clone(), DataChange::No);
            transaction.add(files.all().to_vec(), DataChange::No);
        }
        let added = &transaction.commit.adds;
        let removed = of_sources(transaction.version(), merged.iter().map(|bin| &bin.sources));
        let optimized = Optimized { files_added: added.len() as u64, bytes_added: plan::bytes(added), ..removed };
        let version = transaction.commit(|| merged.iter_mut().for_each(|bin| bin.files.keep()))?;
        Ok(version.map(|_| Some(optimized)))
    })
}

fn merge(snapshot: &Snapshot, sources: &[AddFile]) -> Result<NewFiles> {
    let (store, metadata) = (snapshot.store(), snapshot.metadata());
    let (sink, copier) =
        (FileSink::new(store, metadata, has_zoned_partitions(metadata)), Copier::new(snapshot, &metadata.schema));
    let mut writer = sink.partition_writer();
    sources.iter().try_for_each(|file| copier.copy(file, &mut writer, |rows| Ok(rows.into())))?;
    writer.finish()?;
    let mut files = NewFiles::new(store);
    // Spark reads a time with no zone in its session's, so the values keep their spelling unless that is the defect.
    let first = &sources[0];
    let is_misspelt =
        snapshot.has_zoned_partition_value(first) && defects(snapshot, first)?.contains(&Defect::TimestampPartition);
    let respell =
        |file| if is_misspelt { file } else { AddFile { partition_values: first.partition_values.clone(), ..file } };
    files.extend(sink.finish(copier.schema(), 1)?.into_iter().map(respell).collect());
    Ok(files)
}
