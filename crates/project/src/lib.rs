//! A warehouse in a folder: `lakegate.toml`, and a `.sql` file for each table.
//!
//! [`Project::open`] reads the folder for one environment. [`Project::plan`] compares it with that environment's tables,
//! [`Project::deploy`] changes them as their policies allow, and [`Project::run`] fills them.

mod config;
mod deploy;
mod entries;
mod init;
mod plan;
mod project;
mod run;
mod wanted;

pub use deploy::DeployOptions;
pub use init::init;
pub use plan::{JobPlan, Plan, TableOutcome, TablePlan};
pub use project::Project;
pub use run::{RunObserver, RunOptions, RunReport, TaskReport, TaskState};
