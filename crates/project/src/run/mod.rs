//! Running a project's loads, streams and jobs in one process.
//!
//! Streams have threads of their own. The calling thread makes rounds: the loads, the jobs in order of dependency, and
//! then maintenance. Every position is in the table that it belongs to, so the process itself remembers nothing that matters.

mod job;
mod load;
mod maintenance;
mod report;
mod shared;
mod streams;

use std::{collections::HashSet, thread};

use lakegate::{Result, error};
use lakegate_rules::fold;

use crate::Project;
use job::JobTask;
use load::LoadTask;
use maintenance::Maintenance;
pub use report::{RunObserver, RunReport, TaskReport, TaskState};
use shared::Run;
pub use shared::RunOptions;
use streams::StreamTask;

impl Project {
    /// A task that fails is in the report, and holds up only the jobs that read its table, directly or not.
    pub fn run(&self, options: RunOptions, observer: &dyn RunObserver) -> Result<RunReport> {
        let options = &RunOptions { actor: options.actor.or_os_user(), ..options };
        let run = &Run { project: self, options, observer };
        let has_job =
            |name: &&String| self.tables.iter().any(|it| it.file.job.is_some() && JobTask::is_named(it, name));
        if let Some(name) = options.full_refresh.iter().find(|name| !has_job(name)) {
            return Err(error!(InvalidOption, "the project has no job {name}", name)
                .with_hint("a job is named by its file, as in dwd/orders"));
        }
        let streams = self.streams.iter().map(|entry| StreamTask::new(run, entry)).collect::<Result<Vec<_>>>()?;
        let mut loads = self.loads.iter().map(|entry| LoadTask::new(run, entry)).collect::<Result<Vec<_>>>()?;
        let mut jobs =
            self.tables.iter().filter_map(|table| JobTask::new(run, table).transpose()).collect::<Result<Vec<_>>>()?;
        let mut maintenance = Maintenance::new(run);

        let streamed: Vec<_> = thread::scope(|scope| {
            let running: Vec<_> = streams.iter().map(|task| scope.spawn(|| task.run())).collect();
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))
            };
            if options.until_end {
                let streamed: Vec<Vec<TaskReport>> = running.into_iter().map(join).collect();
                round(run, &streamed.concat(), &mut loads, &mut jobs, &mut maintenance);
                return streamed;
            }
            while !run.is_stopped() {
                round(run, &[], &mut loads, &mut jobs, &mut maintenance);
                run.pause(self.interval);
            }
            running.into_iter().map(join).collect()
        });
        let others = loads.into_iter().map(|task| task.report).chain(jobs.into_iter().map(|task| task.report));
        Ok(RunReport::of(streamed.into_iter().flatten().chain(others).collect()))
    }
}

fn round(
    run: &Run<'_>,
    streamed: &[TaskReport],
    loads: &mut [LoadTask<'_>],
    jobs: &mut [JobTask<'_>],
    maintenance: &mut Maintenance<'_>,
) {
    // The folded names of the tables that something has failed to fill, and of those that a stopped job has yet to read.
    let (mut stale, mut unread) = (HashSet::new(), HashSet::new());
    let stale_table = |report: &TaskReport| report.is_held_up().then(|| fold(&report.table).into_owned());
    stale.extend(streamed.iter().filter_map(stale_table));
    for load in loads.iter_mut().take_while(|_| !run.is_stopped()) {
        load.step();
        stale.extend(stale_table(&load.report));
    }
    for job in jobs.iter_mut().take_while(|_| !run.is_stopped()) {
        job.step(&stale);
        if let Some(table) = stale_table(&job.report) {
            stale.insert(table);
            unread.extend(job.inputs.iter().map(|input| input.location().to_owned()));
        }
    }
    maintenance.step(&unread);
}
