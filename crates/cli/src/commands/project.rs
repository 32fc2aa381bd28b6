//! `init`, `plan`, `deploy` and `run`.

use clap::Args;
use lakegate::{Actor, Context, Request, TableHandle, stream::Observer};
use lakegate_project::{DeployOptions, Project, RunObserver, RunOptions, TaskReport};
use serde_json::json;

use crate::{
    alerting::AlertFlags,
    flags::{ActorFlags, options},
    logging::LogFlags,
    metrics::{Metrics, MetricsFlag},
    output::{Exit, Output, Ran, project, stream::StreamLog},
    signals::GracefulStop,
};

#[derive(Args)]
pub struct Init {
    /// The folder to write it in
    #[arg(value_name = "DIR", default_value = ".")]
    folder: String,
}

impl Init {
    pub fn run(self, out: &mut Output) -> Ran {
        let (folder, files) = (&self.folder, lakegate_project::init(&self.folder)?);
        if out.json {
            out.object(&json!({"folder": folder, "files": files}));
        } else {
            out.line(format!("wrote a project in {folder}:"));
            files.iter().for_each(|file| out.line(format!("  {file}")));
            out.aside(
                "hint",
                format!("`lakegate deploy {folder} --env dev`, and then `lakegate run {folder} --env dev --until-end`"),
            );
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
struct ProjectArgs {
    /// The folder with lakegate.toml
    #[arg(value_name = "DIR", default_value = ".")]
    folder: String,
    /// One of its environments [default: the only one]
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
}

impl ProjectArgs {
    fn open(&self, context: &Context) -> lakegate::Result<Project> {
        Project::open(context, &self.folder, self.env.as_deref())
    }
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    project: ProjectArgs,
    /// Exit with 1 if anything differs
    #[arg(long)]
    check: bool,
}

impl Plan {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        Ok(project::show_plan(out, &self.project.open(context)?.plan(self.check)?, false))
    }
}

#[derive(Args)]
pub struct Deploy {
    #[command(flatten)]
    project: ProjectArgs,
    /// Allow a drop or a change of type that is not a widening, which rewrites the table
    #[arg(long)]
    rewrite: bool,
    /// A consumer or a job that the changes may break; may repeat
    #[arg(long = "break", value_name = "NAME")]
    breaks: Vec<String>,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Deploy {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (rewrite, breaks, actor) = (self.rewrite, self.breaks, Actor::from_arguments(&options(&self.actor))?);
        let deployed = self.project.open(context)?.deploy(DeployOptions { rewrite, breaks, actor })?;
        Ok(project::show_plan(out, &deployed, true))
    }
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    project: ProjectArgs,
    /// Stop once all input that is there has reached every table
    #[arg(long)]
    until_end: bool,
    /// Have this job replace its table's rows, and read its sources from the start; may repeat
    #[arg(long, value_name = "JOB")]
    full_refresh: Vec<String>,
    #[command(flatten)]
    metrics: MetricsFlag,
    #[command(flatten)]
    pub log: LogFlags,
    #[command(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    alerts: AlertFlags,
}

impl RunObserver for Metrics {
    fn log_of(&self, table: &TableHandle) -> Box<dyn Observer> {
        Box::new(StreamLog::among_others(table, self))
    }

    fn task_changed(&self, task: &TaskReport) {
        use lakegate_project::TaskState::{Blocked, Failed};
        self.set_job(&task.name, task.state == Failed, task.state == Blocked, task.behind_since);
    }
}

impl Run {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (project, signals) = (self.project.open(context)?, GracefulStop::start()?);
        let (metrics, _alerting) = (self.metrics.start(context)?, self.alerts.start(context)?);
        let (actor, stop) = (Actor::from_arguments(&options(&self.actor))?, signals.flag());
        let options = RunOptions { until_end: self.until_end, full_refresh: self.full_refresh, actor, stop };
        Ok(project::show_run(out, &project.run(options, &metrics)?))
    }
}
