//! `policy`, `alter`, `apply`, `rollback` and `restore`.

use clap::{ArgGroup, Args};
use lakegate::{
    At, Error, Table,
    alter::{self, ChangeOptions, ChangeOutcome, ChangeReport, Edits},
    words::size,
};
use lakegate_rules::{DdlError, FieldPath, parse_addition, parse_retyping, take_name};
use serde_json::json;

use crate::{
    flags::{ActorFlags, PropertyFlags, TableArg, ThreadsFlag, columns, paths},
    output::{Exit, Grid, Output, Ran, or_blank, report},
};

#[derive(Args)]
struct ChangeFlags {
    /// Say what would happen, with the same exit status, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    threads: ThreadsFlag,
    #[command(flatten)]
    actor: ActorFlags,
}

impl ChangeFlags {
    fn options(&self, rewrite: bool) -> ChangeOptions {
        ChangeOptions { actor: self.actor.actor(), rewrite, dry_run: self.dry_run, threads: self.threads.count() }
    }
}

pub fn show_change(out: &mut Output, table: &str, change: &ChangeReport) -> Exit {
    if out.json {
        out.object(change);
    } else {
        out.line(match (change.outcome, change.proposal) {
            (ChangeOutcome::Committed, _) => format!("{table} is at version {}:", change.version),
            (ChangeOutcome::Checked, _) => format!("{table} would change:"),
            (ChangeOutcome::Unchanged, _) => format!("{table} is already as asked"),
            (ChangeOutcome::Proposed, Some(id)) => format!("{table} is unchanged; this waits as proposal {id}:"),
            (ChangeOutcome::Proposed, None) => format!("{table} would need this approved:"),
        });
        if change.outcome != ChangeOutcome::Unchanged {
            report::changes_and_details(out, &change.changes, &change.details);
        }
        change.effects.iter().for_each(|effect| out.line(format!("  {effect}")));
        if change.rewrite_bytes > 0 {
            out.line(format!("  a rewrite of {}", size(change.rewrite_bytes)));
        }
    }
    out.notes(&change.notes);
    if let Some(id) = change.proposal {
        out.aside("hint", format!("someone else can approve it: `lakegate approve {table} {id}`"));
    }
    Exit::refused_if(change.outcome == ChangeOutcome::Proposed)
}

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
    pub fn run(self, out: &mut Output) -> Ran {
        let (store, set) = (self.table.store()?, self.properties.properties());
        if set.is_empty() && self.unset.is_empty() {
            return show_policy(out, &Table::open(&store)?, json!({})).map(|()| Exit::Done);
        }
        let change = alter::set_properties(&store, &set, &self.unset, &self.change.options(false))?;
        if !out.json {
            return Ok(show_change(out, store.location(), &change));
        }
        show_policy(out, &Table::open(&store)?, json!(change))?;
        out.notes(&change.notes);
        Ok(Exit::refused_if(change.outcome == ChangeOutcome::Proposed))
    }
}

/// Under `--json`, the policy's keys join those of `object`.
fn show_policy(out: &mut Output, table: &Table, mut object: serde_json::Value) -> lakegate::Result<()> {
    let (policy, properties) = (table.policy()?, &table.metadata().properties);
    let settings = lakegate_rules::Policy::explain(properties).map_err(Error::invalid)?;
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
    Ok(parsed.map_err(|cause| Error::invalid(format!("{flag}: {cause}")))?.into_iter().flatten().collect())
}

impl Alter {
    pub fn run(self, out: &mut Output) -> Ran {
        let edits = Edits {
            add: each("--add", &self.add, parse_addition)?,
            retype: each("--type", &self.retype, parse_retyping)?,
            drop: paths(&self.drop)?,
            rename: self.rename,
            ..Edits::default()
        };
        let change = alter::alter(&self.table.store()?, &edits, &self.change.options(self.rewrite))?;
        Ok(show_change(out, &self.table.location, &change))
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
    pub fn run(self, out: &mut Output) -> Ran {
        let wanted = columns("--schema", &self.schema)?;
        let change = alter::apply(&self.table.store()?, &wanted, &self.change.options(self.rewrite))?;
        Ok(show_change(out, &self.table.location, &change))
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
    pub fn run(self, out: &mut Output) -> Ran {
        let change = alter::rollback(&self.table.store()?, self.to, self.yes, &self.change.options(true))?;
        Ok(show_change(out, &self.table.location, &change))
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
    pub fn run(self, out: &mut Output) -> Ran {
        let change = alter::restore(&self.table.store()?, self.to, &self.change.options(true))?;
        Ok(show_change(out, &self.table.location, &change))
    }
}
