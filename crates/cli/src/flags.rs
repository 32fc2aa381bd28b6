//! Options that several commands share.

use std::{num::NonZero, sync::OnceLock};

use clap::Args;
use lakegate::{
    Actor, At, Code, Context, Creation, Error, Result, Table, TableHandle, alter::ChangeOptions, error, text_file,
    threads::available_threads, write::WriteOptions,
};
use lakegate_formats::csv::{CsvOptions, DateOrder, DecimalMark, Symbol, TotalsRows, parse_delimiter};
use lakegate_rules::{ColumnList, Environment, FieldPath, Layer, MaxBad, OnViolation, Schema, keys, parse_names};

#[derive(Args)]
pub struct TableArg {
    /// The table's path or s3:// URL
    #[arg(value_name = "TABLE")]
    pub location: String,
}

impl TableArg {
    pub fn handle(&self, context: &Context) -> Result<TableHandle> {
        context.table(&self.location)
    }

    pub fn open(&self, context: &Context) -> Result<Table> {
        Table::open(&self.handle(context)?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "For the record")]
pub struct ActorFlags {
    /// Who does this [default: the OS user]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    by: Option<String>,
    /// The ticket that asks for it
    #[arg(long, value_name = "ID")]
    ticket: Option<String>,
    /// Why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl ActorFlags {
    pub fn actor(&self) -> Actor {
        let by = self.by.clone().or_else(|| whoami::username().ok()).unwrap_or_else(|| "unknown".into());
        Actor { by, ticket: self.ticket.clone(), reason: self.reason.clone() }
    }
}

#[derive(Args)]
pub struct PropertyFlags {
    /// ods evolves freely, dwd by approval, dws and ads never
    #[arg(long)]
    layer: Option<Layer>,
    /// dev evolves freely, test by approval, prod by approval with a ticket
    #[arg(long)]
    env: Option<Environment>,
    /// A table property, such as lakegate.validation=lenient
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
}

impl PropertyFlags {
    pub fn properties(&self) -> Vec<(String, String)> {
        [keys::presets(self.layer, self.env), self.set.clone()].concat()
    }
}

#[derive(Args)]
#[command(next_help_heading = "For a new table")]
pub struct CreationFlags {
    #[command(flatten)]
    properties: PropertyFlags,
    /// The partition columns, separated by commas
    #[arg(long, value_name = "COLUMNS")]
    partition_by: Vec<String>,
}

impl CreationFlags {
    pub fn creation(&self) -> Result<Creation> {
        let partition_by = paths(&self.partition_by)?.iter().map(|path| path.segments().join(".")).collect();
        Ok(Creation { properties: self.properties.properties(), partition_by, description: None })
    }
}

#[derive(Args)]
#[command(next_help_heading = "CSV")]
pub struct SpellingFlags {
    /// The decimal mark, where the column does not show it: . or ,
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// Whether 03/02/2026 starts with the day or the month: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// A strftime pattern to try first on dates, such as '%m/%d/%y %H:%M'; may repeat
    #[arg(long, value_name = "STRFTIME")]
    date_format: Vec<String>,
}

impl SpellingFlags {
    pub fn options(&self) -> CsvOptions {
        let Self { decimal, date_order, date_format } = self;
        CsvOptions {
            decimal: *decimal,
            date_order: *date_order,
            date_formats: date_format.clone(),
            ..CsvOptions::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "CSV")]
pub struct CsvFlags {
    /// The character between cells, or tab [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// The character around cells, or double, single or none [default: double, or none if the file has no quoting]
    #[arg(long, value_name = "CHAR")]
    quote: Option<Symbol>,
    /// The character that makes the next one text, as backslash does in database dumps [default: none]
    #[arg(long, value_name = "CHAR")]
    escape: Option<Symbol>,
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
    skip_rows: Option<usize>,
    /// The number of lines to leave out under the header [default: a row that is surely units]
    #[arg(long, value_name = "N")]
    skip_after_header: Option<usize>,
    /// The number of lines to leave out at the end
    #[arg(long, value_name = "N")]
    skip_footer: Option<usize>,
    /// Whether to keep or skip the rows that are labelled as totals [default: skip those that surely are]
    #[arg(long, value_name = "ACTION")]
    totals: Option<TotalsRows>,
    #[command(flatten)]
    spelling: SpellingFlags,
}

impl CsvFlags {
    pub fn options(&self) -> CsvOptions {
        CsvOptions {
            delimiter: self.delimiter,
            quote: self.quote,
            escape: self.escape,
            backslash_quotes: self.backslash_quotes,
            nulls: self.null.clone(),
            header: self.header,
            no_header: self.no_header,
            skip_rows: self.skip_rows,
            skip_after_header: self.skip_after_header,
            skip_footer: self.skip_footer,
            totals: self.totals,
            ..self.spelling.options()
        }
    }
}

#[derive(Args)]
pub struct ThreadsFlag {
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<u16>>,
}

impl ThreadsFlag {
    pub fn count(&self) -> usize {
        self.threads.map_or_else(available_threads, |threads| threads.get().into())
    }
}

#[derive(Args)]
pub struct ChangeFlags {
    /// Say what would happen, with the same exit status, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    actor: ActorFlags,
}

impl ChangeFlags {
    pub fn options(&self, rewrite: bool) -> ChangeOptions {
        ChangeOptions { actor: self.actor.actor(), rewrite, dry_run: self.dry_run, threads: self.threads.count() }
    }
}

/// What becomes of records that do not fit.
#[derive(Args)]
pub struct DriftFlags {
    /// Let a write add and widen columns, if the table's policy allows
    #[arg(long)]
    merge_schema: bool,
    /// With a record that does not fit: fail, so nothing lands, or quarantine it
    #[arg(long, value_name = "ACTION")]
    on_violation: Option<OnViolation>,
    /// Refuse a whole write if it holds or rescues more records than this
    #[arg(long, value_name = "N|P%")]
    max_bad: Option<MaxBad>,
}

impl DriftFlags {
    pub fn options(&self, actor: &ActorFlags) -> WriteOptions {
        let Self { merge_schema, on_violation, max_bad } = *self;
        WriteOptions { merge_schema, on_violation, max_bad, ..WriteOptions::new(actor.actor()) }
    }
}

/// How records are judged, whether they come from files or from Kafka.
#[derive(Args)]
pub struct ValidationFlags {
    #[command(flatten)]
    drift: DriftFlags,
    /// The columns that the input has, as 'id BIGINT, name STRING' or @file
    #[arg(long, value_name = "DDL")]
    schema: Option<String>,
    #[arg(skip)]
    schema_list: OnceLock<Result<ColumnList>>,
    /// The types of some new columns; the rest are inferred
    #[arg(long, value_name = "DDL")]
    hint: Option<String>,
    /// Add _source, _line and _loaded_at to each row
    #[arg(long)]
    pub lineage: bool,
    #[command(flatten)]
    threads: ThreadsFlag,
}

impl ValidationFlags {
    pub fn declared(&self) -> Result<Option<Schema>> {
        Ok(self.declared_list()?.map(|list| list.schema.clone()))
    }

    /// Read once, since the file may be a pipe.
    fn declared_list(&self) -> Result<Option<&ColumnList>> {
        let read = |ddl| self.schema_list.get_or_init(|| column_list("--schema", ddl)).as_ref().map_err(Error::clone);
        self.schema.as_deref().map(read).transpose()
    }

    pub fn options(&self, creation: &CreationFlags, actor: &ActorFlags) -> Result<WriteOptions> {
        let hints = self.hint.as_deref().map(|ddl| column_list("--hint", ddl)).transpose()?.unwrap_or_default();
        let declared = self.declared_list()?.map(|list| list.constraints.clone()).unwrap_or_default();
        Ok(WriteOptions {
            hints: hints.schema,
            creation: creation.creation()?.with_constraints([declared, hints.constraints].concat()),
            threads: self.threads.count(),
            ..self.drift.options(actor)
        })
    }
}

#[derive(Args)]
pub struct VersionFlags {
    /// An earlier version
    #[arg(long, value_name = "N", conflicts_with = "timestamp")]
    version: Option<u64>,
    /// The version at this time, in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = time)]
    timestamp: Option<At>,
}

impl VersionFlags {
    pub fn at(&self) -> At {
        self.version.map(At::Version).or(self.timestamp).unwrap_or(At::Latest)
    }
}

fn time(text: &str) -> Result<At, String> {
    text.parse()
        .ok()
        .filter(|at| matches!(at, At::Time(_)))
        .ok_or("expected a time such as 2026-01-05T08:00:00+08:00".into())
}

pub fn not_blank(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("it cannot be empty".into()) } else { Ok(text.to_owned()) }
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected an = between the two parts")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// The paths in lists that are separated by commas.
pub fn paths(lists: &[String]) -> Result<Vec<FieldPath>> {
    Ok(lists
        .iter()
        .map(|list| parse_names(list))
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::coded(Code::InvalidOption))?
        .concat())
}

/// A column list, or `@file` for one that is kept in a file.
pub fn column_list(flag: &str, given: &str) -> Result<ColumnList> {
    let path = given.strip_prefix('@');
    let text = path.map_or_else(|| Ok(given.to_owned()), text_file)?;
    ColumnList::parse(&text)
        .map_err(|cause| error!(InvalidSchema, "{flag}: {cause}", flag = path.unwrap_or(flag), cause))
}

pub fn columns(flag: &str, given: &str) -> Result<Schema> {
    column_list(flag, given).map(|list| list.schema)
}
