//! Recording that a person has seen the changes from outside.

use lakegate_rules::Detail;

use super::{HistoryEntry, unacknowledged};
use crate::{
    Actor, Result, Table, TableHandle, error,
    transaction::{Transaction, retry_on_conflict},
};

pub struct Acknowledged {
    pub version: u64,
    /// Those that nobody had acknowledged before, newest first.
    pub changes: Vec<HistoryEntry>,
}

/// Records that a person has seen the changes from outside up to the version `through`, or else all so far, so that
/// `status` stops naming them.
pub fn acknowledge(handle: &TableHandle, actor: &Actor, through: Option<u64>) -> Result<Acknowledged> {
    let table = Table::open(handle)?;
    let through = through.unwrap_or(table.version());
    if through > table.version() {
        let (location, newest) = (table.location(), table.version());
        return Err(error!(
            NoSuchVersion,
            "{table} has no version {through}: its newest is {newest}",
            table = location
        ));
    }
    let mut changes = unacknowledged(&table)?;
    changes.retain(|change| change.version <= through);
    let version = retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        let mut transaction = Transaction::on(&table, "ACKNOWLEDGE", actor)?;
        transaction.ledger.acknowledged = table.ledger.acknowledged.max(Some(through));
        transaction.decide(&[], vec![Detail::Acknowledged { version: through }], None);
        transaction.commit(|| ())
    })?;
    Ok(Acknowledged { version, changes })
}
