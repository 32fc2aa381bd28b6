//! Every record is written or is quarantined, the schema stops changing, and the size of chunks changes nothing.
#![no_main]

use std::sync::{Arc, LazyLock};

use lakegate_formats::{Attempt, BatchValidator, ChunkOffset, Nulls, RecordBytes, RowRenderer, ValidationRules};
use lakegate_fuzz::chunks;
use lakegate_rules::{AllowedChanges, Draft, Policy, Requester, Schema, parse_columns};

static COLUMNS: LazyLock<Schema> = LazyLock::new(|| {
    let scalars = "i INT, b BOOLEAN, f FLOAT, m DECIMAL(9,2), s STRING, d DATE, t TIMESTAMP, y BINARY";
    parse_columns(&format!("{scalars}, a ARRAY<SMALLINT>, o STRUCT<x: DOUBLE NOT NULL>, k MAP<STRING, BIGINT>"))
        .unwrap()
});

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    schema: Schema,
    rows: Vec<String>,
    quarantined: Vec<(u64, Vec<u8>)>,
}

/// None if the input is refused whole.
fn validate(choice: u8, text: &[u8], target: usize) -> Option<Outcome> {
    let either = |bit: u8, key: &str, values: [&str; 2]| (key.into(), values[usize::from(choice >> bit & 1)].into());
    let properties =
        [either(1, "lakegate.evolution", ["auto", "ddl"]), either(2, "lakegate.validation", ["strict", "lenient"])];
    let policy = Policy::from_properties(&properties.into()).unwrap();
    let (rules, allowed_changes) =
        (ValidationRules::new(&policy, &[], &[]), AllowedChanges::of(&policy, Requester::Write));
    let mut draft = Arc::new(Draft::new(&COLUMNS, &Schema::default(), &policy, allowed_changes));
    let (chunks, mut validator) = (chunks(choice, text, &COLUMNS, target).ok()?, BatchValidator::new(&rules));
    loop {
        let (generation, mut outcome) = (draft.generation(), Outcome::default());
        for chunk in &chunks {
            let mut next = Some(ChunkOffset::default());
            while let Some(from) = next {
                match validator.validate(&draft, chunk, from, 32).ok()? {
                    Attempt::NeedsScan => panic!("the file has been scanned"),
                    Attempt::RequiresChanges(required) => {
                        let mut grown = Draft::clone(&draft);
                        grown.evolve(required);
                        assert_ne!(grown.generation(), draft.generation(), "a record requires what it has");
                        draft = Arc::new(grown);
                    }
                    Attempt::Validated(validated) => {
                        let (rows, renderer) =
                            (validated.batch.num_rows(), RowRenderer::new(&validated.batch, Nulls::Omitted));
                        assert_eq!(validated.findings.read, (rows + validated.quarantined.len()) as u64);
                        outcome.rows.extend((0..rows).map(|row| renderer.to_string(row)));
                        for record in &validated.quarantined {
                            let RecordBytes::Inline(bytes) = &record.bytes else {
                                panic!("no record is past the limit")
                            };
                            outcome.quarantined.push((record.line, bytes.clone()));
                        }
                        next = validated.rest;
                    }
                }
            }
        }
        if draft.generation() == generation {
            return Some(Outcome { schema: draft.schema(), ..outcome });
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, text)) = data.split_first() else { return };
    assert_eq!(validate(choice, text, 1 + usize::from(choice >> 3)), validate(choice, text, 1 << 16));
});
