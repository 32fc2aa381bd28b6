//! `create`.

use clap::Args;
use lakegate::{Context, write::spark_name_warning};
use lakegate_rules::{Change, ColumnList, Schema, diff};

use crate::{
    flags::{ActorFlags, CreationFlags, TableArg, column_list},
    output::{Exit, Output, Ran, change},
};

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
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let ColumnList { schema, constraints } = column_list("--schema", &self.schema)?;
        let creation = self.creation.creation()?.with_constraints(constraints);
        lakegate::create(&self.table.handle(context)?, &schema, &creation, &self.actor.actor())?;
        let changes = diff(&Schema::default(), &schema);
        let summaries: Vec<_> = changes.iter().map(Change::summary).collect();
        if out.json {
            out.object(&serde_json::json!({"outcome": "committed", "version": 0, "changes": summaries}));
        } else {
            out.line(format!("created {}", self.table.location));
            out.grid(&change::diff(&summaries));
        }
        out.notes(spark_name_warning(&changes).as_slice());
        Ok(Exit::Done)
    }
}
