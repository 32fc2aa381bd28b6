//! `alter`, `apply`, `rollback` and `restore`.

use clap::{ArgGroup, Args};
use lakegate::{
    At, Context,
    alter::{self, Edits},
    error,
};
use lakegate_rules::{DdlError, FieldPath, parse_addition, parse_retyping, take_name};

use crate::{
    flags::{ChangeFlags, TableArg, column_list, paths},
    output::{Output, Ran, change},
};

#[derive(Args)]
#[command(group = ArgGroup::new("edit").required(true).multiple(true))]
pub struct Alter {
    #[command(flatten)]
    table: TableArg,
    /// Add a field: 'x INT', 'x INT AFTER y', 'geo.alt DOUBLE FIRST'
    #[arg(long, group = "edit", value_name = "FIELD")]
    add: Vec<String>,
    /// Change a field's type: 'n BIGINT'
    #[arg(long = "type", group = "edit", value_name = "FIELD")]
    retype: Vec<String>,
    /// Drop a field, with its values
    #[arg(long, group = "edit", value_name = "PATH")]
    drop: Vec<String>,
    /// Rename a field
    #[arg(long, group = "edit", value_name = "OLD=NEW", value_parser = renaming)]
    rename: Vec<(FieldPath, String)>,
    /// Allow a drop, a rename or a change of type that is no widening; the table is written again
    #[arg(long)]
    rewrite: bool,
    #[command(flatten)]
    change: ChangeFlags,
}

/// The new name may repeat the old one's parent, as in `geo.lat=geo.latitude`.
fn renaming(text: &str) -> Result<(FieldPath, String), String> {
    let mut rest = text;
    while let Some((_, after)) = take_name(rest, &['.', '=']) {
        let Some(new) = after.strip_prefix('=') else {
            rest = after.strip_prefix('.').unwrap_or_default();
            continue;
        };
        let parse = |path: &str| path.trim().parse::<FieldPath>().map_err(|cause| cause.to_string());
        let (old, new) = (parse(&text[..text.len() - after.len()])?, parse(new)?);
        if !new.parent().is_root() && !new.parent().same_as(&old.parent()) {
            return Err("a rename cannot move a field to another struct".into());
        }
        return Ok((old, new.name().to_owned()));
    }
    Err("expected OLD=NEW".into())
}

fn each<T>(flag: &str, given: &[String], parse: fn(&str) -> Result<Vec<T>, DdlError>) -> lakegate::Result<Vec<T>> {
    let parsed: Result<Vec<_>, _> = given.iter().map(|text| parse(text)).collect();
    Ok(parsed.map_err(|cause| error!(InvalidSchema, "{flag}: {cause}", cause))?.into_iter().flatten().collect())
}

impl Alter {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let edits = Edits {
            add: each("--add", &self.add, parse_addition)?,
            retype: each("--type", &self.retype, parse_retyping)?,
            drop: paths(&self.drop)?,
            rename: self.rename,
            ..Edits::default()
        };
        let report = alter::alter(&self.table.handle(context)?, &edits, &self.change.options(self.rewrite))?;
        Ok(change::show(out, &self.table.location, &report))
    }
}

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    table: TableArg,
    /// The columns that the table should have, as a column list or @file
    #[arg(long, value_name = "DDL")]
    schema: String,
    /// Allow a drop or a change of type that is no widening; the table is written again
    #[arg(long)]
    rewrite: bool,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Apply {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let (wanted, handle) = (column_list("--schema", &self.schema)?, self.table.handle(context)?);
        lakegate::check_has_expressions(At::Latest.snapshot(&handle)?.metadata(), &wanted)?;
        let report = alter::apply(&handle, &wanted.schema, &self.change.options(self.rewrite))?;
        Ok(change::show(out, &self.table.location, &report))
    }
}

#[derive(Args)]
pub struct Rollback {
    #[command(flatten)]
    table: TableArg,
    /// A version or a time
    #[arg(long, value_name = "N|TIME")]
    to: At,
    /// Go ahead even though values are lost
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Rollback {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = alter::rollback(&self.table.handle(context)?, self.to, self.yes, &self.change.options(true))?;
        Ok(change::show(out, &self.table.location, &report))
    }
}

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    table: TableArg,
    /// A version or a time
    #[arg(long, value_name = "N|TIME")]
    to: At,
    #[command(flatten)]
    change: ChangeFlags,
}

impl Restore {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let report = alter::restore(&self.table.handle(context)?, self.to, &self.change.options(true))?;
        Ok(change::show(out, &self.table.location, &report))
    }
}
