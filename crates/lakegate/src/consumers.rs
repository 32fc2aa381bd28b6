//! Registering those who read a table.

use lakegate_rules::Detail;

use crate::{
    Actor, Result, Table, TableHandle, check_ticket,
    ledger::{Consumer, ConsumerKind},
    transaction::{Transaction, retry_on_conflict},
};

/// Changes the table's list of consumers, in one commit if it differs afterwards. Returns the list.
pub fn edit_consumers(
    handle: &TableHandle,
    actor: &Actor,
    edit: impl Fn(&Table, &mut Vec<Consumer>) -> Result<()>,
) -> Result<Vec<Consumer>> {
    retry_on_conflict(handle, || {
        let table = Table::open(handle)?;
        let (before, mut after) = (&table.ledger.consumers, table.ledger.consumers.clone());
        edit(&table, &mut after)?;
        after.sort_by(|a, b| a.name.cmp(&b.name));
        if after == *before {
            return Ok(Some(after));
        }
        // Removing a consumer is as good as agreeing to break it.
        if before.iter().any(|it| it.kind == ConsumerKind::External && !after.contains(it)) {
            check_ticket(&table.readable_policy(), actor)?;
        }
        table.snapshot.check_writable()?;
        let mut transaction = Transaction::on(&table, "SET CONSUMERS", actor)?;
        transaction.decide(&[], differences(before, &after), None);
        transaction.ledger.consumers.clone_from(&after);
        Ok(transaction.commit(|| ())?.map(|_| after))
    })
}

pub fn differences(before: &[Consumer], after: &[Consumer]) -> Vec<Detail> {
    let added = after.iter().filter(|it| !before.contains(it));
    let added = added.map(|it| Detail::ConsumerRegistered { name: it.name.clone() });
    let removed = before.iter().filter(|old| after.iter().all(|it| it.name != old.name));
    added.chain(removed.map(|it| Detail::ConsumerRemoved { name: it.name.clone() })).collect()
}

/// Puts `consumer` in the list, in place of any with its name.
pub fn register(consumers: &mut Vec<Consumer>, consumer: Consumer) {
    consumers.retain(|other| other.name != consumer.name);
    consumers.push(consumer);
}
