//! Which quarantined records a write's predicate covers.
//!
//! A record is read into only the fields that the predicate needs, so a fault elsewhere does not hide it. A value
//! that its column cannot hold is read in the type that would let it in.

use std::sync::Arc;

use lakegate_delta::Metadata;
use lakegate_formats::{
    Body, Chunk, Input, LINEAGE_COLUMNS, Records, ValidatedBatch, ValidationRules, csv::CsvOptions,
};
use lakegate_rules::{
    Action, AllowedChanges, Change, DataType, Draft, Field, FieldPath, Findings, Mismatch, Policy, Schema, Validation,
    ViolationKind, apply_all, changes_to_accept, reconcile,
};

use super::query::{ChunkValidator, source_rules};
use crate::{
    Result, Store,
    expressions::{CONSTRAINT_PREFIX, GENERATION_KEY, RowRules, SqlEngine},
    ledger::QuarantinedBatch,
    quarantine_batches::{readable, whole_bytes},
};

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Covered {
    Yes,
    No,
    /// The record, or a value that the predicate reads, cannot be read.
    Unknown,
}

pub(crate) struct Coverage {
    engine: SqlEngine,
    /// It has only the fields that the predicate needs.
    metadata: Metadata,
    policy: Policy,
    predicate: String,
    rules: ValidationRules,
    source_rules: ValidationRules,
    draft: Arc<Draft>,
}

impl Coverage {
    pub fn new(engine: &SqlEngine, metadata: &Metadata, policy: &Policy, predicate: &str) -> Result<Self> {
        let (expressions, schema) = (engine.require("a predicate")?, &metadata.schema);
        let reads =
            |sql, result| expressions.expression(sql, schema, result, policy.time_zone).map(|it| it.fields().to_vec());
        let mut paths = reads(predicate, &DataType::Boolean)?;
        for field in paths.clone().iter().filter_map(|path| schema.field_at(path)) {
            if let Some(sql) = field.metadata.get(GENERATION_KEY).and_then(|sql| sql.as_str()) {
                paths.extend(reads(sql, &field.data_type)?);
            }
        }
        // Lineage is filled only where a schema has all of its columns.
        paths.extend(LINEAGE_COLUMNS.map(|(name, _)| FieldPath::of(name)));
        let mut metadata = Metadata { schema: narrowed(schema, &FieldPath::root(), &paths), ..metadata.clone() };
        metadata.properties.retain(|key, _| !key.to_ascii_lowercase().starts_with(CONSTRAINT_PREFIX));
        let policy = Policy { validation: Validation::Lenient, max_record_bytes: usize::MAX, ..policy.clone() };
        Self::of_narrowed(engine, metadata, policy, predicate)
    }

    fn of_narrowed(engine: &SqlEngine, metadata: Metadata, policy: Policy, predicate: &str) -> Result<Self> {
        let row_checks = RowRules::of(engine, &metadata, Some(predicate))?.map(|rules| Arc::new(rules) as _);
        Ok(Self {
            engine: engine.clone(),
            rules: ValidationRules {
                row_checks,
                is_projection: true,
                ..ValidationRules::new(&policy, &metadata.partition_columns, &[])
            },
            source_rules: source_rules(&policy, &[]),
            draft: Arc::new(Draft::new(&metadata.schema, &Schema::default(), &policy, AllowedChanges::NONE)),
            predicate: predicate.to_owned(),
            metadata,
            policy,
        })
    }

    /// An answer for each record of the batch, in order.
    pub fn of(&self, store: &Store, batch: &QuarantinedBatch) -> Result<Vec<Covered>> {
        let (input, mut stored) = (readable(batch, None, &CsvOptions::default()), batch.read(store)?.peekable());
        let (mut validator, mut draft) =
            (ChunkValidator::new(&self.engine, &self.rules, &self.source_rules), self.draft.clone());
        let (mut answers, key) = (Vec::new(), input.query.as_ref().and_then(|_| crate::masks::any_key()));
        while stored.peek().is_some() {
            let (mut records, mut lines) = (Records::default(), Vec::<u64>::new());
            while records.byte_len() < CHUNK_BYTES
                && let Some(record) = stored.next().transpose()?
            {
                // Answers find their records by line, and several records can share one.
                let line = lines.last().map_or(record.line, |last| record.line.max(last + 1));
                let bytes = whole_bytes(store, &record)?;
                let opened = key.as_ref().and_then(|key| key.unseal(&bytes));
                records.push(line, opened.as_deref().unwrap_or(&bytes));
                records.set_metadata(record.envelope);
                lines.push(line);
            }
            let chunk = || Chunk { input: input.clone(), body: Body::Records(records.clone()) };
            let validated = validator.validate_all(&mut draft, chunk())?;
            let mut found = answers_in(validated.as_deref(), &lines);
            if found.contains(&Covered::Unknown) {
                let changes = self.type_changes(&input, validated.unwrap_or_default());
                self.answer_after(&changes, &chunk, &lines, &mut found);
            }
            answers.extend(found);
        }
        Ok(answers)
    }

    /// The changes of type that would let these records' values in, as a write proposes them.
    fn type_changes(&self, input: &Input, validated: Vec<ValidatedBatch>) -> Vec<Change> {
        let (schema, mut findings) = (&self.metadata.schema, Findings::default());
        validated.into_iter().for_each(|batch| findings.merge(batch.findings));
        let mut changes = changes_to_accept(&findings.rejected, schema, &Schema::default(), &self.policy);
        if let Some(declared) = &input.declared {
            let needs = reconcile(schema, &self.rules.names.translate(&declared.schema));
            changes.extend(needs.changes);
            changes.extend(needs.mismatches.into_iter().filter_map(change_for_mismatch));
        }
        changes.retain(|change| matches!(change.action, Action::Widen { .. } | Action::Retype { .. }));
        changes
    }

    /// Gives the unknown answers that the changes resolve: first with the wider numbers alone, then with text too.
    fn answer_after(&self, changes: &[Change], chunk: &dyn Fn() -> Chunk, lines: &[u64], found: &mut [Covered]) {
        let (texts, numbers): (Vec<_>, Vec<_>) =
            changes.iter().cloned().partition(|change| change.new_type() == Some(&DataType::String));
        let mut schema = self.metadata.schema.clone();
        for (changes, is_text) in [(numbers, false), (texts, true)] {
            let before = schema.clone();
            for change in changes {
                let today = schema.type_at(&change.path).zip(change.new_type());
                let today = today.map(|(from, to)| Change::of_type(change.path.clone(), from, to));
                schema = apply_all(&schema, today.as_slice()).unwrap_or(schema);
            }
            if schema == before {
                continue;
            }
            let later = self.answers_with(schema.clone(), chunk(), lines).unwrap_or_default();
            for (answer, later) in found.iter_mut().zip(later) {
                // Text that does not meet the predicate may be a misspelling of a value that does.
                if *answer == Covered::Unknown && (later == Covered::Yes || !is_text) {
                    *answer = later;
                }
            }
        }
    }

    /// None if the predicate cannot be evaluated in those types.
    fn answers_with(&self, schema: Schema, chunk: Chunk, lines: &[u64]) -> Option<Vec<Covered>> {
        let metadata = Metadata { schema, ..self.metadata.clone() };
        let later = Self::of_narrowed(&self.engine, metadata, self.policy.clone(), &self.predicate).ok()?;
        let validated = ChunkValidator::new(&self.engine, &later.rules, &later.source_rules)
            .validate_all(&mut later.draft.clone(), chunk)
            .ok()?;
        Some(answers_in(validated.as_deref(), lines))
    }
}

fn change_for_mismatch(Mismatch { path, column, declared }: Mismatch) -> Option<Change> {
    match column.is_number() && declared.is_number() {
        true => Some(Change::of_type(path, &column, &DataType::Double)),
        false => Change::to_text(&path, &column),
    }
}

/// An answer for the record at each of `lines`.
fn answers_in(validated: Option<&[ValidatedBatch]>, lines: &[u64]) -> Vec<Covered> {
    let mut found = vec![if validated.is_some() { Covered::Yes } else { Covered::Unknown }; lines.len()];
    for quarantined in validated.into_iter().flatten().flat_map(|validated| &validated.quarantined) {
        let is_outside = quarantined.faults.iter().all(|it| it.kind == ViolationKind::Constraint && it.path.is_none());
        let position = lines.partition_point(|line| *line <= quarantined.line).saturating_sub(1);
        found[position] = if is_outside { Covered::No } else { Covered::Unknown };
    }
    found
}

/// The fields that lead to `paths`, with no rule but how they are generated.
fn narrowed(schema: &Schema, parent: &FieldPath, paths: &[FieldPath]) -> Schema {
    let narrow = |field: &Field| {
        let path = parent.child(&field.name);
        paths.iter().any(|wanted| wanted.overlaps(&path)).then(|| {
            let mut field = Field { nullable: true, ..field.clone() };
            field.metadata.retain(|key, _| key == GENERATION_KEY);
            if let DataType::Struct(inner) = &mut field.data_type {
                *inner = narrowed(inner, &path, paths);
            }
            field
        })
    };
    Schema::new(schema.fields.iter().filter_map(narrow).collect())
}
