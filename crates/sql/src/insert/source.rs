//! A statement's rows as a source of the write path.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use lakegate::{
    Code, Error, Result, Table, TableHandle, error,
    jobs::Advance,
    load::Files,
    transaction::Transaction,
    write::{Batches, Checkpoint, Description, Operation, Plan, Reading, Report, SourceReader, WriteOptions, write},
};
use lakegate_delta::Snapshot;
use lakegate_formats::{Body, Chunk, Declared, Input, JsonForm, Query, Records, RowChange, Syntax};
use lakegate_rules::Schema;

use crate::{Interrupt, connector::Relabelled};

pub enum StatementInput<'a> {
    /// With the records that this reading has yet to give.
    Literals(Records, Option<Records>),
    Batches(Batches<'a>),
    /// Files whose records pass through a query inside the write path, which can then quarantine them as they came.
    Files(Box<Files>, Arc<Query>),
}

/// What the table must be, for the rows to be the statement's.
#[derive(Default)]
pub struct Precondition {
    pub is_new: bool,
    /// The tables that the query read. If the target is one, it must not have changed.
    pub read: Vec<Snapshot>,
    /// The target's version before those were opened.
    pub version: Option<u64>,
}

pub struct StatementSource<'a> {
    rows: StatementInput<'a>,
    declared: Option<Declared>,
    precondition: Precondition,
    inputs: Relabelled,

    reads_target: bool,
    /// Set by the statement, once it has a plan.
    pub volatile_columns: Vec<String>,
    pub interrupt: Interrupt,
    /// Set for a job.
    pub advance: Option<Advance>,
    /// Set if some batches may be deletes, and true while the last one was.
    pub is_deleting: Option<Arc<AtomicBool>>,
    /// Whether the write ended because the query must run again.
    pub is_stale: bool,
}

impl<'a> StatementSource<'a> {
    pub fn new(rows: StatementInput<'a>, declared: Option<Declared>, precondition: Precondition) -> Self {
        let (inputs, volatile_columns, interrupt, advance, is_deleting) = Default::default();
        Self {
            rows,
            declared,
            precondition,
            inputs,
            reads_target: false,
            volatile_columns,
            interrupt,
            advance,
            is_deleting,
            is_stale: false,
        }
    }
}

impl SourceReader for StatementSource<'_> {
    fn describe(&self) -> Description {
        Description {
            declared: self.declared.iter().cloned().collect(),
            size_hint: match &self.rows {
                StatementInput::Literals(records, _) => records.byte_len() as u64,
                StatementInput::Batches(batches) => batches.describe().size_hint,
                StatementInput::Files(files, _) => files.describe().size_hint,
            },
            has_changes: self.is_deleting.is_some()
                || matches!(&self.rows, StatementInput::Files(files, _) if files.describe().has_changes),
            reads_target: self.reads_target,
            volatile_columns: self.volatile_columns.clone(),
            ..Description::default()
        }
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        match &mut self.rows {
            StatementInput::Literals(all, unread) => {
                *unread = Some(all.clone());
                Ok(())
            }
            StatementInput::Batches(batches) => batches.rewind(reading),
            StatementInput::Files(files, query) => {
                files.rewind(Reading { schema: query.source.schema.clone(), ..reading })
            }
        }
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        self.interrupt.check()?;
        let (mut chunk, query) = match &mut self.rows {
            StatementInput::Literals(_, unread) => {
                let input = Arc::new(Input::new("VALUES".into(), Syntax::Json(JsonForm::Lines), None));
                (unread.take().map(|records| Chunk { input, body: Body::Records(records) }), None)
            }
            StatementInput::Batches(batches) => (batches.next_chunk(target_bytes)?, None),
            StatementInput::Files(files, query) => (files.next_chunk(target_bytes)?, Some(query.clone())),
        };
        if let Some(Chunk { body: Body::Batch { batch, changes, .. }, .. }) = &mut chunk
            && self.is_deleting.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))
        {
            *changes = vec![RowChange { is_delete: true, ..RowChange::default() }; batch.num_rows()];
        }
        Ok(chunk
            .map(|chunk| self.inputs.chunk(chunk, |input| Input { declared: self.declared.clone(), query, ..input })))
    }
}

impl Checkpoint for StatementSource<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        if let Some(table) = table {
            let Precondition { is_new, read, version } = &self.precondition;
            if *is_new {
                return Err(already_exists(table.location()));
            }
            self.reads_target = read.iter().any(|it| it.metadata().id == table.metadata().id);
            self.is_stale = (self.reads_target && *version != Some(table.version()))
                || self.advance.as_ref().is_some_and(|advance| !advance.is_due(table));
            if self.is_stale {
                return Err(changed_meanwhile(table.location()));
            }
        }
        Ok(Plan::Unchanged)
    }

    fn needs_commit(&self, report: &Report) -> bool {
        report.written + report.quarantined > 0
    }

    fn moves_position(&self) -> bool {
        self.advance.is_some()
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        self.advance.iter().for_each(|advance| advance.record(transaction));
        Ok(())
    }
}

pub fn changed_meanwhile(location: &str) -> Error {
    Error::cannot(Code::TableBusy, format!("write to {location}"), "it changed while the query read it")
}

pub fn already_exists(location: &str) -> Error {
    error!(AlreadyExists, "there is already a table at {table}", table = location)
        .with_hint("say IF NOT EXISTS, or change it with ALTER TABLE or INSERT OVERWRITE")
}

/// A write of no records. With a schema, it is refused unless the table takes a writer that has it.
pub fn write_nothing(handle: &TableHandle, schema: Option<&Schema>, options: &WriteOptions) -> Result<Report> {
    let declared = schema.map(|schema| Declared { schema: schema.clone(), typed: false });
    write(
        handle,
        &mut StatementSource::new(
            StatementInput::Literals(Records::default(), None),
            declared,
            Precondition::default(),
        ),
        options,
    )
}
