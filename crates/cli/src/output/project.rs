//! A project's plan, deployment and run, for people.

use lakegate::words::{counted, grouped};
use lakegate_project::{Plan, RunReport, TableOutcome, TablePlan, TaskState};

use super::{Exit, Grid, Output, change};

/// `is_done` says whether the plan has been carried out.
pub fn show_plan(out: &mut Output, plan: &Plan, is_done: bool) -> Exit {
    let differing: Vec<_> = plan.tables.iter().filter(|table| table.outcome != TableOutcome::Unchanged).collect();
    if out.json {
        out.object(plan);
    }
    for table in &differing {
        if !out.json {
            show_table(out, table, is_done);
        }
        out.notes(&table.notes);
        table.error.iter().for_each(|error| {
            if table.outcome == TableOutcome::Refused {
                out.aside("error", format!("{}: {error}", table.table));
            }
            out.hint(error);
        });
    }
    for (job, error) in plan.jobs.iter().filter_map(|job| Some((&job.job, job.error.as_ref()?))) {
        out.aside("error", format!("the job {job} would fail: {error}"));
        out.hint(error);
    }
    if !out.json && (plan.error.is_none() || !plan.tables.is_empty()) {
        let (same, sound) =
            (plan.tables.len() - differing.len(), plan.jobs.iter().filter(|job| job.error.is_none()).count());
        let (same, sound) = (counted(same as u64, "table"), counted(sound as u64, "job"));
        out.line(format!("{} at {}: {same} unchanged, {sound} checked", plan.environment, plan.warehouse));
    }
    out.notes(&plan.notes);
    Exit::refused_if(plan.error.is_some())
}

fn show_table(out: &mut Output, table: &TablePlan, is_done: bool) {
    let proposals = Vec::from_iter(table.proposals.iter().map(u64::to_string)).join(" and ");
    let what = match (table.outcome, is_done) {
        (TableOutcome::Created, true) => "was created".into(),
        (TableOutcome::Created, false) => "would be created".into(),
        (TableOutcome::Proposed, _) if !proposals.is_empty() => {
            format!("waits for the approval of proposal {proposals}")
        }
        (TableOutcome::Proposed, _) => "would need this approved".into(),
        (TableOutcome::Refused, _) => "cannot change".into(),
        (_, true) => "was changed".into(),
        (_, false) => "would change".to_owned(),
    };
    out.line(format!("{} {what}:", table.table));
    change::with_details(out, &table.changes, &table.details);
    change::costs(out, table.rewrite_bytes, &table.breaks);
}

pub fn show_run(out: &mut Output, report: &RunReport) -> Exit {
    let mut grid = Grid::with_header(["task", "table", "state", "written", "deleted", "quarantined"]);
    for task in &report.tasks {
        let state = match task.state {
            TaskState::Idle => "nothing new",
            TaskState::Done => "done",
            TaskState::Failed => "failed",
            TaskState::Blocked => "blocked",
        };
        let [written, deleted, quarantined] = [task.written, task.deleted, task.quarantined].map(grouped);
        grid.row([&task.name, &task.table, state, &written, &deleted, &quarantined]);
    }
    if out.json {
        out.object(report)
    } else {
        out.grid(&grid)
    }
    Exit::refused_if(report.error.is_some())
}
