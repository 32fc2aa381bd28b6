//! What a replay is asked to do.

use lakegate_formats::csv::CsvOptions;
use lakegate_rules::{Detail, FieldPath, Schema};

use super::Selection;
use crate::transaction::Transaction;

#[derive(Debug, Clone, Default)]
pub struct Replay {
    /// Commit even if every record stays, so that each is stored as today's masks leave it.
    pub stores_anew: bool,
    pub selection: Selection,
    /// A file of corrected records, which take the place of quarantined ones.
    pub from: Option<String>,
    /// Replaces the schema that the records' writer declared.
    pub schema: Option<Schema>,
    /// Says how quarantined CSV cells spell numbers and dates.
    pub csv: CsvOptions,
}

impl Replay {
    /// Records are written otherwise than they came only by a person's decision.
    pub(super) fn note_edits(&self, without: &[FieldPath], transaction: &mut Transaction<'_>) {
        let left_out = (!without.is_empty()).then(|| Detail::LeftOut { paths: without.to_vec() });
        let edits: Vec<_> =
            self.from.iter().map(|file| Detail::CorrectedFrom { file: file.to_string() }).chain(left_out).collect();
        if !edits.is_empty() {
            transaction.decide(&[], edits, None);
        }
    }
}
