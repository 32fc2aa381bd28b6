//! Files as a source for the write path.

use lakegate_formats::{Chunk, Declared, InputId, input::InputError};
use lakegate_rules::{Fault, Reason, ViolationCounts, ViolationKind};

use super::{Files, forgotten, planned::Planned, remember};
use crate::{
    Error, Result, Table, Text, error,
    ledger::SourceFile,
    transaction::Transaction,
    write::{Checkpoint, CutLine, Description, Operation, Plan, Reading, Report, SourceReader, input_error},
};

/// How often a load starts again because a file was truncated or replaced under it.
const MOST_RESTARTS: u32 = 5;

impl SourceReader for Files {
    fn describe(&self) -> Description {
        let mut declared: Vec<_> = match &self.options.read.schema {
            Some(schema) => vec![Declared { schema: schema.clone(), typed: false }],
            None => self.pending().filter_map(|file| file.typed.clone()).collect(),
        };
        declared.dedup();
        Description {
            declared,
            has_lineage: self.options.read.lineage,
            has_changes: self.options.read.has_changes(),
            size_hint: self.pending().map(|file| file.found.size).sum(),
            bare_columns: self.headers.clone(),
            ..Description::default()
        }
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        (self.reading, self.next_file, self.reader) = (Some(reading), 0, None);
        self.progress.start(self.describe().size_hint);
        Ok(())
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        loop {
            let Some(mut reader) = self.reader.take().map_or_else(|| self.open_next(), |reader| Ok(Some(reader)))?
            else {
                return Ok(None);
            };
            let file = &mut self.files[self.next_file - 1];
            let (chunk, source) = (reader.next_chunk(target_bytes), &file.found.file.source);
            if let Err(InputError::Endless { line, start, .. }) = &chunk {
                let fault = Fault::new(ViolationKind::TooLarge, None, Reason::FarTooLarge {}, start);
                self.endless.add_record(&[fault], source, *line);
            }
            match chunk.map_err(|error| input_error(source, error))? {
                Some(chunk) => {
                    self.positions.insert(chunk.input.id, self.next_file - 1);
                    self.reader = Some(reader);
                    return Ok(Some(chunk));
                }
                None => file.consumed = Some(reader.finish()),
            }
        }
    }

    fn starts_over(&mut self) -> bool {
        let has_changed = |file: &Planned| file.pinned.as_ref().is_some_and(|it| !it.is_readable(&file.found));
        let starts_over = self.restarts < MOST_RESTARTS && self.files.iter().any(has_changed);
        if starts_over {
            (self.traces, self.restarts, self.endless) = (None, self.restarts + 1, ViolationCounts::default());
        }
        starts_over
    }

    fn annotate(&self, report: &mut Report) {
        report.violations.extend(self.endless.violations().cloned());
        self.add_notes(report);
        report.notes.extend(self.half_lines_note().map(Text::from));
    }
}

impl Checkpoint for Files {
    fn plan(&mut self, table: Option<&Table>, operation: &Operation) -> Result<Plan> {
        self.appends = *operation == Operation::Append;
        if let Some((table, id)) = table.zip(self.options.id.as_ref()).filter(|_| !self.options.again) {
            self.id_committed_in = table.ledger.version_of_id(table.store(), id)?;
            if self.id_committed_in.is_some() {
                return Ok(Plan::Nothing);
            }
        }
        let changed = self.identify(table)?;
        if changed {
            self.files.iter_mut().for_each(|file| (file.cut, file.whole_lines, file.consumed) = (None, None, None));
        }
        if let Some(table) = table.filter(|_| !self.options.again) {
            forgotten::check_none_was_replayed(&self.files, &table.ledger, table.store())?;
        }
        if self.pending().next().is_none() {
            return match table {
                None => Err(error!(EmptyInput, "there is no input file, so no table was made")),
                Some(_) if !self.appends => Err(nothing_to_overwrite_with()),
                Some(_) => Ok(Plan::Nothing),
            };
        }
        for index in (0..self.files.len()).filter(|_| changed) {
            if self.files[index].is_pending() {
                self.files[index].typed = self.typed_schema(index)?.map(|schema| Declared { schema, typed: true });
            }
        }
        Ok(if changed { Plan::Changed } else { Plan::Unchanged })
    }

    fn origin(&self, input: InputId) -> Option<SourceFile> {
        let file = &self.files[*self.positions.get(&input)?];
        Some(SourceFile { path: file.found.path.clone()?, content: file.consumed.as_ref()?.content.clone() })
    }

    fn cut_lines(&self, scan: bool) -> Result<Vec<CutLine>> {
        let mut lines = Vec::new();
        for file in self.pending() {
            let (Some(tail), Some(earlier), Some(reading)) = (&file.cut, file.file_match.earlier.last(), &self.reading)
            else {
                continue;
            };
            let tail =
                if scan { self.earlier_tail(file, &Reading { scan, ..reading.clone() })?.into() } else { tail.clone() };
            let origin = SourceFile { path: earlier.path.clone(), content: earlier.loaded.content.clone() };
            lines.push(CutLine { origin, tail });
        }
        Ok(lines)
    }

    fn needs_commit(&self, report: &Report) -> bool {
        report.read > 0
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        if !self.appends && transaction.base.is_some() && self.pending().all(Planned::is_blank) {
            return Err(nothing_to_overwrite_with());
        }
        let (store, version) = (transaction.handle, transaction.version());
        transaction.commit.parameters.extend(self.options.again.then(|| ("again".into(), "true".into())));
        let ledger = &mut transaction.ledger;
        forgotten::release_copies(&self.files, ledger, store)?;
        self.options.id.iter().for_each(|id| ledger.intake.ids.put(id, version));
        remember::remember(&self.files, ledger, store)
    }
}

fn nothing_to_overwrite_with() -> Error {
    error!(EmptyInput, "the input is empty, and an overwrite with it would only delete the table's rows")
        .with_hint("to empty the table, overwrite it with a JSON file that holds []")
}
