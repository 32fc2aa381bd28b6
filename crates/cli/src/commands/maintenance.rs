//! `optimize` and `vacuum`.

use clap::Args;
use lakegate::{
    Context, OptimizeOptions, VacuumOptions,
    maintenance::Optimized,
    words::{counted, size},
};
use serde::Serialize;

use super::warehouse::each_table;
use crate::{
    flags::{ActorFlags, TablesArg, ThreadsFlag, request},
    output::{Output, Ran},
};

#[derive(Args, Serialize)]
pub struct Optimize {
    #[command(flatten)]
    #[serde(skip)]
    tables: TablesArg,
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
        let options: OptimizeOptions = request(&self)?;
        each_table(
            context,
            &self.tables.location,
            out,
            |table| table.optimize(options.clone()),
            |out, table, optimized| {
                let Optimized { version, files_removed, files_added, bytes_removed, bytes_added } = *optimized;
                let files = format!("{} ({})", counted(files_removed, "file"), size(bytes_removed));
                out.line(match self.dry_run {
                    _ if files_removed == 0 => format!("{table} has no files to merge"),
                    true => format!("{table}: would merge {files} into about {files_added}"),
                    false => format!(
                        "{table} is at version {version}: merged {files} into {files_added} ({})",
                        size(bytes_added)
                    ),
                });
            },
        )
        .map(|(exit, _)| exit)
    }
}

#[derive(Args, Serialize)]
pub struct Vacuum {
    #[command(flatten)]
    #[serde(skip)]
    tables: TablesArg,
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
        let options: VacuumOptions = request(&self)?;
        each_table(
            context,
            &self.tables.location,
            out,
            |table| table.vacuum(options.clone()),
            |out, table, vacuumed| {
                vacuumed.paths.iter().filter(|_| self.dry_run).for_each(|path| out.line(path));
                let verb = if self.dry_run { "would delete" } else { "deleted" };
                out.line(format!("{table}: {verb} {} ({})", counted(vacuumed.files, "file"), size(vacuumed.bytes)));
            },
        )
        .map(|(exit, _)| exit)
    }
}
