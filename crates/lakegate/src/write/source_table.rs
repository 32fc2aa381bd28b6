//! What change events say of their source: its key, and which table it is.

use lakegate_formats::changes::named_key;
use lakegate_rules::Findings;

use super::{Reading, SourceReader, target::Target};
use crate::{Error, OptionName, Result, error, text};

/// The key columns that the input's first change to a row names. None if all its events change no row.
pub fn key_of_events(source: &mut dyn SourceReader, target: &Target<'_>) -> Result<Option<Vec<String>>> {
    source.rewind(Reading { policy: target.policy.clone(), schema: target.schema.clone(), scan: false })?;
    while let Some(chunk) = source.next_chunk(target.options.chunk_bytes)? {
        if let Some(key) = named_key(&chunk) {
            // A query can give the columns other names.
            return Ok(Some(if chunk.input.query.is_some() { Vec::new() } else { key }));
        }
    }
    Ok(None)
}

/// One topic often has a whole database. Rows of two tables would take each other's place wherever their keys are equal.
pub fn refusal(target: &Target<'_>, findings: &Findings) -> Option<Error> {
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
