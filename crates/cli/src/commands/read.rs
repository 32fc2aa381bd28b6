//! `read`.

use clap::Args;
use lakegate::Context;
use serde::Serialize;

use crate::{
    flags::{TableArg, VersionFlags, request},
    output::{Exit, Output, Ran, RowPrinter},
};

#[derive(Args, Serialize)]
pub struct Read {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    #[command(flatten)]
    #[serde(flatten)]
    version: VersionFlags,
    /// Print at most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<String>,
}

impl Read {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (schema, batches) = self.table.handle(context)?.read(request(&self)?)?;
        let mut printer = RowPrinter::new(schema.fields.into_iter().map(|field| field.name).collect());
        for batch in batches {
            printer.print(out, &batch?);
            if out.is_closed() {
                break;
            }
        }
        printer.finish(out);
        Ok(Exit::Done)
    }
}
