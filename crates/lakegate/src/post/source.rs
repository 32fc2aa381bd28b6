//! Posts as a source. At each attempt to commit, it decides anew which of them the commit takes.

use std::{collections::HashSet, sync::Mutex};

use chrono::Utc;
use lakegate_formats::{
    Chunk, Declared,
    input::{DecimalMarks, Progress, ReadContext, Reader, SkippedRows},
};
use lakegate_rules::NameRules;

use super::{Post, Posted};
use crate::{
    Result, Table, error,
    ledger::{KeyIndex, Receipt},
    load::skipped_row_notes,
    rewrite::answers_for,
    threads::{available_threads, lock},
    transaction::Transaction,
    write::{Checkpoint, Description, Operation, Outcome, Plan, Reading, Report, SourceReader, dry_run, input_error},
};

pub(super) enum PostState {
    /// It is read, and has had no dry run yet.
    Open,
    /// It is read with others, and this is its own report.
    Shares(Box<Report>),
    /// Its dry run was refused, or found it empty.
    WritesNothing,
    /// It needs a commit of its own, or another post's outcome first.
    Apart,
    Answered(Posted),
}

pub(super) struct Posts<'a> {
    posts: Vec<(&'a Post, PostState)>,
    /// None in a dry run, whose key has been looked up already.
    index: Option<&'a Mutex<KeyIndex>>,
    is_sharing: bool,
    /// Whether the posts did together what none did alone, as when one has `[]` where another has `{}`.
    pub met_each_other: bool,
    /// The posts that the last plan took.
    planned: Vec<usize>,
    reading: Option<Reading>,
    opened: usize,
    reader: Option<Reader>,
    header: Vec<String>,
    skipped_rows: SkippedRows,
}

impl<'a> Posts<'a> {
    fn new(posts: &[&'a Post], index: Option<&'a Mutex<KeyIndex>>, is_sharing: bool) -> Self {
        Self {
            posts: posts.iter().map(|post| (*post, PostState::Open)).collect(),
            index,
            is_sharing,
            met_each_other: false,
            planned: Vec::new(),
            reading: None,
            opened: 0,
            reader: None,
            header: Vec::new(),
            skipped_rows: SkippedRows::default(),
        }
    }

    pub fn alone(post: &'a Post, index: &'a Mutex<KeyIndex>) -> Self {
        Self::new(&[post], Some(index), false)
    }

    pub fn sharing(posts: &[&'a Post], index: &'a Mutex<KeyIndex>) -> Self {
        Self::new(posts, Some(index), true)
    }

    pub fn into_states(self) -> Vec<PostState> {
        self.posts.into_iter().map(|(_, state)| state).collect()
    }

    fn taken(&mut self) -> impl Iterator<Item = &mut (&'a Post, PostState)> {
        self.posts.iter_mut().filter(|(_, state)| matches!(state, PostState::Open | PostState::Shares(_)))
    }

    fn planned(&self) -> impl Iterator<Item = &'a Post> {
        self.planned.iter().map(|&at| self.posts[at].0)
    }

    fn answer_known_keys(&mut self, table: &Table) -> Result<()> {
        let Some(index) = self.index else { return Ok(()) };
        let keyed: Vec<_> = self.taken().filter_map(|(post, state)| Some((post.key.as_ref()?, state))).collect();
        let ids: Vec<_> = keyed.iter().map(|(key, _)| key.id.clone()).collect();
        let mut index = lock(index);
        let receipts = table.ledger.intake.receipts.get(table.store(), &ids, &mut index, Utc::now())?;
        let mut seen = HashSet::new();
        for ((key, state), receipt) in keyed.into_iter().zip(receipts) {
            match receipt {
                Some(receipt) if receipt.body_hash == key.body_hash => {
                    *state = PostState::Answered(Posted::Repeated(receipt))
                }
                Some(receipt) => *state = PostState::Answered(Posted::KeyTaken(receipt)),
                None if !seen.insert(&key.id) => *state = PostState::Apart,
                None => {}
            }
        }
        Ok(())
    }

    fn dry_run_each(&mut self, table: &Table) -> Result<()> {
        let posts: Vec<_> = self.taken().map(|(post, _)| *post).collect();
        let found = answers_for(&posts, available_threads(), |&post| {
            Ok(match dry_run(table, &mut Posts::new(&[post], None, false), &post.write) {
                Ok(report) if report.proposals.iter().any(|id| *id > table.ledger.last_proposal()) => PostState::Apart,
                Ok(report) if report.outcome != Outcome::Checked || report.read == 0 => PostState::WritesNothing,
                Ok(report) if report.changes.is_empty() => PostState::Shares(Box::new(report)),
                Ok(_) => PostState::Apart,
                Err(_) => PostState::WritesNothing,
            })
        })?;
        self.taken().zip(found).for_each(|((_, state), found)| *state = found);
        Ok(())
    }

    fn open_next(&mut self) -> Result<Option<Reader>> {
        let (Some(reading), Some(post)) = (&self.reading, self.planned().nth(self.opened)) else { return Ok(None) };
        let opening = ReadContext {
            options: &post.read,
            known_columns: &reading.schema,
            names: &NameRules::new(&reading.policy, &[]),
            marks: &DecimalMarks::default(),
            max_record_bytes: reading.policy.max_record_bytes,
            scan: reading.scan,
            resume: None,
            progress: &Progress::default(),
        };
        let reader = Reader::of_text(&post.source, &post.body, &opening).map_err(|it| input_error("the body", it))?;
        self.header = reader.header().map(str::to_owned).collect();
        self.opened += 1;
        Ok(Some(reader))
    }
}

impl SourceReader for Posts<'_> {
    fn describe(&self) -> Description {
        let schemas = self.planned().filter_map(|post| post.read.schema.clone());
        let mut declared: Vec<_> = schemas.map(|schema| Declared { schema, typed: false }).collect();
        declared.dedup();
        Description {
            declared,
            has_lineage: self.planned().any(|post| post.read.lineage),
            has_changes: self.planned().any(|post| post.read.has_changes()),
            size_hint: self.planned().map(|post| post.body.len() as u64).sum(),
            bare_columns: self.header.clone(),
            ..Description::default()
        }
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        (self.reading, self.opened, self.reader) = (Some(reading), 0, None);
        Ok(())
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        while let Some(mut reader) = self.reader.take().map_or_else(|| self.open_next(), |reader| Ok(Some(reader)))? {
            let size = self.posts[self.planned[self.opened - 1]].0.body.len();
            match reader.next_chunk(target_bytes.min(size + 1)).map_err(|error| input_error("the body", error))? {
                Some(chunk) => {
                    self.reader = Some(reader);
                    return Ok(Some(chunk));
                }
                None => self.skipped_rows = reader.finish().skipped_rows,
            }
        }
        Ok(None)
    }

    fn annotate(&self, report: &mut Report) {
        if self.is_sharing {
            // Each post has notes of its own. Any that are added after this are about the commit.
            report.notes.clear();
        } else {
            report.notes.extend(skipped_row_notes(&self.skipped_rows));
        }
    }
}

impl Checkpoint for Posts<'_> {
    fn plan(&mut self, table: Option<&Table>, _: &Operation) -> Result<Plan> {
        let is_sharing = self.is_sharing;
        // What one change does depends on those before it, so each post would have no counts of its own.
        let has_key = table.is_some_and(|table| table.policy().is_ok_and(|policy| !policy.key.is_empty()));
        match table {
            Some(table) => {
                self.answer_known_keys(table)?;
                if is_sharing && has_key {
                    self.taken().for_each(|(_, state)| *state = PostState::Apart);
                } else if is_sharing {
                    self.dry_run_each(table)?;
                }
            }
            None => self.taken().for_each(|(post, state)| match (post.may_create, is_sharing) {
                (false, _) => *state = PostState::Answered(Posted::NoTable),
                (true, true) => *state = PostState::Apart,
                (true, false) => {}
            }),
        }
        let is_taken = |at: &usize| matches!(self.posts[*at].1, PostState::Open | PostState::Shares(_));
        let planned: Vec<_> = (0..self.posts.len()).filter(is_taken).collect();
        let before = std::mem::replace(&mut self.planned, planned);
        Ok(match self.planned.len() {
            0 => Plan::Nothing,
            _ if before == self.planned => Plan::Unchanged,
            _ => Plan::Changed,
        })
    }

    fn needs_commit(&self, report: &Report) -> bool {
        report.read > 0
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let (note, version, time) = (&transaction.note, transaction.version(), Utc::now());
        let in_all = [note.written, note.quarantined, note.rescued].map(Option::unwrap_or_default);
        let mut summed = [0; 3];
        for (post, state) in self.planned.iter().map(|&at| &self.posts[at]) {
            let counts =
                if let PostState::Shares(own) = state { [own.written, own.quarantined, own.rescued] } else { in_all };
            summed = std::array::from_fn(|at| summed[at] + counts[at]);
            if let (Some(key), [written, quarantined, rescued]) = (&post.key, counts) {
                let receipt =
                    Receipt { body_hash: key.body_hash.clone(), time, version, written, quarantined, rescued };
                transaction.ledger.intake.receipts.put(&key.id, receipt);
            }
        }
        let proposes =
            transaction.base.is_some_and(|it| it.ledger.last_proposal() < transaction.ledger.last_proposal());
        self.met_each_other =
            self.is_sharing && (summed != in_all || proposes || transaction.commit.metadata.is_some());
        if self.met_each_other {
            return Err(error!(Internal, "these posts cannot share a commit"));
        }
        Ok(())
    }
}
