//! `ALTER TABLE` and `RESTORE`.

use lakegate::{
    Alter, Call, ChangeOutcome, ChangeReport, Code, Command, Edits, OptionName, PolicyRequest, Restore, Result, Spell,
    Table, TableHandle, error, expressions::CONSTRAINT_PREFIX, text,
};
use lakegate_rules::{edit_properties, quote_name, type_ddl};

use crate::{
    Listener, Output, Session, SqlSpelling, StatementOutcome,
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
        let set_properties = |set, unset| {
            let report = handle.policy(PolicyRequest { set, unset, options: options.clone() })?;
            report.change.ok_or_else(|| error!(InvalidStatement, "the statement names no property"))
        };
        let report = match alteration {
            Alteration::Columns(edits) => {
                handle.alter(Alter { edits: (*edits).clone(), options }).map_err(|error| match error.code() {
                    Code::RewriteRequired => error.with_hint(text!(
                        "no statement does that; run {alter}",
                        alter = rewriting_command(handle, &edits)
                    )),
                    _ => error,
                })?
            }
            Alteration::Set(properties) => set_properties(properties, Vec::new())?,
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
                set_properties(vec![(key, check)], Vec::new())?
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
                set_properties(Vec::new(), keys)?
            }
        };
        Ok(show_change(handle, report, listener))
    }

    pub(super) fn restore(
        &self,
        handle: &TableHandle,
        as_of: &AsOf,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        let restore = Restore { to: Some(self.version(handle, as_of)?), options: self.settings.change_options() };
        Ok(show_change(handle, handle.restore(restore)?, listener))
    }
}

fn show_change(handle: &TableHandle, mut report: ChangeReport, listener: &mut dyn Listener) -> StatementOutcome {
    report.spell(&SqlSpelling);
    listener.show(Output::Changed { table: handle.location(), report: &report });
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
