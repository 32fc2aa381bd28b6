//! One `stream` entry in a run.

use std::collections::BTreeMap;

use lakegate::{Result, stream::StreamReport};
use lakegate_kafka::{StreamOptions, StreamedTable, is_template, stream_many};

use super::{Run, TaskReport, TaskState, report::RETRY_AFTER};
use crate::entries::{Entry, Secrets};

pub struct StreamTask<'a> {
    run: &'a Run<'a>,
    entry: &'a Entry,
    location: String,
    options: StreamOptions,
}

impl<'a> StreamTask<'a> {
    pub fn new(run: &'a Run<'a>, entry: &'a Entry) -> Result<Self> {
        let Run { project, options: own, .. } = run;
        let mut request = entry.stream(&project.folder, &project.variables, Secrets::Required)?;
        request.batching.until_end = own.until_end;
        if request.write.actor.by.is_empty() {
            request.write.actor = own.actor.clone();
        }
        let location = match is_template(&entry.table) {
            true => format!("{}/{}", project.warehouse, entry.table.replace('.', "/")),
            false => project.locate(&entry.table)?.location().to_owned(),
        };
        Ok(Self { run, entry, location, options: StreamOptions { stop: own.stop.clone(), ..request.options()? } })
    }

    fn stream(&self) -> Result<Vec<StreamedTable>> {
        let mut options = self.options.clone();
        options.write.creation = self.run.creation(&self.entry.table, &options.write.creation)?;
        stream_many(&self.run.project.context, &self.location, &options, &|table| self.run.observer.log_of(table))
    }

    /// A report for each table that it filled.
    pub fn run(&self) -> Vec<TaskReport> {
        let mut totals = BTreeMap::<_, StreamReport>::new();
        loop {
            let (job, mut own) = (&self.entry.name, TaskReport::new(&self.entry.name, &self.entry.table));
            self.run.observer.task_changed(&own);
            let tables = self.stream().unwrap_or_else(|error| {
                tracing::error!(event = "failed", job, code = error.code().name(), "{job}: {error}");
                vec![StreamedTable { table: self.location.clone(), totals: StreamReport::new().refused(error) }]
            });
            totals.values_mut().for_each(|earlier| earlier.report.error = None);
            tables.into_iter().for_each(|it| totals.entry(it.table).or_default().join(it.totals));
            if !self.run.options.until_end && !self.run.is_stopped() {
                own.state = TaskState::Failed;
                self.run.observer.task_changed(&own);
                self.run.pause(RETRY_AFTER);
            }
            if self.run.options.until_end || self.run.is_stopped() {
                return totals.into_iter().map(|(location, totals)| self.report(&location, totals)).collect();
            }
        }
    }

    fn report(&self, location: &str, totals: StreamReport) -> TaskReport {
        let inside = location.strip_prefix(&self.run.project.warehouse).unwrap_or(location).trim_start_matches('/');
        let table = if is_template(&self.entry.table) { inside.replace('/', ".") } else { self.entry.table.clone() };
        let mut report = TaskReport::new(&self.entry.name, &table);
        report.count(&totals.report);
        report.state = match totals.report.error {
            Some(_) => TaskState::Failed,
            None if totals.commits > 0 => TaskState::Done,
            None => TaskState::Idle,
        };
        (report.commits, report.error) = (totals.commits, totals.report.error);
        report
    }
}
