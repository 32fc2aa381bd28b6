//! `ALTER TABLE` and `RESTORE`.

use lakegate::{
    Call, Code, Command, OptionName, Result, Table, TableHandle,
    alter::{ChangeOptions, ChangeOutcome, ChangeReport, Edits, alter, restore, set_properties},
    error,
    expressions::CONSTRAINT_PREFIX,
    text,
};
use lakegate_rules::{edit_properties, quote_name, type_ddl};

use crate::{
    Listener, Output, Session, StatementOutcome,
    script::{Alteration, AsOf},
};

impl Session {
    pub(super) fn alter(
        &self,
        handle: &TableHandle,
        alteration: Alteration,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        let options = self.settings.change_options();
        let report = match alteration {
            Alteration::Columns(edits) => alter(handle, &edits, &options).map_err(|error| match error.code() {
                Code::RewriteRequired => error
                    .with_hint(text!("no statement does that; run {alter}", alter = rewriting_command(handle, &edits))),
                _ => error,
            })?,
            Alteration::Set(properties) => set_properties(handle, &properties, &[], &options)?,
            Alteration::AddConstraint(key, check) => {
                if let Some(other) = Table::open(handle)?.metadata().property(&key).filter(|other| *other != check) {
                    let name = &key[CONSTRAINT_PREFIX.len()..];
                    return Err(error!(
                        AlreadyExists,
                        "{table} already has a constraint {name}: {other}",
                        table = handle.location(),
                        name
                    )
                    .with_hint(format!("DROP CONSTRAINT {name} first")));
                }
                set_properties(handle, &[(key, check)], &[], &options)?
            }
            Alteration::Unset { keys, if_exists } => {
                let properties = Table::open(handle)?.metadata().properties.clone();
                let is_absent = |key: &&String| {
                    edit_properties(&properties, &[], std::slice::from_ref(key)).is_ok_and(|left| left == properties)
                };
                if let Some(key) = keys.iter().find(is_absent).filter(|_| !if_exists) {
                    return Err(error!(NoSuchProperty, "{table} has no {key}", table = handle.location(), key)
                        .with_hint("say IF EXISTS"));
                }
                set_properties(handle, &[], &keys, &options)?
            }
        };
        Ok(show_change(handle, &report, listener))
    }

    pub(super) fn restore(
        &self,
        handle: &TableHandle,
        as_of: &AsOf,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        let options = ChangeOptions { rewrite: true, ..self.settings.change_options() };
        Ok(show_change(handle, &restore(handle, self.version(handle, as_of)?, &options)?, listener))
    }
}

fn show_change(handle: &TableHandle, report: &ChangeReport, listener: &mut dyn Listener) -> StatementOutcome {
    listener.show(Output::Changed { table: handle.location(), report });
    if report.outcome == ChangeOutcome::Proposed { StatementOutcome::Refused } else { StatementOutcome::Done }
}

/// The command that makes these edits by writing the table again.
fn rewriting_command(handle: &TableHandle, edits: &Edits) -> Call {
    let drops = edits.drop.iter().map(|path| OptionName::Drop.is(path));
    let renames = edits.rename.iter().map(|(path, to)| OptionName::Rename.is(format!("{path}={}", quote_name(to))));
    let types = edits.retype.iter().map(|(path, to)| OptionName::Type.is(format!("{path} {}", type_ddl(to))));
    drops
        .chain(renames)
        .chain(types)
        .chain([OptionName::Rewrite.on()])
        .fold(Command::Alter.on(handle.location()), Call::with)
}
