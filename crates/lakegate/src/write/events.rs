//! The events that a write gives rise to.

use lakegate_delta::Snapshot;
use lakegate_rules::Schema;

use super::Report;
use crate::{
    TableHandle,
    events::{Event, EventKind, shortened},
};

/// Makes a refused write known. The refusal's own message is left out, since it can quote the input.
pub(super) fn record_refusal(handle: &TableHandle, report: &Report, by: &str) {
    let (snapshot, no_schema) = (Snapshot::latest(handle).ok().flatten(), Schema::default());
    let schema = snapshot.as_ref().map_or(&no_schema, |it| &it.metadata().schema);
    let mut event = Event::of_records(EventKind::Refused, report.read, &report.violations, schema);
    report.rescues.iter().for_each(|violation| event.add_violation(violation, schema));
    let event = Event { version: report.version, by: vec![shortened(by)], ..event }.with_proposals(&report.proposals);
    handle.context().listeners.notify(handle, &event.clone().into());
    if snapshot.is_some() {
        handle.context().refusals.record(handle, event);
    }
}

/// The events of a write that commits.
pub(super) fn bad_record_events(report: &Report, schema: &Schema) -> Vec<Event> {
    let kinds = [
        (EventKind::Quarantined, report.quarantined, &report.violations),
        (EventKind::Rescued, report.rescued, &report.rescues),
    ];
    let found = kinds.into_iter().filter(|(_, records, _)| *records > 0);
    found.map(|(kind, records, why)| Event::of_records(kind, records, why, schema)).collect()
}
