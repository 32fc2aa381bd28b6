//! `policy`.

use clap::Args;
use lakegate::{Context, PolicyView};
use serde::Serialize;

use crate::{
    flags::{ChangeFlags, PropertyFlags, TableArg, request},
    output::{Exit, Grid, Output, Ran, change, or_blank},
};

#[derive(Args, Serialize)]
pub struct Policy {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    #[command(flatten)]
    #[serde(flatten)]
    properties: PropertyFlags,
    /// Remove a property
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    change: ChangeFlags,
}

impl Policy {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let table = self.table.handle(context)?;
        let report = table.policy(request(&self)?)?;
        if let Some(change) = &report.change {
            return Ok(change::show_within(out, table.location(), change, &report));
        }
        if out.json {
            out.object(&report)
        } else {
            report.policy.iter().for_each(|policy| out.grid(&settings(policy)))
        }
        Ok(Exit::Done)
    }
}

fn settings(PolicyView { settings, properties, .. }: &PolicyView) -> Grid {
    let mut grid = Grid::with_header(["property", "value", "from"]);
    settings.iter().for_each(|it| grid.row([it.key, &or_blank(it.value.as_ref()), &it.origin.to_string()]));
    for (key, value) in properties.iter().filter(|(key, _)| settings.iter().all(|it| it.key != *key)) {
        grid.row([key, value, "property"]);
    }
    grid
}
