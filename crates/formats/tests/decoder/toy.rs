//! A format that the crate does not know: lines such as `7|6869|20458|3 4`, whose last cell is a list.

use std::sync::Arc;

use lakegate_formats::{BatchBuilder, Body, Chunk, DecodeError, Decoder, Input, Record, Value, ValueWriter};
use lakegate_rules::{Reason, Schema, ViolationKind, parse_columns};
use serde::{Deserialize, Serialize};

use crate::{from_quarantine, load, policy};

#[derive(Serialize, Deserialize)]
struct Toy {
    separator: char,
}

impl Toy {
    fn read(&self, line: &[u8]) -> Option<Record<'static>> {
        let cells: Vec<_> = str::from_utf8(line).ok()?.split(self.separator).collect();
        let [id, hex, day, sizes] = cells[..] else { return None };
        let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
        let mut record = Record::default();
        record.begin_struct();
        record.field("id");
        record.value(Value::Integer(id.parse().ok()?));
        record.field("blob");
        record.value(Value::Bytes((0..hex.len()).step_by(2).map(byte).collect::<Option<Vec<_>>>()?.into()));
        record.field("day");
        record.value(day.parse().map_or(Value::Null, Value::Date));
        record.field("sizes");
        record.begin_list();
        for size in sizes.split_whitespace() {
            record.value(Value::Double(size.parse().ok()?));
        }
        record.end_list();
        record.end_struct();
        Some(record)
    }
}

impl Decoder for Toy {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        Ok(out.each_record(from, |out, line| match self.read(&out.bytes()[line.clone()]) {
            Some(record) => out.push(line, &record),
            None => out.push_unreadable(line, Reason::NotOneStruct {}),
        }))
    }
}

fn chunk(text: &str) -> Chunk<Toy> {
    let input = Input::new("toys".into(), Toy { separator: '|' }, None);
    Chunk { input: Arc::new(input), body: Body::Text { bytes: text.into(), first_line: 1 } }
}

#[test]
fn its_records_are_validated_quarantined_as_they_came_and_replayed() {
    let chunk = chunk("7|6869|20458|3 NaN\nbroken\n300|ff||\n");
    let table = |id| parse_columns(&format!("id {id}, blob BINARY, day DATE, sizes ARRAY<DOUBLE>")).unwrap();
    let loaded = load(&chunk, &table("TINYINT"), &policy(&[]));
    assert_eq!(loaded.rows, [r#"{"id":7,"blob":"aGk=","day":"2026-01-05","sizes":[3.0,"NaN"]}"#]);
    let quarantined = loaded.quarantined.iter().map(|(line, bytes, faults)| (*line, &bytes[..], faults[0].kind));
    let expected = [(2, &b"broken"[..], ViolationKind::Malformed), (3, b"300|ff||", ViolationKind::TypeMismatch)];
    assert_eq!(quarantined.collect::<Vec<_>>(), expected);

    let replayed = load(&from_quarantine(&chunk.input, &loaded), &table("INT"), &policy(&[]));
    assert_eq!(replayed.rows, [r#"{"id":300,"blob":"/w==","sizes":[]}"#]);
    assert_eq!(replayed.quarantined, loaded.quarantined[..1]);
}

#[test]
fn its_bytes_never_pass_for_base64_text() {
    let table = parse_columns("id INT, blob STRING, day DATE, sizes ARRAY<DOUBLE>").unwrap();
    let loaded = load(&chunk("1|6869||\n2|ff||"), &table, &policy(&[("validation", "lenient")]));
    let rescued = r#"{"id":2,"sizes":[],"_rescued_data":"{\"blob\":{\"_lakegate_bytes\":\"/w==\"}}"}"#;
    assert_eq!(loaded.rows, [r#"{"id":1,"blob":"hi","sizes":[]}"#, rescued]);
}

#[test]
fn its_new_fields_evolve_the_schema() {
    let loaded = load(&chunk("7|6869|20458|0.5"), &Schema::default(), &policy(&[("evolution", "auto")]));
    assert_eq!(loaded.schema, parse_columns("id BIGINT, blob STRING, day DATE, sizes ARRAY<DOUBLE>").unwrap());
    assert_eq!(loaded.rows, [r#"{"id":7,"blob":"hi","day":"2026-01-05","sizes":[0.5]}"#]);
}
