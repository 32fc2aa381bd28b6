//! Kafka's messages as JSON records.

use lakegate_rules::Reason;

use crate::{BatchBuilder, DecodeError, Decoder, KafkaMetadata, Records, json::JsonRecords, json_text::Cursor};

/// Past any `lakegate.maxDepth`, so that an element which is too deep is quarantined alone.
const DEEPEST_ELEMENT: usize = 256;

/// Decodes the records that [`Records::push_message`] cut.
pub struct KafkaJson;

impl Decoder for KafkaJson {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        Ok(JsonRecords::new(out.bytes(), from, explain_message).decode_separated(from, out))
    }
}

impl Records {
    /// Adds the records in a message's value, and returns their number. As in Flink, an array has one for each element.
    #[inline]
    pub fn push_message(&mut self, offset: u64, value: &[u8], metadata: KafkaMetadata) -> usize {
        let Some(elements) = Some(value).filter(|value| !value.starts_with(b"{")).and_then(elements) else {
            self.push(offset, value);
            self.set_metadata(metadata);
            return 1;
        };
        for element in &elements {
            self.push(offset, element.as_bytes());
            self.set_metadata(metadata.clone());
        }
        elements.len()
    }
}

/// None unless this is a whole array, and has an object or is empty. Any other value is kept as it came.
fn elements(value: &[u8]) -> Option<Vec<&str>> {
    let mut cursor = Cursor::new(str::from_utf8(value).ok()?.trim_start_matches('\u{feff}'), 0);
    if cursor.peek() != b'[' {
        return None;
    }
    let (mut elements, mut more) = (Vec::new(), cursor.open(b']'));
    while more {
        elements.push(cursor.skip(DEEPEST_ELEMENT).ok()?);
        more = cursor.more(b']').ok()?;
    }
    let has_records = elements.is_empty() || elements.iter().any(|element| element.starts_with('{'));
    (has_records && cursor.text[cursor.at..].trim_ascii().is_empty()).then_some(elements)
}

/// Names the framing that Schema Registry's serializers put before a value: a zero, and the schema's id.
pub fn explain_message(record: &[u8], reason: Reason) -> Reason {
    let &[0, a, b, c, d, ..] = record else { return reason };
    Reason::RegistryHeader { schema_id: u32::from_be_bytes([a, b, c, d]) }
}
