//! Delta's restore: the data and schema of an earlier version, as a new commit.

use super::{
    ChangeOptions, ChangeReport, Restorer,
    submit::{Planned, submit},
};
use crate::{At, Result, TableHandle, changes::schema_changes, ledger::Request};

pub fn restore(handle: &TableHandle, to: At, options: &ChangeOptions) -> Result<ChangeReport> {
    let (old, mut restorer) = (to.snapshot(handle)?, Restorer::default());
    submit(handle, options, |table| {
        let request = Request::Restore { to: old.version(), changes: schema_changes(table, &table.snapshot, &old)? };
        Ok(Planned { effects: restorer.effects(table, old.version())?, ..request.into() })
    })
}
