//! The commit that moves rescued values into their columns.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicU64, Ordering},
};

use arrow::array::RecordBatch;
use lakegate_formats::move_rescued;
use lakegate_rules::{Policy, RESCUED_COLUMN};

use super::{Rewrite, Rewrites, cannot_rewrite};
use crate::{
    Actor, Result, Store, Table,
    expressions::RowRules,
    table::{AddFile, in_parallel},
    transaction::{Rows, Transaction, append_only, until_settled},
};

/// Returns how many rows gained a value. With `check_only` it counts them and writes nothing.
pub fn move_rescued_values(store: &Store, actor: &Actor, threads: usize, check_only: bool) -> Result<u64> {
    let mut rewrites = Rewrites::default();
    until_settled(store, || {
        let table = Table::open(store)?;
        if table.schema().field(RESCUED_COLUMN).is_none() {
            return Ok(Some(0));
        }
        let policy = table.policy()?;
        let rules = RowRules::of(table.metadata(), None)?;
        let (files, rows) = files_with_movable_values(&table, &policy, rules.as_ref(), threads)?;
        if rows == 0 || check_only {
            return Ok(Some(rows));
        }
        if policy.append_only {
            return Err(append_only(&table).with_hint("the rescued values stay in _rescued_data"));
        }
        let transform = |batch| Ok(moved(&table, &policy, rules.as_ref(), &batch)?.map_or(batch, |(batch, _)| batch));
        let mut transaction = Transaction::on(&table, "MOVE RESCUED", actor)?;
        let metadata = table.metadata();
        let rewrite = Rewrite { table: &table, files, metadata, transform: &transform, rows: Rows::Changed, threads };
        rewrites.replace(rewrite, &mut transaction)?;
        Ok(transaction.commit(|| rewrites.keep())?.version().map(|_| rows))
    })
}

/// A value that would break a constraint in its column stays rescued.
fn moved(
    table: &Table,
    policy: &Policy,
    rules: Option<&RowRules>,
    batch: &RecordBatch,
) -> Result<Option<(RecordBatch, u64)>> {
    let moved = move_rescued(batch, table.schema(), policy).map_err(|cause| cannot_rewrite(table, cause))?;
    let (Some((after, rows)), Some(rules)) = (&moved, rules) else { return Ok(moved) };
    let (kept, undone) = rules.keep_lawful(batch, after)?;
    Ok(Some((kept, rows.saturating_sub(undone))))
}

fn files_with_movable_values(
    table: &Table,
    policy: &Policy,
    rules: Option<&RowRules>,
    threads: usize,
) -> Result<(Vec<AddFile>, u64)> {
    let mut candidates = table.snapshot.files()?;
    candidates.retain(|file| !has_no_rescued_values(file));
    let (files, total) = (Mutex::new(Vec::new()), AtomicU64::new(0));
    in_parallel(candidates, threads, |file| {
        let mut rows = 0;
        for batch in table.snapshot.read_file(&file)? {
            rows += moved(table, policy, rules, &batch?)?.map_or(0, |(_, rows)| rows);
        }
        total.fetch_add(rows, Ordering::Relaxed);
        files.lock().unwrap_or_else(PoisonError::into_inner).extend((rows > 0).then_some(file));
        Ok(())
    })?;
    Ok((files.into_inner().unwrap_or_else(PoisonError::into_inner), total.into_inner()))
}

fn has_no_rescued_values(file: &AddFile) -> bool {
    let stats: Option<serde_json::Value> = file.stats.as_deref().and_then(|json| serde_json::from_str(json).ok());
    stats.is_some_and(|stats| stats["numRecords"].is_u64() && stats["nullCount"][RESCUED_COLUMN] == stats["numRecords"])
}
