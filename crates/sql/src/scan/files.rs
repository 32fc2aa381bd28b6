//! The `filesystem` connector's files, for a query that has no table to quarantine a bad record on.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex},
};

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::{
    catalog::{Session, TableProvider},
    error::Result as DataFusionResult,
    logical_expr::{Expr, TableType},
    physical_plan::ExecutionPlan,
};
use lakegate::{
    Code, Error, Result, TableHandle, error,
    write::{Reading, SourceReader, SourceValidator, source_rules},
};
use lakegate_formats::{ChunkOffset, InvalidRecord};
use lakegate_rules::{Conversion, Policy, Schema};

use super::exec::{Emit, projected, scan_with};
use crate::{connector::FileSource, planner::Planner};

const CHUNK_BYTES: usize = 1 << 20;
const MAX_DRIFTING_FIELDS: usize = 2000;

/// The fields that the files have and their source does not declare.
pub type Drift = Arc<Mutex<BTreeSet<String>>>;

#[derive(Clone)]
pub struct FileTable {
    source: FileSource,
    columns: Schema,
    /// The statement's target, whose own files are never input.
    target: TableHandle,
    policy: Policy,
    schema: SchemaRef,
    drift: Drift,
}

impl FileTable {
    pub fn new(source: FileSource, columns: Schema, target: TableHandle, planner: &Planner, drift: Drift) -> Self {
        let policy = Policy { time_zone: planner.zone, ..Policy::default() };
        Self { schema: planner.schema(&columns), source, columns, target, policy, drift }
    }

    fn read(&self, emit: Emit<'_>) -> Result<()> {
        if self.source.has_changes() {
            return Err(error!(
                UnsupportedSql,
                "change events can only be selected and filtered, into a table with a key"
            )
            .with_hint("INSERT them into such a table, and query that"));
        }
        let (mut files, rules) = (self.source.open(&self.columns, &self.target)?, source_rules(&self.policy, &[]));
        // Rows that have gone to the query cannot be read again, so CSV is scanned from the start.
        files.rewind(Reading { policy: self.policy.clone(), schema: self.columns.clone(), scan: true })?;
        let mut validator = SourceValidator::new(&rules, &self.columns);
        while let Some(chunk) = files.next_chunk(CHUNK_BYTES)? {
            let mut next = Some(ChunkOffset::default());
            while let Some(from) = next {
                let validated = validator
                    .validate(&chunk, from)?
                    .ok_or_else(|| Error::cannot(Code::Internal, "read CSV", "it was not scanned"))?;
                if let Some(record) = validated.quarantined.first() {
                    return Err(violation_error(&chunk.input.source, record));
                }
                let undeclared =
                    validated.findings.conversions.keys().filter(|(_, kind)| *kind == Conversion::Undeclared);
                let mut drift = lakegate::threads::lock(&self.drift);
                let room = MAX_DRIFTING_FIELDS - drift.len();
                drift.extend(undeclared.take(room).map(|(path, _)| path.to_string()));
                drop(drift);
                next = validated.rest;
                if !emit(validated.batch) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

fn violation_error(file: &str, InvalidRecord { line, faults, .. }: &InvalidRecord) -> Error {
    let fault = &faults[0];
    let what = match &fault.path {
        Some(path) => format!("{path}: {}, found {}", fault.reason, fault.value),
        None => format!("the record {}", fault.reason),
    };
    error!(SchemaViolation, "{file}:{line} does not fit the source's columns: {what}", file).with_hint(
        "fix the record or the column's type; only an INSERT that selects and filters from one source can quarantine records",
    )
}

impl fmt::Debug for FileTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("FileTable")
    }
}

#[async_trait]
impl TableProvider for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let table = self.clone();
        scan_with(projected(&self.schema, projection)?, vec![Arc::new(move |emit| table.read(emit))], limit)
    }
}
