//! All that a write takes out of the table and its quarantine, and the rows that take the place of others.

use lakegate_delta::{ChangeFeed, Metadata};

use super::{
    EditedRows, Report, Source,
    cut_rows::CutRows,
    replace::MatchingRows,
    stage::Staged,
    supersede::{Superseded, outside_predicate},
    target::Target,
};
use crate::{
    Error, Result, Table,
    keys::{DeleteFiles, Merge, Merged, RowAddress, StagedChanges},
    ledger::KeyState,
    rewrite::{EditedFiles, Editing, NewFiles, RowEdits},
    text,
    transaction::{DataChange, Transaction},
    words::counted,
};

/// It is kept from one attempt to commit to the next.
#[derive(Default)]
pub struct Removals {
    matching: MatchingRows,
    edited: EditedFiles,
    quarantined: Superseded,
    /// Whether the records that the write quarantines have been checked against its predicate.
    is_checked: bool,
    /// What the latest attempt has written besides.
    written: Vec<NewFiles>,
    deletes: Option<DeleteFiles>,
}

/// What one attempt does to the stored rows.
pub enum Found {
    Removed(RowEdits),
    Merged(Box<Merged>),
}

/// One attempt, and the table's metadata after it.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub target: &'a Target<'a>,
    pub staged: &'a Staged,
    pub metadata: &'a Metadata,
}

impl<'a> Attempt<'a> {
    fn merge(self, changes: &'a StagedChanges, state: &'a KeyState) -> Merge<'a> {
        let Target { handle, table, policy, options, .. } = self.target;
        let (table, schema) = (table.filter(|_| self.target.keeps_rows()), &self.metadata.schema);
        let (is_statement, threads) = (options.operation.is_statement(), options.threads);
        Merge { handle, table, policy, schema, state, changes, is_statement, threads }
    }
}

impl Removals {
    /// Forgets what was worked out for input that has been staged again.
    pub fn restart(&mut self) {
        (self.quarantined, self.is_checked) = (Superseded::default(), false);
    }

    /// Why the write cannot replace what it says, if it cannot.
    pub fn refusal(&mut self, target: &Target<'_>, staged: &Staged) -> Result<Option<Error>> {
        let refusal = if self.is_checked { None } else { outside_predicate(target, staged)? };
        self.is_checked = refusal.is_none();
        Ok(refusal)
    }

    /// Finds the rows and records that the write replaces, and counts them in the report. It writes nothing.
    pub fn find(
        &mut self,
        attempt: Attempt<'_>,
        source: &dyn Source,
        transaction: &mut Transaction<'_>,
        report: &mut Report,
    ) -> Result<Found> {
        let Attempt { target, staged, .. } = attempt;
        if !target.keeps_rows() {
            let (version, ledger) = (transaction.version(), &mut transaction.ledger);
            match source.describe().reads_target {
                // The loaded files' records live on, in the new rows and the quarantine, so they must not load again.
                true => ledger.intake.rescued = Default::default(),
                false => ledger.forget_loaded(version),
            }
        }
        let truncates = target.options.operation.truncates();
        if truncates || !target.keeps_rows() {
            transaction.ledger.intake.keys.start_over();
        }
        let (mut removed, mut cut_rows) = (RowEdits::default(), 0);
        if let Some(table) = target.table {
            self.quarantined.find(target, staged, source)?;
            (removed, cut_rows) = self.rows_to_remove(target, table, source, report)?;
            report.superseded = self.quarantined.count() + cut_rows;
            self.quarantined.drop_examples(transaction)?;
        }
        let Some(changes) = staged.changes.as_ref().filter(|_| !truncates) else {
            report.deleted += removed.deleted_rows() - cut_rows;
            return Ok(Found::Removed(removed));
        };
        let merge = attempt.merge(changes, &transaction.ledger.intake.keys);
        let merged = match source.edited_rows() {
            Some(EditedRows { files, replaced, .. }) if !target.has_key() => {
                merge.by_address(files, removed, replaced)?
            }
            _ => merge.by_key(&removed)?,
        };
        (report.inserted, report.updated) = (merged.inserted, merged.updated);
        report.deleted += merged.edits.deleted_rows();
        if let Some(EditedRows { deleted, replaced, .. }) = source.edited_rows() {
            // To a statement, a row whose key it changes is still one row.
            let updated = replaced.iter().flatten().count() as u64;
            (report.inserted, report.updated, report.deleted) =
                (replaced.len() as u64 - updated, updated, deleted.len() as u64);
        }
        (report.written, report.superseded) = (report.inserted + report.updated, report.superseded + merged.superseded);
        report.notes.extend((merged.incomplete > 0).then(|| {
            let rows = counted(merged.incomplete, "row");
            text!("the source left an unchanged value out of {rows} that the table did not have; its placeholder is stored until a change brings the value")
        }));
        Ok(Found::Merged(Box::new(merged)))
    }

    /// The rows that the operation itself takes out, and how many of them are of lines that were half written.
    fn rows_to_remove(
        &mut self,
        target: &Target<'_>,
        table: &Table,
        source: &dyn Source,
        report: &mut Report,
    ) -> Result<(RowEdits, u64)> {
        let mut edits = RowEdits::default();
        if !target.keeps_rows() {
            report.deleted = self
                .edited
                .rewrites
                .all_files(table)?
                .iter()
                .map(|file| table.snapshot.count_rows(file))
                .sum::<Result<_>>()?;
        } else if let Some(predicate) = target.options.operation.predicate() {
            edits = self.matching.find(table, predicate, target.options.threads)?;
        } else if let Some(EditedRows { files, deleted, replaced }) = source.edited_rows() {
            for &RowAddress { part, position } in deleted.iter().chain(replaced.iter().flatten()) {
                edits.of_file(&files[part as usize]).removed.insert(position);
            }
        } else if let cut_lines @ [_, ..] = &source.cut_lines(false)?[..] {
            let found = CutRows::find(target, table, source, &self.quarantined.find_cut(table, cut_lines)?)?;
            report.notes.extend((found.not_found > 0).then(|| {
                let records = counted(found.not_found, "half-written record");
                text!("{records} had been changed, deleted or discarded since being loaded, and could not be replaced")
            }));
            let count = found.count();
            return Ok((found.edits, count));
        }
        Ok((edits, 0))
    }

    /// Writes the files for what was found. With `recasts`, every file that stays must be rewritten.
    pub fn add_to(
        &mut self,
        attempt: Attempt<'_>,
        found: &Found,
        recasts: bool,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let Attempt { target, staged, metadata } = attempt;
        let (handle, threads) = (target.handle, target.options.threads);
        let edits = match found {
            Found::Removed(edits) => edits,
            Found::Merged(merged) => &merged.edits,
        };
        (self.written, self.deletes) = (Vec::new(), None);
        self.quarantined.release(transaction)?;
        let feed = ChangeFeed::new(handle, metadata, target.policy.has_zoned_partitions());
        let feed =
            feed.filter(|_| !target.options.is_erasure && (edits.needs_feed() || (recasts && !edits.is_empty())));
        match target.table {
            Some(table) if !target.keeps_rows() => {
                transaction.remove(self.edited.rewrites.all_files(table)?, DataChange::Yes)
            }
            Some(table) if !edits.is_empty() => {
                self.edited
                    .apply(&Editing { table, edits, metadata, recasts, feed: feed.as_ref(), threads }, transaction)?;
            }
            Some(table) if recasts => self.edited.recast(table, metadata, threads, transaction)?,
            _ => self.edited.forget(),
        }
        if let (Found::Merged(merged), Some(changes)) = (found, &staged.changes) {
            let has_quarantine = transaction.ledger.quarantined_records() + staged.findings.quarantined > 0;
            let deletes = self.deletes.insert(DeleteFiles::new(handle));
            let merge = attempt.merge(changes, &transaction.ledger.intake.keys);
            let written = merge.write(merged, metadata, feed.as_ref(), has_quarantine, deletes)?;
            self.written.push_mut(NewFiles::new(handle)).extend(written.files.clone());
            transaction.commit.covered_by_changes.extend(written.files.iter().map(|file| file.path.clone()));
            transaction.add(written.files, DataChange::Yes);
            transaction.ledger.intake.keys = written.state;
        }
        if let Some(feed) = feed {
            transaction.commit.changes = feed.finish(threads)?;
            self.written.push_mut(NewFiles::new(handle)).extend(transaction.commit.changes.clone());
        }
        Ok(())
    }

    /// Call it once a commit names the new files, or may.
    pub fn keep(&mut self) {
        self.edited.keep();
        self.quarantined.keep();
        self.written.iter_mut().for_each(NewFiles::keep);
        self.deletes.iter_mut().for_each(DeleteFiles::keep);
    }
}
