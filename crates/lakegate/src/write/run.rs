//! A whole write: its commit, and what follows the commit.

use std::cell::Cell;

use super::{Outcome, Report, Source, WriteOptions, attempts::stage_and_commit, events::record_refusal, stage::Staged};
use crate::{Result, Table, TableHandle};

/// Writes what `source` has, in one commit. A write that the data or the policy refuses is a report, not an error.
pub fn write(handle: &TableHandle, source: &mut dyn Source, options: &WriteOptions) -> Result<Report> {
    write_to(handle, &|| Table::find(handle), source, options, None, true)
}

/// The report that a write would get from this version of the table. It writes nothing, and does not read the log.
pub fn dry_run(table: &Table, source: &mut dyn Source, options: &WriteOptions) -> Result<Report> {
    write_to(
        table.handle(),
        &|| Ok(Some(table.clone())),
        source,
        &WriteOptions { check_only: true, ..options.clone() },
        None,
        true,
    )
}

/// Commits, and then journals a refusal or compacts the table.
pub(crate) fn write_to(
    handle: &TableHandle,
    find: &dyn Fn() -> Result<Option<Table>>,
    source: &mut dyn Source,
    options: &WriteOptions,
    earlier: Option<Staged>,
    may_rewrite: bool,
) -> Result<Report> {
    let compacts = Cell::new(false);
    let find = || find().inspect(|table| compacts.set(table.as_ref().is_some_and(|it| it.metadata().auto_compacts())));
    let mut report = stage_and_commit(handle, &find, source, options, earlier, may_rewrite)?;
    if report.outcome == Outcome::Refused && !options.check_only {
        record_refusal(handle, &report, &options.actor.by);
    }
    if compacts.get() && report.outcome == Outcome::Committed {
        report.notes.extend(crate::maintenance::compact_after_write(handle, &options.actor, options.threads));
    }
    Ok(report)
}
