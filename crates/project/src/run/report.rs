//! What each task of a run has done, and who is told.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use lakegate::{Error, Outcome, Report, TableHandle, error, jobs::report_failure, stream::Observer, words::listed};
use serde::Serialize;

/// A task that failed is tried again after this long, or sooner once its tables change.
pub const RETRY_AFTER: Duration = Duration::from_secs(60);

pub trait RunObserver: Sync {
    /// The log of the batches that go into one table.
    fn log_of(&self, table: &TableHandle) -> Box<dyn Observer>;

    /// Called whenever a task has run, failed or been held up.
    fn task_changed(&self, task: &TaskReport);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// It has found nothing new so far.
    Idle,
    Done,
    Failed,
    /// A task that it depends on has failed.
    Blocked,
}

/// The counts are those of the whole run.
#[derive(Debug, Clone, Serialize)]
pub struct TaskReport {
    pub name: String,
    pub table: String,
    pub state: TaskState,
    pub commits: u64,
    pub written: u64,
    pub deleted: u64,
    pub quarantined: u64,
    /// Since when its input has had something that it has not written.
    pub behind_since: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub error: Option<Error>,
    #[serde(skip)]
    failed_at: Option<Instant>,
}

#[derive(Debug, Clone, Serialize)]
pub struct RunReport {
    pub tasks: Vec<TaskReport>,
    #[serde(flatten)]
    pub error: Option<Error>,
}

impl RunReport {
    pub(super) fn of(tasks: Vec<TaskReport>) -> Self {
        let failed: Vec<_> =
            tasks.iter().filter(|task| task.state == TaskState::Failed).map(|task| &task.name).collect();
        let error = (!failed.is_empty()).then(|| error!(JobFailed, "{tasks} failed", tasks = listed(&failed)));
        Self { tasks, error }
    }
}

impl TaskReport {
    pub(super) fn new(name: &str, table: &str) -> Self {
        let (name, table, state) = (name.to_owned(), table.to_owned(), TaskState::Idle);
        let (commits, written, deleted, quarantined, behind_since, error, failed_at) = Default::default();
        Self { name, table, state, commits, written, deleted, quarantined, behind_since, error, failed_at }
    }

    pub(super) fn is_held_up(&self) -> bool {
        matches!(self.state, TaskState::Failed | TaskState::Blocked)
    }

    /// Whether it should run even though nothing has changed.
    pub(super) fn is_due_again(&self) -> bool {
        let may_pass = self.error.as_ref().is_some_and(Error::is_transient);
        self.state == TaskState::Blocked || may_pass || self.failed_at.is_some_and(|at| at.elapsed() >= RETRY_AFTER)
    }

    pub(super) fn count(&mut self, report: &Report) {
        self.commits += u64::from(report.outcome == Outcome::Committed);
        self.written += report.written;
        self.deleted += report.deleted;
        self.quarantined += report.quarantined;
    }

    /// Ends one attempt. A failure is logged and alerted once, however often it repeats.
    pub(super) fn end(
        &mut self,
        observer: &dyn RunObserver,
        table: &TableHandle,
        failure: Option<Error>,
        is_alerted: bool,
    ) {
        let (job, before) = (&self.name, self.error.as_ref().map(Error::code));
        match &failure {
            Some(error) if before != Some(error.code()) => {
                let hint = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
                tracing::error!(
                    event = "failed",
                    job,
                    table = self.table,
                    code = error.code().name(),
                    "{job}: {error}{hint}"
                );
                if !is_alerted {
                    report_failure(table, job, error);
                }
            }
            None if before.is_some() => {
                tracing::info!(event = "recovered", job, table = self.table, "{job} runs again")
            }
            _ => {}
        }
        self.state = match &failure {
            Some(_) => TaskState::Failed,
            None if self.commits > 0 => TaskState::Done,
            None => TaskState::Idle,
        };
        self.behind_since = self.behind_since.filter(|_| failure.is_some());
        (self.failed_at, self.error) = (failure.is_some().then(Instant::now), failure);
        observer.task_changed(self);
    }

    pub(super) fn note_write(&mut self, log: &mut dyn Observer, report: &Report) {
        self.count(report);
        if report.outcome == Outcome::Committed {
            let (job, Report { version, written, deleted, quarantined, .. }) = (&self.name, report);
            let counts = format!("{written} written, {deleted} deleted, {quarantined} quarantined");
            tracing::info!(
                event = "ran",
                job,
                table = self.table,
                version,
                written,
                deleted,
                quarantined,
                "{job}: {counts}"
            );
            log.event(lakegate::stream::Event::Batch(report));
        }
    }
}

/// Why a write was refused, with its first violation, since no report is shown.
pub(super) fn refusal_of(report: &Report) -> Option<Error> {
    let detail = report.violations.first().map(|it| {
        let path = it.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
        let place = it.examples.first().map(|it| format!(", at {}:{}", it.source, it.line)).unwrap_or_default();
        format!(" ({path}{}{place})", it.reason)
    });
    let detail = detail.unwrap_or_default();
    report.error.clone().map(|error| error.map_message(|cause| lakegate::text!("{cause}{detail}", cause, detail)))
}
