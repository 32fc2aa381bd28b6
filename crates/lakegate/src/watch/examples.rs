//! Values for a watcher that is asked to show them. No event is stored with any, so they come from the quarantine.

use crate::{
    Result, Table,
    events::{Event, EventKind, shortened},
};

/// A problem that first shows later than this goes without an example.
const MOST_BATCHES: usize = 3;
const MOST_RECORDS: usize = 200;

/// Gives the problems of quarantined records the start of some records that have them.
pub fn add_examples(table: &Table, event: &mut Event) -> Result<()> {
    if event.kind != EventKind::Quarantined {
        return Ok(());
    }
    for batch in table.ledger.quarantined_batches_newest_first(table.store())?.take(MOST_BATCHES) {
        for record in batch?.read(table.store())?.take(MOST_RECORDS) {
            let record = record?;
            for fault in &record.faults {
                let path = fault.path.as_ref().map(|path| shortened(&path.to_string()));
                if let Some(problem) = event.problems.iter_mut().find(|it| it.kind == fault.kind && it.path == path) {
                    problem.add_example(&shortened(lakegate_formats::escape_invalid(&record.bytes).trim()));
                }
            }
        }
    }
    Ok(())
}
