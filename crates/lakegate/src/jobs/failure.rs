//! Telling those who watch a table that what fills it has stopped.

use lakegate_delta::Snapshot;

use crate::{
    Error, TableHandle,
    events::{Event, EventKind},
};

/// The error's message is left out, since it can quote a row.
pub fn report_failure(target: &TableHandle, job: &str, error: &Error) {
    let version = Snapshot::latest(target).ok().flatten().map(|snapshot| snapshot.version());
    let detail = format!("{job}: {}", error.code().name());
    let event = Event::new(EventKind::JobFailed, version).with([], &[detail]);
    target.context().listeners.notify(target, &event.clone().into());
    if version.is_some() {
        target.context().refusals.record(target, event);
    }
}
