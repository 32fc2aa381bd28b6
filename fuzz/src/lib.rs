//! What the targets that read JSON and CSV share.

use bytes::Bytes;
use lakegate_formats::{
    Chunk,
    input::{DecimalMarks, InputError, Progress, ReadContext, ReadOptions, Reader},
};
use lakegate_rules::{NameRules, Schema};

/// Cuts text into chunks of about `target` bytes. The lowest bit of `choice` says whether it is CSV or JSON.
pub fn chunks(choice: u8, text: &[u8], known_columns: &Schema, target: usize) -> Result<Vec<Chunk>, InputError> {
    let context = ReadContext {
        options: &ReadOptions::default(),
        known_columns,
        names: &NameRules::default(),
        marks: &DecimalMarks::default(),
        max_record_bytes: 1 << 20,
        scan: true,
        resume: None,
        progress: &Progress::default(),
    };
    let name = if choice & 1 == 0 { "input.json" } else { "input.csv" };
    let mut reader = Reader::of_text(&name.into(), &Bytes::copy_from_slice(text), &context)?;
    std::iter::from_fn(|| reader.next_chunk(target).transpose()).collect()
}
