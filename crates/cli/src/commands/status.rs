//! `status` and `verify`.

use clap::Args;
use lakegate::{
    Context, Verification, inspect,
    words::{counted, grouped, size},
};
use serde::Serialize;

use super::warehouse::each_table;
use crate::{
    flags::{ActorFlags, TablesArg, request},
    output::{Exit, Grid, Output, Ran, history, or_blank},
};

#[derive(Args, Serialize)]
pub struct Status {
    #[command(flatten)]
    #[serde(skip)]
    tables: TablesArg,
    /// Exit with 1 if records are quarantined, a proposal is open, or another engine changed a schema or policy
    #[arg(long)]
    check: bool,
    /// The most quarantined records that --check allows in a table [default: 0]
    #[arg(long, value_name = "N")]
    max_held: Option<String>,
    /// Record that the table's changes from outside have been seen, so that they are no longer listed
    #[arg(long)]
    acknowledge: bool,
    /// Acknowledge only the changes up to this version, the last that you have seen
    #[arg(long, value_name = "VERSION")]
    through: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Status {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = context.table(&self.tables.location)?.status(request(&self)?)?;
        if out.json {
            out.object(&report);
        } else {
            out.section("acknowledged", &history::outside_changes(&report.acknowledged));
            show(out, report.tables.reports());
        }
        let failures = report.tables.failures();
        failures.iter().chain(&report.backlogs).for_each(|error| out.error(error));
        Ok(if failures.is_empty() { Exit::refused_if(report.error.is_some()) } else { Exit::CannotRun })
    }
}

fn show(out: &mut Output, statuses: &[inspect::Status]) {
    let mut grid =
        Grid::with_header(["table", "layer", "env", "policy", "version", "rows", "size", "quarantined", "proposals"]);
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
    tables: TablesArg,
}

impl Verify {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (exit, found) = each_table(context, &self.tables.location, out, |it| it.verify(), show_verified)?;
        let is_damaged = found.iter().any(|verification| verification.error.is_some());
        Ok(if exit == Exit::Done { Exit::refused_if(is_damaged) } else { exit })
    }
}

fn show_verified(out: &mut Output, table: &str, Verification { found, .. }: &Verification) {
    if found.problems.is_empty() {
        let (version, rows, files) =
            (or_blank(found.version), counted(found.rows, "row"), counted(found.files, "file"));
        out.line(format!(
            "{table} is verified at version {version}: {rows} in {files}, {} quarantined",
            grouped(found.quarantined)
        ));
    } else {
        out.line(format!("{table} has {}:", counted(found.problems.len() as u64, "problem")));
        found.problems.iter().for_each(|problem| out.line(format!("  {problem}")));
    }
}
