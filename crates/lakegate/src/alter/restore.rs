//! Delta's restore: the data and schema of an earlier version, as a new commit.

use std::collections::{HashMap, HashSet};

use lakegate_rules::diff;

use super::{ChangeOptions, ChangeReport, submit};
use crate::{
    At, Error, Result, Store, Table,
    ledger::{LEDGER_TXN, OWN_TXN_PREFIX, Request},
    table::{AddFile, Metadata, Snapshot},
    transaction::{Rows, Transaction},
};

/// A `txn` cannot be deleted, so this stands for a position that did not exist yet.
pub const NO_POSITION: i64 = -1;

pub fn restore(store: &Store, to: At, options: &ChangeOptions) -> Result<ChangeReport> {
    let old = to.snapshot(store)?;
    submit(store, options, |table| {
        Ok(Request::Restore { to: old.version(), changes: diff(table.schema(), &old.metadata().schema) }.into())
    })
}

/// The properties are the policy, which does not rewind.
pub(super) fn metadata(table: &Table, old: &Snapshot) -> Metadata {
    let Metadata { schema, partition_columns, .. } = old.metadata().clone();
    Metadata { schema, partition_columns, ..table.metadata().clone() }
}

/// Rewinds the files, and with them all that says what has been loaded, so that the input can land again, once.
pub(super) fn rewind(table: &Table, old: &Table, transaction: &mut Transaction<'_>) -> Result<()> {
    let (store, now, then) = (table.store(), table.snapshot.files()?, old.snapshot.files()?);
    let identity = |file: &AddFile| (file.path.clone(), file.deletion_vector.as_ref().map(ToString::to_string));
    let [live, restored] = [&now, &then].map(|files| files.iter().map(identity).collect::<HashSet<_>>());
    let returning: Vec<_> = then.into_iter().filter(|file| !live.contains(&identity(file))).collect();
    let data_files = returning.iter().map(AddFile::store_path).collect::<Result<Vec<_>>>()?;
    for path in data_files.into_iter().chain(old.ledger.files(store)?) {
        if store.size(&path)?.is_none() {
            let message =
                format!("cannot restore version {}: {} has been vacuumed", old.version(), store.describe(&path));
            return Err(Error::refused(message));
        }
    }
    transaction.remove(now.into_iter().filter(|file| !restored.contains(&identity(file))), Rows::Changed);
    transaction.add(returning, Rows::Changed);
    transaction.ledger.intake = old.ledger.intake.clone();
    let earlier: HashMap<_, _> = old.snapshot.txn_versions().collect();
    for (id, position) in
        table.snapshot.txn_versions().filter(|(id, _)| id.starts_with(OWN_TXN_PREFIX) && *id != LEDGER_TXN)
    {
        let restored = earlier.get(id).copied().unwrap_or(NO_POSITION);
        transaction.commit.txns.extend((restored != position).then(|| (id.to_owned(), restored)));
    }
    transaction.commit.parameters.insert("version".into(), old.version().to_string());
    Ok(())
}
