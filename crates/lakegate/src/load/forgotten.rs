//! Files that an overwrite under ledger format 1 forgot, while it left their records in the quarantine.

use std::collections::HashMap;

use super::planned::Planned;
use crate::{
    OptionName, Result, Store, error,
    ledger::{Ledger, SourceFile},
    text,
    words::counted,
};

fn repeating(files: &[Planned]) -> impl Iterator<Item = (&String, &Planned)> {
    let files = files.iter().filter(|file| file.is_pending() && !file.file_match.forgotten.is_empty());
    files.filter_map(|file| Some((file.found.path.as_ref()?, file)))
}

/// Such a file loads whole, and so would repeat any of its records that a replay has written.
pub fn check_none_was_replayed(files: &[Planned], ledger: &Ledger, store: &Store) -> Result<()> {
    for (path, Planned { found, file_match, .. }) in repeating(files) {
        let written = ledger.replayed_since_forgotten(store, path, &file_match.forgotten)?;
        if written > 0 {
            let (source, written) = (&found.file.source, counted(written, "record"));
            return Err(error!(
                WouldDuplicate,
                "{file} has {written} that a replay wrote after the overwrite, and loading it would repeat them",
                file = source
            )
            .with_hint(text!(
                "load it with {mode}, or regardless with {again}",
                mode = OptionName::Mode.is("overwrite"),
                again = OptionName::Again.on()
            )));
        }
    }
    Ok(())
}

/// It quarantines its bad records anew, so the copies from before must go.
pub fn release_copies(files: &[Planned], ledger: &mut Ledger, store: &Store) -> Result<()> {
    let again: HashMap<_, _> = repeating(files).collect();
    for batch in if again.is_empty() { Vec::new() } else { ledger.quarantined_batches(store)? } {
        let Some(SourceFile { path, content }) = &batch.origin else { continue };
        if again.get(path).is_some_and(|file| file.file_match.forgotten.contains(content)) {
            ledger.release(&batch);
        }
    }
    Ok(())
}
