//! However small the chunks, they add up to the same text, and each knows its first line.
#![no_main]

use lakegate_formats::{Body, Chunk, Syntax};
use lakegate_fuzz::chunks;
use lakegate_rules::Schema;

fn joined(chunks: Vec<Chunk>) -> Vec<u8> {
    let (mut text, mut next_line) = (Vec::new(), None);
    for Chunk { input, body } in chunks {
        let Body::Text { bytes, first_line } = body else { panic!("no record is past the limit") };
        assert_eq!(first_line, next_line.unwrap_or(first_line));
        let line_end = if let Syntax::Csv(csv) = &input.syntax { csv.dialect.line_end } else { b'\n' };
        next_line = Some(first_line + bytes.iter().filter(|byte| **byte == line_end).count() as u64);
        text.extend(bytes);
    }
    text
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, text)) = data.split_first() else { return };
    let cut = |target| chunks(choice, text, &Schema::default(), target).map(joined).ok();
    assert_eq!(cut(1 + usize::from(choice >> 1) % 16), cut(1 << 16));
});
