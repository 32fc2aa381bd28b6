//! `status` and `verify`.

use clap::Args;
use lakegate::{
    Context, Table, inspect,
    words::{counted, grouped, size},
};
use serde_json::json;

use crate::{
    flags::{ActorFlags, TableArg},
    output::{Exit, Grid, Output, Ran, history, or_blank},
};

#[derive(Args)]
pub struct Status {
    /// A table, or a folder of tables
    #[arg(value_name = "TABLE|WAREHOUSE")]
    location: String,
    /// Exit with 1 if records are held, a proposal is open, or another engine changed a schema or policy
    #[arg(long)]
    check: bool,
    /// How many held records --check lets pass in a table
    #[arg(long = "max-held", value_name = "N", default_value_t = 0, requires = "check")]
    max_quarantined: u64,
    /// Record that the table's changes from outside have been seen, so that they are named no more
    #[arg(long)]
    acknowledge: bool,
    /// Acknowledge only the changes up to this version, the last that you have seen
    #[arg(long, value_name = "VERSION", requires = "acknowledge")]
    through: Option<u64>,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Status {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let handle = context.table(&self.location)?;
        if self.acknowledge {
            let seen = inspect::acknowledge(&handle, &self.actor.actor(), self.through)?;
            if !out.json {
                out.section("acknowledged", &history::outside_changes(&seen.changes));
            }
        }
        let inside = lakegate::warehouse::tables_in(&handle)?;
        let (mut statuses, mut errors) = (Vec::new(), Vec::new());
        if inside.iter().all(String::is_empty) {
            statuses.push(inspect::status(&Table::open(&handle)?)?);
            if out.json {
                out.object(&statuses[0]);
            }
        } else {
            // One table that cannot be read must not hide the state of the others.
            for path in inside {
                match context.table(&handle.describe(&path)).and_then(|handle| inspect::status(&Table::open(&handle)?))
                {
                    Ok(status) => statuses.push(status),
                    Err(error) => errors.push(error.to_string()),
                }
            }
            if out.json {
                out.object(&json!({"tables": statuses, "errors": errors}));
            }
        }
        if !out.json {
            show(out, &statuses);
        }
        errors.iter().for_each(|error| out.aside("error", error));
        let backlogs = statuses.iter().filter(|_| self.check).map(|it| (&it.table, it.backlog(self.max_quarantined)));
        let behind: Vec<_> = backlogs.filter(|(_, backlog)| !backlog.is_empty()).collect();
        behind.iter().for_each(|(table, backlog)| out.aside("error", format!("{table} has {}", backlog.join(", "))));
        Ok(if errors.is_empty() { Exit::refused_if(!behind.is_empty()) } else { Exit::CannotRun })
    }
}

fn show(out: &mut Output, statuses: &[inspect::Status]) {
    let mut grid =
        Grid::with_header(["table", "layer", "env", "policy", "version", "rows", "size", "held", "proposals"]);
    for it in statuses {
        grid.row([
            it.table.clone(),
            or_blank(it.layer),
            or_blank(it.environment),
            format!("{}, {}", it.evolution, it.validation),
            it.version.to_string(),
            grouped(it.rows),
            size(it.bytes),
            grouped(it.quarantined),
            grouped(it.open_proposals),
        ]);
    }
    out.grid(&grid);
    for status in statuses.iter().filter(|status| !status.outside_changes.is_empty()) {
        out.line(format!("{} was changed from outside:", status.table));
        out.grid(&history::outside_changes(&status.outside_changes));
    }
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    table: TableArg,
}

impl Verify {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (found, table) = (inspect::verify(&self.table.handle(context)?)?, &self.table.location);
        if out.json {
            out.object(&found);
        } else if found.problems.is_empty() {
            let (version, rows, files) =
                (or_blank(found.version), counted(found.rows, "row"), counted(found.files, "file"));
            out.line(format!(
                "{table} is whole at version {version}: {rows} in {files}, {} held",
                grouped(found.quarantined)
            ));
        } else {
            out.line(format!("{table} has {}:", counted(found.problems.len() as u64, "problem")));
            found.problems.iter().for_each(|problem| out.line(format!("  {problem}")));
        }
        Ok(Exit::refused_if(!found.problems.is_empty()))
    }
}
