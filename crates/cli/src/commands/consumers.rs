//! `consumers`.

use clap::Args;
use lakegate::Context;
use serde::Serialize;

use crate::{
    flags::{ActorFlags, TableArg, request},
    output::{Exit, Grid, Output, Ran},
};

#[derive(Args, Serialize)]
pub struct Consumers {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Register a consumer, such as a dashboard
    #[arg(long, value_name = "NAME")]
    add: Option<String>,
    /// The fields that it reads, separated by commas [default: all]
    #[arg(long, value_name = "PATHS")]
    reads: Vec<String>,
    /// Remove a consumer; may repeat
    #[arg(long, value_name = "NAME")]
    remove: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Consumers {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let consumers = self.table.handle(context)?.consumers(request(&self)?)?;
        let mut grid = Grid::with_header(["consumer", "kind", "reads"]);
        for consumer in &consumers {
            let reads = if consumer.reads.is_empty() {
                "every field".into()
            } else {
                lakegate_rules::join_names(&consumer.reads)
            };
            grid.row([&consumer.name, consumer.kind.name(), &reads]);
        }
        match consumers.is_empty() {
            _ if out.json => consumers.iter().for_each(|consumer| out.object(consumer)),
            true => out.line(format!("{} has no registered consumers", self.table.location)),
            false => out.grid(&grid),
        }
        Ok(Exit::Done)
    }
}
