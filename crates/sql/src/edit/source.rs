//! A statement's new rows and the stored rows that it takes out, as a source of the write path.

use std::{collections::HashMap, sync::Arc};

use lakegate::{
    Result, Table,
    write::{BatchStream, Checkpoint, Description, EditedRows, Operation, Plan, Reading, SourceReader},
};
use lakegate_delta::AddFile;
use lakegate_formats::{Body, Chunk};

use super::{
    new_rows::NewRows,
    picks::{Picker, Picks},
};
use crate::{insert::changed_meanwhile, scan::row_address, script::Action};

pub struct EditSource<'a> {
    picker: &'a Picker<'a>,
    clauses: &'a [NewRows],
    /// The clauses that this reading has yet to finish, and the rows of the first.
    unread: (&'a [NewRows], Option<BatchStream<'static>>),
    edited: EditedRows,
    used_files: Vec<AddFile>,
    /// The version that the picks are known to hold for, and its files by path.
    checked: (u64, HashMap<String, AddFile>),
    /// Whether new rows that the source does not meet count as written after the statement.
    yields: bool,
    /// Set for a job.
    pub advance: Option<lakegate::jobs::Advance>,
    /// Whether the write ended because the statement must run again.
    pub is_stale: bool,
}

fn by_path(files: impl IntoIterator<Item = AddFile>) -> HashMap<String, AddFile> {
    files.into_iter().map(|file| (file.path.clone(), file)).collect()
}

impl<'a> EditSource<'a> {
    pub fn new(picker: &'a Picker<'a>, picks: Picks, clauses: &'a [NewRows], yields: bool) -> Self {
        let (queries, files) = (picker.queries, picker.queries.files.to_vec());
        let deleted =
            picks.rows.iter().filter(|it| matches!(queries.edit.clauses[it.clause as usize].action, Action::Delete));
        let deleted = deleted.map(|pick| row_address(pick.address)).collect();
        Self {
            picker,
            clauses,
            unread: (clauses, None),
            used_files: picks.used_files.iter().map(|part| files[*part as usize].clone()).collect(),
            checked: (queries.table.version(), by_path(files.clone())),
            edited: EditedRows { files, deleted, replaced: Vec::new() },
            yields,
            advance: None,
            is_stale: false,
        }
    }

    /// Whether the statement would do the same to the table as it is now. Only the files that are new are read.
    fn holds_for(&mut self, table: &Table) -> Result<bool> {
        let queries = self.picker.queries;
        if table.metadata() != queries.table.metadata() || self.advance.as_ref().is_some_and(|it| !it.is_due(table)) {
            return Ok(false);
        }
        if table.version() == self.checked.0 {
            return Ok(true);
        }
        let files = by_path(table.snapshot.files()?);
        let is_among = |files: &HashMap<String, AddFile>, file: &AddFile| {
            files.get(&file.path).is_some_and(|same| same.deletion_vector == file.deletion_vector)
        };
        if queries.reads_target_again() || !self.used_files.iter().all(|file| is_among(&files, file)) {
            return Ok(false);
        }
        let added: Arc<[_]> = files.values().filter(|file| !is_among(&self.checked.1, file)).cloned().collect();
        self.checked = (table.version(), files);
        Ok(added.is_empty() || !self.picker.is_affected_by(&added, self.yields)?)
    }
}

impl SourceReader for EditSource<'_> {
    fn describe(&self) -> Description {
        let declared = self.clauses.iter().filter_map(|clause| clause.input.declared.clone()).collect();
        Description {
            declared,
            size_hint: self.used_files.iter().map(|file| file.size).sum(),
            ..Description::default()
        }
    }

    fn rewind(&mut self, _: Reading) -> Result<()> {
        self.unread = (self.clauses, None);
        self.edited.replaced.clear();
        Ok(())
    }

    fn next_chunk(&mut self, _: usize) -> Result<Option<Chunk>> {
        while let (&[ref clause, ref rest @ ..], batches) = (self.unread.0, &mut self.unread.1) {
            let batches = match batches {
                Some(batches) => batches,
                none => none.insert(clause.batches()?),
            };
            let Some(batch) = batches.next().transpose()? else {
                self.unread = (rest, None);
                continue;
            };
            let first_line = self.edited.replaced.len() as u64 + 1;
            let body = Body::batch(clause.finish(&batch, &mut self.edited.replaced)?, first_line);
            return Ok(Some(Chunk { input: clause.input.clone(), body }));
        }
        Ok(None)
    }
}

impl Checkpoint for EditSource<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        self.is_stale = !table.map_or(Ok(false), |table| self.holds_for(table))?;
        if self.is_stale { Err(changed_meanwhile(self.picker.queries.table.location())) } else { Ok(Plan::Unchanged) }
    }

    fn moves_position(&self) -> bool {
        self.advance.is_some()
    }

    fn record(&mut self, transaction: &mut lakegate::transaction::Transaction<'_>) -> Result<()> {
        self.advance.iter().for_each(|advance| advance.record(transaction));
        Ok(())
    }

    fn edited_rows(&self) -> Option<&EditedRows> {
        Some(&self.edited)
    }
}
