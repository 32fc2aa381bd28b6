//! The commit that moves rescued values into their columns.

use std::sync::Mutex;

use arrow::array::RecordBatch;
use lakegate_formats::{move_rescued, rescued_waiting};
use lakegate_rules::{Change, Policy, RESCUED_COLUMN, Waiting};

use super::{Rewrite, Rewrites, cannot_rewrite};
use crate::{
    Actor, Result, Store, Table,
    expressions::RowRules,
    ledger::ProposalState,
    table::AddFile,
    threads::{in_parallel, lock, unshared},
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
        let Survey { files, rows, staying } = survey(&table, &policy, rules.as_ref(), threads)?;
        if rows == 0 || check_only {
            return Ok(Some(rows));
        }
        if policy.append_only {
            return Err(append_only(&table).with_hint("the rescued values stay in _rescued_data"));
        }
        let transform = |batch| Ok(moved(&table, &policy, rules.as_ref(), &batch)?.map_or(batch, |(batch, _)| batch));
        let mut transaction = Transaction::on(&table, "MOVE RESCUED", actor)?;
        transaction.ledger.intake.rescued = staying;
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

#[derive(Default)]
struct Survey {
    /// The files in which values can move, and the rows that gain one.
    files: Vec<AddFile>,
    rows: u64,
    /// The rows that still wait for an open proposal afterwards.
    staying: Waiting,
}

fn survey(table: &Table, policy: &Policy, rules: Option<&RowRules>, threads: usize) -> Result<Survey> {
    let mut open = table.ledger.all_proposals(table.store())?;
    open.retain(|proposal| proposal.state == ProposalState::Open);
    let proposed: Vec<Change> = open.iter().flat_map(|proposal| proposal.request.changes()).cloned().collect();
    let mut candidates = table.snapshot.files()?;
    if let Some(bounds) = table.snapshot.column_bounds(&candidates, RESCUED_COLUMN) {
        let mut counts = bounds.null_counts.iter().zip(&bounds.row_counts);
        candidates.retain(|_| counts.next().is_none_or(|(nulls, rows)| nulls.is_none() || nulls != rows));
    }
    let total = Mutex::new(Survey::default());
    in_parallel(candidates, threads, |file| {
        let (mut rows, mut staying) = (0, Waiting::default());
        for batch in table.snapshot.read_file(&file)? {
            let batch = batch?;
            let (after, gained) = moved(table, policy, rules, &batch)?.unwrap_or((batch, 0));
            rows += gained;
            if !proposed.is_empty() {
                staying.merge(&rescued_waiting(&after, table.schema()).narrowed_to(&proposed));
            }
        }
        let mut total = lock(&total);
        total.files.extend((rows > 0).then_some(file));
        total.rows += rows;
        total.staying.merge(&staying);
        Ok(())
    })?;
    Ok(unshared(total))
}
