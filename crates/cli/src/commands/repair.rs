//! `repair`.

use clap::Args;
use lakegate::{
    Context,
    maintenance::Repaired,
    words::{counted, size},
};
use serde::Serialize;

use crate::{
    flags::{ActorFlags, TablesArg, ThreadsFlag, request},
    output::{Exit, Output, Ran},
};

#[derive(Args, Serialize)]
pub struct Repair {
    #[command(flatten)]
    #[serde(skip)]
    tables: TablesArg,
    /// Make a table that has lost its _lakegate folder writable, forgetting its quarantine and what it has loaded
    #[arg(long)]
    new_ledger: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Repair {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let repaired = context.table(&self.tables.location)?.repair(request(&self)?, |repaired| {
            if !out.json {
                show(out, repaired, self.dry_run);
            }
        })?;
        if out.json {
            out.object(&repaired);
        }
        out.failures(repaired.failures());
        Ok(if repaired.failures().is_empty() { Exit::Done } else { Exit::CannotRun })
    }
}

fn show(out: &mut Output, repaired: &Repaired, dry_run: bool) {
    let Repaired { table, version, files_rewritten, bytes_rewritten, ledger } = repaired;
    let files = format!("rewrote {} ({})", counted(*files_rewritten, "file"), size(*bytes_rewritten));
    let done: Vec<_> = ledger.iter().chain((*files_rewritten > 0).then_some(&files)).collect();
    out.line(match dry_run {
        _ if done.is_empty() => format!("{table} needs no repair"),
        true => format!("{table} is unchanged; a repair would report:"),
        false => format!("{table} is at version {version}:"),
    });
    done.iter().for_each(|step| out.line(format!("  {step}")));
    out.flush();
}
