//! The log of a running stream, and its report at the end.

use std::collections::HashSet;

use lakegate::{
    Code, CommandLine, Spell, Spelling, TableHandle,
    stream::{Event, Observer, Progress, StreamReport},
    words::{counted, grouped, listed},
    write::{Outcome, Report},
};
use tracing::{field::display, info, warn};

use super::{Exit, Grid, Output, change, or_blank, report};
use crate::metrics::Metrics;

const MOST_REMEMBERED: usize = 10_000;

/// Logs a stream's events.
pub struct StreamLog {
    table: String,
    /// How warnings and notes name an option.
    pub spelling: &'static dyn Spelling,
    /// Drift goes on for batch after batch, and is logged only once.
    logged: HashSet<String>,
    handle: TableHandle,
    metrics: Metrics,
    /// What starts each line, where the log is of several tables.
    label: String,
}

impl StreamLog {
    pub fn of(handle: &TableHandle, metrics: &Metrics) -> Self {
        metrics.set_lag(handle, None);
        let (table, logged, label) = (handle.location().to_owned(), HashSet::new(), String::new());
        Self { table, spelling: &CommandLine, logged, handle: handle.clone(), metrics: metrics.clone(), label }
    }

    pub fn among_others(handle: &TableHandle, metrics: &Metrics) -> Self {
        Self { label: format!("{}: ", handle.location()), ..Self::of(handle, metrics) }
    }

    fn batch(&mut self, batch: &Report) {
        let (table, label, version) = (&self.table, &self.label, batch.version);
        let mut is_new = |subject: String| self.logged.len() < MOST_REMEMBERED && self.logged.insert(subject);
        for (change, line) in batch.changes.iter().zip(change::diff(&batch.changes).lines()) {
            let (kind, path) = (&change.kind, &change.path);
            info!(
                event = "schema",
                table,
                version,
                kind,
                path,
                "{label}{} in version {}",
                line.trim(),
                or_blank(version)
            );
        }
        for (event, violations) in [("quarantined", &batch.violations), ("rescued", &batch.rescues)] {
            let mut new = violations.clone();
            new.retain(|it| is_new(format!("{event} {:?} {:?}", it.kind, it.path)));
            for (violation, line) in new.iter().zip(report::violations(&new, Grid::default()).lines()) {
                let (kind, path) = (violation.kind.name(), violation.path.as_ref().map(display));
                warn!(event, table, version, kind, path, records = violation.count, "{label}{line}");
            }
        }
        for note in batch.notes.clone().spelled(self.spelling).iter().filter(|note| is_new(note.to_string())) {
            info!(event = "note", table, version, "{label}{note}");
        }
    }

    fn progress(&self, &Progress { records_per_second, lag, ref totals }: &Progress) {
        self.metrics.set_lag(&self.handle, lag);
        // Among many tables, the quiet ones would drown the others.
        if !self.label.is_empty() && records_per_second == 0.0 && lag == Some(0) {
            return;
        }
        let label = &self.label;
        let Report { version, read, written, quarantined, rescued, .. } = totals.report;
        let (records_per_second, tombstones) = (records_per_second.round() as u64, totals.tombstones);
        let counts =
            [(written, "written"), (quarantined, "quarantined"), (rescued, "rescued"), (tombstones, "tombstones")];
        info!(
            event = "progress",
            table = self.table,
            version,
            records_per_second,
            lag,
            read,
            written,
            quarantined,
            rescued,
            tombstones,
            commits = totals.commits,
            "{label}{} records/s, lag {}; so far {}",
            grouped(records_per_second),
            lag.map_or("unknown".into(), grouped),
            counts.map(|(count, what)| format!("{} {what}", grouped(count))).join(", ")
        );
    }
}

impl Observer for StreamLog {
    fn event(&mut self, event: Event<'_>) {
        let (table, label) = (&self.table, &self.label);
        match event {
            Event::Batch(batch) if batch.outcome == Outcome::Refused => {
                warn!(
                    event = "stopped",
                    table, "{label}a batch was refused, and is read again when the stream next starts"
                );
                batch
                    .notes
                    .clone()
                    .spelled(self.spelling)
                    .iter()
                    .for_each(|note| info!(event = "note", table, "{label}{note}"));
            }
            Event::Batch(batch) => self.batch(batch),
            Event::Reading { partitions, of } => {
                let (assigned, all) = (partitions.len(), counted(of as u64, "partition"));
                info!(
                    event = "reading",
                    table,
                    assigned,
                    partitions = of,
                    "{label}{assigned} of {all}: {}",
                    listed(partitions)
                );
            }
            Event::Progress(progress) => self.progress(progress),
            Event::Warning { text, code } => {
                warn!(
                    event = "warning",
                    table,
                    code = code.map(Code::name),
                    "{label}{}",
                    text.clone().spelled(self.spelling)
                );
            }
        }
    }
}

pub fn show(out: &mut Output, table: &str, totals: &StreamReport) -> Exit {
    let exit = report::show(out, table, &totals.report, totals);
    if totals.tombstones > 0 && !out.json {
        out.line(format!("skipped {}", counted(totals.tombstones, "tombstone")));
    }
    exit
}

/// A line for each table, or under `--json` an object.
pub fn show_many(out: &mut Output, tables: &[lakegate_kafka::StreamedTable]) -> Exit {
    let mut grid = Grid::with_header(["table", "version", "written", "deleted", "quarantined"]);
    for lakegate_kafka::StreamedTable { table, totals: StreamReport { report, .. } } in tables {
        let [written, deleted, quarantined] = [report.written, report.deleted, report.quarantined].map(grouped);
        grid.row([table, &or_blank(report.version), &written, &deleted, &quarantined]);
    }
    if out.json {
        tables.iter().for_each(|table| out.object(table))
    } else {
        out.grid(&grid)
    }
    out.failures(tables.iter().filter_map(|it| it.totals.report.error.as_ref()))
}
