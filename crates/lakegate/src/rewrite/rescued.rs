//! The commit that moves rescued values into their columns.

use std::{collections::HashMap, sync::Mutex};

use arrow::array::RecordBatch;
use lakegate_delta::{AddFile, Rewritten};
use lakegate_formats::{move_rescued, rescued_waiting};
use lakegate_rules::{Change, Policy, RESCUED_COLUMN, Waiting};

use super::{FileScan, Memo, Rewrite, Rewrites, Transform, retry_catching_up, rewrites::cannot_rewrite};
use crate::{
    Actor, Result, Table, TableHandle,
    expressions::RowRules,
    ledger::ProposalState,
    threads::lock,
    transaction::{DataChange, Transaction, append_only},
};

/// Returns how many rows gained a value. With `check_only` it counts them and writes nothing.
pub fn move_rescued_values(handle: &TableHandle, actor: &Actor, threads: usize, check_only: bool) -> Result<u64> {
    let (mut rewrites, mut compiled, mut scan) = (Rewrites::default(), Memo::default(), FileScan::default());
    let rewritten = Mutex::default();
    retry_catching_up(handle, || {
        let table = Table::open(handle)?;
        if table.schema().field(RESCUED_COLUMN).is_none() {
            return Ok(Some(0));
        }
        let (metadata, policy, proposed) = (table.metadata(), table.policy()?, proposed_changes(&table)?);
        let rules = compiled.get(metadata.clone(), || RowRules::of(table.engine(), metadata, None))?.as_ref();
        let mover = Mover { table: &table, policy: &policy, rules, proposed: &proposed, rewritten: &rewritten };
        let tallies = scan.update(&table.snapshot, proposed.clone(), threads, |file| mover.tally(file, check_only))?;
        let (gaining, others): (Vec<_>, Vec<_>) = tallies.into_iter().partition(|(_, tally)| tally.gained > 0);
        if gaining.is_empty() || check_only {
            return Ok(Some(gaining.iter().map(|(_, tally)| tally.gained).sum()));
        }
        if policy.append_only {
            return Err(append_only(&table).with_hint("the rescued values stay in _rescued_data"));
        }
        let mut transaction = Transaction::on(&table, "MOVE RESCUED", actor)?;
        let files = gaining.iter().map(|(file, _)| file.clone()).collect();
        let rewrite = Rewrite { table: &table, files, metadata, transform: &mover, rows: DataChange::Yes, threads };
        rewrites.replace(rewrite, &mut transaction)?;
        let mut total = Tally::default();
        gaining.iter().for_each(|(file, _)| total.add(&lock(&rewritten)[&file.path]));
        others.iter().for_each(|(_, tally)| total.add(tally));
        transaction.ledger.intake.rescued = total.staying;
        Ok(transaction.commit(|| rewrites.keep())?.map(|_| total.gained))
    })
}

pub fn may_have_rescued_values(snapshot: &lakegate_delta::Snapshot, file: &AddFile) -> bool {
    let bounds = snapshot.column_bounds(std::slice::from_ref(file), RESCUED_COLUMN);
    let counts = bounds.and_then(|bounds| bounds.null_counts.iter().zip(&bounds.row_counts).next());
    counts.is_none_or(|(nulls, rows)| nulls.is_none() || nulls != rows)
}

fn proposed_changes(table: &Table) -> Result<Vec<Change>> {
    let proposals = table.ledger.all_proposals(table.store())?;
    let open = proposals.iter().filter(|proposal| proposal.state == ProposalState::Open);
    Ok(open.flat_map(|proposal| proposal.request.changes()).cloned().collect())
}

/// The rows that gain a value, and those that still wait for an open proposal afterwards.
#[derive(Default)]
struct Tally {
    gained: u64,
    staying: Waiting,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.gained += other.gained;
        self.staying.merge(&other.staying);
    }
}

struct Mover<'a> {
    table: &'a Table,
    policy: &'a Policy,
    rules: Option<&'a RowRules>,
    proposed: &'a [Change],
    /// What came of each file when it was last rewritten, by its path.
    rewritten: &'a Mutex<HashMap<String, Tally>>,
}

impl Mover<'_> {
    /// Unless `to_the_end`, it stops at the first row that gains: rewriting the file counts them all.
    fn tally(&self, file: &AddFile, to_the_end: bool) -> Result<Tally> {
        let mut tally = Tally::default();
        if may_have_rescued_values(&self.table.snapshot, file) {
            for batch in self.table.snapshot.read_file(file)? {
                tally.add(&self.moved(batch?)?.1);
                if tally.gained > 0 && !to_the_end {
                    break;
                }
            }
        }
        Ok(tally)
    }

    /// A value that would break a constraint in its column stays rescued.
    fn moved(&self, batch: RecordBatch) -> Result<(RecordBatch, Tally)> {
        let schema = self.table.schema();
        let moved = move_rescued(&batch, schema, self.policy).map_err(|cause| cannot_rewrite(self.table, cause))?;
        let (after, gained) = match (moved, self.rules) {
            (Some((after, rows)), Some(rules)) => {
                let (kept, undone) = rules.keep_valid(&batch, &after)?;
                (kept, rows.saturating_sub(undone))
            }
            (moved, _) => moved.unwrap_or((batch, 0)),
        };
        let staying = match self.proposed {
            [] => Waiting::default(),
            proposed => rescued_waiting(&after, schema).narrowed_to(proposed),
        };
        Ok((after, Tally { gained, staying }))
    }
}

impl Transform for Mover<'_> {
    fn for_file(&self, file: &AddFile) -> impl FnMut(RecordBatch) -> Result<Rewritten> {
        lock(self.rewritten).insert(file.path.clone(), Tally::default());
        |batch| {
            let (after, tally) = self.moved(batch)?;
            lock(self.rewritten).entry(file.path.clone()).or_default().add(&tally);
            Ok(after.into())
        }
    }
}
