//! `load` and `check`.

use std::path::Path;

use clap::{Args, ValueEnum};
use lakegate::{
    Context, OptionName, error,
    load::{Files, LoadOptions},
    write::{Operation, WriteOptions, write},
};
use lakegate_formats::input::{Encoding, Format, ReadOptions};

use crate::{
    LoadRequest,
    alerting::AlertFlags,
    flags::{ActorFlags, CreationFlags, CsvFlags, TableArg, ValidationFlags, not_blank},
    output::{Output, Ran, progress, report},
};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ModeFlag {
    Append,
    Overwrite,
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
    /// The encoding of text that is not UTF-8, such as gbk
    #[arg(long)]
    encoding: Option<Encoding>,
    #[command(flatten)]
    validation: ValidationFlags,
    /// Whether the rows join the table's or replace them [default: append]
    #[arg(long, ignore_case = true)]
    mode: Option<ModeFlag>,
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
    csv: CsvFlags,
    #[command(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    alerts: AlertFlags,
}

impl Load {
    pub fn run(self, context: &Context, check_only: bool, out: &mut Output) -> Ran {
        let request = self.request(context, check_only)?;
        let LoadRequest { handle, options, load, inputs, .. } = &request;
        request.alerting(|| {
            let mut files = Files::find(inputs, handle, load.clone())?;
            let report = progress::showing(files.progress(), || write(handle, &mut files, options))?;
            Ok(report::show(out, handle.location(), &report, &report))
        })
    }

    pub fn request(self, context: &Context, check_only: bool) -> lakegate::Result<LoadRequest> {
        let options = WriteOptions {
            check_only,
            operation: self.operation()?,
            ..self.validation.options(&self.creation, &self.actor)?
        };
        let Self { format, encoding, again, id, .. } = self;
        let csv = self.csv.options();
        let read = ReadOptions {
            format,
            encoding,
            csv,
            schema: self.validation.declared()?,
            lineage: self.validation.lineage,
        };
        let load = LoadOptions { read, again, id };
        let handle = self.table.handle(context).map_err(|error| match Path::new(&self.table.location).is_file() {
            true => error.with_hint("name the table first, and then its input"),
            false => error,
        })?;
        Ok(LoadRequest { handle, options, load, inputs: self.inputs, alerts: self.alerts })
    }

    fn operation(&self) -> lakegate::Result<Operation> {
        match (self.mode, self.replace_where.is_some()) {
            (Some(ModeFlag::Overwrite), _) if self.overwrite_schema => Ok(Operation::OverwriteSchema),
            _ if self.overwrite_schema => Err(error!(
                InvalidOption,
                "{overwrite_schema} needs {mode}",
                overwrite_schema = OptionName::OverwriteSchema,
                mode = OptionName::Mode.is("overwrite")
            )),
            (Some(ModeFlag::Append), true) => Err(error!(
                InvalidOption,
                "{replace_where} takes rows out, and {mode} keeps them all",
                replace_where = OptionName::ReplaceWhere,
                mode = OptionName::Mode.is("append")
            )
            .with_hint("leave one of the two out")),
            (Some(ModeFlag::Overwrite), _) | (None, true) => {
                Ok(self.replace_where.clone().map_or(Operation::Overwrite, Operation::Replace))
            }
            (_, false) => Ok(Operation::Append),
        }
    }
}
