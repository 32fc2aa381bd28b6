//! `load`, `check` and `create`.

use clap::{Args, ValueEnum};
use lakegate::{
    Error,
    load::{Files, LoadOptions},
    write::{Mode, WriteOptions, spark_name_warning, write},
};
use lakegate_formats::{
    csv::{CsvOptions, parse_delimiter},
    input::{Encoding, Format, ReadOptions},
};
use lakegate_rules::{Change, MaxBad, OnViolation, Schema, diff};

use crate::{
    alerting::AlertFlags,
    embedded::LoadRequest,
    flags::{ActorFlags, CreationFlags, SpellingFlags, TableArg, ThreadsFlag, columns, not_blank},
    output::{Exit, Output, Ran, progress, report},
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ModeFlag {
    Append,
    Overwrite,
}

/// How records are judged, whatever they come from.
#[derive(Args)]
pub struct FitFlags {
    /// Let this write add and widen columns, if the table's policy allows
    #[arg(long)]
    merge_schema: bool,
    /// The columns that the input has, as 'id BIGINT, name STRING' or @file
    #[arg(long, value_name = "DDL")]
    schema: Option<String>,
    /// The types of some new columns; the rest are inferred
    #[arg(long, value_name = "DDL")]
    hint: Option<String>,
    /// With a record that does not fit: fail, so nothing lands, or quarantine it
    #[arg(long, value_name = "ACTION")]
    on_violation: Option<OnViolation>,
    /// Refuse the whole write if it holds or rescues more records than this
    #[arg(long, value_name = "N|P%")]
    max_bad: Option<MaxBad>,
    /// Add _source, _line and _loaded_at to each row
    #[arg(long)]
    pub lineage: bool,
    #[command(flatten)]
    threads: ThreadsFlag,
}

impl FitFlags {
    pub fn declared(&self) -> lakegate::Result<Option<Schema>> {
        self.schema.as_deref().map(|ddl| columns("--schema", ddl)).transpose()
    }

    pub fn options(&self, creation: &CreationFlags, actor: &ActorFlags) -> lakegate::Result<WriteOptions> {
        Ok(WriteOptions {
            merge_schema: self.merge_schema,
            hints: self.hint.as_deref().map(|ddl| columns("--hint", ddl)).transpose()?.unwrap_or_default(),
            on_violation: self.on_violation,
            max_bad: self.max_bad,
            creation: creation.creation()?,
            threads: self.threads.count(),
            ..WriteOptions::new(actor.actor())
        })
    }
}

#[derive(Args)]
pub struct Load {
    #[command(flatten)]
    table: TableArg,
    /// Files, folders, globs, s3:// or https:// URLs, or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// json, jsonl, csv or parquet [default: by the file's name and start]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    fit: FitFlags,
    /// Whether the rows join the table's or replace them
    #[arg(long, default_value = "append", ignore_case = true)]
    mode: ModeFlag,
    /// With --mode overwrite, take the schema from the input too
    #[arg(long)]
    overwrite_schema: bool,
    /// Replace only the rows that meet this SQL predicate, as every new row must
    #[arg(long, value_name = "PREDICATE", conflicts_with = "overwrite_schema", value_parser = not_blank)]
    replace_where: Option<String>,
    /// Load even what the table has loaded before
    #[arg(long)]
    again: bool,
    /// A name for this load, so that it lands once however often it is run
    #[arg(long, value_parser = not_blank)]
    id: Option<String>,
    #[command(flatten)]
    spelling: SpellingFlags,
    /// The encoding of text that is not UTF-8, such as gbk
    #[arg(long)]
    encoding: Option<Encoding>,
    /// The character between cells, or tab [default: found from the file]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// The number of lines above the header [default: found from the file]
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// The first row is data. Columns are named by --schema, or else _c0, _c1 and so on
    #[arg(long)]
    no_header: bool,
    /// Inside quotes, a backslash escapes a quote, as Spark writes it [default: found from the file's start]
    #[arg(long)]
    backslash_quotes: bool,
    #[command(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    alerts: AlertFlags,
}

impl Load {
    pub fn load(self, out: &mut Output) -> Ran {
        let (options, _alerting) = (self.options()?, self.alerts.start()?);
        self.write(&options, out)
    }

    pub fn check(self, out: &mut Output) -> Ran {
        let options = WriteOptions { check_only: true, ..self.options()? };
        self.write(&options, out)
    }

    fn options(&self) -> lakegate::Result<WriteOptions> {
        let mode = match (self.mode, self.overwrite_schema) {
            _ if self.replace_where.is_some() => Mode::Overwrite,
            (ModeFlag::Append, false) => Mode::Append,
            (ModeFlag::Append, true) => return Err(Error::invalid("--overwrite-schema needs --mode overwrite")),
            (ModeFlag::Overwrite, false) => Mode::Overwrite,
            (ModeFlag::Overwrite, true) => Mode::OverwriteSchema,
        };
        Ok(WriteOptions {
            mode,
            replace_where: self.replace_where.clone(),
            ..self.fit.options(&self.creation, &self.actor)?
        })
    }

    fn load_options(&self) -> lakegate::Result<LoadOptions> {
        let Self { format, encoding, delimiter, skip_rows, no_header, backslash_quotes, again, .. } = *self;
        let csv = CsvOptions { delimiter, skip_rows, no_header, backslash_quotes, ..self.spelling.options() };
        let read = ReadOptions { format, encoding, csv, schema: self.fit.declared()?, lineage: self.fit.lineage };
        Ok(LoadOptions { read, again, id: self.id.clone() })
    }

    pub fn request(self, check_only: bool) -> lakegate::Result<LoadRequest> {
        let (options, load) = (WriteOptions { check_only, ..self.options()? }, self.load_options()?);
        Ok(LoadRequest { store: self.table.store()?, options, load, inputs: self.inputs, alerts: self.alerts })
    }

    fn write(self, options: &WriteOptions, out: &mut Output) -> Ran {
        let store = self.table.store()?;
        let mut files = Files::find(&self.inputs, &store, self.load_options()?)?;
        let report = progress::showing(files.progress(), || write(&store, &mut files, options))?;
        Ok(report::show(out, store.location(), &report, &report))
    }
}

#[derive(Args)]
pub struct Create {
    #[command(flatten)]
    table: TableArg,
    /// The columns, as 'id BIGINT NOT NULL, geo STRUCT<lat: DOUBLE>' or @file
    #[arg(long, value_name = "DDL")]
    schema: String,
    #[command(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    actor: ActorFlags,
}

impl Create {
    pub fn run(self, out: &mut Output) -> Ran {
        let schema = columns("--schema", &self.schema)?;
        lakegate::create(&self.table.store()?, &schema, &self.creation.creation()?, &self.actor.actor())?;
        let changes = diff(&Schema::default(), &schema);
        let summaries: Vec<_> = changes.iter().map(Change::summary).collect();
        if out.json {
            out.object(&serde_json::json!({"outcome": "committed", "version": 0, "changes": summaries}));
        } else {
            out.line(format!("created {}", self.table.location));
            out.grid(&report::changes(&summaries, summaries.len()));
        }
        out.notes(spark_name_warning(&changes).as_slice());
        Ok(Exit::Done)
    }
}
