//! `optimize` and `vacuum`.

use std::time::Duration;

use clap::Args;
use lakegate::{
    Context,
    maintenance::{self, OptimizeOptions, Optimized, VacuumOptions},
    words::{counted, size},
};
use lakegate_rules::parse_interval;

use crate::{
    flags::{ActorFlags, TableArg, ThreadsFlag},
    output::{Exit, Output, Ran},
};

#[derive(Args)]
pub struct Optimize {
    #[command(flatten)]
    table: TableArg,
    /// Say what would be merged, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Optimize {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let options =
            OptimizeOptions { actor: self.actor.actor(), dry_run: self.dry_run, threads: self.threads.count() };
        let optimized = maintenance::optimize(&self.table.handle(context)?, &options)?;
        let Optimized { version, files_removed, files_added, bytes_removed, bytes_added } = optimized;
        let (table, files) =
            (&self.table.location, format!("{} ({})", counted(files_removed, "file"), size(bytes_removed)));
        if out.json {
            out.object(&optimized);
        } else if files_removed == 0 {
            out.line(format!("{table} has no files to merge"));
        } else if self.dry_run {
            out.line(format!("{table}: would merge {files} into about {files_added}"));
        } else {
            out.line(format!(
                "{table} is at version {version}: merged {files} into {files_added} ({})",
                size(bytes_added)
            ));
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Vacuum {
    #[command(flatten)]
    table: TableArg,
    /// Keep the versions of this long, such as '36 hours' [default: the table's retention, or 7 days]
    #[arg(long, value_name = "INTERVAL", value_parser = parse_interval)]
    retain: Option<Duration>,
    /// Allow --retain to be shorter than the table's retention
    #[arg(long, requires = "retain")]
    force: bool,
    /// List the files that would be deleted, and delete none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Vacuum {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let options = VacuumOptions {
            actor: self.actor.actor(),
            retention: self.retain,
            force: self.force,
            dry_run: self.dry_run,
        };
        let vacuumed = maintenance::vacuum(&self.table.handle(context)?, &options)?;
        if out.json {
            out.object(&vacuumed);
            return Ok(Exit::Done);
        }
        vacuumed.paths.iter().filter(|_| self.dry_run).for_each(|path| out.line(path));
        let verb = if self.dry_run { "would delete" } else { "deleted" };
        out.line(format!(
            "{}: {verb} {} ({})",
            self.table.location,
            counted(vacuumed.files, "file"),
            size(vacuumed.bytes)
        ));
        Ok(Exit::Done)
    }
}
