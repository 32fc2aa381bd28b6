//! Validating records that pass through a query on their way to the table.
//!
//! ```text
//! records → the source's columns → the query → the table's columns
//! ```
//!
//! A record that fails at any step is quarantined as it came, so that a replay takes the same steps again.

use std::sync::Arc;

use arrow::compute::concat_batches;
use lakegate_formats::{
    Attempt, BatchValidator, Body, Chunk, ChunkOffset, Input, JsonForm, Query, Syntax, ValidatedBatch, ValidationRules,
    mask::Masker,
};
use lakegate_rules::{
    AllowedChanges, Draft, Fault, FieldPath, Findings, Policy, Reason, Schema, ViolationCounts, ViolationKind,
};

use super::{
    errors::validation_error,
    query_changes::{self, ProjectedChanges},
};
use crate::{
    Code, Error, Result,
    expressions::{Projected, Projection, SqlEngine},
    masks::Masks,
};

/// The table's aliases and ignored fields are about its own columns, so they do not apply to a source's.
pub fn source_rules(policy: &Policy, without: &[FieldPath]) -> ValidationRules {
    let policy = Policy { ignore: Vec::new(), aliases: Vec::new(), ..policy.clone() };
    ValidationRules { is_projection: true, ..ValidationRules::new(&policy, &[], without) }
}

/// Reads chunks into a SQL source's columns.
pub struct SourceValidator<'r> {
    validator: BatchValidator<'r>,
    draft: Arc<Draft>,
}

impl<'r> SourceValidator<'r> {
    pub fn new(rules: &'r ValidationRules, columns: &Schema) -> Self {
        let draft = Arc::new(Draft::new(columns, &Schema::default(), &Policy::default(), AllowedChanges::NONE));
        Self { validator: BatchValidator::new(rules), draft }
    }

    /// The chunk's input must declare those columns. None means that a CSV file must be scanned first.
    pub fn validate(&mut self, chunk: &Chunk, from: ChunkOffset) -> Result<Option<Box<ValidatedBatch>>> {
        loop {
            match self
                .validator
                .validate(&self.draft, chunk, from, usize::MAX)
                .map_err(|error| validation_error(chunk, error))?
            {
                Attempt::Validated(validated) => return Ok(Some(validated)),
                Attempt::NeedsScan => return Ok(None),
                // All that a record can require of a schema that may not change is to have an empty field noted.
                Attempt::RequiresChanges(required) => Arc::make_mut(&mut self.draft).evolve(required),
            }
        }
    }
}

/// One thread's validator, for chunks with a query and without.
pub(super) struct ChunkValidator<'r> {
    engine: &'r SqlEngine,
    validator: BatchValidator<'r>,
    rules: &'r ValidationRules,
    source_rules: &'r ValidationRules,
    compiled: Option<Compiled<'r>>,
    masker: Option<Masker>,
}

struct Compiled<'r> {
    query: Arc<Query>,
    rows: Schema,
    source: SourceValidator<'r>,
    projection: Box<dyn Projection>,
}

impl<'r> ChunkValidator<'r> {
    pub fn new(engine: &'r SqlEngine, rules: &'r ValidationRules, source_rules: &'r ValidationRules) -> Self {
        Self { engine, validator: BatchValidator::new(rules), rules, source_rules, compiled: None, masker: None }
    }

    /// Every record of every front end passes here, so this is where it is masked.
    pub fn with_masks(self, masks: Option<&Masks>) -> Self {
        Self { masker: masks.map(Masks::masker), ..self }
    }

    fn mask(&mut self, chunk: &mut Chunk) -> Result<()> {
        self.masker
            .as_mut()
            .map_or(Ok(()), |masker| masker.chunk(chunk))
            .map_err(|cause| Error::storage("mask the input", cause))
    }

    pub fn validate(
        &mut self,
        draft: &Arc<Draft>,
        chunk: &mut Chunk,
        from: ChunkOffset,
        change_limit: usize,
    ) -> Result<Attempt> {
        if let Some(validated) = self.masker.as_mut().and_then(|it| it.columns(&mut self.validator, draft, chunk)) {
            return Ok(Attempt::Validated(validated));
        }
        self.mask(chunk)?;
        let input = chunk.input.clone();
        let Some(query) = &input.query else {
            return self
                .validator
                .validate(draft, chunk, from, change_limit)
                .map_err(|error| validation_error(chunk, error));
        };
        let (rules, compiled) = (self.rules, self.compiled_for(query, &input)?);
        let mut syntax = input.syntax.clone();
        if let Syntax::Changes(changes) = &mut syntax {
            changes.identity = Some(query_changes::identity(compiled.projection.inputs(), rules));
        }
        chunk.input = Arc::new(Input {
            syntax,
            declared: Some(query.source.clone()),
            lineage: false,
            query: None,
            ..Input::clone(&input)
        });
        let read = compiled.source.validate(chunk, from);
        chunk.input = input.clone();
        let Some(mut read) = read? else { return Ok(Attempt::NeedsScan) };
        let ProjectedChanges { rows: Projected { batch, sources, failures }, changes, incomplete } = match input.syntax
        {
            // With no key, the rules only ask which records a predicate covers.
            Syntax::Changes(_) if !rules.key.is_empty() => query_changes::project(&*compiled.projection, &read, rules)?,
            _ => ProjectedChanges {
                rows: compiled.projection.run(&read.batch)?,
                changes: Vec::new(),
                incomplete: Vec::new(),
            },
        };

        // A row's place in the batch stands in for its line, until it is traced back to its record.
        let input_of_rows = Input {
            syntax: Syntax::Json(JsonForm::Lines),
            query: None,
            folders: Vec::new(),
            is_through_masks: false,
            ..Input::clone(&input)
        };
        let body = Body::Batch { batch, first_line: 0, conversions: Vec::new(), changes };
        let mut rows = Chunk { input: Arc::new(input_of_rows), body };
        self.mask(&mut rows)?;
        let mut validated = match self.validate_whole(draft, &rows, change_limit)? {
            Attempt::Validated(validated) => validated,
            other => return Ok(other),
        };
        let failed = failures.into_iter().map(|(row, cause)| {
            let reason = Reason::QueryFailed { cause: Some(cause.to_string()) };
            (row, vec![Fault::new(ViolationKind::TypeMismatch, None, reason, "")])
        });
        let failed = failed.chain(incomplete.into_iter().map(|(row, fault)| (row, vec![fault])));
        let invalid = validated.quarantined.drain(..).map(|record| (sources[record.line as usize], record.faults));
        let mut quarantined = std::mem::take(&mut read.quarantined);
        quarantined.extend(failed.chain(invalid).map(|(row, faults)| read.invalid_record(row, &chunk.body, faults)));
        quarantined.sort_by_key(|record| record.offset);
        self.masker.iter().for_each(|masker| quarantined.iter_mut().for_each(|record| masker.seal(record)));

        let findings = &mut validated.findings;
        findings.rescues.renumber(|row| read.line_of(sources[row as usize], &chunk.body));
        (findings.read, findings.quarantined, findings.violations) =
            (0, quarantined.len() as u64, ViolationCounts::default());
        quarantined
            .iter()
            .for_each(|record| findings.violations.add_record(&record.faults, &input.source, record.line));
        let Findings { read: count, conversions, ddl_events, skipped_events, source_tables, .. } =
            std::mem::take(&mut read.findings);
        findings.merge(Findings {
            read: count,
            conversions,
            ddl_events,
            skipped_events,
            source_tables,
            ..Findings::default()
        });
        validated.trace_to(&read, |row| sources[row]);
        (validated.quarantined, validated.rest, validated.truncates) = (quarantined, read.rest, read.truncates);
        Ok(Attempt::Validated(validated))
    }

    /// Validates all of a chunk against a draft that may not change. None means that a CSV file must be scanned first.
    pub fn validate_all(&mut self, draft: &mut Arc<Draft>, mut chunk: Chunk) -> Result<Option<Vec<ValidatedBatch>>> {
        let (mut batches, mut next) = (Vec::new(), Some(ChunkOffset::default()));
        while let Some(from) = next {
            match self.validate(draft, &mut chunk, from, usize::MAX)? {
                Attempt::Validated(validated) => {
                    next = validated.rest;
                    batches.push(*validated);
                }
                Attempt::NeedsScan => return Ok(None),
                Attempt::RequiresChanges(required) => Arc::make_mut(draft).evolve(required),
            }
        }
        Ok(Some(batches))
    }

    fn compiled_for(&mut self, query: &Arc<Query>, input: &Input) -> Result<&mut Compiled<'r>> {
        let no_columns = Schema::default();
        let rows = input.declared.as_ref().map_or(&no_columns, |declared| &declared.schema);
        let compiled = match self.compiled.take().filter(|it| it.query == *query && it.rows == *rows) {
            Some(compiled) => compiled,
            None => Compiled {
                projection: self.engine.require("a record that was read through a query")?.query(
                    query,
                    rows,
                    self.source_rules.values.zone,
                )?,
                source: SourceValidator::new(self.source_rules, &query.source.schema),
                query: query.clone(),
                rows: rows.clone(),
            },
        };
        Ok(self.compiled.insert(compiled))
    }

    /// Validates all of a chunk as one batch.
    fn validate_whole(&mut self, draft: &Arc<Draft>, rows: &Chunk, change_limit: usize) -> Result<Attempt> {
        let mut validate = |from| {
            self.validator.validate(draft, rows, from, change_limit).map_err(|error| validation_error(rows, error))
        };
        let mut whole = match validate(ChunkOffset::default())? {
            Attempt::Validated(validated) => validated,
            other => return Ok(other),
        };
        let mut batches = vec![whole.batch.clone()];
        while let Some(from) = whole.rest {
            let more = match validate(from)? {
                Attempt::Validated(validated) => *validated,
                other => return Ok(other),
            };
            whole.append_rows_of(&more, batches.iter().map(arrow::array::RecordBatch::num_rows).sum());
            batches.push(more.batch);
            whole.findings.merge(more.findings);
            whole.quarantined.extend(more.quarantined);
            (whole.rest, whole.provisional) = (more.rest, whole.provisional || more.provisional);
        }
        if batches.len() > 1 {
            whole.batch = concat_batches(batches[0].schema_ref(), &batches).map_err(Error::coded(Code::QueryFailed))?;
        }
        Ok(Attempt::Validated(whole))
    }
}
