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

const MOST_REMEMBERED: usize = 10_000;

/// Logs a stream's events.
pub struct StreamLog {
    table: String,
    /// How warnings and notes name an option.
    pub spelling: &'static dyn Spelling,
    /// Drift goes on for batch after batch, and is logged only once.
    logged: HashSet<String>,
    #[cfg(feature = "server")]
    metrics: Option<lakegate_server::metrics::StreamMetrics>,
}

impl StreamLog {
    pub fn of(handle: &TableHandle) -> Self {
        Self {
            table: handle.location().to_owned(),
            spelling: &CommandLine,
            logged: HashSet::new(),
            #[cfg(feature = "server")]
            metrics: None,
        }
    }

    #[cfg(feature = "server")]
    pub fn serve_metrics(&mut self, address: &str, handle: &TableHandle) -> lakegate::Result<()> {
        let metrics = lakegate_server::metrics::StreamMetrics::start(address, handle)?;
        info!(event = "metrics", table = self.table, "http://{}/metrics", metrics.address);
        self.metrics = Some(metrics);
        Ok(())
    }

    fn batch(&mut self, batch: &Report) {
        let (table, version) = (&self.table, batch.version);
        let mut is_new = |subject: String| self.logged.len() < MOST_REMEMBERED && self.logged.insert(subject);
        for (change, line) in batch.changes.iter().zip(change::diff(&batch.changes).lines()) {
            let (kind, path) = (&change.kind, &change.path);
            info!(event = "schema", table, version, kind, path, "{} in version {}", line.trim(), or_blank(version));
        }
        for (event, violations) in [("quarantined", &batch.violations), ("rescued", &batch.rescues)] {
            let mut new = violations.clone();
            new.retain(|it| is_new(format!("{event} {:?} {:?}", it.kind, it.path)));
            for (violation, line) in new.iter().zip(report::violations(&new, Grid::default()).lines()) {
                let (kind, path) = (violation.kind.name(), violation.path.as_ref().map(display));
                warn!(event, table, version, kind, path, records = violation.count, "{line}");
            }
        }
        for note in batch.notes.clone().spelled(self.spelling).iter().filter(|note| is_new(note.to_string())) {
            info!(event = "note", table, version, "{note}");
        }
    }

    fn progress(&self, &Progress { records_per_second, lag, ref totals }: &Progress) {
        #[cfg(feature = "server")]
        self.metrics.iter().for_each(|metrics| metrics.set_lag(lag));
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
            "{} records/s, lag {}; so far {}",
            grouped(records_per_second),
            lag.map_or("unknown".into(), grouped),
            counts.map(|(count, what)| format!("{} {what}", grouped(count))).join(", ")
        );
    }
}

impl Observer for StreamLog {
    fn event(&mut self, event: Event<'_>) {
        let table = &self.table;
        match event {
            Event::Batch(batch) if batch.outcome == Outcome::Refused => {
                warn!(event = "stopped", table, "a batch was refused, and is read again when the stream next starts");
                batch
                    .notes
                    .clone()
                    .spelled(self.spelling)
                    .iter()
                    .for_each(|note| info!(event = "note", table, "{note}"));
            }
            Event::Batch(batch) => self.batch(batch),
            Event::Reading { partitions, of } => {
                let (assigned, all) = (partitions.len(), counted(of as u64, "partition"));
                info!(
                    event = "reading",
                    table,
                    assigned,
                    partitions = of,
                    "{assigned} of {all}: {}",
                    listed(partitions)
                );
            }
            Event::Progress(progress) => self.progress(progress),
            Event::Warning { text, code } => {
                warn!(event = "warning", table, code = code.map(Code::name), "{}", text.clone().spelled(self.spelling));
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
