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
    Attempt, Body, Chunk, FitRules, FittedBatch, Fitter, Held, HeldBytes, Input, JsonForm, Nulls, Position, Query,
    RowRenderer, Syntax, columns::arrow_schema,
};
use lakegate_rules::{Draft, Fault, FieldPath, Findings, Policy, Rights, Schema, Tally, ViolationKind};

use super::errors::validation_error;
use crate::{
    Error, Result,
    expressions::{Projected, Projection, SqlEngine},
};

/// The table's aliases and ignored fields are about its own columns, so they do not apply to a source's.
pub fn source_rules(policy: &Policy, without: &[FieldPath]) -> FitRules {
    let policy = Policy { ignore: Vec::new(), aliases: Vec::new(), ..policy.clone() };
    FitRules { selects: true, ..FitRules::new(&policy, &[], without) }
}

/// Reads chunks into a SQL source's columns.
pub struct SourceValidator<'r> {
    validator: Fitter<'r>,
    draft: Arc<Draft>,
}

impl<'r> SourceValidator<'r> {
    pub fn new(rules: &'r FitRules, columns: &Schema) -> Self {
        let draft = Arc::new(Draft::new(columns, &Schema::default(), &Policy::default(), Rights::NONE));
        Self { validator: Fitter::new(rules), draft }
    }

    /// The chunk's input must declare those columns. None means that a CSV file must be scanned first.
    pub fn validate(&mut self, chunk: &mut Chunk, from: Position) -> Result<Option<Box<FittedBatch>>> {
        loop {
            match self
                .validator
                .fit(&self.draft, chunk, from, usize::MAX)
                .map_err(|error| validation_error(chunk, error))?
            {
                Attempt::Fitted(validated) => return Ok(Some(validated)),
                Attempt::NeedsScan => return Ok(None),
                // All that a record can want of a schema with no rights is to have an empty field noted.
                Attempt::Wants(wants) => Arc::make_mut(&mut self.draft).absorb(wants),
            }
        }
    }
}

/// One thread's validator, for chunks with a query and without.
pub(super) struct ChunkValidator<'r> {
    engine: &'r SqlEngine,
    validator: Fitter<'r>,
    source_rules: &'r FitRules,
    compiled: Option<Compiled<'r>>,
}

struct Compiled<'r> {
    query: Arc<Query>,
    rows: Schema,
    source: SourceValidator<'r>,
    projection: Box<dyn Projection>,
}

impl<'r> ChunkValidator<'r> {
    pub fn new(engine: &'r SqlEngine, rules: &'r FitRules, source_rules: &'r FitRules) -> Self {
        Self { engine, validator: Fitter::new(rules), source_rules, compiled: None }
    }

    pub fn validate(
        &mut self,
        draft: &Arc<Draft>,
        chunk: &mut Chunk,
        from: Position,
        change_limit: usize,
    ) -> Result<Attempt> {
        let input = chunk.input.clone();
        let Some(query) = &input.query else {
            return self
                .validator
                .fit(draft, chunk, from, change_limit)
                .map_err(|error| validation_error(chunk, error));
        };
        let compiled = self.compiled_for(query, &input)?;
        chunk.input = Arc::new(Input {
            declared: Some(query.source.clone()),
            lineage: false,
            query: None,
            ..Input::clone(&input)
        });
        let read = compiled.source.validate(chunk, from);
        chunk.input = input.clone();
        let Some(mut read) = read? else { return Ok(Attempt::NeedsScan) };
        let Projected { batch, sources, failures } = compiled.projection.run(&read.batch)?;

        // A row's place in the batch stands in for its line, until it is traced back to its record.
        let input_of_rows =
            Input { syntax: Syntax::Json(JsonForm::Lines), query: None, folders: Vec::new(), ..Input::clone(&input) };
        let mut rows = Chunk { input: Arc::new(input_of_rows), body: Body::rows(batch, 0) };
        let mut validated = match self.validate_whole(draft, &mut rows, change_limit)? {
            Attempt::Fitted(validated) => validated,
            other => return Ok(other),
        };
        let failed = failures.into_iter().map(|(row, cause)| {
            (row, vec![Fault::new(ViolationKind::TypeMismatch, None, format!("makes the query fail: {cause}"), "")])
        });
        let invalid =
            validated.held.drain(..).map(|quarantined| (sources[quarantined.line as usize], quarantined.faults));
        let (mut quarantined, records) = (std::mem::take(&mut read.held), Traced { read: &read, chunk });
        quarantined.extend(failed.chain(invalid).map(|(row, faults)| records.quarantined(row, faults)));
        quarantined.sort_by_key(|quarantined| quarantined.line);

        let findings = &mut validated.findings;
        findings.rescues.renumber(|row| records.line(sources[row as usize]));
        (findings.read, findings.held, findings.violations) = (0, quarantined.len() as u64, Tally::default());
        quarantined.iter().for_each(|quarantined| {
            findings.violations.add_record(&quarantined.faults, &input.source, quarantined.line)
        });
        let Findings { read: count, conversions, .. } = std::mem::take(&mut read.findings);
        findings.merge(Findings { read: count, conversions, ..Findings::default() });
        (validated.held, validated.rest) = (quarantined, read.rest);
        Ok(Attempt::Fitted(validated))
    }

    /// Validates all of a chunk against a draft that has no rights. None means that a CSV file must be scanned first.
    pub fn validate_all(&mut self, draft: &mut Arc<Draft>, mut chunk: Chunk) -> Result<Option<Vec<FittedBatch>>> {
        let (mut batches, mut next) = (Vec::new(), Some(Position::default()));
        while let Some(from) = next {
            match self.validate(draft, &mut chunk, from, usize::MAX)? {
                Attempt::Fitted(validated) => {
                    next = validated.rest;
                    batches.push(*validated);
                }
                Attempt::NeedsScan => return Ok(None),
                Attempt::Wants(wants) => Arc::make_mut(draft).absorb(wants),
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
    fn validate_whole(&mut self, draft: &Arc<Draft>, rows: &mut Chunk, change_limit: usize) -> Result<Attempt> {
        let mut validate =
            |from| self.validator.fit(draft, rows, from, change_limit).map_err(|error| validation_error(rows, error));
        let mut whole = match validate(Position::default())? {
            Attempt::Fitted(validated) => validated,
            other => return Ok(other),
        };
        let mut batches = vec![whole.batch.clone()];
        while let Some(from) = whole.rest {
            let more = match validate(from)? {
                Attempt::Fitted(validated) => *validated,
                other => return Ok(other),
            };
            batches.push(more.batch);
            whole.findings.merge(more.findings);
            whole.held.extend(more.held);
            (whole.rest, whole.provisional) = (more.rest, whole.provisional || more.provisional);
        }
        if batches.len() > 1 {
            whole.batch = concat_batches(&arrow_schema(&whole.schema), &batches).map_err(Error::refused)?;
        }
        Ok(Attempt::Fitted(whole))
    }
}

/// The records behind the rows that were read into a source's columns.
struct Traced<'a> {
    read: &'a FittedBatch,
    chunk: &'a Chunk,
}

impl Traced<'_> {
    fn line(&self, row: usize) -> u64 {
        match self.chunk.body {
            Body::Rows { first_line, .. } => first_line + row as u64,
            _ => self.read.origins[row].line,
        }
    }

    fn quarantined(&self, row: usize, faults: Vec<Fault>) -> Held {
        let bytes = match self.read.origins.get(row) {
            Some(origin) => self.chunk.body.bytes()[origin.bytes.clone()].to_vec(),
            None => RowRenderer::new(&self.read.batch, Nulls::Omitted).to_string(row).into_bytes(),
        };
        Held { line: self.line(row), faults, bytes: HeldBytes::Inline(bytes) }
    }
}
