//! What a front end gives the write path.

use std::sync::Arc;

use lakegate_formats::{Chunk, Declared, InputId, input::Tail};
use lakegate_rules::{Field, Policy, Schema};

use super::{EditedRows, Operation, Report};
use crate::{Result, Table, ledger::SourceFile, transaction::Transaction};

/// What is left for a source to write, compared with the last time that it was asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    /// The table has it all.
    Nothing,
    /// Another writer has committed part of it since.
    Changed,
    Unchanged,
}

/// What a source needs to know to cut its input.
#[derive(Debug, Clone)]
pub struct Reading {
    /// The table's, with the write's own answer to a violation.
    pub policy: Policy,
    pub schema: Schema,
    /// Whether CSV is read through first, to learn how its columns spell numbers and dates.
    pub scan: bool,
}

/// The last line of a file, which an earlier load took before it was complete.
pub struct CutLine {
    /// The file as it was then.
    pub origin: SourceFile,
    pub tail: Arc<Tail>,
}

/// What is known of the planned input without reading its records.
#[derive(Debug, Clone, Default)]
pub struct Description {
    /// The schemas that it declares, in order.
    pub declared: Vec<Declared>,
    /// Whether some of it gets lineage columns.
    pub has_lineage: bool,
    /// Other columns that lakegate fills for it.
    pub own_columns: Vec<Field>,
    /// Whether it has change events, or records that a predicate of their own marks as deletes.
    pub has_changes: bool,
    /// Roughly how many bytes it has.
    pub size_hint: u64,
    /// The columns that it names without having a row, as a CSV header does. They are known once it has been read.
    pub bare_columns: Vec<String>,
    /// Whether it is a query of the table that it goes to. Such a query cannot see the quarantine, and sends what is
    /// there again.
    pub reads_target: bool,
    /// The columns in which such a query's rows differ from one run to the next, and are still the same rows.
    pub volatile_columns: Vec<String>,
}

impl Description {
    /// The size of an input whose length is not known, which is taken to be worth every thread.
    pub(crate) const UNKNOWN_SIZE: u64 = 1 << 30;
}

/// Records that can be read more than once, since a late value or a conflict can change how all must be stored.
pub trait SourceReader: Send {
    fn describe(&self) -> Description;

    /// Goes to the start of the planned input.
    fn rewind(&mut self, reading: Reading) -> Result<()>;

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>>;

    /// Called when planning or reading has failed. It says whether the input changed under the write, and is to be
    /// planned and read again.
    fn starts_over(&mut self) -> bool {
        false
    }

    /// Adds what the reader has to say.
    fn annotate(&self, _report: &mut Report) {}
}

/// What the table remembers of an input, so that each record is committed once. By default, nothing.
pub trait Checkpoint {
    /// Decides what is left to write. It is called for each attempt to commit.
    fn plan(&mut self, _table: Option<&Table>, _operation: &Operation) -> Result<Plan> {
        Ok(Plan::Unchanged)
    }

    /// The loaded file that an input's records came from.
    fn origin(&self, _input: InputId) -> Option<SourceFile> {
        None
    }

    /// The lines that the records just read take the place of. `scan` is as in [`Reading`].
    fn cut_lines(&self, _scan: bool) -> Result<Vec<CutLine>> {
        Ok(Vec::new())
    }

    /// For [`Operation::Update`] and [`Operation::Merge`], once the input has been read.
    fn edited_rows(&self) -> Option<&EditedRows> {
        None
    }

    /// Whether an append with this report, which changes nothing else, needs its commit.
    fn needs_commit(&self, _report: &Report) -> bool {
        true
    }

    /// Whether a commit is needed even if no row changes, whatever the operation.
    fn moves_position(&self) -> bool {
        false
    }

    /// Notes in the commit that the input is loaded.
    fn record(&mut self, _transaction: &mut Transaction<'_>) -> Result<()> {
        Ok(())
    }

    /// Called if the commit happened, or may have.
    fn committed(&mut self) {}
}

/// What a write takes.
pub trait Source: SourceReader + Checkpoint {}

impl<S: SourceReader + Checkpoint> Source for S {}
