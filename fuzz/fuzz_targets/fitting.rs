//! Every record is written or is quarantined, the schema stops changing, and the size of chunks changes nothing.
#![no_main]

use std::sync::{Arc, LazyLock};

use lakegate_formats::{Attempt, FitRules, Fitter, HeldBytes, Nulls, Position, RowRenderer};
use lakegate_fuzz::chunks;
use lakegate_rules::{Asker, Draft, Policy, Rights, Schema, parse_columns};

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
fn fit(choice: u8, text: &[u8], target: usize) -> Option<Outcome> {
    let either = |bit: u8, key: &str, values: [&str; 2]| (key.into(), values[usize::from(choice >> bit & 1)].into());
    let properties =
        [either(1, "lakegate.evolution", ["auto", "ddl"]), either(2, "lakegate.validation", ["strict", "lenient"])];
    let policy = Policy::from_properties(&properties.into()).unwrap();
    let (rules, rights) = (FitRules::new(&policy, &[], &[]), Rights::of(&policy, Asker::Write));
    let mut draft = Arc::new(Draft::new(&COLUMNS, &Schema::default(), &policy, rights));
    let (mut chunks, mut validator) = (chunks(choice, text, &COLUMNS, target).ok()?, Fitter::new(&rules));
    loop {
        let (generation, mut outcome) = (draft.generation(), Outcome::default());
        for chunk in &mut chunks {
            let mut next = Some(Position::default());
            while let Some(from) = next {
                match validator.fit(&draft, chunk, from, 32).ok()? {
                    Attempt::NeedsScan => panic!("the file has been scanned"),
                    Attempt::Wants(wants) => {
                        let mut grown = Draft::clone(&draft);
                        grown.absorb(wants);
                        assert_ne!(grown.generation(), draft.generation(), "a record wants what it has");
                        draft = Arc::new(grown);
                    }
                    Attempt::Fitted(validated) => {
                        let (rows, renderer) =
                            (validated.batch.num_rows(), RowRenderer::new(&validated.batch, Nulls::Omitted));
                        assert_eq!(validated.findings.read, (rows + validated.held.len()) as u64);
                        outcome.rows.extend((0..rows).map(|row| renderer.to_string(row)));
                        for quarantined in &validated.held {
                            let HeldBytes::Inline(bytes) = &quarantined.bytes else {
                                panic!("no record is past the limit")
                            };
                            outcome.quarantined.push((quarantined.line, bytes.clone()));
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
    assert_eq!(fit(choice, text, 1 + usize::from(choice >> 3)), fit(choice, text, 1 << 16));
});
