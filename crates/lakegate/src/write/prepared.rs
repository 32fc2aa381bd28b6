//! A commit that is plain data, and has one effect however often it is made.

use std::sync::Arc;

use lakegate_formats::Chunk;
use serde::{Deserialize, Serialize};

use super::{
    Checkpoint, Description, Job, Operation, Outcome, Part, Plan, Reading, Report, SourceReader, WriteOptions,
    manifests::{TaskManifests, lost_files},
    restage::{Chunks, Restaging},
    run::write_to,
};
use crate::{Code, Result, Table, TableHandle, error, threads::in_parallel, transaction::Transaction};

/// A write's place among those of one writer. It is skipped if the table has that number or a later one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sequence {
    pub writer: String,
    pub number: i64,
}

/// Files that are written, and all that a process needs to commit them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PreparedCommit {
    job: Job,
    parts: Vec<Part>,
    sequence: Option<Sequence>,
}

impl Job {
    /// Keeps these parts for a commit, and deletes the files of every other attempt of the tasks.
    pub fn prepare(
        &self,
        handle: &TableHandle,
        parts: Vec<Part>,
        sequence: Option<Sequence>,
    ) -> Result<PreparedCommit> {
        TaskManifests::of(handle, &self.id).take_over(parts.iter().map(|part| part.manifest.as_str()).collect())?;
        Ok(PreparedCommit { job: self.clone(), parts, sequence })
    }

    /// For a driver that tries only once: commits the parts, or deletes them.
    pub fn commit(
        &self,
        handle: &TableHandle,
        parts: Vec<Part>,
        sequence: Option<&Sequence>,
        options: &WriteOptions,
    ) -> Result<Report> {
        let prepared = self.prepare(handle, parts, sequence.cloned())?;
        let outcome = prepared.commit(handle, options);
        let may_be_committed = outcome
            .as_ref()
            .map_or_else(|error| error.code() == Code::CommitUnknown, |report| report.outcome == Outcome::Committed);
        if !may_be_committed {
            // Vacuum deletes whatever this leaves.
            let _ = prepared.discard(handle);
        }
        outcome
    }
}

impl PreparedCommit {
    /// Checks the parts against the table as it is now, and commits them. Any process may repeat it, at any time and
    /// after any failure: once the table has the commit, the outcome is [`Outcome::Skipped`]. It deletes no file that a repeat needs.
    pub fn commit(&self, handle: &TableHandle, options: &WriteOptions) -> Result<Report> {
        // Staged changes are deleted once they are committed, so a repeat must not look for them.
        if let Some(table) = Table::find(handle)?.filter(|_| self.parts.iter().any(|part| part.changes.is_some()))
            && self.is_in(&table)?
        {
            return Ok(Report::new(Outcome::Skipped, Some(table.version())));
        }
        let staged = self.job.join(self.parts.clone(), &self.job.target(handle, options)?)?;
        let mut source = StagedSource {
            prepared: self,
            handle,
            options,
            has_files: false,
            must_restage: false,
            restaging: None,
            chunks: None,
        };
        let report =
            write_to(handle, &|| Table::find(handle), &mut source, options, Some(staged), self.job.may_rewrite)?;
        if report.outcome == Outcome::Committed {
            let changes = self.parts.iter().flat_map(|part| &part.changes).map(|changes| changes.path.clone());
            // Vacuum deletes whatever this leaves.
            let _ = delete_all(handle, if source.restaging.is_some() { self.paths()? } else { changes.collect() });
        }
        Ok(report)
    }

    /// Deletes the files, unless the table has the commit. No process may be committing it, or do so later.
    pub fn discard(self, handle: &TableHandle) -> Result<()> {
        if Table::find(handle)?.map_or(Ok(false), |table| self.is_in(&table))? {
            return Ok(());
        }
        delete_all(handle, self.paths()?)
    }

    fn paths(&self) -> Result<Vec<String>> {
        Ok(self.parts.iter().map(Part::paths).collect::<Result<Vec<_>>>()?.concat())
    }

    fn is_in(&self, table: &Table) -> Result<bool> {
        Ok(table.ledger.intake.jobs.get(table.store(), &self.job.id)?.is_some())
    }

    fn is_overtaken_in(&self, table: &Table) -> Result<bool> {
        let Some(Sequence { writer, number }) = &self.sequence else { return Ok(false) };
        Ok(table.ledger.intake.jobs.get(table.store(), writer)?.is_some_and(|last| last >= *number))
    }
}

pub(crate) fn delete_all(handle: &TableHandle, paths: Vec<String>) -> Result<()> {
    in_parallel(paths, handle.calls_at_once(), |path| handle.delete(&path).map(|()| handle.remove_empty_folders(&path)))
}

/// The rows as the committer sees them: staged already, and read again only if the table has changed under them.
struct StagedSource<'a> {
    prepared: &'a PreparedCommit,
    handle: &'a TableHandle,
    options: &'a WriteOptions,
    has_files: bool,
    must_restage: bool,
    restaging: Option<Arc<Restaging>>,
    chunks: Option<Chunks<'a>>,
}

impl SourceReader for StagedSource<'_> {
    fn describe(&self) -> Description {
        if let Some(restaging) = &self.restaging {
            return restaging.describe();
        }
        let job = &self.prepared.job;
        Description { declared: job.declared.clone(), has_lineage: job.has_lineage, ..Description::default() }
    }

    fn rewind(&mut self, _: Reading) -> Result<()> {
        if let Some(restaging) = self.restaging.clone() {
            self.chunks = Some(restaging.chunks(self.handle));
            return Ok(());
        }
        self.must_restage = true;
        let cause = "changed while the job ran, so its rows must be validated again; nothing was written";
        Err(error!(ConcurrentChange, "the schema or policy of {table} {cause}", table = self.handle.location())
            .with_hint("run the job again"))
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        self.chunks.as_mut().and_then(Iterator::next).transpose()
    }

    fn starts_over(&mut self) -> bool {
        if !std::mem::take(&mut self.must_restage) {
            return false;
        }
        let PreparedCommit { job, parts, .. } = self.prepared;
        let staged = job.target(self.handle, self.options).and_then(|target| job.join(parts.clone(), &target));
        // A task that met a refusal has finished no files.
        let staged = staged.ok().filter(|staged| staged.refusal.is_none());
        self.restaging = staged.and_then(|staged| Restaging::of(staged, &job.declared, job.has_lineage)).map(Arc::new);
        self.restaging.is_some()
    }

    fn annotate(&self, report: &mut Report) {
        self.restaging.iter().for_each(|restaging| restaging.annotate(report));
    }
}

impl Checkpoint for StagedSource<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        if let Some(table) = table
            && (self.prepared.is_in(table)? || self.prepared.is_overtaken_in(table)?)
        {
            return Ok(Plan::Nothing);
        }
        if !self.has_files {
            let check = |path: String| self.handle.size(&path)?.map(drop).ok_or_else(|| lost_files(self.handle));
            in_parallel(self.prepared.paths()?, self.handle.calls_at_once(), check)?;
            self.has_files = true;
        }
        Ok(Plan::Unchanged)
    }

    fn needs_commit(&self, report: &Report) -> bool {
        report.read > 0
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let version = transaction.version();
        let jobs = &mut transaction.ledger.intake.jobs;
        jobs.put(&self.prepared.job.id, version as i64);
        self.prepared.sequence.iter().for_each(|Sequence { writer, number }| jobs.put(writer, *number));
        Ok(())
    }
}
