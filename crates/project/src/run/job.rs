//! One file's job in a run.

use std::collections::HashSet;

use chrono::Utc;
use lakegate::{Code, Error, Result, TableHandle, error, stream::Observer};
use lakegate_delta::Snapshot;
use lakegate_rules::{Schema, fold, is_own_column};
use lakegate_sql::{Interrupt, Listener, Output, Settings, StatementOutcome};

use super::{Run, TaskReport, TaskState, report::refusal_of, shared::not_deployed};
use crate::project::ProjectTable;

pub struct JobTask<'a> {
    run: &'a Run<'a>,
    table: &'a ProjectTable,
    script: &'a str,
    target: TableHandle,
    pub inputs: Vec<TableHandle>,
    /// The versions of the target and the inputs that it last ran with.
    seen: Vec<Option<u64>>,
    refreshes: bool,
    log: Box<dyn Observer>,
    pub report: TaskReport,
}

/// Takes the reports of one run's statements.
struct Writes<'t> {
    report: &'t mut TaskReport,
    log: &'t mut dyn Observer,
    refusal: Option<Error>,
}

impl Listener for Writes<'_> {
    fn show(&mut self, output: Output<'_>) {
        if let Output::Wrote { report, .. } = output {
            self.report.note_write(self.log, report);
            self.refusal = refusal_of(report);
        }
    }

    fn stream(&mut self, _: &TableHandle, _: lakegate_kafka::StreamOptions) -> Result<StatementOutcome> {
        Err(error!(InvalidProject, "a job reads tables, and a stream entry reads Kafka"))
    }
}

impl<'a> JobTask<'a> {
    /// None for a table that has no job.
    pub fn new(run: &'a Run<'a>, table: &'a ProjectTable) -> Result<Option<Self>> {
        let Some(script) = &table.file.job else { return Ok(None) };
        let target = run.project.locate(&table.name)?;
        Ok(Some(Self {
            inputs: table.file.inputs.iter().map(|name| run.project.locate(name)).collect::<Result<_>>()?,
            seen: Vec::new(),
            refreshes: run.options.full_refresh.iter().any(|name| Self::is_named(table, name)),
            log: run.observer.log_of(&target),
            report: TaskReport::new(&table.job_name, &table.name),
            run,
            table,
            script,
            target,
        }))
    }

    pub fn is_named(table: &ProjectTable, name: &str) -> bool {
        table.job_name == name.trim_end_matches(".sql") || fold(&table.name) == fold(name)
    }

    fn version(&self, table: &TableHandle) -> Result<Option<u64>> {
        Ok(Snapshot::poll(table, self.run.project.interval)?.map(|snapshot| snapshot.version()))
    }

    /// Runs the job if a table of its has changed, unless it reads one of the `stale` tables.
    pub fn step(&mut self, stale: &HashSet<String>) {
        if let Some(input) = self.table.file.inputs.iter().find(|name| stale.contains(&*fold(name))) {
            if self.report.state != TaskState::Blocked {
                let job = &self.report.name;
                tracing::warn!(event = "blocked", job, table = self.table.name, "{job} waits for what fills {input}");
                (self.report.state, self.report.error) = (TaskState::Blocked, None);
                self.report.behind_since.get_or_insert_with(Utc::now);
                self.run.observer.task_changed(&self.report);
            }
            return;
        }
        match self.run_if_due() {
            Ok(None) => {}
            Err(error) if error.code() == Code::Interrupted => {}
            Ok(Some(refusal)) => self.report.end(self.run.observer, &self.target, refusal, true),
            Err(error) => self.report.end(self.run.observer, &self.target, Some(error), false),
        }
    }

    /// The job fills columns by their places in its file, which a change that waits has not given them yet.
    fn check_deployed(&self) -> Result<()> {
        let snapshot =
            Snapshot::poll(&self.target, self.run.project.interval)?.ok_or_else(|| not_deployed(&self.table.name))?;
        let names = |schema: &Schema| {
            Vec::from_iter(
                schema.fields.iter().filter(|it| !is_own_column(&it.name)).map(|it| fold(&it.name).into_owned()),
            )
        };
        if names(&snapshot.metadata().schema).starts_with(&names(&self.table.file.columns)) {
            return Ok(());
        }
        Err(error!(ProjectDiffers, "{table} does not have the columns of its file yet", table = self.table.name)
            .with_hint("run lakegate deploy, and have any proposal of it approved"))
    }

    /// None if it did not run, and otherwise why its target refused the rows, if it did.
    fn run_if_due(&mut self) -> Result<Option<Option<Error>>> {
        let versions = [&self.target]
            .into_iter()
            .chain(&self.inputs)
            .map(|table| self.version(table))
            .collect::<Result<Vec<_>>>()?;
        if versions == self.seen && !self.report.is_due_again() {
            return Ok(None);
        }
        self.seen = versions;
        self.check_deployed()?;
        self.report.behind_since.get_or_insert_with(Utc::now);
        self.run.observer.task_changed(&self.report);

        let Run { project, options, .. } = self.run;
        let interrupt = Interrupt(options.stop.clone());
        let settings = Settings { interrupt, full_refresh: self.refreshes, ..project.settings(&options.actor)? };
        let mut writes = Writes { report: &mut self.report, log: &mut *self.log, refusal: None };
        project.session(settings).run(self.script, &mut writes)?;
        let refusal = writes.refusal;
        self.refreshes &= refusal.is_some();
        self.seen[0] = self.version(&self.target)?;
        Ok(Some(refusal))
    }
}
