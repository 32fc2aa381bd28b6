//! What a front end gives the write path.

use std::sync::Arc;

use lakegate_formats::{Chunk, Declared, InputId, input::Tail};
use lakegate_rules::{Field, Policy, Schema};

use super::{Mode, Report};
use crate::{Result, Table, ledger::SourceFile, transaction::Transaction};

/// What is left for a source to write, compared with the last time that it was asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plan {
    /// The table has it all.
    Nothing,
    /// The first answer, or another writer has committed part of it since.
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

/// Records that can be read more than once, since a late value or a lost race can change how all must be stored.
pub trait Source: Send {
    /// Decides what is left to write. It is called for each attempt to commit.
    fn plan(&mut self, table: Option<&Table>, mode: Mode) -> Result<Plan>;

    /// Called when planning or reading has failed. It says whether the input changed under the write, and is to be
    /// planned and read anew.
    fn starts_over(&mut self) -> bool {
        false
    }

    /// Whether the records come from a query of the table that they go to. Such a query cannot see the quarantine, and
    /// sends what is there again.
    fn reads_target(&self) -> bool {
        false
    }

    /// The columns in which such a query's rows differ from one run to the next, and are the same rows still.
    fn volatile_columns(&self) -> &[String] {
        &[]
    }

    /// The schemas that the planned input declares, in order.
    fn declared(&self) -> Vec<Declared> {
        Vec::new()
    }

    /// Whether some of the planned input gets lineage columns.
    fn has_lineage(&self) -> bool {
        false
    }

    /// Other columns that lakegate fills for this input.
    fn own_columns(&self) -> Vec<Field> {
        Vec::new()
    }

    /// Roughly how many bytes there are.
    fn size_hint(&self) -> u64;

    /// Goes to the start of the planned input.
    fn rewind(&mut self, reading: Reading) -> Result<()>;

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>>;

    /// The columns that the input names without having a row, as a CSV header does.
    fn bare_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// The loaded file that an input's records came from.
    fn origin(&self, _input: InputId) -> Option<SourceFile> {
        None
    }

    /// The lines that the records just read take the place of. `scan` is as in [`Reading`].
    fn cut_lines(&self, _scan: bool) -> Result<Vec<CutLine>> {
        Ok(Vec::new())
    }

    /// Whether a write with this report, which raised no proposal, needs its commit.
    fn needs_commit(&self, _report: &Report) -> bool {
        true
    }

    /// Notes in the commit that the input is loaded, so that it is written once.
    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()>;

    /// Called if the commit happened, or may have.
    fn committed(&mut self) {}

    /// Adds what the source has to say.
    fn annotate(&self, _report: &mut Report) {}
}
