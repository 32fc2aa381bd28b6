//! What every source gets in Python: it stops at Ctrl-C, and is written once under an id.

use lakegate::{
    OptionName, Result, Table,
    ledger::SourceFile,
    load::LoadOptions,
    text,
    transaction::Transaction,
    write::{Checkpoint, CutLine, Description, Operation, Plan, Reading, Report, Source, SourceReader},
};
use lakegate_formats::{Chunk, InputId};

use crate::supervise::Caller;

pub struct Guarded<'a, S> {
    source: S,
    caller: &'a Caller,
    /// None for files, which look after their own id.
    naming: Option<&'a LoadOptions>,
    committed_in: Option<u64>,
}

impl<'a, S> Guarded<'a, S> {
    pub fn new(source: S, caller: &'a Caller, naming: Option<&'a LoadOptions>) -> Self {
        Self { source, caller, naming, committed_in: None }
    }

    fn id(&self) -> Option<&'a String> {
        self.naming?.id.as_ref()
    }
}

impl<S: Source> SourceReader for Guarded<'_, S> {
    fn describe(&self) -> Description {
        self.source.describe()
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        self.source.rewind(reading)
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        self.caller.check()?;
        self.source.next_chunk(target_bytes)
    }

    fn starts_over(&mut self) -> bool {
        self.source.starts_over()
    }

    fn annotate(&self, report: &mut Report) {
        self.source.annotate(report);
        let written = self.id().zip(self.committed_in);
        report.notes.extend(written.map(|(id, at)| {
            text!(
                "the id {id} was committed in version {at}; {again} writes it regardless",
                again = OptionName::Again.on()
            )
        }));
    }
}

impl<S: Source> Checkpoint for Guarded<'_, S> {
    fn plan(&mut self, table: Option<&Table>, operation: &Operation) -> Result<Plan> {
        self.caller.check()?;
        let may_skip = self.naming.is_some_and(|naming| !naming.again);
        if let Some((table, id)) = table.zip(self.id()).filter(|_| may_skip) {
            self.committed_in = table.ledger.version_of_id(table.store(), id)?;
        }
        if self.committed_in.is_some() { Ok(Plan::Nothing) } else { self.source.plan(table, operation) }
    }

    fn origin(&self, input: InputId) -> Option<SourceFile> {
        self.source.origin(input)
    }

    fn cut_lines(&self, scan: bool) -> Result<Vec<CutLine>> {
        self.source.cut_lines(scan)
    }

    fn needs_commit(&self, report: &Report) -> bool {
        self.source.needs_commit(report)
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        self.caller.check_now()?;
        let version = transaction.version();
        self.id().into_iter().for_each(|id| transaction.ledger.intake.ids.put(id, version));
        self.source.record(transaction)
    }

    fn committed(&mut self) {
        self.source.committed();
    }
}
