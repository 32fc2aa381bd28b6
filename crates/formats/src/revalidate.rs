//! Validating stored rows against another schema, by the same rules as input.

use std::sync::Arc;

use arrow::{array::RecordBatch, compute::concat_batches};
use lakegate_rules::{AllowedChanges, Draft, Findings, Policy, Schema, Validation, keys};

use crate::{
    Attempt, BatchValidator, Body, Chunk, ChunkOffset, Declared, Input, JsonForm, Records, Syntax, Typing,
    ValidationError, ValidationRules,
    columns::{arrow_schema, reshape_to},
    typed_batch::TypedBatch,
};

pub struct Revalidated {
    /// The valid rows. Invalid values are in `_rescued_data`, if the schema has that column.
    pub batch: RecordBatch,
    pub findings: Findings,
}

/// Validates `batch`, whose columns are among those of `stored`, against `schema`, as a lenient table would.
pub fn revalidate(
    batch: &RecordBatch,
    stored: &Schema,
    schema: &Schema,
    policy: &Policy,
) -> Result<Revalidated, ValidationError> {
    let (input, rows) = (table_as_input(schema), TypedBatch::stored(batch, stored));
    validate_all(schema, policy, |validator, draft, from| {
        validator.validate_each_row(draft, input.context(), &rows, from, usize::MAX)
    })
}

/// The same for rows in JSON whose bytes are tagged, as rescued values are.
pub(crate) fn revalidate_json(
    records: Records,
    schema: &Schema,
    policy: &Policy,
) -> Result<Revalidated, ValidationError> {
    let input = Arc::new(Input { typing: Some(Typing::Tagged), ..table_as_input(schema) });
    let chunk = Chunk { input, body: Body::Records(records) };
    validate_all(schema, policy, |validator, draft, from| validator.validate(draft, &chunk, from, usize::MAX))
}

fn table_as_input(schema: &Schema) -> Input {
    let declared = Declared { schema: schema.clone(), typed: true };
    Input::new("the table".into(), Syntax::Json(JsonForm::Lines), Some(declared))
}

fn validate_all(
    schema: &Schema,
    policy: &Policy,
    attempt: impl Fn(&mut BatchValidator<'_>, &Arc<Draft>, ChunkOffset) -> Result<Attempt, ValidationError>,
) -> Result<Revalidated, ValidationError> {
    // The rows are in the table already, so nothing of them is ignored, renamed or too large.
    let policy = Policy {
        validation: Validation::Lenient,
        time_zone: policy.time_zone,
        epoch_unit: policy.epoch_unit,
        max_record_bytes: usize::MAX,
        max_depth: keys::DEEPEST_NESTING * 2,
        ..Policy::default()
    };
    let rules = ValidationRules::new(&policy, &[], &[]);
    let mut draft = Arc::new(Draft::new(schema, &Schema::default(), &policy, AllowedChanges::NONE));
    let (mut validator, target) = (BatchValidator::new(&rules), arrow_schema(schema));
    let (mut batches, mut findings, mut next) = (Vec::new(), Findings::default(), Some(ChunkOffset::default()));
    while let Some(from) = next {
        match attempt(&mut validator, &draft, from)? {
            Attempt::Validated(validated) => {
                batches.push(reshape_to(&validated.batch, &target)?);
                findings.merge(validated.findings);
                next = validated.rest;
            }
            Attempt::RequiresChanges(required) => Arc::make_mut(&mut draft).evolve(required),
            Attempt::NeedsScan => unreachable!("only CSV is scanned"),
        }
    }
    Ok(Revalidated { batch: concat_batches(&target, &batches)?, findings })
}
