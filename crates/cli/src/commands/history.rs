//! `history` and `diff`.

use clap::Args;
use lakegate::{At, Context, inspect};
use lakegate_rules::{Change, Detail};
use serde_json::json;

use crate::{
    flags::TableArg,
    output::{Exit, Output, Ran, change, history},
};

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
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (table, limit) = (self.table.open(context)?, self.limit.unwrap_or(usize::MAX));
        let mut entries = if self.decisions { inspect::decisions(&table)? } else { inspect::history(&table, limit)? };
        entries.truncate(limit);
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
        let handle = self.table.handle(context)?;
        let (from, to) = (self.from.snapshot(&handle)?, self.to.unwrap_or(At::Latest).snapshot(&handle)?);
        let (before, after) = (from.metadata(), to.metadata());
        let changes: Vec<_> = lakegate::changes::schema_changes(&self.table.open(context)?, &from, &to)?
            .iter()
            .map(Change::summary)
            .collect();
        let mut details = lakegate::changes::property_changes(&before.properties, &after.properties);
        if before.partition_columns != after.partition_columns {
            details.push(Detail::PartitionedBy { columns: after.partition_columns.clone() });
        }
        if out.json {
            let sentences: Vec<_> = details.iter().map(Detail::to_string).collect();
            out.object(&json!({"from": from.version(), "to": to.version(), "changes": changes, "details": sentences}));
        } else if changes.is_empty() && details.is_empty() {
            out.line(format!("versions {} and {} have the same schema and properties", from.version(), to.version()));
        } else {
            out.line(format!("from version {} to {}:", from.version(), to.version()));
            change::with_details(out, &changes, &details);
        }
        Ok(Exit::Done)
    }
}
