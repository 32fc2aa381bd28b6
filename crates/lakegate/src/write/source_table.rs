//! What change events say of their source: its key, and which table it is.

use lakegate_formats::{Syntax, changes::named_key};
use lakegate_rules::{FieldPath, Findings, join_names};

use super::{Reading, SourceReader, target::Target};
use crate::{Command, Error, OptionName, Result, error, text};

/// The key columns that the input's first change to a row names. None if all its events change no row.
pub fn key_of_events(source: &mut dyn SourceReader, target: &Target<'_>) -> Result<Option<Vec<String>>> {
    source.rewind(Reading { policy: target.policy.clone(), schema: target.schema.clone(), scan: false })?;
    while let Some(chunk) = source.next_chunk(target.options.chunk_bytes)? {
        let Syntax::Changes(syntax) = &chunk.input.syntax else { return Ok(Some(Vec::new())) };
        if let Some(key) = named_key(syntax, &chunk.body) {
            // A query can give the columns other names.
            return Ok(Some(if chunk.input.query.is_some() { Vec::new() } else { key }));
        }
    }
    Ok(None)
}

/// Refuses events whose rows would take each other's place, although the source tells them apart.
pub fn refusal(target: &Target<'_>, findings: &Findings) -> Option<Error> {
    several_tables(target, findings).or_else(|| wider_key(target, findings))
}

fn wider_key(target: &Target<'_>, findings: &Findings) -> Option<Error> {
    if target.options.creation.has_key() || findings.wider_key.is_empty() {
        return None;
    }
    let (table, key) = (target.handle.location(), join_names(&target.policy.key));
    let source_key = join_names(&Vec::from_iter(findings.wider_key.iter().map(|name| FieldPath::of(name))));
    let (change, keep) = (Command::Policy.on(table).with(OptionName::Key.is(&source_key)), OptionName::Key.is(&key));
    let error = error!(
        SourceKeyChanged,
        "the events' key is {source_key}, and that of {table} is only {key}; nothing was written",
        source_key,
        table,
        key
    );
    Some(error.with_hint(text!("take the source's key with {change}, or keep the table's with {keep}", change, keep)))
}

/// One topic often has a whole database.
fn several_tables(target: &Target<'_>, findings: &Findings) -> Option<Error> {
    let earlier =
        target.table.filter(|_| target.keeps_rows()).and_then(|it| it.ledger.intake.keys.source_table.as_ref());
    let first = earlier.or(findings.source_tables.first())?;
    let other = findings.source_tables.iter().find(|name| *name != first)?;
    let error = error!(
        SeveralSourceTables,
        "{table} would mix the events of {first} and {other}; nothing was written",
        table = target.handle.location(),
        first,
        other
    );
    let one = OptionName::SourceTable.is(first);
    Some(error.with_hint(text!("take one table with {one}, or several with a regular expression there", one)))
}
