//! `create`.

use clap::Args;
use lakegate::Context;
use serde::Serialize;

use crate::{
    flags::{ActorFlags, CreationFlags, TableArg, request},
    output::{Exit, Output, Ran, change},
};

#[derive(Args, Serialize)]
pub struct Create {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// The columns, as 'id BIGINT NOT NULL, geo STRUCT<lat: DOUBLE>' or @file
    #[arg(long, value_name = "DDL")]
    schema: String,
    #[command(flatten)]
    #[serde(flatten)]
    creation: CreationFlags,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
}

impl Create {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let created = self.table.handle(context)?.create(request(&self)?)?;
        if out.json {
            out.object(&created);
        } else {
            out.line(format!("created {}", self.table.location));
            out.grid(&change::diff(&created.changes));
        }
        out.notes(&created.notes);
        Ok(Exit::Done)
    }
}
