//! Stages and commits a write, and starts again when another writer is first.

use super::{
    Outcome, Plan, Report, Source, WriteOptions,
    commit::{self, AttemptEnd},
    removals::Removals,
    source_table::key_of_events,
    stage::Staged,
    target::Target,
};
use crate::{Result, Table, TableHandle, transaction::retry_on_conflict};

/// `earlier` is what has been staged already.
pub(super) fn stage_and_commit(
    handle: &TableHandle,
    find: &dyn Fn() -> Result<Option<Table>>,
    source: &mut dyn Source,
    options: &WriteOptions,
    mut earlier: Option<Staged>,
    mut may_rewrite: bool,
) -> Result<Report> {
    let mut removals = Removals::default();
    let mut attempt = || {
        let table = find()?;

        let mut target = Target::new(handle, table.as_ref(), options, may_rewrite)?;
        let plan = match source.plan(table.as_ref(), &options.operation) {
            Err(_) if source.starts_over() => return Ok(None),
            plan => plan?,
        };
        match plan {
            Plan::Nothing => return Ok(Some(Report::new(Outcome::Skipped, table.as_ref().map(Table::version)))),
            Plan::Changed => earlier = None,
            Plan::Unchanged => {}
        }
        if (table.is_none() || !target.has_key()) && source.describe().has_changes {
            match key_of_events(source, &target)? {
                // A stream waits for its first row.
                None if table.is_none() && options.stream.is_some() => {
                    return Ok(Some(Report::new(Outcome::Skipped, None)));
                }
                _ if target.has_key() => {}
                named => target.take_key(&named.unwrap_or_default())?,
            }
        }
        if let Some(faults) = target.declare(&source.describe())? {
            return commit::refuse(&target, Report::of_disagreement(&target, &faults), None);
        }
        let mut staged = match earlier.take().and_then(|staged| staged.rebase(&target)) {
            Some(staged) => staged,
            None => {
                removals.restart();
                match Staged::new(&target, source) {
                    Err(_) if source.starts_over() => return Ok(None),
                    staged => staged?,
                }
            }
        };
        match commit::try_commit(&target, &mut staged, source, &mut removals)? {
            AttemptEnd::Done(report) => return Ok(Some(*report)),
            AttemptEnd::Conflict => earlier = Some(staged),
            AttemptEnd::TooLargeToRewrite => may_rewrite = false,
        }
        Ok(None)
    };
    let mut report = retry_on_conflict(handle, &mut attempt).or_else(|error| Report::of_refusal(handle, error))?;
    source.annotate(&mut report);
    Ok(report)
}
