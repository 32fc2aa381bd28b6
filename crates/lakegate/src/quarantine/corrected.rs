//! A file of corrected records, which take the place of quarantined ones.

use std::{collections::HashMap, fs::File, io::BufReader};

use lakegate_formats::{Chunk, input::ReadOptions};
use lakegate_rules::FieldPath;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Replay, selection::Taken};
use crate::{
    Code, Command, Error, Result, Table, TableHandle, error,
    load::{Files, LoadOptions},
    text,
    transaction::Transaction,
    words::counted,
    write::{Checkpoint, Description, Operation, Plan, Reading, Report, SourceReader},
};

pub enum Corrections<'a> {
    /// The lines of `quarantine list --json`, edited.
    ById(HashMap<String, String>),
    /// Plain input, with one record for each selected one.
    InOrder(Box<Replacements<'a>>),
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    record: Box<RawValue>,
}

pub fn read<'a>(
    file: &str,
    handle: &TableHandle,
    replay: &'a Replay,
    without: &'a [FieldPath],
) -> Result<Corrections<'a>> {
    let opened = File::open(file).map_err(|cause| error!(NoSuchFile, "cannot read {file}: {cause}", file, cause))?;
    let mut listed = serde_json::Deserializer::from_reader(BufReader::new(opened)).into_iter::<Listed>().peekable();
    if !matches!(listed.peek(), Some(Ok(_))) {
        let read = ReadOptions { csv: replay.csv.clone(), schema: replay.schema.clone(), ..ReadOptions::default() };
        let files = Files::find(&[file.to_owned()], handle, LoadOptions { read, again: true, id: None })?;
        let replacements = Replacements { files, replay, without, taken: None, quarantined: 0 };
        return Ok(Corrections::InOrder(Box::new(replacements)));
    }
    let mut texts = HashMap::new();
    for entry in listed {
        let Listed { id, record } =
            entry.map_err(|cause| error!(CorrectionsMismatch, "cannot read {file}: {cause}", file, cause))?;
        // The record may be left as text, or written out as the object itself.
        let text = serde_json::from_str(record.get()).unwrap_or_else(|_| record.get().to_owned());
        if texts.insert(id.clone(), text).is_some() {
            return Err(error!(CorrectionsMismatch, "{file} corrects record {id} twice", file));
        }
    }
    Ok(Corrections::ById(texts))
}

pub struct Replacements<'a> {
    files: Files,
    replay: &'a Replay,
    without: &'a [FieldPath],
    taken: Option<Taken>,
    quarantined: u64,
}

fn in_several_folders() -> Error {
    error!(
        CorrectionsMismatch,
        "the quarantined records came from different key=value folders, so the file cannot say which values each has"
    )
    .with_hint(text!("edit the JSON from {list}, whose ids say which is which", list = Command::QuarantineList))
}

impl SourceReader for Replacements<'_> {
    fn describe(&self) -> Description {
        let Description { declared, size_hint, .. } = self.files.describe();
        Description { declared, size_hint, ..Description::default() }
    }

    fn rewind(&mut self, reading: Reading) -> Result<()> {
        self.files.rewind(reading)
    }

    fn next_chunk(&mut self, target_bytes: usize) -> Result<Option<Chunk>> {
        self.files.next_chunk(target_bytes)
    }

    fn annotate(&self, report: &mut Report) {
        report.missing.clear();
    }
}

impl Checkpoint for Replacements<'_> {
    fn plan(&mut self, table: Option<&Table>, operation: &Operation) -> Result<Plan> {
        let Some(current) = table else { return Ok(Plan::Nothing) };
        if !current.policy()?.key.is_empty() {
            return Err(error!(
                CorrectionsMismatch,
                "{table} has a key, so each correction must say which change it corrects",
                table = current.location()
            )
            .with_hint(text!(
                "edit the JSON from {list}, whose ids say which is which",
                list = Command::QuarantineList
            )));
        }
        match &self.taken {
            Some(earlier) if earlier.is_current(current)? => {}
            Some(_) => {
                return Err(error!(
                    ConcurrentChange,
                    "the quarantine changed while the corrections were read; look at it again"
                ));
            }
            None => {
                let (taken, mut folders) = (Taken::new(current, &self.replay.selection)?, Vec::new());
                for batch in &taken.batches {
                    let mut records = self.replay.selection.records(current.store(), batch);
                    let count = records.try_fold(0, |count, record| record.map(|_| count + 1))?;
                    self.quarantined += count;
                    folders.extend((count > 0).then_some(&batch.input.folders));
                }
                folders.dedup();
                match folders[..] {
                    [] => {}
                    [same] => self.files.move_to(same),
                    _ => return Err(in_several_folders()),
                }
                self.taken = Some(taken);
            }
        }
        if self.quarantined == 0 { Ok(Plan::Nothing) } else { self.files.plan(table, operation) }
    }

    fn record(&mut self, transaction: &mut Transaction<'_>) -> Result<()> {
        let read = transaction.note.written.unwrap_or(0) + transaction.note.quarantined.unwrap_or(0);
        if read != self.quarantined {
            let message = format!(
                "the file has {}, to replace {}",
                counted(read, "record"),
                counted(self.quarantined, "quarantined record")
            );
            return Err(Error::new(Code::CorrectionsMismatch, message).with_hint(text!(
                "give one record for each that is selected, or edit the JSON from {list}, whose ids say which is which",
                list = Command::QuarantineList
            )));
        }
        self.replay.note_edits(self.without, transaction);
        self.taken.as_mut().map_or(Ok(()), |taken| taken.release(&self.replay.selection, transaction))
    }

    fn committed(&mut self) {
        self.taken.iter_mut().for_each(Taken::keep);
    }
}
