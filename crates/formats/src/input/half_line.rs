//! The JSON line that a file's writer has begun and not finished.

use std::io;

use serde::de::IgnoredAny;

use super::{Decompressed, Format, OpenFile, Progress};

/// How far from the end the last two lines are looked for.
const WINDOW_BYTES: u64 = 2 << 20;

/// Where that line starts, if the file is JSON Lines that is not compressed, and ends with one.
pub fn half_line_start(file: &OpenFile, format: Option<Format>) -> io::Result<Option<u64>> {
    if format.is_some_and(|format| format == Format::Csv || !format.is_text())
        || file.last_bytes(1)?.1 == b"\n"
        || Decompressed::of_open(file, &Progress::default())?.is_compressed()
    {
        return Ok(None);
    }
    let (offset, window) = file.last_bytes(WINDOW_BYTES)?;
    let (before, line) = window.split_at(line_start(&window));
    let whole_lines = before.trim_ascii_end();
    let previous = &whole_lines[line_start(whole_lines)..];
    let previous = previous.strip_prefix("\u{feff}".as_bytes()).unwrap_or(previous);
    let is_lines = match previous {
        [] => offset == 0 && format != Some(Format::Json),
        _ => format == Some(Format::JsonLines) || (previous.starts_with(b"{") && parse(previous).is_ok()),
    };
    Ok((is_lines && is_start_of_object(line)).then_some(offset + before.len() as u64))
}

fn line_start(text: &[u8]) -> usize {
    memchr::memrchr(b'\n', text).map_or(0, |at| at + 1)
}

fn parse(text: &[u8]) -> serde_json::Result<IgnoredAny> {
    serde_json::from_slice(text)
}

fn is_start_of_object(line: &[u8]) -> bool {
    let ends_early = |text: &[u8]| parse(text).is_err_and(|error| error.is_eof());
    // A number that stops at its sign or its point is reported as invalid.
    line.trim_ascii_start().starts_with(b"{") && (ends_early(line) || ends_early(&[line, b"0"].concat()))
}
