//! `optimize` and `vacuum`.

use clap::Args;
use lakegate::{
    Context,
    maintenance::Optimized,
    words::{counted, size},
};
use serde::Serialize;

use crate::{
    flags::{ActorFlags, TableArg, ThreadsFlag, request},
    output::{Exit, Output, Ran},
};

#[derive(Args, Serialize)]
pub struct Optimize {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Say what would be merged, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Optimize {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let optimized = self.table.handle(context)?.optimize(request(&self)?)?;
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

#[derive(Args, Serialize)]
pub struct Vacuum {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Keep the versions of this long, such as '36 hours' [default: the table's retention, or 7 days]
    #[arg(long, value_name = "INTERVAL")]
    retain: Option<String>,
    /// Allow --retain to be shorter than the table's retention
    #[arg(long)]
    force: bool,
    /// List the files that would be deleted, and delete none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Vacuum {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let vacuumed = self.table.handle(context)?.vacuum(request(&self)?)?;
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
