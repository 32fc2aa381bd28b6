//! Telling the tab-separated dump of a database from text that has backslashes.

use memchr::memchr;

/// Whether text between tabs has both `\N` and escapes, and no backslash that a database would not write.
pub fn may_be_dump(text: &str) -> bool {
    let (bytes, mut at, mut has_null, mut has_escape) = (text.as_bytes(), 0, false, false);
    let is_edge = |byte: Option<&u8>| matches!(byte, None | Some(b'\t' | b'\n' | b'\r'));
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr(b'\\', rest)).map(|found| at + found) {
        let before = bytes[..found].last();
        match bytes.get(found + 1) {
            Some(b'N') if is_edge(before) && is_edge(bytes.get(found + 2)) => has_null = true,
            // As in `C:\temp`.
            Some(b't' | b'n' | b'r') if before == Some(&b':') && is_drive(&bytes[..found - 1]) => return false,
            Some(b'\\' | b't' | b'n' | b'r' | b'\t' | b'\n' | b'\'') => has_escape = true,
            Some(b'.') if is_edge(before) => {}
            Some(_) => return false,
            None => {}
        }
        at = found + 2;
    }
    has_null && has_escape
}

fn is_drive(before_colon: &[u8]) -> bool {
    before_colon.iter().rev().take_while(|byte| byte.is_ascii_alphabetic()).take(2).count() == 1
}
