//! Whether a job has read all that its inputs have.

use chrono::{DateTime, Utc};
use lakegate_delta::Snapshot;
use lakegate_rules::fold;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Result, Table, ledger::InputVersion};

/// One table that a job reads, as the table that it fills remembers it.
#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct JobInput {
    /// None until the job has run.
    pub last_run: Option<DateTime<Utc>>,
    /// When the oldest change that the job has not read was committed.
    pub behind_since: Option<DateTime<Utc>>,
    /// Rows that wait for their rescued values.
    pub waiting: u64,
}

/// When the rows first changed after `read`, if they did. It is `otherwise` where the log cannot say.
pub fn unread_since(input: &Snapshot, read: &InputVersion, otherwise: DateTime<Utc>) -> Result<Option<DateTime<Utc>>> {
    let commits = if input.metadata().id == read.id { input.data_changes_since(read.version)? } else { None };
    let first_change = |commits: Vec<_>| commits.into_iter().find(lakegate_delta::DataChanges::changes_rows);
    Ok(commits.map_or(Some(otherwise), |commits| first_change(commits).map(|commit| commit.entry.timestamp)))
}

/// How far the jobs that fill `target` have read the table that they call `name`.
pub fn inputs_of(target: &Table, name: &str, input: &Snapshot) -> Result<JobInput> {
    let mut state = JobInput::default();
    for run in target.ledger.intake.job_runs.values() {
        state.last_run = state.last_run.max(Some(run.at));
        let is_input =
            |(own, read): &(&String, &InputVersion)| read.id == input.metadata().id || fold(own) == fold(name);
        let Some((_, read)) = run.inputs.iter().find(is_input) else { continue };
        state.behind_since = state.behind_since.into_iter().chain(unread_since(input, read, run.at)?).min();
        state.waiting += run.stream.as_ref().map_or(0, |stream| stream.waiting);
    }
    Ok(state)
}
