//! Bytes that may not be UTF-8.

use std::{borrow::Cow, fmt::Write};

/// What a record that is stored encrypted starts with.
pub const SEALED: &str = "lakegate-sealed:";

/// The longest start of `bytes` that is UTF-8.
pub fn valid_prefix(bytes: &[u8]) -> &str {
    match simdutf8::compat::from_utf8(bytes) {
        Ok(text) => text,
        Err(error) => valid_prefix(&bytes[..error.valid_up_to()]),
    }
}

/// Shows each byte that is not UTF-8 as `\xNN`.
pub fn escape_invalid(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"));
    }
    Cow::Owned(text)
}

/// Enough of a record for an example.
pub fn shown_start(record: &[u8]) -> Cow<'_, str> {
    escape_invalid(&record[..record.len().min(256)])
}
