//! `read`, `schema`, `history` and `diff`.

use clap::Args;
use lakegate::{
    At,
    inspect::{self, HistoryEntry},
    words::{grouped, listed},
};
use lakegate_rules::{Change, DataType, Field, FieldPath, to_ddl};
use serde_json::json;

use crate::{
    flags::{TableArg, VersionFlags},
    output::{Exit, Grid, Output, Ran, RowPrinter, or_blank, report, time},
};

#[derive(Args)]
pub struct Read {
    #[command(flatten)]
    table: TableArg,
    #[command(flatten)]
    version: VersionFlags,
    /// Print at most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

impl Read {
    pub fn run(self, out: &mut Output) -> Ran {
        let snapshot = self.version.at().snapshot(&self.table.store()?)?;
        let mut printer = RowPrinter::new(snapshot.metadata().schema.fields.iter().map(|it| it.name.clone()).collect());
        let mut left = self.limit.unwrap_or(usize::MAX);
        'files: for file in snapshot.files()? {
            for batch in snapshot.read_file(&file)? {
                let batch = batch?;
                let shown = batch.num_rows().min(left);
                printer.print(out, &batch.slice(0, shown));
                left -= shown;
                if left == 0 || out.is_closed() {
                    break 'files;
                }
            }
        }
        printer.finish(out);
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Schema {
    #[command(flatten)]
    table: TableArg,
    #[command(flatten)]
    version: VersionFlags,
    /// Print a column list, which --schema @file reads back
    #[arg(long, conflicts_with = "json")]
    ddl: bool,
}

impl Schema {
    pub fn run(self, out: &mut Output) -> Ran {
        let snapshot = self.version.at().snapshot(&self.table.store()?)?;
        let (schema, partitions) = (&snapshot.metadata().schema, &snapshot.metadata().partition_columns);
        if out.json {
            let mut object = json!(schema);
            (object["version"], object["partition_columns"]) = (snapshot.version().into(), json!(partitions));
            out.object(&object);
        } else if self.ddl {
            out.bytes(format!("{}\n", to_ddl(schema).trim_end()).as_bytes());
        } else {
            let mut grid = Grid::with_header(["column", "type", "notes"]);
            for (path, field) in schema.walk() {
                let is_partition = partitions.iter().any(|name| path == FieldPath::of(name));
                grid.row([path.to_string(), outline(&field.data_type), notes(field, is_partition)]);
            }
            out.grid(&grid);
        }
        Ok(Exit::Done)
    }
}

/// A type without the fields of its structs, which have rows of their own.
fn outline(data_type: &DataType) -> String {
    match data_type {
        DataType::Struct(_) => "struct".into(),
        DataType::Array { element, .. } => format!("array<{}>", outline(element)),
        DataType::Map { key, value, .. } => format!("map<{key},{}>", outline(value)),
        scalar => scalar.to_string(),
    }
}

fn notes(field: &Field, is_partition: bool) -> String {
    let marks =
        [(!field.nullable, "NOT NULL"), (is_partition, "partition"), (field.takes_any_kind(), "takes any kind")];
    let marks = marks.into_iter().filter(|(applies, _)| *applies).map(|(_, mark)| mark.to_owned());
    let length = field.max_chars().map(|most| format!("at most {most} characters"));
    marks.chain(length).chain(field.comment().map(str::to_owned)).collect::<Vec<_>>().join("; ")
}

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    table: TableArg,
    /// Print at most this many versions
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only changes of schema or policy, and reviews
    #[arg(long)]
    decisions: bool,
}

impl History {
    pub fn run(self, out: &mut Output) -> Ran {
        let (table, limit) = (self.table.open()?, self.limit.unwrap_or(usize::MAX));
        let mut entries = if self.decisions { inspect::decisions(&table)? } else { inspect::history(&table, limit)? };
        entries.truncate(limit);
        if out.json {
            entries.iter().for_each(|entry| out.object(entry));
            return Ok(Exit::Done);
        }
        let mut grid = Grid::with_header(["version", "time", "operation", "by", "ticket", "what"]);
        for entry in &entries {
            let by = if entry.outside {
                format!("{} (outside)", or_blank(entry.by.as_ref()))
            } else {
                or_blank(entry.by.as_ref())
            };
            let (version, ticket) = (entry.version.to_string(), or_blank(entry.ticket.as_ref()));
            grid.row([&version, &time(entry.time), &entry.operation, by.trim_start(), &ticket, &what_happened(entry)]);
        }
        out.grid(&grid);
        Ok(Exit::Done)
    }
}

pub fn what_happened(entry: &HistoryEntry) -> String {
    let counts = [(entry.written, "written"), (entry.quarantined, "held"), (entry.rescued, "rescued")];
    let counts =
        counts.into_iter().filter_map(|(count, what)| Some(format!("{} {what}", grouped(count.filter(|&n| n > 0)?))));
    let proposal = entry.proposal.map(|id| format!("proposal {id}"));
    let changes = (!entry.changes.is_empty()).then(|| listed(&entry.changes));
    let reason = entry.reason.as_ref().map(|reason| format!("because: {reason}"));
    counts
        .chain(proposal)
        .chain(changes)
        .chain(entry.details.iter().cloned())
        .chain(reason)
        .collect::<Vec<_>>()
        .join("; ")
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    table: TableArg,
    /// A version or a time
    from: At,
    /// A version or a time [default: the latest]
    to: Option<At>,
}

impl Diff {
    pub fn run(self, out: &mut Output) -> Ran {
        let store = self.table.store()?;
        let (from, to) = (self.from.snapshot(&store)?, self.to.unwrap_or(At::Latest).snapshot(&store)?);
        let (before, after) = (from.metadata(), to.metadata());
        let changes: Vec<_> =
            inspect::schema_changes(&self.table.open()?, &from, &to)?.iter().map(Change::summary).collect();
        let mut details = inspect::property_changes(&before.properties, &after.properties);
        if before.partition_columns != after.partition_columns {
            details.push(format!("partitioned by [{}]", after.partition_columns.join(", ")));
        }
        if out.json {
            out.object(&json!({"from": from.version(), "to": to.version(), "changes": changes, "details": details}));
        } else if changes.is_empty() && details.is_empty() {
            out.line(format!("versions {} and {} have the same schema and properties", from.version(), to.version()));
        } else {
            out.line(format!("from version {} to {}:", from.version(), to.version()));
            report::changes_and_details(out, &changes, &details);
        }
        Ok(Exit::Done)
    }
}
