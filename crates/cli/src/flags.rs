//! Flags that several commands share. Each serialises as the option with its name, and the library reads the value.

use clap::Args;
use lakegate::{Context, OptionMap, Request, Result, TableHandle};
use serde::Serialize;
use serde_json::{Value, json};

/// The flags that were given. clap has `false` or an empty list for one that was not.
pub fn options(flags: &impl Serialize) -> OptionMap {
    let Value::Object(mut options) = json!(flags) else { unreachable!("flags are structs") };
    options.retain(|_, value| *value != false && *value != json!([]));
    options
}

pub fn request<R: Request>(flags: &impl Serialize) -> Result<R> {
    R::from_arguments(&options(flags))
}

#[derive(Args)]
pub struct TableArg {
    /// The table's path or cloud URL
    #[arg(value_name = "TABLE")]
    pub location: String,
}

impl TableArg {
    pub fn handle(&self, context: &Context) -> Result<TableHandle> {
        context.table(&self.location)
    }
}

#[derive(Args)]
pub struct TablesArg {
    /// A table, or a folder of tables
    #[arg(value_name = "TABLE|WAREHOUSE")]
    pub location: String,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Audit trail")]
pub struct ActorFlags {
    /// Who does this [default: the OS user]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// The ticket that asks for it
    #[arg(long, value_name = "ID")]
    ticket: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Args, Serialize)]
pub struct PropertyFlags {
    /// ods evolves freely, dwd by approval, dws and ads never
    #[arg(long)]
    layer: Option<String>,
    /// dev evolves freely, test by approval, prod by approval with a ticket
    #[arg(long)]
    env: Option<String>,
    /// The columns that identify a row, which makes every append an upsert
    #[arg(long, value_name = "COLUMNS")]
    key: Option<String>,
    /// The columns by which the greater of two changes to a key is the newer
    #[arg(long, value_name = "COLUMNS")]
    sequence: Option<String>,
    /// A table property, such as lakegate.validation=lenient
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "For a new table")]
pub struct CreationFlags {
    #[command(flatten)]
    #[serde(flatten)]
    properties: PropertyFlags,
    /// The partition columns, separated by commas
    #[arg(long, value_name = "COLUMNS")]
    partition_by: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "CSV")]
pub struct CellFormatFlags {
    /// The decimal mark, where the column does not show it: . or ,
    #[arg(long, value_name = "MARK")]
    decimal: Option<String>,
    /// Whether 03/02/2026 starts with the day or the month: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<String>,
    /// A strftime pattern to try first on dates, such as '%m/%d/%y %H:%M'; may repeat
    #[arg(long, value_name = "STRFTIME")]
    date_format: Vec<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "CSV")]
pub struct CsvFlags {
    /// The character between cells, or tab [default: found from the file]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The character around cells, or double, single or none [default: double, or none if the file has no quoting]
    #[arg(long, value_name = "CHAR")]
    quote: Option<String>,
    /// The character that makes the next one text, as backslash does in database dumps [default: none]
    #[arg(long, value_name = "CHAR")]
    escape: Option<String>,
    /// Inside quotes only, a backslash escapes a quote, as Spark writes it [default: found from the file's start]
    #[arg(long)]
    backslash_quotes: bool,
    /// An unquoted cell that is null in any column; may repeat [default: \N]
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    null: Vec<String>,
    /// The first row names the columns, though it looks like data
    #[arg(long)]
    header: bool,
    /// The first row is data. Columns are named by --schema, or else _c0, _c1 and so on
    #[arg(long)]
    no_header: bool,
    /// The number of lines above the header [default: found from the file]
    #[arg(long, value_name = "N")]
    skip_rows: Option<String>,
    /// The number of lines to leave out under the header [default: a row that is surely units]
    #[arg(long, value_name = "N")]
    skip_after_header: Option<String>,
    /// The number of lines to leave out at the end
    #[arg(long, value_name = "N")]
    skip_footer: Option<String>,
    /// Whether to keep or skip the rows that are labelled as totals [default: skip those that surely are]
    #[arg(long, value_name = "ACTION")]
    totals: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    cells: CellFormatFlags,
}

#[derive(Args, Serialize)]
pub struct ThreadsFlag {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<String>,
}

#[derive(Args, Serialize)]
pub struct ChangeFlags {
    /// Say what would happen, with the same exit status, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

#[derive(Args, Serialize)]
pub struct BreakFlag {
    /// A consumer that the change may break; may repeat
    #[arg(long = "break", value_name = "NAME")]
    #[serde(rename = "break")]
    consumers: Vec<String>,
}

/// What becomes of invalid records.
#[derive(Args, Serialize)]
pub struct DriftFlags {
    /// Let a write add and widen columns, if the table's policy allows
    #[arg(long)]
    merge_schema: bool,
    /// What to do with an invalid record: fail the whole write, or quarantine the record
    #[arg(long, value_name = "ACTION")]
    on_violation: Option<String>,
    /// Refuse a whole write if it quarantines or rescues more records than this
    #[arg(long, value_name = "N|P%")]
    max_bad: Option<String>,
    /// In a table with a key, take the records that meet this SQL predicate for deletes
    #[arg(long, value_name = "PREDICATE")]
    delete_where: Option<String>,
}

/// How records are validated, whether they come from files or from Kafka.
#[derive(Args, Serialize)]
pub struct ValidationFlags {
    #[command(flatten)]
    #[serde(flatten)]
    drift: DriftFlags,
    /// The columns that the input has, as 'id BIGINT, name STRING' or @file
    #[arg(long, value_name = "DDL")]
    schema: Option<String>,
    /// The table whose change events to take, as shop.orders or a regular expression [default: the only one]
    #[arg(long, value_name = "NAME")]
    source_table: Option<String>,
    /// The types of some new columns; the rest are inferred
    #[arg(long, value_name = "DDL")]
    hint: Option<String>,
    /// Add _source, _line and _loaded_at to each row
    #[arg(long)]
    lineage: bool,
    #[command(flatten)]
    #[serde(flatten)]
    threads: ThreadsFlag,
}

#[derive(Args, Serialize)]
pub struct VersionFlags {
    /// An earlier version
    #[arg(long, value_name = "N")]
    version: Option<String>,
    /// The version at this time, in UTC unless it has an offset
    #[arg(long, value_name = "TIME")]
    timestamp: Option<String>,
}
