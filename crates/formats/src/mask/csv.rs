//! Masking rows of CSV. Each stays on its line.

use lakegate_rules::{MaskMethod, RESCUED_COLUMN};

use super::places::{Places, ROOT};
use crate::{
    csv::{CsvSyntax, Dialect, RowSplitter},
    text::SEALED,
};

fn write_cell(text: &str, dialect: Dialect, out: &mut Vec<u8>) {
    let escape = dialect.escape.or(dialect.backslash_quotes.then_some(b'\\'));
    out.extend(dialect.quote);
    for byte in text.bytes() {
        let is_special =
            [dialect.quote, escape].contains(&Some(byte)) || (dialect.quote.is_none() && byte == dialect.delimiter);
        out.extend(escape.or(dialect.quote).filter(|_| is_special).into_iter().chain([byte]));
    }
    out.extend(dialect.quote);
}

impl Places {
    /// A row whose cells cannot be told apart is sealed, if there is a key.
    pub fn rows(&mut self, text: &str, syntax: &CsvSyntax, out: &mut Vec<u8>) {
        let mut column = |(at, name): (usize, String)| {
            let place = self.child(ROOT, &name);
            (self.method(place).is_some() || name.eq_ignore_ascii_case(RESCUED_COLUMN))
                .then(|| (at, self.method(place)))
        };
        let masked = Vec::from_iter((0..syntax.header.len()).map(|at| (at, syntax.name(at))).filter_map(&mut column));
        let (mut rows, mut cells, mut scratch, mut copied) =
            (RowSplitter::new(text, syntax.dialect), Vec::new(), String::new(), 0);
        while let Some(row) = rows.next_row(&mut cells) {
            let raw = &text[row.start..row.end];
            if row.is_blank(&cells) || raw.starts_with(SEALED) {
                continue;
            } else if !syntax.trim(&mut cells, text) || row.fault.is_some() || raw.starts_with('\u{feff}') {
                let Some(key) = &self.key else { continue };
                out.extend_from_slice(&text.as_bytes()[copied..row.start]);
                out.extend(
                    key.seal(raw.as_bytes()).into_iter().chain(raw.bytes().filter(|it| *it == syntax.dialect.line_end)),
                );
                copied = row.end;
                continue;
            }
            // A header that comes again must still be known for one.
            if cells
                .iter()
                .zip(&syntax.header)
                .all(|(cell, name)| Some(text[cell.start..cell.end].trim()) == name.as_deref())
            {
                continue;
            }
            for (cell, method) in masked.iter().map(|&(at, method)| (&cells[at], method)) {
                let (value, quotes) = (cell.text(text, &mut scratch), usize::from(cell.is_quoted()));
                if value.is_empty() || (!cell.is_quoted() && syntax.options.is_null(value.as_bytes())) {
                    continue;
                }
                out.extend_from_slice(&text.as_bytes()[copied..cell.start - quotes]);
                match method {
                    Some(MaskMethod::Drop) => {}
                    Some(method @ (MaskMethod::Hash | MaskMethod::Redact)) => self.write(method, value, out),
                    Some(method) => write_cell(&self.masked(method, value), syntax.dialect, out),
                    None => write_cell(&self.rescued(value), syntax.dialect, out),
                }
                copied = cell.end + quotes;
            }
        }
        out.extend_from_slice(&text.as_bytes()[copied..]);
    }
}
