//! `read`.

use clap::Args;
use lakegate::Context;

use crate::{
    flags::{TableArg, VersionFlags},
    output::{Exit, Output, Ran, RowPrinter},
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
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let snapshot = self.version.at().snapshot(&self.table.handle(context)?)?;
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
