//! `quarantine list`, `replay` and `discard`.

use clap::{Args, Subcommand};
use lakegate::{
    Context, Table,
    quarantine::{self, Selection},
    words::{counted, grouped},
    write::WriteOptions,
};
use lakegate_rules::{FieldPath, ViolationKind};

use crate::{
    flags::{ActorFlags, SpellingFlags, TableArg, ThreadsFlag, columns, not_blank, paths},
    output::{Exit, Grid, Output, Ran, WIDEST_LAST_VALUE, report, shortened},
};

/// People get this many unless they ask for more. JSON is never cut.
const SHOWN_TO_PEOPLE: usize = 100;

#[derive(Subcommand)]
pub enum Quarantine {
    /// List held records, oldest first
    List(List),
    /// Land the held records that fit now, and move rescued values into their columns
    Replay(Replay),
    /// Let held records go: all of them, or those that the filters pick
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

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only these records, separated by commas
    #[arg(long, value_delimiter = ',')]
    id: Vec<String>,
    /// Only this kind of fault, such as type_mismatch
    #[arg(long)]
    kind: Option<ViolationKind>,
    /// Only faults at this path, or inside it
    #[arg(long)]
    path: Option<FieldPath>,
    /// Only sources with this in their name
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    source: Option<String>,
    /// Only records that wait for this proposal
    #[arg(long, value_name = "N")]
    proposal: Option<u64>,
}

impl Filters {
    fn selection(self, table: &Table) -> lakegate::Result<Selection> {
        let Self { id, kind, path, source, proposal } = self;
        let selection = Selection { ids: id.into_iter().collect(), kind, path, source, waiting_for: None };
        match proposal {
            Some(id) => selection.for_proposal(table, id),
            None => Ok(selection),
        }
    }
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    table: TableArg,
    /// Print at most this many [default: 100, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    filters: Filters,
}

impl List {
    fn run(self, context: &Context, out: &mut Output) -> Ran {
        let table = self.table.open(context)?;
        let selection = self.filters.selection(&table)?;
        let mut records = quarantine::list(&table, &selection)?;
        let limit = self.limit.unwrap_or(if out.json { usize::MAX } else { SHOWN_TO_PEOPLE });
        let mut grid = Grid::with_header(["id", "from", "kind", "why", "record"]);
        for quarantined in records.by_ref().take(limit) {
            let quarantined = quarantined?;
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
        let in_all = table.ledger.quarantined_records();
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
            out.aside("note", format!("the table holds {} in all; --limit or --json shows more", grouped(in_all)));
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    table: TableArg,
    /// Land the records without these fields
    #[arg(long, value_name = "PATH")]
    without: Vec<String>,
    /// Corrected records to land in place of held ones: edited `list --json` output, or one record for each held one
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
    threads: ThreadsFlag,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    spelling: SpellingFlags,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Replay {
    fn run(self, context: &Context, out: &mut Output) -> Ran {
        let table = self.table.open(context)?;
        let replay = quarantine::Replay {
            selection: self.filters.selection(&table)?,
            from: self.from,
            schema: self.schema.as_deref().map(|ddl| columns("--schema", ddl)).transpose()?,
            csv: self.spelling.options(),
        };
        let options = WriteOptions {
            without: paths(&self.without)?,
            merge_schema: self.merge_schema,
            check_only: self.dry_run,
            threads: self.threads.count(),
            ..WriteOptions::new(self.actor.actor())
        };
        Ok(report::show_replay(out, table.location(), &quarantine::replay(table.handle(), &replay, &options)?))
    }
}

#[derive(Args)]
pub struct Discard {
    #[command(flatten)]
    table: TableArg,
    /// Count the records, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Discard {
    fn run(self, context: &Context, out: &mut Output) -> Ran {
        let table = self.table.open(context)?;
        let done =
            quarantine::discard(table.handle(), &self.filters.selection(&table)?, &self.actor.actor(), self.dry_run)?;
        if out.json {
            out.object(&done);
        } else {
            let verb = if self.dry_run { "would discard" } else { "discarded" };
            out.line(format!(
                "{verb} {}, which leaves {} held",
                counted(done.discarded, "record"),
                grouped(done.quarantined)
            ));
        }
        Ok(Exit::Done)
    }
}
