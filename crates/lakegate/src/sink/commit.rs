//! Commits the parts of completed checkpoints, once however often it is asked.

use lakegate_formats::Chunk;
use lakegate_rules::Policy;

use super::{
    Sink, SinkPart,
    progress::{self, Numbered},
    source::Feed,
    spool::Spool,
};
use crate::{
    Code, Error, Result, Table, TableHandle,
    transaction::Transaction,
    write::{
        BatchStream, Checkpoint, Description, Job, Operation, Outcome, Plan, Reading, Report, SourceReader, delete_all,
        write_to,
    },
};

pub enum Committed {
    /// The table has the parts, unless the report has an error.
    Done(Box<Report>),
    /// There is no table yet, and no record to give it a column. The parts must come again with the next ones.
    Deferred,
}

impl Sink {
    /// The parts that the table already has from `writer` are left out. With `is_last`, no more parts will come.
    pub fn commit(&self, writer: &str, parts: &Numbered, is_last: bool) -> Result<Committed> {
        let (handle, table) = (&self.handle, Table::find(&self.handle)?);
        let options = self.options_for(table.as_ref());
        let mut source = SpoolSource { sink: self, writer, parts, planned: parts, reading: None, was_read: false };
        source.plan(table.as_ref(), &options.operation)?;
        let has_no_columns = table.is_none() && !self.feed.has_rows();
        if parts.is_empty() && (has_no_columns || (table.is_some() && options.operation == Operation::Append)) {
            return Ok(Committed::Done(Box::new(Report::new(Outcome::Skipped, table.as_ref().map(Table::version)))));
        }
        let planned = source.planned;
        let staged = planned.iter().map(|(_, part)| part.staged()).collect::<Option<Vec<_>>>();
        let staged = staged.map_or(Ok(None), |staged| Job::join_alike(staged, handle, &options))?;
        let report = write_to(handle, &|| Table::find(handle), &mut source, &options, staged, true)?;
        let has_no_table = report.error.as_ref().map_or(report.version.is_none(), |it| it.code() == Code::EmptyInput);
        if has_no_table && !is_last {
            return Ok(Committed::Deferred);
        }
        if report.error.is_none() {
            // Only the process that made the commit knows that it names none of the writers' files.
            let unused = if source.was_read && report.outcome == Outcome::Committed { source.planned } else { &[] };
            let files = unused.iter().filter_map(|(_, part)| part.staged()?.1.paths().ok()).flatten();
            // Vacuum deletes whatever this leaves.
            let _ = delete_all(handle, parts.iter().map(|(_, part)| part.spool.clone()).chain(files).collect());
        }
        Ok(Committed::Done(Box::new(report)))
    }
}

struct SpoolSource<'a> {
    sink: &'a Sink,
    writer: &'a str,
    parts: &'a Numbered,
    /// Those that the table lacks.
    planned: &'a Numbered,
    reading: Option<SpoolReading<'a>>,
    was_read: bool,
}

struct SpoolReading<'a> {
    policy: Policy,
    unread: &'a Numbered,
    /// With the number of its rows so far.
    current: Option<(&'a Feed, BatchStream<'static>, u64)>,
}

impl SourceReader for SpoolSource<'_> {
    fn describe(&self) -> Description {
        let mut description = Description { size_hint: Description::UNKNOWN_SIZE, ..Description::default() };
        self.planned.iter().for_each(|(_, part)| part.feed.add_to(&mut description));
        if self.planned.is_empty() {
            self.sink.feed.add_to(&mut description);
        }
        description
    }

    fn rewind(&mut self, Reading { policy, .. }: Reading) -> Result<()> {
        (self.reading, self.was_read) = (Some(SpoolReading { policy, unread: self.planned, current: None }), true);
        Ok(())
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        let Some(SpoolReading { policy, unread, current }) = &mut self.reading else { return Ok(None) };
        loop {
            if let Some((feed, batches, line)) = current
                && let Some(batch) = batches.next()
            {
                return feed.chunk(&batch?, line, policy).map(Some);
            }
            let Some((_, SinkPart { spool, feed, .. })) = unread.split_off_first() else { return Ok(None) };
            let handle = &self.sink.handle;
            handle.size(spool)?.ok_or_else(|| lost(handle, spool))?;
            *current = Some((feed, Spool::read(handle, spool)?, 0));
        }
    }
}

fn lost(handle: &TableHandle, spool: &str) -> Error {
    Error::cannot(Code::StagedFilesLost, format!("commit {}", handle.describe(spool)), "it is not there").with_hint(
        "every machine of the job must reach the same storage; a table that was restored or made anew needs a new job",
    )
}

impl Checkpoint for SpoolSource<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        let planned = progress::uncommitted(table, self.writer, self.parts)?;
        let planned = planned.ok_or_else(|| progress::overtaken(self.sink.handle.location()))?;
        Ok(match std::mem::replace(&mut self.planned, planned).len() {
            _ if planned.is_empty() && progress::last_number(table, self.writer)?.is_some() => Plan::Nothing,
            earlier if earlier == planned.len() => Plan::Unchanged,
            _ => Plan::Changed,
        })
    }

    fn needs_commit(&self, _: &Report) -> bool {
        !self.planned.is_empty()
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        progress::record(transaction, self.writer, self.planned);
        Ok(())
    }
}
