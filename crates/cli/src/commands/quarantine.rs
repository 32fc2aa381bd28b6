//! `quarantine list`, `replay` and `discard`.

use clap::{Args, Subcommand};
use lakegate::{
    Context, ListQuarantine,
    words::{counted, grouped},
};
use serde::Serialize;

use crate::{
    flags::{ActorFlags, CellFormatFlags, TableArg, ThreadsFlag, request},
    output::{Exit, Grid, Output, Ran, WIDEST_LAST_VALUE, report, shortened},
};

/// People get this many unless they ask for more. JSON is never cut.
const SHOWN_TO_PEOPLE: usize = 100;

#[derive(Subcommand)]
pub enum Quarantine {
    /// List quarantined records, oldest first
    List(List),
    /// Write the quarantined records that are valid now, and move rescued values into their columns
    Replay(Replay),
    /// Discard quarantined records: all of them, or those that the filters pick
    Discard(Discard),
}

impl Quarantine {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        match self {
            Self::List(command) => command.run(context, out),
            Self::Replay(command) => command.run(context, out),
            Self::Discard(command) => command.run(context, out),
        }
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only these records, separated by commas
    #[arg(long)]
    id: Vec<String>,
    /// Only this kind of violation, such as type_mismatch
    #[arg(long)]
    kind: Option<String>,
    /// Only violations at this path, or inside it
    #[arg(long)]
    path: Option<String>,
    /// Only sources with this in their name
    #[arg(long, value_name = "TEXT")]
    source: Option<String>,
    /// Only records that wait for this proposal
    #[arg(long, value_name = "N")]
    proposal: Option<String>,
}

#[derive(Args, Serialize)]
pub struct List {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Print at most this many [default: 100, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<String>,
    /// Decrypt the records that a table with masks could not read, with LAKEGATE_MASK_KEY
    #[arg(long)]
    #[serde(skip)]
    reveal: bool,
    #[command(flatten)]
    #[serde(flatten)]
    filters: Filters,
}

impl List {
    fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (table, request) = (self.table.handle(context)?, request::<ListQuarantine>(&self)?);
        let limit = request.limit.unwrap_or(if out.json { usize::MAX } else { SHOWN_TO_PEOPLE });
        // One more record shows whether the list is cut.
        let key = self.reveal.then(|| lakegate::masks::key_for(Some(&lakegate::Table::open(&table)?))).transpose()?;
        let listing = table.quarantine(request.limit(limit.saturating_add(1)))?;
        let mut records = listing.records()?;
        let mut grid = Grid::with_header(["id", "from", "kind", "why", "record"]);
        for quarantined in records.by_ref().take(limit) {
            let mut quarantined = quarantined?;
            key.iter().for_each(|key| quarantined.reveal(key));
            if out.is_closed() {
                break;
            } else if out.json {
                out.object(&quarantined);
            } else {
                let why = quarantined
                    .path
                    .map_or(quarantined.reason.to_string(), |path| format!("{path}: {}", quarantined.reason));
                let (from, record) = (
                    format!("{}:{}", quarantined.source, quarantined.line),
                    shortened(&quarantined.record, WIDEST_LAST_VALUE),
                );
                grid.row([&quarantined.id, &from, quarantined.kind.name(), &why, &record]);
            }
        }
        let in_all = listing.total();
        match grid.is_empty() {
            _ if out.json => {}
            true if in_all == 0 => out.line(format!("no quarantined record in {}", table.location())),
            true => out.line(format!(
                "{} has {}, and these options pick none",
                table.location(),
                counted(in_all, "quarantined record")
            )),
            false => out.grid(&grid),
        }
        if !out.json && records.next().is_some() {
            out.aside("note", format!("the quarantine has {} in all; --limit or --json shows more", grouped(in_all)));
        }
        Ok(Exit::Done)
    }
}

#[derive(Args, Serialize)]
pub struct Replay {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Write the records without these fields
    #[arg(long, value_name = "PATH")]
    without: Vec<String>,
    /// Corrected records to write in place of quarantined ones: edited `list --json` output, or one record for each
    #[arg(long, value_name = "FILE")]
    from: Option<String>,
    /// Let the records add and widen columns, if the table's policy allows
    #[arg(long)]
    merge_schema: bool,
    /// Replace the schema that their writer declared
    #[arg(long, value_name = "DDL")]
    schema: Option<String>,
    /// Report, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    #[serde(flatten)]
    filters: Filters,
    #[command(flatten)]
    #[serde(flatten)]
    cells: CellFormatFlags,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Replay {
    fn run(self, context: &Context, out: &mut Output) -> Ran {
        let table = self.table.handle(context)?;
        Ok(report::show_replay(out, table.location(), &table.replay(request(&self)?)?))
    }
}

#[derive(Args, Serialize)]
pub struct Discard {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Count the records, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    filters: Filters,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Discard {
    fn run(self, context: &Context, out: &mut Output) -> Ran {
        let done = self.table.handle(context)?.discard(request(&self)?)?;
        if out.json {
            out.object(&done);
        } else {
            let verb = if self.dry_run { "would discard" } else { "discarded" };
            out.line(format!(
                "{verb} {}, which leaves {} quarantined",
                counted(done.discarded, "record"),
                grouped(done.quarantined)
            ));
        }
        Ok(Exit::Done)
    }
}
