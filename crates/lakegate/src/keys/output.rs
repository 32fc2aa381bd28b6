//! Writes the rows that a merge puts in the table, and remembers its deletes.

use std::{collections::HashMap, sync::Arc};

use arrow::{
    array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch, StringBuilder, UInt64Array, new_null_array},
    compute::{filter_record_batch, not, take_record_batch},
    datatypes::SchemaRef,
};
use lakegate_delta::{AddFile, ChangeFeed, ChangeType, Copier, FileSink, FileWriter, Metadata};
use lakegate_formats::columns::{arrow_schema, reshape_to};
use lakegate_rules::{Field, ORDER_COLUMN, Schema};
use roaring::RoaringTreemap;

use super::{
    deletes::{DeleteFiles, DeleteLayout, DeleteWriter},
    fill::{Loan, fill},
    merge::{Merge, Merged, merge_failure},
    order::{Carried, Order},
    resolve::Floor,
    spill::BUCKETS,
    staged::ChangeBatch,
    versions::{Effect, Fill, Origin, RowAddress},
};
use crate::{Result, ledger::KeyState, rewrite::answers_for, threads::in_parallel};

/// Fewer rows than this go into one file.
const ROWS_FOR_EACH_THREAD: u64 = 256 << 10;

/// What a merge has written.
pub struct Written {
    pub files: Vec<AddFile>,
    pub state: KeyState,
}

/// Where the stored rows that lend values have been staged: for each file, its batches with the rank of their first row.
type StagedLenders = HashMap<u32, Vec<(u64, u32)>>;

struct Output<'a> {
    merge: &'a Merge<'a>,
    merged: &'a Merged,
    /// The table's columns, with no NOT NULL, as staged rows have them.
    lax: SchemaRef,
    /// The files' columns, which end with the two of row tracking if the table has it.
    stored: Arc<Schema>,
    lenders: StagedLenders,
    /// By file, the updated rows' positions and their ids.
    row_ids: HashMap<u32, (&'a RoaringTreemap, Vec<Option<i64>>)>,
    feed: Option<&'a ChangeFeed>,
    deletes: &'a DeleteWriter<'a>,
    /// Whether a change that is older by its arrival alone can still come.
    has_quarantine: bool,
}

impl Merge<'_> {
    pub fn write(
        &self,
        merged: &Merged,
        metadata: &Metadata,
        feed: Option<&ChangeFeed>,
        has_quarantine: bool,
        delete_files: &mut DeleteFiles,
    ) -> Result<Written> {
        let layout = DeleteLayout::new(self.handle, &merged.key, &merged.sequence);
        let deletes = layout.writer();
        let copier = self.table.map(|table| Copier::new(&table.snapshot, &metadata.schema));
        let mut row_ids = HashMap::new();
        for (file, part) in merged.files.iter().zip(0..) {
            let updated = merged.edits.get(file).map(|edit| &edit.updated).filter(|updated| !updated.is_empty());
            if let Some((copier, updated)) = copier.as_ref().zip(updated) {
                row_ids.extend(copier.row_ids(file, updated)?.map(|ids| (part, (updated, ids))));
            }
        }
        let stored =
            copier.filter(|_| !row_ids.is_empty()).map_or_else(|| metadata.schema.clone(), |it| it.schema().clone());
        let lax = metadata.schema.fields.iter().map(|field| Field { nullable: true, ..field.clone() });
        let (lax, stored, lenders) =
            (arrow_schema(&Schema::new(lax.collect())), Arc::new(stored), self.borrow_rows(merged)?);
        let output =
            Output { merge: self, merged, lax, stored, lenders, row_ids, feed, deletes: &deletes, has_quarantine };
        let files = output.write_all(FileSink::new(self.handle, metadata, self.policy.has_zoned_partitions()))?;
        let mut state = self.state.clone();
        if merged.forgets_deletes() {
            state.deletes.clear();
        }
        state.deletes.extend(deletes.finish(delete_files)?);
        layout.compact(
            &mut state.deletes,
            Some(self.policy.delete_retention).filter(|_| !has_quarantine),
            delete_files,
        )?;
        let newer = |old: Order<'static>, new: Order<'static>| if new.replaces(&old) { new } else { old };
        state.truncated = merged.floors.iter().map(Floor::order).reduce(newer).map(|order| order.text());
        Ok(Written { files, state })
    }

    /// Stages the stored rows that lend values, so that each file is read once.
    fn borrow_rows(&self, merged: &Merged) -> Result<StagedLenders> {
        let Some(table) = self.table else { return Ok(StagedLenders::new()) };
        let lenders = answers_for(&Vec::from_iter(&merged.lenders), self.threads, |&(part, positions)| {
            let (mut batches, mut rank) = (Vec::new(), 0);
            for rows in table.snapshot.read_positions(&merged.files[*part as usize], table.schema(), positions)? {
                let rows = rows?;
                let count = rows.num_rows();
                let place = merged.extra.push(&ChangeBatch::new(rows, &[], vec![0; count]))?;
                batches.push((rank, self.changes.batch_count() + place));
                rank += count as u64;
            }
            Ok((*part, batches))
        })?;
        Ok(lenders.into_iter().collect())
    }
}

type Writers = (FileWriter, Option<FileWriter>);

impl Output<'_> {
    fn write_all(&self, sink: FileSink) -> Result<Vec<AddFile>> {
        let rows = self.merged.inserted + self.merged.updated;
        let threads = self.merge.threads.min((rows / ROWS_FOR_EACH_THREAD + 1) as usize);
        // Each thread takes a run of buckets, so that its files have a run of the input.
        let runs = Vec::from_iter(0..BUCKETS).chunks(BUCKETS.div_ceil(threads)).map(<[_]>::to_vec).collect();
        in_parallel(runs, threads, |run| {
            let mut writers = (sink.writer(), self.feed.map(ChangeFeed::writer));
            run.into_iter().try_for_each(|bucket| self.write_bucket(bucket, &mut writers))?;
            writers.0.finish().and_then(|()| writers.1.map_or(Ok(()), FileWriter::finish))
        })?;
        sink.finish(&self.stored, self.merge.threads)
    }

    fn write_bucket(&self, bucket: usize, writers: &mut Writers) -> Result<()> {
        let bytes = self.merged.effects.read(bucket)?;
        let mut effects: Vec<_> = Effect::all_in(&bytes).map(|effect| (self.staged(effect.row), effect)).collect();
        effects.sort_unstable_by_key(|(address, _)| *address);
        for effects in effects.chunk_by(|one, other| one.0.part == other.0.part) {
            let batch = self.rows_of(effects[0].0.part)?;
            let pick = |effects: &[(RowAddress, Effect<'_>)]| {
                let positions = UInt64Array::from_iter_values(effects.iter().map(|(address, _)| address.position));
                take_record_batch(&batch, &positions).map_err(merge_failure)
            };
            let (mut deletes, upserts): (Vec<_>, Vec<_>) = effects.iter().partition(|(_, effect)| effect.is_delete);
            deletes.retain(|(_, Effect { order, .. })| {
                self.has_quarantine || order.sequence.is_some() || order.position.is_some()
            });
            if !deletes.is_empty() {
                self.deletes
                    .write(&pick(&deletes)?, &Vec::from_iter(deletes.iter().map(|(_, effect)| effect.order)))?;
            }
            if !upserts.is_empty() {
                let rows = if upserts.len() == batch.num_rows() { batch.clone() } else { pick(&upserts)? };
                self.write_rows(&rows, &Vec::from_iter(upserts.iter().map(|(_, effect)| effect)), writers)?;
            }
        }
        Ok(())
    }

    fn staged(&self, origin: Origin) -> RowAddress {
        match origin {
            Origin::Staged(part, position) => RowAddress { part, position },
            Origin::Stored(file, position) => {
                let (rank, batches) = (self.merged.lenders[&file].rank(position) - 1, &self.lenders[&file]);
                let (first, part) = batches[batches.partition_point(|(first, _)| *first <= rank) - 1];
                RowAddress { part, position: rank - first }
            }
        }
    }

    fn rows_of(&self, part: u32) -> Result<RecordBatch> {
        reshape_to(&self.merged.batch(self.merge.changes, part)?.rows, &self.lax).map_err(merge_failure)
    }

    fn write_rows(&self, rows: &RecordBatch, effects: &[&Effect<'_>], (writer, changes): &mut Writers) -> Result<()> {
        let parse = |json: &str| {
            if json.is_empty() { Vec::new() } else { serde_json::from_str(json).expect("a merge wrote it") }
        };
        let fills: Vec<Vec<Fill>> = effects.iter().map(|effect| parse(effect.fills)).collect();
        let mut columns = rows.columns().to_vec();
        let loans = fills.iter().enumerate().flat_map(|(row, fills)| {
            fills.iter().filter_map(move |fill| Some(Loan { row, column: &fill.column, from: self.staged(fill.from?) }))
        });
        fill(&mut columns, loans.collect(), self.merge, |part| self.rows_of(part))?;
        if let Some(at) = self.merge.schema.position(ORDER_COLUMN).filter(|_| !self.merged.key.is_empty()) {
            columns[at] = orders(effects, &fills);
        }
        if self.stored.fields.len() > columns.len() {
            let id = |RowAddress { part, position }| {
                let (updated, ids) = self.row_ids.get(&part)?;
                ids[updated.rank(position) as usize - 1]
            };
            let ids = Int64Array::from_iter(effects.iter().map(|effect| effect.replaces.and_then(id)));
            // With no version of its own, a row has that of its commit.
            let versions = new_null_array(ids.data_type(), ids.len());
            columns.extend([Arc::new(ids), versions]);
        }
        let rows = RecordBatch::try_new(arrow_schema(&self.stored), columns).map_err(merge_failure)?;
        if let Some((feed, changes)) = self.feed.zip(changes.as_mut()) {
            let is_update: BooleanArray = effects.iter().map(|effect| Some(effect.replaces.is_some())).collect();
            let is_insert = not(&is_update).map_err(merge_failure)?;
            for (kind, wanted) in [(ChangeType::UpdatePostimage, is_update), (ChangeType::Insert, is_insert)] {
                feed.write(changes, kind, &filter_record_batch(&rows, &wanted).map_err(merge_failure)?)?;
            }
        }
        writer.write(&self.stored, rows)
    }
}

/// Null stands for the oldest order, which is all that a row needs until a change has been quarantined.
fn orders(effects: &[&Effect<'_>], fills: &[Vec<Fill>]) -> ArrayRef {
    let (mut orders, mut text) = (StringBuilder::with_capacity(effects.len(), 0), String::new());
    for (Effect { order, .. }, fills) in effects.iter().zip(fills) {
        if order.arrival == 0 && order.position.is_none() && fills.is_empty() {
            orders.append_null();
            continue;
        }
        text.clear();
        order.write_to(&mut text);
        if !fills.is_empty() {
            let carried: Carried = fills.iter().map(|fill| (fill.column.clone(), fill.order.clone())).collect();
            text = format!("{text} {}", serde_json::json!(carried));
        }
        orders.append_value(&text);
    }
    Arc::new(orders.finish())
}
