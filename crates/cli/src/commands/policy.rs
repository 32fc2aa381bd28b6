//! `policy`.

use clap::Args;
use lakegate::{
    Code, Context, Error, Table,
    alter::{self, ChangeOutcome},
};
use serde_json::json;

use crate::{
    flags::{ChangeFlags, PropertyFlags, TableArg},
    output::{Exit, Grid, Output, Ran, change, or_blank},
};

#[derive(Args)]
pub struct Policy {
    #[command(flatten)]
    table: TableArg,
    #[command(flatten)]
    properties: PropertyFlags,
    /// Remove a property
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Policy {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (handle, set) = (self.table.handle(context)?, self.properties.properties());
        if set.is_empty() && self.unset.is_empty() {
            return show_policy(out, &Table::open(&handle)?, json!({})).map(|()| Exit::Done);
        }
        let change = alter::set_properties(&handle, &set, &self.unset, &self.change.options(false))?;
        if !out.json {
            return Ok(change::show(out, handle.location(), &change));
        }
        show_policy(out, &Table::open(&handle)?, json!(change))?;
        out.notes(&change.notes);
        Ok(Exit::refused_if(change.outcome == ChangeOutcome::Proposed))
    }
}

/// Under `--json`, the policy's keys join those of `object`.
fn show_policy(out: &mut Output, table: &Table, mut object: serde_json::Value) -> lakegate::Result<()> {
    let (policy, properties) = (table.policy()?, &table.metadata().properties);
    let settings = lakegate_rules::Policy::explain(properties).map_err(Error::coded(Code::UnreadablePolicy))?;
    if out.json {
        let own = json!({
            "evolution": policy.evolution,
            "validation": policy.validation,
            "on_violation": policy.on_violation_for_batches(),
            "max_columns": policy.max_columns,
            "require_ticket": policy.require_ticket,
            "layer": policy.layer,
            "environment": policy.environment,
            "settings": settings,
            "properties": properties,
        });
        own.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
        out.object(&object);
        return Ok(());
    }
    let mut grid = Grid::with_header(["property", "value", "from"]);
    settings.iter().for_each(|it| grid.row([it.key, &or_blank(it.value.as_ref()), &it.origin.to_string()]));
    for (key, value) in properties.iter().filter(|(key, _)| settings.iter().all(|it| it.key != *key)) {
        grid.row([key, value, "property"]);
    }
    out.grid(&grid);
    Ok(())
}
