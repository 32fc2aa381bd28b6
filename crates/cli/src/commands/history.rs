//! `history` and `diff`.

use clap::Args;
use lakegate::{At, Context, Difference};
use serde::Serialize;

use crate::{
    flags::{TableArg, request},
    output::{Exit, Output, Ran, change, history},
};

#[derive(Args, Serialize)]
pub struct History {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Print at most this many versions
    #[arg(long, value_name = "N")]
    limit: Option<String>,
    /// Only changes of schema or policy, and reviews
    #[arg(long)]
    decisions: bool,
}

impl History {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let entries = self.table.handle(context)?.history(request(&self)?)?;
        if out.json {
            entries.iter().for_each(|entry| out.object(entry));
        } else {
            out.grid(&history::versions(&entries));
        }
        Ok(Exit::Done)
    }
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
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let difference = self.table.handle(context)?.diff(lakegate::Diff { start: Some(self.from), end: self.to })?;
        let Difference { from, to, changes, details } = &difference;
        if out.json {
            out.object(&difference);
        } else if changes.is_empty() && details.is_empty() {
            out.line(format!("versions {from} and {to} have the same schema and properties"));
        } else {
            out.line(format!("from version {from} to {to}:"));
            change::with_details(out, changes, details);
        }
        Ok(Exit::Done)
    }
}
