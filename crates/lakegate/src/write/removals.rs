//! All that a write takes out of the table and its quarantine, or writes again.

use lakegate_delta::Metadata;

use super::{
    Report, Source,
    cut_rows::CutRows,
    replace,
    stage::Staged,
    supersede::{Superseded, outside_predicate},
    target::Target,
};
use crate::{
    Error, Result,
    rewrite::Rewrites,
    text,
    transaction::{DataChange, Transaction},
    words::counted,
};

/// It is kept from one attempt to commit to the next.
#[derive(Default)]
pub struct Removals {
    rewrites: Rewrites,
    quarantined: Superseded,
    cut_rows: CutRows,
    /// Whether the records that the write quarantines have been checked against its predicate.
    is_checked: bool,
}

impl Removals {
    /// Forgets what was worked out for input that has been staged anew.
    pub fn restart(&mut self) {
        (self.quarantined, self.is_checked) = (Superseded::default(), false);
        if !std::mem::take(&mut self.cut_rows).files.is_empty() {
            self.rewrites = Rewrites::default();
        }
    }

    /// Why the write cannot replace what it says, if it cannot.
    pub fn refusal(&mut self, target: &Target<'_>, staged: &Staged) -> Result<Option<Error>> {
        let refusal = if self.is_checked { None } else { outside_predicate(target, staged)? };
        self.is_checked = refusal.is_none();
        Ok(refusal)
    }

    /// Finds the records that the write supersedes, and counts them in the report. It writes nothing.
    pub fn find(
        &mut self,
        target: &Target<'_>,
        staged: &Staged,
        source: &dyn Source,
        transaction: &mut Transaction<'_>,
        report: &mut Report,
    ) -> Result<()> {
        if !target.keeps_rows() && source.describe().reads_target {
            // The loaded files' records live on, in the new rows and the quarantine, so they must not load again.
            transaction.ledger.intake.rescued = Default::default();
        } else if !target.keeps_rows() {
            let version = transaction.version();
            transaction.ledger.forget_loaded(version);
        }
        let Some(table) = target.table else { return Ok(()) };
        self.quarantined.find(target, staged, source)?;
        let cut_lines = source.cut_lines(false)?;
        if !cut_lines.is_empty() {
            let quarantined = self.quarantined.find_cut(table, &cut_lines)?;
            let found = CutRows::find(target, table, source, &quarantined)?;
            // What an earlier attempt wrote again lacks the rows that it found.
            if found.count() != self.cut_rows.count() || found.files != self.cut_rows.files {
                self.rewrites = Rewrites::default();
            }
            report.notes.extend((found.not_found > 0).then(|| {
                let records = counted(found.not_found, "half-written record");
                text!("{records} had been changed, deleted or discarded since being loaded, and could not be replaced")
            }));
            self.cut_rows = found;
        }
        report.superseded = self.quarantined.count() + self.cut_rows.count();
        self.quarantined.drop_examples(transaction)
    }

    /// `metadata` is the table's after the write. With `recasts`, every file that stays must be written again for it.
    pub fn add_to(
        &mut self,
        target: &Target<'_>,
        metadata: &Metadata,
        recasts: bool,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let (Some(table), threads) = (target.table, target.options.threads) else { return Ok(()) };
        self.quarantined.release(transaction)?;
        if !target.keeps_rows() {
            transaction.remove(self.rewrites.all_files(table)?, DataChange::Yes);
            Ok(())
        } else if let Some(predicate) = target.options.operation.predicate() {
            replace::Removal { table, predicate, metadata, recasts, threads }.add_to(transaction, &mut self.rewrites)
        } else if self.cut_rows.count() > 0 {
            self.cut_rows.remove(target, metadata, recasts, &mut self.rewrites, transaction)
        } else if recasts {
            self.rewrites.cast(table, metadata, threads, transaction)
        } else {
            Ok(())
        }
    }

    /// Call it once a commit names the new files, or may.
    pub fn keep(&mut self) {
        self.rewrites.keep();
        self.quarantined.keep();
    }
}
