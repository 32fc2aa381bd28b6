//! Meets a write's changes with the table, and finds what each does.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use arrow::{array::AsArray, error::ArrowError};
use lakegate_delta::AddFile;
use lakegate_formats::{RowRenderer, changes::is_unordered};
use lakegate_rules::{NameRules, ORDER_COLUMN, Policy, Schema, join_names};
use roaring::RoaringTreemap;

use super::{
    deletes::DeleteLayout,
    digest::{Columns, KeyFilter},
    order::Order,
    probe::{Candidate, KeyRange, Probe, Sequences},
    resolve::{self, Floor, Resolved, Resolver},
    spill::{BUCKETS, Buckets, Sorted},
    staged::{ChangeBatch, StagedChanges, Summary},
    versions::{Effect, Kind, Origin, RowAddress, Version},
};
use crate::{
    Code, Error, Result, Table, TableHandle, error,
    ledger::KeyState,
    rewrite::{RowEdits, answers_for},
    threads::{in_parallel, lock, unshared},
};

/// Fewer changes than this are not worth a second thread.
const ROWS_FOR_EACH_THREAD: u64 = 16 << 10;

pub struct Merge<'a> {
    pub handle: &'a TableHandle,
    /// None if no stored row stays.
    pub table: Option<&'a Table>,
    pub policy: &'a Policy,
    /// The table's after the write.
    pub schema: &'a Schema,
    pub state: &'a KeyState,
    pub changes: &'a StagedChanges,
    pub is_statement: bool,
    pub threads: usize,
}

/// What a write does to the table's rows.
pub struct Merged {
    pub edits: RowEdits,
    pub inserted: u64,
    pub updated: u64,
    /// The changes that leave no trace in the rows.
    pub superseded: u64,
    /// The new rows in which a value that their change did not carry could not be found either.
    pub incomplete: u64,
    pub(super) key: Columns,
    pub(super) sequence: Columns,
    /// The files that addresses count.
    pub(super) files: Vec<AddFile>,
    /// Batches that follow the write's own.
    pub(super) extra: StagedChanges,
    /// In the order of their batches.
    pub(super) effects: Buckets,
    /// By file, the stored rows that new ones take values from.
    pub(super) lenders: HashMap<u32, RoaringTreemap>,
    pub(super) floors: Vec<Floor>,
}

pub(super) fn merge_failure(cause: ArrowError) -> Error {
    Error::cannot(Code::Internal, "merge the changes", cause)
}

impl Merge<'_> {
    /// Whether a new row needs its order stored, so that a later change can be compared with it.
    pub fn needs_order(changes: &StagedChanges, arrivals: u64) -> bool {
        let Summary { rows, has_positions, has_gaps, .. } = changes.summary();
        rows > 0 && (has_positions || has_gaps || arrivals > 0)
    }

    fn start(&self, files: Vec<AddFile>) -> Result<Merged> {
        let columns = |names| Columns::new(self.schema, names).map_err(merge_failure);
        let (edits, inserted, updated, superseded, incomplete, extra, effects, lenders, floors) = Default::default();
        let (key, sequence) = (columns(&self.policy.key)?, columns(&self.policy.sequence)?);
        Ok(Merged {
            edits,
            inserted,
            updated,
            superseded,
            incomplete,
            key,
            sequence,
            files,
            extra,
            effects,
            lenders,
            floors,
        })
    }

    /// For a table with no key: each new row takes the place of the row that `replaced` names, if any.
    pub fn by_address(&self, files: &[AddFile], removed: RowEdits, replaced: &[Option<RowAddress>]) -> Result<Merged> {
        let mut merged = Merged { edits: removed, ..self.start(files.to_vec())? };
        let (mut replaced, batches) = (replaced.iter().copied(), self.changes.batch_count());
        for part in 0..batches {
            let mut effects = Sorted::default();
            for position in 0..self.changes.get(part)?.rows.num_rows() as u64 {
                let (row, replaces) = (Origin::Staged(part, position), replaced.next().flatten());
                if let Some(RowAddress { part, position }) = replaces {
                    merged.edits.of_file(&files[part as usize]).updated.insert(position);
                }
                *(if replaces.is_some() { &mut merged.updated } else { &mut merged.inserted }) += 1;
                let effect = Effect { row, is_delete: false, replaces, order: Order::default(), fills: "" };
                effect.put(&mut effects.0[bucket_of(row, batches)]);
            }
            merged.effects.add(&mut effects)?;
        }
        Ok(merged)
    }

    /// For a table with a key. `removed` has the rows that the operation takes out before its changes.
    pub fn by_key(&self, removed: &RowEdits) -> Result<Merged> {
        let mut merged = self.start(self.table.map_or(Ok(Vec::new()), |table| table.snapshot.files())?)?;
        let summary = self.changes.summary();
        let first_arrival = if summary.is_replay { 0 } else { self.state.arrivals };
        self.stage_removals(removed, &merged)?;
        self.truncate(&summary, first_arrival, &mut merged)?;
        let rows = summary.rows + merged.extra.summary().rows;
        if rows == 0 {
            return Ok(merged);
        }
        let (versions, filter, range) = (Buckets::default(), KeyFilter::for_keys(rows), KeyRange::default());
        let threads = self.threads.min((rows / ROWS_FOR_EACH_THREAD + 1) as usize);
        let (own, extra) = (self.changes.batch_count(), merged.extra.batch_count());
        in_parallel((0..own + extra).collect(), threads, |part| {
            let (batch, mut records) = (merged.batch(self.changes, part)?, Sorted::default());
            let sorter =
                Sorter { merged: &merged, filter: &filter, range: &range, first_arrival, may_thin: !self.is_statement };
            sorter.sort(&batch, part, part >= own, &mut records).map_err(merge_failure)?;
            versions.add(&mut records)
        })?;
        if let Some(table) = self.table {
            let can_lose =
                summary.is_replay || summary.has_positions || summary.has_gaps || !merged.sequence.is_empty();
            let may_match = range.may_be_in(table, &merged.key, &merged.files);
            let files = merged.files.iter().zip(0..).zip(may_match).filter(|(_, may_match)| *may_match);
            let gone = |file| merged.edits.get(file).map(|edit| &edit.removed);
            let files = Vec::from_iter(files.map(|((file, part), _)| Candidate { part, file, gone: gone(file) }));
            let (key, sequence) = (&merged.key, Some(&merged.sequence).filter(|columns| !columns.is_empty()));
            let probe = Probe { table, key, sequence, filter: Some(&filter), threads: self.threads };
            probe.run(&files, &versions)?;
            if can_lose && !merged.forgets_deletes() {
                let layout = DeleteLayout::new(self.handle, key, &merged.sequence);
                layout.probe(&self.state.deletes, &filter, &versions, self.threads)?;
            }
        }
        let mut merged = self.resolve(&versions, summary.rows, threads, merged)?;
        removed.files().for_each(|edit| merged.edits.of_file(&edit.file).removed |= &edit.removed);
        Ok(merged)
    }

    /// A removed row's key must be remembered as deleted, or be given to a new row, so it becomes a change too.
    fn stage_removals(&self, removed: &RowEdits, merged: &Merged) -> Result<()> {
        let Some(table) = self.table else { return Ok(()) };
        let stored = Columns::new(table.schema(), &self.policy.key).map_err(merge_failure)?;
        in_parallel(removed.files().collect(), self.threads, |edit| {
            table.snapshot.read_positions(&edit.file, &stored.schema, &edit.removed)?.try_for_each(|keys| {
                let keys = keys?;
                let count = keys.num_rows();
                merged.extra.push(&ChangeBatch::new(keys, &[], vec![0; count])).map(drop)
            })
        })
    }

    /// Takes out the stored rows that are older than a truncate of this write.
    fn truncate(&self, summary: &Summary, first_arrival: u64, merged: &mut Merged) -> Result<()> {
        let earlier = self.state.truncated.as_deref().map(|text| Order::parse(text).0);
        let earlier =
            earlier.map(|it| Floor { position: it.position.map(|it| it.value), arrival: it.arrival, before: None });
        merged.floors.extend(earlier);
        for truncate in &summary.truncates {
            let before = Some(RowAddress { part: truncate.before.0, position: truncate.before.1 });
            merged.floors.push(Floor {
                position: truncate.position,
                arrival: first_arrival + truncate.arrival,
                before,
            });
        }
        let (Some(table), false) = (self.table, summary.truncates.is_empty()) else { return Ok(()) };
        let positions: Option<Vec<_>> = summary.truncates.iter().map(|truncate| truncate.position).collect();
        let newest = positions.and_then(|positions| positions.into_iter().max());
        let older = answers_for(&merged.files, self.threads, |file| rows_before(table, file, newest))?;
        merged.files.iter().zip(older).for_each(|(file, older)| merged.edits.of_file(file).removed = older);
        Ok(())
    }

    fn resolve(&self, versions: &Buckets, records: u64, threads: usize, mut merged: Merged) -> Result<Merged> {
        let resolver = Resolver {
            floors: &merged.floors,
            names: NameRules::new(self.policy, &[]),
            is_statement: self.is_statement,
        };
        let batches = self.changes.batch_count() + merged.extra.batch_count();
        let found = Mutex::new((std::mem::take(&mut merged.edits), HashMap::<u32, RoaringTreemap>::new()));
        let [inserted, updated, effective, incomplete] = [0; 4].map(AtomicU64::new);
        in_parallel((0..BUCKETS).collect(), threads, |bucket| {
            let bytes = versions.read(bucket)?;
            let mut versions: Vec<_> = Version::all_in(&bytes).collect();
            resolve::sort(&mut versions);
            let (mut effects, mut removed, mut lenders, mut counts) =
                (Sorted::default(), Vec::new(), Vec::new(), [0; 4]);
            for versions in versions.chunk_by(|one, other| one.key == other.key) {
                let resolved = resolver.resolve(versions);
                if resolved.is_duplicate {
                    return Err(self.duplicate(&merged, versions));
                }
                let Resolved { stored, winner: Some((winner, _)), fills, .. } = &resolved else { continue };
                let json = if fills.is_empty() { String::new() } else { serde_json::json!(fills).to_string() };
                let Some(effect) = resolved.effect(&json) else { continue };
                effect.put(&mut effects.0[bucket_of(effect.row, batches)]);
                // A removal names its own row, where another engine has left several.
                let leaving = stored.iter().filter(|_| winner.kind != Kind::Removal);
                removed.extend(leaving.map(|row| (row.address, Some(row.address) == effect.replaces)));
                lenders
                    .extend(fills.iter().filter_map(|fill| fill.from).chain([effect.row]).filter_map(stored_address));
                let is_effective = winner.kind == Kind::Upsert || (winner.kind == Kind::Delete && !stored.is_empty());
                let is_incomplete = fills.iter().any(|fill| fill.order.is_none());
                let is_insert = !effect.is_delete && effect.replaces.is_none();
                let more = [is_insert, effect.replaces.is_some(), is_effective, is_incomplete];
                counts.iter_mut().zip(more).for_each(|(count, more)| *count += u64::from(more));
            }
            for (total, count) in [&inserted, &updated, &effective, &incomplete].into_iter().zip(counts) {
                total.fetch_add(count, Ordering::Relaxed);
            }
            removed.sort_unstable();
            let (edits, all_lenders) = &mut *lock(&found);
            for rows in removed.chunk_by(|one, other| one.0.part == other.0.part) {
                let edit = edits.of_file(&merged.files[rows[0].0.part as usize]);
                edit.removed.extend(rows.iter().map(|(row, _)| row.position));
                edit.updated.extend(rows.iter().filter(|(_, is_updated)| *is_updated).map(|(row, _)| row.position));
            }
            lenders.into_iter().for_each(|row| _ = all_lenders.entry(row.part).or_default().insert(row.position));
            merged.effects.add(&mut effects)
        })?;
        let (edits, lenders) = unshared(found);
        let [inserted, updated, effective, incomplete] =
            [inserted, updated, effective, incomplete].map(AtomicU64::into_inner);
        Ok(Merged { edits, lenders, inserted, updated, superseded: records - effective, incomplete, ..merged })
    }

    fn duplicate(&self, merged: &Merged, versions: &[Version<'_>]) -> Error {
        let RowAddress { part, position } = versions[versions.len() - 1].address;
        let keys = merged.batch(self.changes, part).ok().and_then(|batch| merged.key.values_in(&batch.rows).ok());
        let values = keys.iter().flat_map(|keys| &keys.arrays);
        let value = Vec::from_iter(values.map(|it| RowRenderer::of_column(it).to_string(position as usize))).join(", ");
        error!(
            DuplicateKey,
            "{table} would have more than one row where {columns} is {value}; nothing was written",
            table = self.handle.location(),
            columns = join_names(&self.policy.key),
            value
        )
    }
}

impl Merged {
    pub(super) fn batch(&self, changes: &StagedChanges, part: u32) -> Result<ChangeBatch> {
        part.checked_sub(changes.batch_count()).map_or_else(|| changes.get(part), |extra| self.extra.get(extra))
    }

    /// A truncate with no position comes after every delete so far.
    pub(super) fn forgets_deletes(&self) -> bool {
        self.floors.iter().any(|floor| floor.before.is_some() && floor.position.is_none())
    }
}

/// New files keep the order of the input, and with it the bounds by which readers skip them.
fn bucket_of(row: Origin, batches: u32) -> usize {
    match row {
        Origin::Staged(part, _) => part as usize * BUCKETS / batches as usize,
        Origin::Stored(..) => BUCKETS - 1,
    }
}

fn stored_address(origin: Origin) -> Option<RowAddress> {
    if let Origin::Stored(part, position) = origin { Some(RowAddress { part, position }) } else { None }
}

/// A file's rows but for those whose change comes after this position in the source's log.
fn rows_before(table: &Table, file: &AddFile, position: Option<u128>) -> Result<RoaringTreemap> {
    let mut rows = RoaringTreemap::new();
    rows.insert_range(0..table.snapshot.stored_rows(file)?);
    rows -= table.snapshot.deleted_positions(file)?;
    let Some((floor, column)) = position.zip(table.schema().position(ORDER_COLUMN)) else { return Ok(rows) };
    let mut positions = table.snapshot.live_positions(file)?;
    for batch in table.snapshot.scan_file(file, &[column], None)? {
        for (text, at) in batch?.column(0).as_string::<i32>().iter().zip(&mut positions) {
            let own = text.and_then(|text| Order::parse(text).0.position);
            if own.is_some_and(|own| own.value > floor && !is_unordered(floor, own.value)) {
                rows.remove(at);
            }
        }
    }
    Ok(rows)
}

/// Turns a batch of changes into versions.
struct Sorter<'a> {
    merged: &'a Merged,
    filter: &'a KeyFilter,
    range: &'a KeyRange,
    first_arrival: u64,
    /// Whether a change can be dropped for a newer one in its batch, so that a hot key cannot fill a bucket.
    may_thin: bool,
}

impl Sorter<'_> {
    fn sort(&self, batch: &ChangeBatch, part: u32, are_removals: bool, records: &mut Sorted) -> Result<(), ArrowError> {
        let Merged { key, sequence, floors, .. } = self.merged;
        let (keys, sequences) = (key.values_in(&batch.rows)?, Sequences::of(sequence, &batch.rows)?);
        self.range.widen(&keys)?;
        let mut recent: Vec<Option<Version<'_>>> = vec![None; RECENT_KEYS];
        let may_thin = self.may_thin && !are_removals && floors.is_empty();
        for (row, (key, (is_delete, order, carried))) in
            key.digests(&keys)?.into_iter().zip(batch.marks(self.first_arrival)).enumerate()
        {
            if !keys.is_complete(row) {
                // Only another engine stores a row with no key.
                continue;
            }
            let kind = match is_delete {
                _ if are_removals => Kind::Removal,
                true => Kind::Delete,
                false => Kind::Upsert,
            };
            let (address, order) =
                (RowAddress { part, position: row as u64 }, Order { sequence: sequences.get(row), ..order });
            let new = Version { key, kind, address, order, carried };
            self.filter.add(key);
            let slot = &mut recent[(key >> 64) as usize % RECENT_KEYS];
            match slot.replace(new) {
                Some(old) if may_thin && old.key == key && are_comparable(&old, &new) => {
                    *slot = Some(if new.order.replaces(&old.order) { new } else { old });
                }
                old => old.into_iter().for_each(|old| old.put(records)),
            }
        }
        recent.into_iter().flatten().for_each(|version| version.put(records));
        Ok(())
    }
}

const RECENT_KEYS: usize = 256;

/// Whether the older of the two can be of no use, whatever else the key has.
fn are_comparable(one: &Version<'_>, other: &Version<'_>) -> bool {
    let shape = |it: &Version<'_>| (it.order.sequence.is_some(), it.order.position.is_some());
    shape(one) == shape(other) && one.carried.is_empty() && other.carried.is_empty()
}
