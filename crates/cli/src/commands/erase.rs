//! `erase`.

use clap::Args;
use lakegate::{
    Context, Erase as Request, Table, TableHandle,
    erase::{EraseOutcome, Erased},
    error,
    warehouse::tables_in,
    words::counted,
};
use serde::Serialize;

use super::warehouse::each_table;
use crate::{
    flags::{ActorFlags, TablesArg, request},
    output::{Exit, Output, Ran},
};

#[derive(Args, Serialize)]
pub struct Erase {
    #[command(flatten)]
    #[serde(skip)]
    tables: TablesArg,
    /// The records to erase, as in "phone = '13800138000'"
    #[arg(long = "where", value_name = "PREDICATE", required_unless_present = "unmasked", conflicts_with = "unmasked")]
    predicate: Option<String>,
    /// Mask the values that were stored before their masks
    #[arg(long)]
    unmasked: bool,
    /// Do it, and give up the earlier versions [default: show what would go]
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

/// The tables of the warehouse that jobs fill.
fn readers(context: &Context, location: &str) -> lakegate::Result<Vec<TableHandle>> {
    let root = context.table(location)?;
    let names = if Table::find(&root)?.is_some() { Vec::new() } else { tables_in(&root)? };
    let handles = names
        .iter()
        .filter_map(|name| context.table(&format!("{}/{name}", root.location().trim_end_matches('/'))).ok());
    Ok(handles
        .filter(|handle| Table::open(handle).is_ok_and(|table| !table.ledger.intake.job_runs.is_empty()))
        .collect())
}

impl Erase {
    fn show(&self, out: &mut Output, table: &str, report: &Erased) {
        let Erased { rows, quarantined, versions, .. } = *report;
        let found = format!("{} and {}", counted(rows, "row"), counted(quarantined, "quarantined record"));
        let (verb, done) = if self.unmasked { ("mask", "masked") } else { ("erase", "erased") };
        let versions = counted(versions, "version");
        out.line(match report.outcome {
            EraseOutcome::PassedOver if self.unmasked => format!("{table} is passed over: it has no masks"),
            EraseOutcome::PassedOver => format!("{table} is passed over: it lacks a column of the predicate"),
            EraseOutcome::WouldErase => format!("{table}: would {verb} {found}, and give up {versions}"),
            EraseOutcome::Erased => format!("{table}: {done} {found}, and gave up {versions}"),
        });
        out.notes(&report.notes);
    }

    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (request, readers) = (request::<Request>(&self)?, readers(context, &self.tables.location)?);
        let erase = |table: &TableHandle| table.erase(request.clone(), &readers);
        let (exit, reports) =
            each_table(context, &self.tables.location, out, erase, |out, table, it| self.show(out, table, it))?;
        let failure = if exit != Exit::Done {
            return Ok(exit);
        } else if reports.iter().all(|it| it.outcome == EraseOutcome::PassedOver) {
            error!(NoSuchField, "every table was passed over, so nothing was erased")
        } else if !self.yes {
            error!(WouldLoseData, "nothing was erased yet")
                .with_hint(lakegate::text!("agree with {yes}", yes = lakegate::OptionName::Yes.on()))
        } else {
            return Ok(exit);
        };
        Ok(out.failures([&failure]))
    }
}
