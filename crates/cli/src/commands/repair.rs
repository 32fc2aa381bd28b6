//! `repair`.

use clap::Args;
use lakegate::{
    Context,
    maintenance::{self, RepairOptions, Repaired},
    words::{counted, size},
};
use serde_json::json;

use crate::{
    flags::{ActorFlags, ThreadsFlag},
    output::{Exit, Output, Ran},
};

#[derive(Args)]
pub struct Repair {
    /// A table, or a folder of tables
    #[arg(value_name = "TABLE|WAREHOUSE")]
    location: String,
    /// Make a table that has lost its _lakegate folder writable, forgetting its quarantine and what it has loaded
    #[arg(long)]
    new_ledger: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Repair {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let Self { location, new_ledger, dry_run, threads, actor } = self;
        let options = RepairOptions { actor: actor.actor(), new_ledger, dry_run, threads: threads.count() };
        let handle = context.table(&location)?;
        let inside = lakegate::warehouse::tables_in(&handle)?;
        if inside.iter().all(String::is_empty) {
            let repaired = maintenance::repair(&handle, &options)?;
            if out.json {
                out.object(&repaired)
            } else {
                show(out, &repaired, dry_run)
            }
            return Ok(Exit::Done);
        }
        // One table that cannot be repaired must not hold up the others.
        let (mut tables, mut errors) = (Vec::new(), Vec::new());
        for path in inside {
            match context.table(&handle.describe(&path)).and_then(|handle| maintenance::repair(&handle, &options)) {
                Ok(repaired) if out.json => tables.push(repaired),
                Ok(repaired) => show(out, &repaired, dry_run),
                Err(error) => {
                    out.aside("error", &error);
                    out.aside("hint", error.hint().cloned().unwrap_or_default());
                    errors.push(error.to_string());
                }
            }
        }
        if out.json {
            out.object(&json!({"tables": tables, "errors": errors}));
        }
        Ok(if errors.is_empty() { Exit::Done } else { Exit::CannotRun })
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
