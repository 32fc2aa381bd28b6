//! The decoders and the validator, through the crate's public API.

mod shortcuts;
mod stored_input;
mod toy;
mod typed_replay;

use std::sync::Arc;

use lakegate_formats::{
    Attempt, BatchValidator, Body, Chunk, ChunkOffset, Decoder, Input, Nulls, RecordBytes, Records, RowRenderer,
    ValidationRules,
};
use lakegate_rules::{AllowedChanges, Draft, Fault, Findings, Policy, Requester, Schema};
use serde::{Serialize, de::DeserializeOwned};

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    schema: Schema,
    rows: Vec<String>,
    /// Each record's line, bytes and faults.
    quarantined: Vec<(u64, Vec<u8>, Vec<Fault>)>,
    conversions: Vec<String>,
}

fn policy(properties: &[(&str, &str)]) -> Policy {
    let properties = properties.iter().map(|(key, value)| (format!("lakegate.{key}"), (*value).to_owned()));
    Policy::from_properties(&properties.collect()).unwrap()
}

fn load(chunk: &Chunk<impl Decoder>, table: &Schema, policy: &Policy) -> Outcome {
    let (rules, allowed) = (ValidationRules::new(policy, &[], &[]), AllowedChanges::of(policy, Requester::Write));
    let mut draft = Arc::new(Draft::new(table, &Schema::default(), policy, allowed));
    let (mut validator, mut outcome, mut findings) =
        (BatchValidator::new(&rules), Outcome::default(), Findings::default());
    let mut next = Some(ChunkOffset::default());
    while let Some(from) = next {
        match validator.validate(&draft, chunk, from, usize::MAX).unwrap() {
            Attempt::NeedsScan => panic!("only CSV is scanned"),
            Attempt::RequiresChanges(required) => Arc::make_mut(&mut draft).evolve(required),
            Attempt::Validated(validated) => {
                let renderer = RowRenderer::new(&validated.batch, Nulls::Omitted);
                outcome.rows.extend((0..validated.batch.num_rows()).map(|row| renderer.to_string(row)));
                for record in validated.quarantined {
                    let RecordBytes::Inline(bytes) = record.bytes else { panic!("no record was spooled") };
                    outcome.quarantined.push((record.line, bytes, record.faults));
                }
                findings.merge(validated.findings);
                next = validated.rest;
            }
        }
    }
    assert_eq!(findings.read as usize, outcome.rows.len() + outcome.quarantined.len());
    let conversions = findings.conversions.iter().map(|((path, kind), count)| format!("{path} {kind:?} {count}"));
    Outcome { schema: draft.schema(), conversions: conversions.collect(), ..outcome }
}

/// What a replay reads: the input as it is stored, and the quarantined bytes.
fn from_quarantine<D: Serialize + DeserializeOwned>(input: &Input<D>, outcome: &Outcome) -> Chunk<D> {
    let mut records = Records::default();
    outcome.quarantined.iter().for_each(|(line, bytes, _)| records.push(*line, bytes));
    let input = serde_json::from_str(&serde_json::to_string(input).unwrap()).unwrap();
    Chunk { input: Arc::new(input), body: Body::Records(records) }
}
