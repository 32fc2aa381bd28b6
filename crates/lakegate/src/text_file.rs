//! The small files that people write by hand: schemas, statements, configuration.

use crate::{Result, error};

/// A file in UTF-8, or in UTF-16 with a byte order mark as PowerShell writes it.
pub fn text_file(path: &str) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| error!(NoSuchFile, "cannot read {path}: {cause}", path, cause))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(error!(InvalidInput, "{path} is not UTF-8", path).with_hint("save it as UTF-8")),
    }
}
