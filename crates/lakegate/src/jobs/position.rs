//! Moving a job's position in the commit of its rows.

use crate::{
    Actor, Result, Table, TableHandle,
    ledger::JobRun,
    transaction::{DataChange, Transaction, retry_on_conflict},
};

/// A run may commit only while the table still has the run that it started from. That one check covers a crash, a
/// second process and a restore.
#[derive(Debug, Clone)]
pub struct Advance {
    pub key: String,
    pub from: Option<JobRun>,
    pub to: JobRun,
    /// Set if the commit replaces every row, so that the table's other jobs must start again too.
    pub restarts_others: bool,
}

impl Advance {
    pub fn is_due(&self, table: &Table) -> bool {
        table.ledger.intake.job_runs.get(&self.key) == self.from.as_ref()
    }

    pub fn record(&self, transaction: &mut Transaction<'_>) {
        let runs = &mut transaction.ledger.intake.job_runs;
        if self.restarts_others {
            runs.clear();
        }
        runs.insert(self.key.clone(), self.to.clone());
    }
}

/// Removes every row and forgets every job's position, in one commit.
pub fn start_over(handle: &TableHandle, actor: &Actor) -> Result<()> {
    let attempt = || {
        let table = Table::open(handle)?;
        table.snapshot.check_writable()?;
        let mut transaction = Transaction::on(&table, "TRUNCATE", actor)?;
        transaction.remove(table.snapshot.files()?, DataChange::Yes);
        let (version, intake) = (transaction.version(), &mut transaction.ledger.intake);
        intake.job_runs.clear();
        intake.keys.start_over();
        transaction.ledger.forget_loaded(version);
        transaction.commit(|| ())
    };
    retry_on_conflict(handle, attempt).map(drop)
}
