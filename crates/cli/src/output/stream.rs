//! The log of a running stream, and its report at the end.

use std::{collections::HashSet, fmt::Display};

use chrono::Utc;
use lakegate::{
    words::{counted, grouped, listed},
    write::{Outcome, Report},
};
use lakegate_kafka::{Event, Hooks, Progress, StreamReport};

use super::{Exit, Output, change, or_blank, report, time};

const MOST_REMEMBERED: usize = 10_000;

pub struct StreamLog<'a> {
    out: &'a mut Output,
    /// Drift goes on for batch after batch, and is news only once.
    said: HashSet<String>,
    #[cfg(feature = "server")]
    metrics: Option<lakegate_server::metrics::StreamMetrics>,
}

impl<'a> StreamLog<'a> {
    pub fn new(out: &'a mut Output) -> Self {
        Self {
            out,
            said: HashSet::new(),
            #[cfg(feature = "server")]
            metrics: None,
        }
    }

    #[cfg(feature = "server")]
    pub fn serve_metrics(&mut self, address: &str, handle: &lakegate::TableHandle) -> lakegate::Result<()> {
        let metrics = lakegate_server::metrics::StreamMetrics::start(address, handle)?;
        self.line("metrics", format!("http://{}/metrics", metrics.address));
        self.metrics = Some(metrics);
        Ok(())
    }

    fn line(&mut self, label: &str, text: impl Display) {
        self.out.aside(&format!("{} {label}", time(Utc::now())), text);
    }

    fn is_news(&mut self, gist: String) -> bool {
        self.said.len() < MOST_REMEMBERED && self.said.insert(gist)
    }

    fn batch(&mut self, batch: &Report) {
        for change in change::diff(&batch.changes).lines() {
            self.line("schema", format!("{} in version {}", change.trim(), or_blank(batch.version)));
        }
        for (label, faults) in [("held", &batch.violations), ("rescued", &batch.rescues)] {
            let mut new = faults.clone();
            new.retain(|fault| self.is_news(format!("{label} {:?} {:?}", fault.kind, fault.path)));
            report::violations(&new, Default::default()).lines().for_each(|line| self.line(label, line));
        }
        for note in &batch.notes {
            if self.is_news(note.to_string()) {
                self.line("note", note);
            }
        }
    }

    fn progress(&mut self, Progress { records_per_second, lag, totals }: &Progress) {
        #[cfg(feature = "server")]
        self.metrics.iter().for_each(|metrics| metrics.set_lag(*lag));
        let Report { written, quarantined, rescued, .. } = totals.report;
        let (rate, lag) = (grouped(records_per_second.round() as u64), lag.map_or("unknown".into(), grouped));
        let counts =
            [(written, "written"), (quarantined, "held"), (rescued, "rescued"), (totals.tombstones, "tombstones")];
        let counts = counts.map(|(count, what)| format!("{} {what}", grouped(count))).join(", ");
        self.line("progress", format!("{rate} records/s, lag {lag}; so far {counts}"));
    }
}

impl Hooks for StreamLog<'_> {
    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Batch(batch) if batch.outcome == Outcome::Refused => {
                self.line("stopped", "a batch was refused, and is read again when the stream is next started");
                self.out.notes(&batch.notes);
            }
            Event::Batch(batch) => self.batch(batch),
            Event::Reading { partitions, of } => {
                self.line(
                    "reading",
                    format!("{} of {}: {}", partitions.len(), counted(of as u64, "partition"), listed(partitions)),
                );
            }
            Event::Progress(progress) => self.progress(progress),
            Event::Warning(text) => self.line("warning", text),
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
