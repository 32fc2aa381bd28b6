//! `alter`, `apply`, `rollback` and `restore`.

use clap::Args;
use lakegate::Context;
use serde::Serialize;

use crate::{
    flags::{BreakFlag, ChangeFlags, TableArg, request},
    output::{Output, Ran, change},
};

#[derive(Args, Serialize)]
#[command(
    override_usage = "lakegate alter [OPTIONS] <--add <FIELD>|--type <FIELD>|--drop <PATH>|--rename <OLD=NEW>|--merge <NEW=OLD>> <TABLE>"
)]
pub struct Alter {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// Add a field: 'x INT', 'x INT AFTER y', 'geo.alt DOUBLE FIRST'
    #[arg(long, value_name = "FIELD")]
    add: Vec<String>,
    /// Change a field's type: 'n BIGINT'
    #[arg(long = "type", value_name = "FIELD")]
    #[serde(rename = "type")]
    retype: Vec<String>,
    /// Drop a field, with its values
    #[arg(long, value_name = "PATH")]
    drop: Vec<String>,
    /// Rename a field
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<String>,
    /// Move the values of a field that upstream renamed into its earlier column, and make its name an alias
    #[arg(long, value_name = "NEW=OLD")]
    merge: Vec<String>,
    /// With one --type, the expression that converts each value that is not null, such as 'array(promo)'
    #[arg(long, value_name = "EXPRESSION")]
    using: Option<String>,
    /// Allow a drop, a rename or a change of type that is not a widening, which rewrites the table
    #[arg(long)]
    rewrite: bool,
    #[command(flatten)]
    #[serde(flatten)]
    breaks: BreakFlag,
    #[command(flatten)]
    #[serde(flatten)]
    change: ChangeFlags,
}

impl Alter {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = self.table.handle(context)?.alter(request(&self)?)?;
        Ok(change::show(out, &self.table.location, &report))
    }
}

#[derive(Args, Serialize)]
pub struct Apply {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// The columns that the table should have, as a column list or @file
    #[arg(long, value_name = "DDL")]
    schema: String,
    /// Allow a drop or a change of type that is not a widening, which rewrites the table
    #[arg(long)]
    rewrite: bool,
    #[command(flatten)]
    #[serde(flatten)]
    breaks: BreakFlag,
    #[command(flatten)]
    #[serde(flatten)]
    change: ChangeFlags,
}

impl Apply {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = self.table.handle(context)?.apply(request(&self)?)?;
        Ok(change::show(out, &self.table.location, &report))
    }
}

#[derive(Args, Serialize)]
pub struct Rollback {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// A version or a time
    #[arg(long, value_name = "N|TIME")]
    to: String,
    /// Go ahead even though values are lost
    #[arg(long)]
    yes: bool,
    /// What to do with a row that no longer fits: fail the rollback, or quarantine the row [default: fail]
    #[arg(long, value_name = "ACTION")]
    on_violation: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    breaks: BreakFlag,
    #[command(flatten)]
    #[serde(flatten)]
    change: ChangeFlags,
}

impl Rollback {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = self.table.handle(context)?.rollback(request(&self)?)?;
        Ok(change::show(out, &self.table.location, &report))
    }
}

#[derive(Args, Serialize)]
pub struct Restore {
    #[command(flatten)]
    #[serde(skip)]
    table: TableArg,
    /// A version or a time
    #[arg(long, value_name = "N|TIME")]
    to: String,
    #[command(flatten)]
    #[serde(flatten)]
    breaks: BreakFlag,
    #[command(flatten)]
    #[serde(flatten)]
    change: ChangeFlags,
}

impl Restore {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = self.table.handle(context)?.restore(request(&self)?)?;
        Ok(change::show(out, &self.table.location, &report))
    }
}
