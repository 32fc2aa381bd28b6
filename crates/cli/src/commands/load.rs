//! `load` and `check`.

use std::path::Path;

use clap::Args;
use lakegate::Context;
use serde::Serialize;

use crate::{
    alerting::AlertFlags,
    flags::{ActorFlags, CreationFlags, CsvFlags, TableArg, ValidationFlags, request},
    output::{Output, Ran, progress, report},
};

#[derive(Args, Serialize)]
pub struct Load {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Files, folders, globs, URLs (s3, az, abfss, gs, oss, cosn or https), or - for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// json, jsonl, csv, parquet, avro, orc, xlsx, debezium-json, canal-json or maxwell-json [default: by the file's name and start]
    #[arg(long)]
    format: Option<String>,
    /// The sheet of a workbook [default: the only one with data]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of text that is not UTF-8, such as gbk
    #[arg(long)]
    encoding: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    validation: ValidationFlags,
    /// Whether the rows join the table's or replace them: append or overwrite [default: append]
    #[arg(long)]
    mode: Option<String>,
    /// With --mode overwrite, take the schema from the input too
    #[arg(long)]
    overwrite_schema: bool,
    /// Replace only the rows that meet this SQL predicate, as every new row must
    #[arg(long, value_name = "PREDICATE")]
    replace_where: Option<String>,
    /// Load even what the table has loaded before
    #[arg(long)]
    again: bool,
    /// A name for this load, so that repeating it writes nothing
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    csv: CsvFlags,
    #[command(flatten)]
    #[serde(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    #[serde(skip)]
    alerts: AlertFlags,
}

impl Load {
    pub fn run(self, context: &Context, check_only: bool, out: &mut Output) -> Ran {
        let (load, alerts) = (request(&self)?, self.alerts.options()?);
        let table = self.table.handle(context).map_err(|error| match Path::new(&self.table.location).is_file() {
            true => error.with_hint("name the table first, and then its input"),
            false => error,
        })?;
        let load = table.prepare(load)?.check_only(check_only);
        let (_alerting, mut files) = (alerts.start_for(&load)?, load.files()?);
        let report = progress::showing(files.progress(), || load.write(&mut files))?;
        Ok(report::show(out, table.location(), &report, &report))
    }
}
